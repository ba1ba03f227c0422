"""Splits by subject. The fold table has one row per subject, so no visit can be split from its person."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, some
from alzray.cohort.cohort import Cohort
from alzray.cohort.dealing import deal, set_aside, strata
from alzray.cohort.spec import CohortSpec, TestScheme
from alzray.tables.files import read_table, unescaped
from alzray.tables.table import Table

FINAL = "final"  # the split that trains on everybody, for the registered model
NONE = -1
_OTHER_SCHEME = "was made under another `evaluation.test` than this study's. Use the same scheme."


@dataclass(frozen=True)
class Split:
    """One outer fold, as positions among the cohort's visits."""

    name: str
    train: np.ndarray
    inner: np.ndarray  # the inner fold of each visit in `train`
    test: np.ndarray

    def among(self, usable: np.ndarray) -> Split:
        keep = usable[self.train]
        return Split(self.name, self.train[keep], self.inner[keep], self.test[usable[self.test]])

    def inner_folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Training and validation positions of each inner fold."""
        return [(self.train[self.inner != fold], self.train[self.inner == fold]) for fold in np.unique(self.inner)]


def make_fold_table(cohort: Cohort, spec: CohortSpec) -> pd.DataFrame:
    """Per subject: `fold`, in which they are tested, and `inner_<split>`. -1 stands for none."""
    evaluation = spec.evaluation
    classes = strata(cohort.subjects, cohort.labels)
    if evaluation.fold_table:
        stored = _read_fold_table(evaluation.fold_table, classes.index, evaluation.test)
        scheme = evaluation.test
        decided_by_data = scheme.leave_out or scheme.cohort
        if (scheme.folds and stored["fold"].nunique() != scheme.folds) or (
            decided_by_data and (stored["fold"] != _outer_folds(cohort, spec, classes)).any()
        ):
            raise InputError(f"{evaluation.fold_table} {_OTHER_SCHEME}")
        return stored
    table = pd.DataFrame({"fold": _outer_folds(cohort, spec, classes)})
    for name in _split_names(table["fold"], evaluation.test):
        training = classes if name == FINAL else classes[table["fold"] != int(name)]
        _require_enough(training, cohort.classes, evaluation.inner_folds, "inner folds", f" outside test fold {name}")
        inner = deal(training, evaluation.inner_folds, (evaluation.seed, name))
        table[f"inner_{name}"] = inner.reindex(table.index, fill_value=NONE)
    return table


def splits_of(fold_table: pd.DataFrame, subjects: np.ndarray) -> list[Split]:
    """The outer folds. The last one's training part makes the registered model."""
    by_visit = fold_table.loc[subjects]
    splits = []
    for column in fold_table.columns.drop("fold"):
        name, inner = column.removeprefix("inner_"), by_visit[column].to_numpy()
        tested = np.zeros(len(subjects), dtype=bool) if name == FINAL else by_visit["fold"].to_numpy() == int(name)
        if (tested == (inner != NONE)).any():
            raise InputError(f"evaluation.fold_table: in fold {name}, each subject must be tested or trained on.")
        splits.append(Split(name, np.flatnonzero(~tested), inner[~tested], np.flatnonzero(tested)))
    return splits


def _split_names(outer: Iterable[int], scheme: TestScheme) -> list[str]:
    return [str(fold) for fold in sorted(set(outer) - {NONE})] + ([] if scheme.is_locked else [FINAL])


def _outer_folds(cohort: Cohort, spec: CohortSpec, classes: pd.Series) -> pd.Series:
    scheme, seed = spec.evaluation.test, spec.evaluation.seed
    if scheme.folds:
        _require_enough(classes, cohort.classes, scheme.folds, "test folds")
        return deal(classes, scheme.folds, seed)
    if scheme.fraction:
        return set_aside(classes, scheme.fraction, spec.evaluation.test_seed).map({True: 0, False: NONE})
    if scheme.cohort:
        return pd.Series(np.where(classes.index.isin(cohort.subjects[cohort.external]), 0, NONE), index=classes.index)
    assert spec.leave_out_column
    groups = pd.Series(cohort.table.categories(spec.leave_out_column), index=cohort.subjects)
    where = f"evaluation.test.leave_out: column '{spec.leave_out_column}'"
    if (groups == "").any():
        raise InputError(f"{where} is empty for {some(groups.index[groups == ''].unique())}. Fill it in.")
    if (moved := groups.groupby(level=0).nunique() > 1).any():
        raise InputError(f"{where} changes within subjects {some(moved.index[moved])}. Give each subject one value.")
    if groups.nunique() < 2:
        raise InputError(f"{where} has one value, so nothing would be left to train on.")
    if pd.Series(cohort.labels).groupby(groups.to_numpy()).nunique().max() < 2:
        raise InputError(f"{where} has one class under each value, so no fold could be scored.")
    return pd.Series(pd.factorize(groups.groupby(level=0).first(), sort=True)[0], index=classes.index)


def _require_enough(classes: pd.Series, names: tuple[str, ...], folds: int, what: str, where: str = "") -> None:
    counts = np.bincount(classes, minlength=len(names))
    problems = [
        f"class '{name}' has {count} subject{'s' * (count != 1)}{where}, too few for {folds} {what}. "
        "Use fewer folds, or merge or drop the class."
        for name, count in zip(names, counts.tolist(), strict=True)
        if count < folds
    ]
    if problems:
        raise InputError(*problems)


def _read_fold_table(path: Path, subjects: pd.Index, scheme: TestScheme) -> pd.DataFrame:
    stored = read_table(path, ["subject", "fold"])
    ids = pd.Index(unescaped(stored.text("subject")), dtype=object, name="subject")
    if ids.has_duplicates:
        raise InputError(f"{path}: {some(ids[ids.duplicated()])} stand twice. A subject has one row.")
    if len(absent := subjects.difference(ids)):
        raise InputError(f"{path} has no fold for {some(absent)}. Use the folds.csv of a study on these subjects.")
    names = _split_names(_whole_numbers(stored, "fold"), scheme)
    columns = ["fold", *(f"inner_{name}" for name in names)]
    if stored.lacking(columns) or (scheme.is_locked and len(names) != 1):
        raise InputError(f"{path} {_OTHER_SCHEME}")
    table = pd.DataFrame({column: _whole_numbers(stored, column) for column in columns})
    return table.set_index(ids).loc[subjects]


def _whole_numbers(table: Table, column: str) -> np.ndarray:
    return np.nan_to_num(table.numbers(column), nan=NONE).astype(int)
