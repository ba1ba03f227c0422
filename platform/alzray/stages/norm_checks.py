"""What `deviations` needs of a cohort, checked before any scan is processed."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import Problems
from alzray.cohort.cohort import Cohort
from alzray.cohort.splits import Split
from alzray.importers.severity import names_controls, names_patients
from alzray.models.norms import are_controls, require_controls
from alzray.study.spec import Study


def check_norms(cohort: Cohort, study: Study, splits: list[Split]) -> None:
    """A fit counts its controls again, without the scans that have failed."""
    models = [name for name, spec in study.models.items() if spec.deviations]
    if not models:
        return
    wrong_order = _wrong_order(study)
    fewest_controls = _fewest_controls(cohort, study, splits)
    problems = Problems()
    for name in models:
        if wrong_order:
            problems.append(f"models.{name}: {wrong_order}")
            continue
        with problems.collecting(f"models.{name}: "):
            require_controls(fewest_controls)
    problems.raise_any()


def _wrong_order(study: Study) -> str:
    first, *others = study.label.stratum_names
    healthy = list(filter(names_controls, others))
    if not (study.label.is_diagnosis and healthy and names_patients(first)):
        return ""
    return (
        f"`deviations` learns its norms from the first class, '{first}'. "
        f"Put '{healthy[0]}' first among the label's `classes`."
    )


def _fewest_controls(cohort: Cohort, study: Study, splits: list[Split]) -> int:
    has_covariates = np.ones(len(cohort), dtype=bool)
    for column in study.covariates.amounts().values():
        has_covariates &= np.isfinite(cohort.table.numbers(column))
    if study.covariates.sex:
        has_covariates &= cohort.table.categories(study.covariates.sex) != ""
    counts = []
    for train, _ in (fold for split in splits for fold in split.inner_folds()):
        subjects = cohort.subjects[train]
        is_control = are_controls(study.label, cohort.labels[train], subjects)
        counts.append(len(set(subjects[is_control & has_covariates[train]])))
    return min(counts)
