"""The study folder: who may write to it, and what it already holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from alzray import s3
from alzray.errors import InputError
from alzray.storage import read_json, refreshed, remove, write_json
from alzray.workflow.lease import Taken, leased

FOLDER_FORMAT = 1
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


@dataclass
class StudyFolder:
    path: Path
    state: dict[str, Any]

    @property
    def work(self) -> Path:
        return self.path / "work"

    def update(self, **changes: Any) -> None:
        self.state |= changes
        write_json(self.path / STATE, self.state)

    def note_report(self, files: list[Path]) -> None:
        """Removes what an earlier report wrote and this one did not. Files that the user put beside them stay."""
        written = [str(file.relative_to(self.path)) for file in files]
        for stale in set(self.state.get("report_files", [])) - set(written):
            remove(self.path / stale)
        self.update(report_files=written)

    def claim(self, identity: dict[str, str], overwrite: bool) -> None:
        """Makes the folder this study's. Its records stay, since each is named by what decided it."""
        if self.state.get("identity") == identity:
            return
        if self.state.get("finished") and not overwrite:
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
        for name in _RESULTS:
            remove(self.path / name)
        self.state = {"report_files": self.state.get("report_files", [])}
        self.update(format=FOLDER_FORMAT, identity=identity, finished=False)


def read_state(path: Path) -> dict[str, Any]:
    try:
        state = dict(read_json(refreshed(path / STATE)))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise InputError(
            f"{path / STATE} is damaged, or is not alzray's. Remove it, or choose another folder."
        ) from None
    if state.get("format") != FOLDER_FORMAT:
        raise InputError(
            f"{path} has format {state.get('format')}, and this alzray reads {FOLDER_FORMAT}. Upgrade alzray."
        )
    return state


@contextmanager
def locked(path: Path) -> Iterator[StudyFolder]:
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(path / ".lock", timeout=0))
            if s3.is_copy(path):
                held.enter_context(leased(path / ".lease"))
        except (filelock.Timeout, Taken):
            raise InputError(f"another run is writing to {path}. Wait for it, or choose another --out.") from None
        yield StudyFolder(path, read_state(path))
