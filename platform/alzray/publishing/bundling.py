"""A study's fitted model as a bundle, and the proof that its stored copy predicts the same."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from alzray.basics.errors import AlzrayError
from alzray.evaluation.familiarity import describe_training
from alzray.inputs.cache import default_cache
from alzray.inputs.kinds import with_sources
from alzray.inputs.table import TableInput
from alzray.predictor.bundle import Bundle, Part
from alzray.predictor.predictor import Predictor
from alzray.predictor.subjects import describe_subjects
from alzray.search.fits import Fit
from alzray.stages.controls import SITE_INPUT
from alzray.stages.results import Findings
from alzray.tables.codes import by_column
from alzray.tables.table import normal_name
from alzray.targets.weights import thinned

_CHECKED_VISITS = 8
_TOLERANCE = 2e-3  # a GPU's convolutions round differently from the CPU's that reloads them


def parts_of(findings: Findings, name: str, split: str) -> tuple[dict[str, Part], list[Fit]]:
    outcome = findings.outcomes[name][split]
    parts: dict[str, Part] = {}
    fits = list(outcome.refits)
    for member in outcome.members:
        own_parts, own_fits = parts_of(findings, member, split)
        parts, fits = parts | own_parts, fits + own_fits
    return parts | {
        name: Part(outcome.head, tuple(fit.folder / "model" for fit in outcome.refits), outcome.members)
    }, fits


def bundle_for(findings: Findings, registered: str, parts: dict[str, Part], fits: list[Fit]) -> Bundle:
    plan = findings.plan
    references = list(dict.fromkeys(reference for fit in fits for reference in fit.recipe.inputs))
    inputs = with_sources(plan.inputs, references)
    if (site := plan.study.covariates.site) and any(fit.recipe.site_input for fit in fits):
        inputs[SITE_INPUT] = TableInput(kind="table", columns=(site,), categorical=(site,))
    if plan.study.subject:  # a filter on ids stays in the study folder
        rules = {
            column: rule
            for column, rule in plan.study.filter.items()
            if normal_name(column) != normal_name(plan.study.subject)
        }
        plan = replace(plan, study=plan.study.model_copy(update={"filter": rules}))
    cohort = plan.cohort
    trained = thinned(plan.splits[-1].train, cohort.subjects, cohort.labels)
    described = describe_training(findings.prepared.visits.take(trained, references), cohort.subjects[trained])
    training = {"inputs": described} | describe_subjects(cohort.subjects[trained] if plan.study.subject else [])
    read = {normal_name(column) for spec in inputs.values() for column in spec.cohort_columns()}
    missing = {column: list(codes) for column, codes in cohort.missing.items() if normal_name(column) in read}
    selection = plan.study.model_dump(mode="json", include={"label", "filter", "baseline_by"}, exclude_defaults=True)
    selecting = [plan.study.label.column, *plan.study.filter, plan.study.baseline_by]
    selection["real"] = by_column(plan.study.real, filter(None, selecting))
    selection["missing"] = {column: list(cohort.missing[column]) for column in selecting if column in cohort.missing}
    return Bundle(registered, plan.cohort.classes, plan.study.subject, selection, inputs, parts, training, missing)


def check_reloaded(findings: Findings, name: str, predictor: Predictor) -> None:
    """From the cohort's raw rows, through the stored model's own input settings."""
    last = findings.plan.splits[-1].name
    outcome = findings.outcomes[name][last]
    expected = outcome.test
    comparable = np.isfinite(expected[:, 0])
    for found in findings.prepared.items.values():  # a user's verdict on a scan is not part of a model
        comparable &= np.array([not item.overruled for item in found])
    rows = np.flatnonzero(comparable)[:_CHECKED_VISITS]
    predicted = predictor.predict_table(findings.plan.cohort.table.take(rows), default_cache())
    difference = np.abs(predicted[[f"p_{c}" for c in predictor.classes]].to_numpy() - expected[rows])
    if not (difference <= _TOLERANCE).all():
        raise AlzrayError(
            f"model {name} was not registered: reloaded, its probabilities differ by {difference.max():.2g}."
        )
