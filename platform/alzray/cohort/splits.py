"""Splits by subject. The fold table has one row per subject, so no visit can be split from its person."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems, counted, some
from alzray.basics.progress import say
from alzray.cohort.cohort import Cohort
from alzray.cohort.dealing import deal, set_aside, strata
from alzray.cohort.spec import CohortSpec, TestScheme
from alzray.store.place import Place
from alzray.tables.reading import read_table
from alzray.tables.table import Table
from alzray.tables.writing import unescaped
from alzray.targets.contract import Target, label_keys

FINAL = "final"  # the split that trains on everybody, for the registered model
NONE = -1
_MOST_NEW_SHARE = 0.2  # of the subjects, that a given fold table may lack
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
    """Per subject: `fold`, in which they are tested, and `inner_<split>`. -1 stands for none.

    A second repeat adds `fold_2`, whose folds are numbered on from the first's, and so on.
    """
    evaluation = spec.evaluation
    subject_strata = strata(cohort.subjects, cohort.strata)
    groups = strata(cohort.subjects, cohort.target.dealing_groups(cohort.labels))
    if evaluation.fold_table:
        return _given_fold_table(evaluation.fold_table, cohort, spec, groups)
    if evaluation.test.folds:
        _require_enough(subject_strata, cohort.target, evaluation.test.folds, "test folds")
    outer = _outer_folds(cohort, spec, groups)
    inner_folds = {}
    for name in _split_names(outer, evaluation.test):
        is_trained_on = ~_is_tested(outer, name)
        where = f" outside test fold {name}"
        _require_enough(subject_strata[is_trained_on], cohort.target, evaluation.inner_folds, "inner folds", where)
        inner = deal(groups[is_trained_on], evaluation.inner_folds, (evaluation.seed, name))
        inner_folds[f"inner_{name}"] = inner.reindex(outer.index, fill_value=NONE)
    return outer.join(pd.DataFrame(inner_folds))


def splits_of(fold_table: pd.DataFrame, subjects: np.ndarray) -> list[Split]:
    """The outer folds. The last one's training part makes the registered model."""
    by_visit = fold_table.loc[subjects]
    splits = []
    for column in fold_table.filter(regex="^inner_"):
        name = column.removeprefix("inner_")
        inner = by_visit[column].to_numpy()
        tested = _is_tested(by_visit.filter(regex="^fold"), name)
        trained_on = inner != NONE
        if (tested == trained_on).any():
            raise InputError(f"evaluation.fold_table: in fold {name}, each subject must be tested or trained on.")
        splits.append(Split(name, np.flatnonzero(~tested), inner[~tested], np.flatnonzero(tested)))
    return splits


def _is_tested(outer: pd.DataFrame, split: str) -> np.ndarray:
    if split == FINAL:
        return np.zeros(len(outer), dtype=bool)
    return (outer.to_numpy() == int(split)).any(axis=1)


def _outer_columns(repeats: int) -> list[str]:
    return ["fold", *(f"fold_{repeat}" for repeat in range(2, repeats + 1))]


def _split_names(outer: pd.DataFrame, scheme: TestScheme) -> list[str]:
    names = [str(fold) for fold in np.unique(outer) if fold != NONE]
    if not scheme.is_locked:
        names.append(FINAL)
    return names


def _outer_folds(cohort: Cohort, spec: CohortSpec, groups: pd.Series) -> pd.DataFrame:
    evaluation = spec.evaluation
    folds = evaluation.test.folds
    if not folds:
        return pd.DataFrame({"fold": _fixed_folds(cohort, spec, groups)})
    by_repeat = {}
    for repeat, column in enumerate(_outer_columns(evaluation.repeats)):
        seed = (evaluation.seed, column) if repeat else evaluation.seed
        by_repeat[column] = repeat * folds + deal(groups, folds, seed)
    return pd.DataFrame(by_repeat)


def _fixed_folds(cohort: Cohort, spec: CohortSpec, groups: pd.Series) -> pd.Series:
    """Those that `seed` does not change."""
    scheme = spec.evaluation.test
    subjects = groups.index
    if scheme.fraction:
        return set_aside(groups, scheme.fraction, spec.evaluation.test_seed).map({True: 0, False: NONE})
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
    if pd.Series(label_keys(cohort.labels)).groupby(groups.to_numpy()).nunique().max() < 2:
        raise InputError(f"{where} has one {cohort.target.stratum_word} under each value, so no fold could be scored.")
    return groups.groupby(level=0).first()


