"""The study folder: who may write to it, and what it already holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from alzray.basics.errors import InputError
from alzray.store.lease import only_writer
from alzray.store.outputs import Outputs
from alzray.store.place import Place

FOLDER_FORMAT = 2
STATE = "state.json"
RESOLVED_STUDY = "resolved-study.yaml"
FOLD_TABLE = "folds.csv"
_RESULTS = (
    "report.html",
    "metrics.json",
    "predictions.csv",
    "oof.csv",
    FOLD_TABLE,
    "excluded.csv",
    "controls.csv",
    "baselines.csv",
    "choices.json",
)
_RESULT_FOLDERS = ("figures", "tables", "maps", "tensorboard", "work")
_REVIEWS_IN_FORMAT_1 = ("qc.csv", "qc.html")


@dataclass
class StudyFolder:
    place: Place
    state: dict[str, Any]
    outputs: Outputs

    @property
    def work(self) -> Place:
        return self.place / "work"

    @property
    def identity(self) -> dict[str, str]:
        return dict(self.state["identity"])

    def update(self, **changes: Any) -> None:
        """The files go first, so that the state never claims what is not stored."""
        self.outputs.send()
        self.state |= changes
        (self.place / STATE).write_json(self.state)

    def note_report(self, written: list[str]) -> None:
        """Removes what an earlier report wrote and this one did not. Files that the user put beside them stay."""
        self.outputs.remove(set(self.state.get("report_files", [])) - set(written))
        self.update(report_files=written)

    def claim(self, identity: dict[str, str], overwrite: bool) -> None:
        """Makes the folder this study's. Its records stay, since each is named by what decided it."""
        is_same = self.state.get("identity") == identity
        if not self.state:
            self._require_no_results()
        elif self.state.get("finished") and not is_same and not overwrite:
            changed = " and ".join(part for part, value in identity.items() if self.identity.get(part) != value)
            raise InputError(
                f"{self.place} holds a finished study, and the {changed} changed since. Choose another --out, "
                "or pass --overwrite to replace its results; fits that still apply are reused."
            )
        results = [name for name in (*_RESULTS, RESOLVED_STUDY) if not self.is_given(name)]
        if self.state.get("format") == 1:  # from here on, these are on the list like any others
            results += [*self.state.get("report_files", []), *_REVIEWS_IN_FORMAT_1]
        self.outputs.claim(results)
        if not is_same:
            self.outputs.remove(_RESULTS)
            self.state = {"report_files": self.state.get("report_files", []), "finished": False}
        self.state.pop("stamp", None)  # this run may change the results, and leave no stamp of its own
        self.update(format=FOLDER_FORMAT, identity=identity)

    def is_given(self, name: str) -> bool:
        """A study may be run from its own resolved file, or on its own folds. Those then stay as they are."""
        return name in (RESOLVED_STUDY, FOLD_TABLE) and self.outputs.is_input(name)

    def _require_no_results(self) -> None:
        for name in (*_RESULTS, *_RESULT_FOLDERS):
            if (self.place / name).exists():
                raise InputError(f"{self.place} is not a study folder, but has a {name}. Choose another --out.")


def read_state(place: Place) -> dict[str, Any]:
    """Empty for a folder without a study."""
    try:
        stored = (place / STATE).read_json()
        if stored is None:
            return {}
        state = dict(stored)
    except (ValueError, TypeError):
        raise InputError(
            f"{place / STATE} is damaged, or is not alzray's. Remove it, or choose another folder."
        ) from None
    if state.get("format") not in range(1, FOLDER_FORMAT + 1):
        raise InputError(
            f"{place} has format {state.get('format')}, and this alzray reads up to {FOLDER_FORMAT}. Upgrade alzray."
        )
    return state


@contextmanager
def locked(place: Place, inputs: Iterable[Place] = ()) -> Iterator[StudyFolder]:
    with only_writer(place):
        state = read_state(place)
        with Outputs(place, "run", inputs, is_from_format_1=lambda file: state.get("format") == 1) as outputs:
            yield StudyFolder(place, state, outputs)
