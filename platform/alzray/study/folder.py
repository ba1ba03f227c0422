"""The study folder: who may write to it, and what it already holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from alzray.basics.errors import InputError
from alzray.basics.files import read_json, write_json
from alzray.inputs.quality_files import QUALITY_FILES
from alzray.store import s3
from alzray.store.addresses import refreshed
from alzray.store.lease import Taken, leased
from alzray.store.outputs import Outputs

FOLDER_FORMAT = 2
STATE = "state.json"
_RESULTS = (
    "report.html",
    "metrics.json",
    "predictions.csv",
    "oof.csv",
    "folds.csv",
    "excluded.csv",
    "controls.csv",
    "choices.json",
)
_RESULT_FOLDERS = ("figures", "tables", "maps", "tensorboard", "work")
RESOLVED_STUDY = "resolved-study.yaml"
FOLD_TABLE = "folds.csv"


@dataclass
class StudyFolder:
    path: Path
    state: dict[str, Any]
    outputs: Outputs

    @property
    def work(self) -> Path:
        return self.path / "work"

    def update(self, **changes: Any) -> None:
        self.state |= changes
        write_json(self.path / STATE, self.state)

    def note_report(self, files: list[Path]) -> None:
        """Removes what an earlier report wrote and this one did not. Files that the user put beside them stay."""
        written = [str(file.relative_to(self.path)) for file in files]
        self.outputs.remove(self.path / stale for stale in set(self.state.get("report_files", [])) - set(written))
        self.update(report_files=written)

    def claim(self, identity: dict[str, str], overwrite: bool) -> None:
        """Makes the folder this study's. Its records stay, since each is named by what decided it."""
        is_same = self.state.get("identity") == identity
        if self.state.get("finished") and not is_same and not overwrite:
            changed = " and ".join(
                part for part, value in identity.items() if self.state["identity"].get(part) != value
            )
            raise InputError(
                f"{self.path} holds a finished study, and the {changed} changed since. Choose another --out, "
                "or pass --overwrite to replace its results; fits that still apply are reused."
            )
        if not self.state and (
            found := [n for n in (*_RESULTS, *_RESULT_FOLDERS) if refreshed(self.path / n).exists()]
        ):
            raise InputError(f"{self.path} is not a study folder, but has a {found[0]}. Choose another --out.")
        results = [self.path / name for name in (*_RESULTS, RESOLVED_STUDY) if not self.is_given(name)]
        if self.state.get("format") == 1:  # from here on, they are on the record like any others
            results += [self.path / name for name in (*self.state.get("report_files", []), *QUALITY_FILES)]
        self.outputs.claim(results)
        if not is_same:
            self.outputs.remove(self.path / name for name in _RESULTS)
            self.state = {"report_files": self.state.get("report_files", []), "finished": False}
        self.update(format=FOLDER_FORMAT, identity=identity)

    def is_given(self, name: str) -> bool:
        """A study may be run from its own resolved file, or on its own folds. Those then stay as they are."""
        return name in (RESOLVED_STUDY, FOLD_TABLE) and self.outputs.is_input(self.path / name)


def read_state(path: Path) -> dict[str, Any]:
    try:
        state = dict(read_json(refreshed(path / STATE)))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise InputError(
            f"{path / STATE} is damaged, or is not alzray's. Remove it, or choose another folder."
        ) from None
    if state.get("format") not in range(1, FOLDER_FORMAT + 1):
        raise InputError(
            f"{path} has format {state.get('format')}, and this alzray reads up to {FOLDER_FORMAT}. Upgrade alzray."
        )
    return state


@contextmanager
def locked(path: Path, inputs: Iterable[Path] = ()) -> Iterator[StudyFolder]:
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(path / ".lock", timeout=0))
            if s3.is_copy(path):
                held.enter_context(leased(path / ".lease"))
        except (filelock.Timeout, Taken):
            raise InputError(f"another run is writing to {path}. Wait for it, or choose another --out.") from None
        state = read_state(path)
        outputs = held.enter_context(Outputs(path, "run", inputs, lambda file: state.get("format") == 1))
        yield StudyFolder(path, state, outputs)