def _require_enough(subject_strata: pd.Series, target: Target, folds: int, what: str, where: str = "") -> None:
    counts = np.bincount(subject_strata, minlength=len(target.stratum_names))
    remedy = f", or merge or drop the {target.stratum_word}" if target.is_diagnosis else ""
    problems = Problems()
    for name, count in zip(target.stratum_names, counts.tolist(), strict=True):
        if count < folds:
            problems.append(
                f"{target.stratum_word} '{name}' has {counted(count, 'subject')}{where}, too few for {folds} {what}. "
                f"Use fewer folds{remedy}."
            )
    problems.raise_any()


def _given_fold_table(file: Place, cohort: Cohort, spec: CohortSpec, groups: pd.Series) -> pd.DataFrame:
    scheme = spec.evaluation.test
    stored = _read_fold_table(file, scheme, spec.evaluation.repeats)
    outer = _outer_folds(cohort, spec, groups)
    newcomers = groups.drop(stored.index, errors="ignore")
    if len(newcomers) > _MOST_NEW_SHARE * len(groups):
        raise InputError(
            f"{file} has no fold for {some(newcomers.index)}. It may lack up to {_MOST_NEW_SHARE:.0%} of the subjects. "
            "Use the folds.csv of a study on these subjects."
        )
    if len(newcomers):
        say(f"{file} lacks {counted(len(newcomers), 'subject')}, who are dealt to its folds: {some(newcomers.index)}.")
        stored = pd.concat([stored, _rows_for_newcomers(newcomers, outer, stored, spec.evaluation.seed)])
    stored = stored.loc[groups.index].set_axis(groups.index)
    if scheme.folds:
        is_same_scheme = stored["fold"].nunique() == scheme.folds
    elif scheme.fraction:
        is_same_scheme = True
    else:  # the data decides these folds
        is_same_scheme = (stored["fold"] == outer["fold"]).all()
    lacks_a_fold = any(f"inner_{name}" not in stored for name in _split_names(stored[outer.columns], scheme))
    if lacks_a_fold or not is_same_scheme:
        raise InputError(f"{file} {_OTHER_SCHEME}")
    return stored


def _rows_for_newcomers(groups: pd.Series, outer: pd.DataFrame, stored: pd.DataFrame, seed: int) -> pd.DataFrame:
    """They keep the `outer` folds that this study would give them, and join the inner ones that are `stored`."""
    own = outer.loc[groups.index]
    inner_folds = {}
    for column in stored.filter(regex="^inner_"):
        name = column.removeprefix("inner_")
        inner = deal(groups[~_is_tested(own, name)], stored[column].max() + 1, (seed, name))
        inner_folds[column] = inner.reindex(own.index, fill_value=NONE)
    return own.join(pd.DataFrame(inner_folds))


def _read_fold_table(path: Place, scheme: TestScheme, repeats: int) -> pd.DataFrame:
    stored = read_table(path, ["subject", "fold"])
    ids = pd.Index(unescaped(stored.text("subject")), dtype=object, name="subject")
    if ids.has_duplicates:
        raise InputError(f"{path}: {some(ids[ids.duplicated()])} stand twice. A subject has one row.")
    outer = _outer_columns(repeats)
    if stored.lacking(outer):
        raise InputError(f"{path} has fewer repeats than `evaluation.repeats`.")
    names = _split_names(pd.DataFrame({column: _whole_numbers(stored, column) for column in outer}), scheme)
    columns = [*outer, *(f"inner_{name}" for name in names)]
    if stored.lacking(columns) or (scheme.is_locked and len(names) != 1):
        raise InputError(f"{path} {_OTHER_SCHEME}")
    table = pd.DataFrame({column: _whole_numbers(stored, column) for column in columns})
    return table.set_index(ids)


def _whole_numbers(table: Table, column: str) -> np.ndarray:
    return np.nan_to_num(table.numbers(column), nan=NONE).astype(int)
