"""The starter study: a study file that runs on a newly imported cohort as it stands."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.cohort.dealing import strata
from alzray.importers.choosing import SPARE
from alzray.importers.download import Imported, is_filled
from alzray.tables.conditions import Condition, meets
from alzray.tables.table import Table

_LEAST_SUBJECTS = 3  # in a class: one to test, and two inner folds
_SUBJECTS_FOR_FOLDS = 10
# An input that many visits lack, as in a part of a download, could leave a fold without a class.
_LEAST_FILLED_SHARE = 0.8
_FILE_INPUTS: dict[str, dict[str, Any]] = {
    "t1": {"kind": "mri", "spacing_mm": 4},
    "image": {"kind": "image", "side": 64},
    "recording": {"kind": "speech"},
    "text": {"kind": "text"},
}
_MOSTLY_NEEDED = {"t1": "scans", "recording": "recordings"}  # large files, of which a download may have only some
_MORPHOMETRY: dict[str, dict[str, Any]] = {
    "anatomy": {"kind": "regions", "source": "t1"},
    "grey": {"kind": "grey_matter", "source": "t1", "spacing_mm": 4},
}


@dataclass(frozen=True)
class _Selection:
    """The classes that have enough subjects, and their visits."""

    classes: dict[str, Any]
    positions: np.ndarray  # of the visits in the cohort
    fewest_subjects: int  # in any one class


def starter_study(imported: Imported, table: Table, cohort: Path) -> tuple[dict[str, Any] | None, list[str]]:
    """Returns the study, or None if too few subjects are labelled, and notes on what it leaves out.

    `table` is the file `cohort` as read back, so that classes are matched just as a run will match them.
    """
    given = imported.study
    notes: list[str] = []
    selection = _select_classes(given, table, notes)
    if selection is None:
        return None, notes
    rows = [imported.rows[position] for position in selection.positions]
    well_filled = {column for column in table.header if _filled_share(rows, column) >= _LEAST_FILLED_SHARE}

    study: dict[str, Any] = {
        "name": re.sub(r"[^\w-]+", "-", cohort.stem).strip("-") or "study",
        "cohort": cohort.name,
        "subject": "subject",
        "label": given["label"] | {"classes": selection.classes},
    }
    if "filter" in given:
        study["filter"] = given["filter"]
    study["covariates"] = _covariates(table, well_filled)
    study["inputs"] = _inputs(given, rows, well_filled)
    if "recognise" in given:
        well_filled.add("text")
        notes.append('The starter study recognises the recordings, which needs: pip install ".[speech-models]"')
    study["models"] = _models(list(study["inputs"]), well_filled, notes)
    if "t1" in study["inputs"]:
        study["inputs"] |= _MORPHOMETRY
    study["evaluation"] = _evaluation(selection.fewest_subjects)
    return study, notes


def other_labels(imported: Imported) -> list[dict[str, Any]]:
    """Those that this data set offers, and whose column this download fills."""
    offered = imported.study.get("other_labels", [])
    return [label for label in offered if any(is_filled(row.get(label["column"])) for row in imported.rows)]


def _select_classes(given: dict[str, Any], table: Table, notes: list[str]) -> _Selection | None:
    """Drops the classes with too few subjects. Returns None if fewer than two remain."""
    passes_filter = np.ones(len(table), dtype=bool)
    for column, condition in given.get("filter", {}).items():
        passes_filter &= meets(table, column, Condition.parse(condition))
    label = given["label"]["column"]
    classes = dict(given["label"]["classes"])
    # One class is dropped at a time, since its subjects may then count for a milder one.
    while len(classes) >= 2:
        conditions = [Condition.parse(condition) for condition in classes.values()]
        in_class = np.array([passes_filter & meets(table, label, condition) for condition in conditions])
        is_used = in_class.any(axis=0)
        subject_classes = strata(table.text("subject")[is_used], in_class.argmax(axis=0)[is_used])
        counts = np.bincount(subject_classes, minlength=len(classes))
        if counts.min() >= _LEAST_SUBJECTS:
            return _Selection(classes, np.flatnonzero(is_used), int(counts.min()))
        smallest = list(classes)[counts.argmin()]
        del classes[smallest]
        notes.append(f"Left out of the starter study: class {smallest}, with {counts.min()} subjects")
    notes.append(f"No starter study: it needs two classes with {_LEAST_SUBJECTS} subjects each")
    return None


def _filled_share(rows: list[dict[str, Any]], column: str) -> float:
    return float(np.mean([is_filled(row.get(column)) for row in rows]))


def _covariates(table: Table, well_filled: set[str]) -> dict[str, str]:
    covariates: dict[str, str] = {role: role for role in ("age", "sex", "site") if role in well_filled}
    if "age" in covariates and table.words("age").any():  # such as "89+"
        del covariates["age"]
    return covariates


def _inputs(given: dict[str, Any], rows: list[dict[str, Any]], well_filled: set[str]) -> dict[str, Any]:
    inputs = {}
    for column, defaults in _FILE_INPUTS.items():
        if any(isinstance(row.get(column), Path) for row in rows):
            inputs[column] = defaults | {"column": column} | given.get(column, {})
    if "t1" in inputs and any(SPARE in row for row in rows):
        inputs["t1"]["spare"] = SPARE
    if "recording" in inputs and any(row.get("transcript") for row in rows):
        inputs["recording"]["transcript"] = "transcript"
    if "recognise" in given:
        inputs["text"] = {"kind": "text", "source": "recording", "language": given["recognise"]}
    clinical_columns = [column for column in given.get("columns", []) if column in well_filled]
    if clinical_columns:
        inputs["clinical"] = {"kind": "table", "columns": clinical_columns}
    return inputs


def _models(inputs: list[str], well_filled: set[str], notes: list[str]) -> dict[str, Any]:
    """One model for each input, or two for scans and for text, and a stack of them if most visits have every input."""
    models: dict[str, Any] = {}
    for name in inputs:
        if name in _MOSTLY_NEEDED and name not in well_filled and len(inputs) > 1:
            notes.append(
                f"The starter study has no model of the {_MOSTLY_NEEDED[name]}, since many visits lack one; "
                "add it when they are all there"
            )
        elif name == "text":
            models["words"] = {"family": "auto", "inputs": [name]}
            models["language"] = {"family": "logistic", "inputs": [f"{name}.measures"]}
        elif name != "t1":
            models[name] = {"family": "logistic" if name == "image" else "auto", "inputs": [name]}
        else:
            models |= {measure: {"family": "logistic", "inputs": [measure]} for measure in _MORPHOMETRY}
    has_all_files = all(name in well_filled for name in inputs if name in _FILE_INPUTS)
    if len(models) > 1 and (has_all_files or len(inputs) == 1):
        models["fused"] = {"family": "stack", "members": list(models)}
    return models


def _evaluation(fewest_subjects: int) -> dict[str, Any]:
    if fewest_subjects >= _SUBJECTS_FOR_FOLDS:
        return {"test": {"folds": 5}}
    return {"test": {"fraction": 0.2}, "inner_folds": 2}
