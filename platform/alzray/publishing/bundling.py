"""A study's fitted model as a bundle, and the proof that its stored copy predicts the same."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from alzray.basics.errors import AlzrayError
from alzray.cohort.visits import Columns, Texts, Visits
from alzray.evaluation.characteristics import characteristics
from alzray.evaluation.familiarity import Described, describe_training, likely_codes
from alzray.inputs.cache import Cache
from alzray.inputs.catalogue import cohort_columns, with_sources
from alzray.inputs.contract import Input, RowInput
from alzray.inputs.probes import as_trained_today
from alzray.models.fits import Fit
from alzray.predictor.bundle import Bundle, Part
from alzray.predictor.predictor import Predictor
from alzray.predictor.subjects import describe_rows, describe_subjects
from alzray.stages.adjustments import SITE_INPUT, covariate_inputs
from alzray.stages.plan import Plan
from alzray.stages.results import Findings
from alzray.stages.stacking import Outcome
from alzray.tables.codes import by_column
from alzray.tables.numbers import parse_numbers
from alzray.tables.table import normal_name
from alzray.targets.predictions import is_predicted
from alzray.targets.weights import thinned

_CHECKED_VISITS = 8
_TOLERANCE = 2e-3  # a GPU's convolutions round differently from the CPU's that reloads them


def outcomes_behind(findings: Findings, name: str, split: str) -> dict[str, Outcome]:
    """A model's outcome in one split, after those of all its members."""
    outcome = findings.outcomes[name][split]
    behind: dict[str, Outcome] = {}
    for member in outcome.members:
        behind |= outcomes_behind(findings, member, split)
    return behind | {name: outcome}


def fits_behind(findings: Findings, name: str, split: str) -> list[Fit]:
    return [fit for outcome in outcomes_behind(findings, name, split).values() for fit in outcome.refits]


def holds_words(findings: Findings, name: str) -> bool:
    """Whether the registered model has a vocabulary of its training subjects' words."""
    given = findings.fitting.data.visits.inputs
    fits = fits_behind(findings, name, findings.plan.registered_split)
    return any(isinstance(given[used], Texts) for fit in fits for used in fit.recipe.inputs)


def settings_in_bundle(findings: Findings, name: str) -> list[Any]:
    """Those by which a model reads new rows. They can change while every fit stays the same."""
    study, inputs = findings.plan.study, _inputs(findings, name)
    identities = {used: spec.identity() for used, spec in inputs.items()}
    return [study.subject, _selection(findings.plan), identities, by_column(study.real, cohort_columns(inputs))]


def bundle_for(findings: Findings, name: str, registered: str) -> Bundle:
    plan = findings.plan
    references = _references(findings, name)
    inputs = _inputs(findings, name)
    columns = set(map(normal_name, cohort_columns(inputs)))
    parts = {
        part: Part(outcome.head, tuple(fit.model_folder for fit in outcome.refits), outcome.members)
        for part, outcome in outcomes_behind(findings, name, plan.registered_split).items()
    }
    return Bundle(
        name=registered,
        subject=plan.study.subject,
        selection=_selection(plan),
        inputs=inputs,
        trained=as_trained_today(inputs, Cache.default()),
        parts=parts,
        training=_training(findings, name, [used for used in references if used != SITE_INPUT], cohort_columns(inputs)),
        missing={
            column: list(codes) for column, codes in plan.cohort.missing.items() if normal_name(column) in columns
        },
    )


def check_reloaded(findings: Findings, name: str, predictor: Predictor) -> None:
    """From the cohort's raw rows, through the stored model's own input settings."""
    plan = findings.plan
    test_values = findings.outcomes[name][plan.registered_split].test
    is_comparable = is_predicted(test_values)
    for items in findings.inputs.prepared.items.values():  # a model has neither verdicts nor spare scans
        is_comparable &= np.array([not (item.overruled or item.passed_over) for item in items])
    rows = np.flatnonzero(is_comparable)[:_CHECKED_VISITS]
    predicted = predictor.predict_table(plan.cohort.table.take(rows), Cache.default())
    scale = max(1.0, np.abs(test_values[rows]).max())  # a number may have any unit
    difference = np.abs(plan.target.read_results(predicted)[0] - test_values[rows]) / scale
    if not (difference <= _TOLERANCE).all():
        raise AlzrayError(
            f"model {name} was not registered: reloaded, its predictions differ by {difference.max():.2g}."
        )


