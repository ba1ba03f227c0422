"""Splits by subject. The fold table has one row per subject, so no visit can be split from its person."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems, counted, some
from alzray.cohort.cohort import Cohort
from alzray.cohort.dealing import deal, set_aside, strata
from alzray.cohort.spec import CohortSpec, TestScheme
from alzray.store.place import Place
from alzray.tables.reading import read_table
from alzray.tables.table import Table
from alzray.tables.writing import unescaped
from alzray.targets.contract import Target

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
    subject_strata = strata(cohort.subjects, cohort.strata)
    if evaluation.fold_table:
        return _given_fold_table(evaluation.fold_table, cohort, spec, subject_strata)
    table = pd.DataFrame({"fold": _outer_folds(cohort, spec, subject_strata)})
    for name in _split_names(table["fold"], evaluation.test):
        training = subject_strata if name == FINAL else subject_strata[table["fold"] != int(name)]
        _require_enough(training, cohort.target, evaluation.inner_folds, "inner folds", f" outside test fold {name}")
        inner = deal(training, evaluation.inner_folds, (evaluation.seed, name))
        table[f"inner_{name}"] = inner.reindex(table.index, fill_value=NONE)
    return table


def splits_of(fold_table: pd.DataFrame, subjects: np.ndarray) -> list[Split]:
    """The outer folds. The last one's training part makes the registered model."""
    by_visit = fold_table.loc[subjects]
    splits = []
    for column in fold_table.columns.drop("fold"):
        name = column.removeprefix("inner_")
        inner = by_visit[column].to_numpy()
        tested = np.zeros(len(subjects), dtype=bool) if name == FINAL else by_visit["fold"].to_numpy() == int(name)
        trained_on = inner != NONE
        if (tested == trained_on).any():
            raise InputError(f"evaluation.fold_table: in fold {name}, each subject must be tested or trained on.")
        splits.append(Split(name, np.flatnonzero(~tested), inner[~tested], np.flatnonzero(tested)))
    return splits


def _split_names(outer: Iterable[int], scheme: TestScheme) -> list[str]:
    names = [str(fold) for fold in sorted(set(outer) - {NONE})]
    if not scheme.is_locked:
        names.append(FINAL)
    return names


def _outer_folds(cohort: Cohort, spec: CohortSpec, subject_strata: pd.Series) -> pd.Series:
    scheme = spec.evaluation.test
    subjects = subject_strata.index
    if scheme.folds:
        _require_enough(subject_strata, cohort.target, scheme.folds, "test folds")
        return deal(subject_strata, scheme.folds, spec.evaluation.seed)
    if scheme.fraction:
        return set_aside(subject_strata, scheme.fraction, spec.evaluation.test_seed).map({True: 0, False: NONE})
    if scheme.cohort:
        return pd.Series(np.where(subjects.isin(cohort.subjects[cohort.external]), 0, NONE), index=subjects)
    assert spec.leave_out_column
    group_of_subject = _groups_to_leave_out(cohort, spec.leave_out_column)
    return pd.Series(pd.factorize(group_of_subject, sort=True)[0], index=subjects)


def _groups_to_leave_out(cohort: Cohort, column: str) -> pd.Series:
    groups = pd.Series(cohort.table.categories(column), index=cohort.subjects)
    where = f"evaluation.test.leave_out: column '{column}'"
    if (groups == "").any():
        raise InputError(f"{where} is empty for {some(groups.index[groups == ''].unique())}. Fill it in.")
    has_moved = groups.groupby(level=0).nunique() > 1
    if has_moved.any():
        moved = some(has_moved.index[has_moved])
        raise InputError(f"{where} changes within subjects {moved}. Give each subject one value.")
    if groups.nunique() < 2:
        raise InputError(f"{where} has one value, so nothing would be left to train on.")
    if pd.Series(cohort.labels).groupby(groups.to_numpy()).nunique().max() < 2:
        raise InputError(f"{where} has one {cohort.target.stratum_word} under each value, so no fold could be scored.")
    return groups.groupby(level=0).first()


def _require_enough(subject_strata: pd.Series, target: Target, folds: int, what: str, where: str = "") -> None:
    counts = np.bincount(subject_strata, minlength=len(target.stratum_names))
    problems = Problems()
    for name, count in zip(target.stratum_names, counts.tolist(), strict=True):
        if count < folds:
            problems.append(
                f"{target.stratum_word} '{name}' has {counted(count, 'subject')}{where}, too few for {folds} {what}. "
                f"Use fewer folds, or merge or drop the {target.stratum_word}."
            )
    problems.raise_any()


def _given_fold_table(file: Place, cohort: Cohort, spec: CohortSpec, subject_strata: pd.Series) -> pd.DataFrame:
    scheme = spec.evaluation.test
    stored = _read_fold_table(file, subject_strata.index, scheme)
    if scheme.folds:
        is_same_scheme = stored["fold"].nunique() == scheme.folds
    elif scheme.fraction:
        is_same_scheme = True
    else:  # the data decides these folds
        is_same_scheme = (stored["fold"] == _outer_folds(cohort, spec, subject_strata)).all()
    if not is_same_scheme:
        raise InputError(f"{file} {_OTHER_SCHEME}")
    return stored


def _read_fold_table(path: Place, subjects: pd.Index, scheme: TestScheme) -> pd.DataFrame:
    stored = read_table(path, ["subject", "fold"])
    ids = pd.Index(unescaped(stored.text("subject")), dtype=object, name="subject")
    if ids.has_duplicates:
        raise InputError(f"{path}: {some(ids[ids.duplicated()])} stand twice. A subject has one row.")
    absent = subjects.difference(ids)
    if len(absent):
        raise InputError(f"{path} has no fold for {some(absent)}. Use the folds.csv of a study on these subjects.")
    names = _split_names(_whole_numbers(stored, "fold"), scheme)
    columns = ["fold", *(f"inner_{name}" for name in names)]
    if stored.lacking(columns) or (scheme.is_locked and len(names) != 1):
        raise InputError(f"{path} {_OTHER_SCHEME}")
    table = pd.DataFrame({column: _whole_numbers(stored, column) for column in columns})
    return table.set_index(ids).loc[subjects]


def _whole_numbers(table: Table, column: str) -> np.ndarray:
    return np.nan_to_num(table.numbers(column), nan=NONE).astype(int)