def _references(findings: Findings, name: str) -> list[str]:
    fits = fits_behind(findings, name, findings.plan.registered_split)
    return list(dict.fromkeys(reference for fit in fits for reference in fit.recipe.reads))


def _inputs(findings: Findings, name: str) -> dict[str, Input]:
    plan = findings.plan
    needed = with_sources(plan.inputs | covariate_inputs(plan.study), _references(findings, name))
    return {used: spec.as_in_models() for used, spec in needed.items()}


def _selection(plan: Plan) -> dict[str, Any]:
    """The keys of the study that say which rows of a cohort count, and what their labels are."""
    study = plan.study
    # A filter on ids stays in the study folder.
    rules = {column: rule for column, rule in study.filter.items() if not plan.filters_by_id(column)}
    selection = study.model_copy(update={"filter": rules}).model_dump(
        mode="json", include={"label", "filter", "baseline_by"}, exclude_defaults=True
    )
    selection["label"] = study.label.model_dump(
        mode="json", exclude_none=True
    )  # a later release may have other defaults
    columns = [*study.label.cohort_columns(), *rules]
    if study.baseline_by:
        columns.append(study.baseline_by)
    selection["real"] = by_column(study.real, columns)
    selection["missing"] = {column: list(codes) for column, codes in plan.cohort.missing.items() if column in columns}
    return selection


def _training(findings: Findings, name: str, references: list[str], columns: list[str]) -> dict[str, Any]:
    """What a model knows of the visits that it learnt from, and of how it did."""
    plan = findings.plan
    cohort = plan.cohort
    train = plan.splits[-1].train
    visits = thinned(train, cohort.subjects, cohort.strata)
    subjects = cohort.subjects[visits]
    covariates = {role: values[train] for role, values in plan.study.covariates.values(cohort.table).items()}
    given = findings.fitting.data.visits
    described = describe_training(given.take(visits, references), subjects)
    clocks = _clocks(plan, references)
    described_clocks = describe_training(clocks.take(visits), subjects)
    real = _real_codes(plan, given, described) | _real_codes(plan, clocks, described_clocks)
    known = {
        "inputs": described,
        "clocks": described_clocks,
        "real": real,
        "covariates": plan.study.covariates.columns(),
        "covariate_codes": by_column(dict(cohort.missing), plan.study.covariates.columns().values()),
        "characteristics": characteristics(plan.target, cohort.labels[train], cohort.subjects[train], covariates),
        "held_out": {key: findings.metrics["models"][name][key] for key in plan.target.metric_titles},
        "beats_controls": bool(findings.metrics["comparisons"][name]["beats_controls"]),
    }
    if plan.study.subject:
        joined = list(plan.study.cohort) if isinstance(plan.study.cohort, dict) else []
        return known | describe_subjects(subjects, joined)
    return known | describe_subjects([]) | describe_rows(cohort, train, columns)


def _clocks(plan: Plan, references: list[str]) -> Visits:
    """The columns of numbers by which change per year is measured, each as an input of its own."""
    table = plan.cohort.table
    specs = [spec for name, spec in plan.inputs.items() if name in references and isinstance(spec, RowInput)]
    columns = [column for spec in specs for column in spec.clock_columns() if table.is_numeric(column)]
    return Visits({column: Columns.of({column: table.numbers_where_possible(column)}) for column in columns})


def _real_codes(plan: Plan, visits: Visits, described: dict[str, Described]) -> dict[str, list[float]]:
    """By column, the numbers that would pass for missing-value codes, and that the study has found or called real."""
    real = {}
    for name, training in described.items():
        values = visits.inputs[name]
        if not isinstance(values, Columns):
            continue
        declared = by_column(plan.study.real, values.names)
        for column, is_code in likely_codes(values, training).items():
            numbers = {*values[column][is_code].tolist(), *_numbers_among(declared.get(column, ()))}
            if numbers:
                real[column] = sorted(numbers)
    return real


def _numbers_among(cells: Sequence[str]) -> list[float]:
    numbers = parse_numbers(np.array(cells, dtype=object), lambda: ".")
    return list(numbers[np.isfinite(numbers)].tolist())
