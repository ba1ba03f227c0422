"""Registering a study's models, each after its stored copy has reproduced the study's own predictions."""

from __future__ import annotations

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from alzray.cohort.table import normal_name
from alzray.errors import AlzrayError
from alzray.evaluation.metrics import METRICS
from alzray.inputs.cache import default_cache
from alzray.inputs.kinds import with_sources
from alzray.inputs.table import TableInput
from alzray.models.catalogue import family
from alzray.predictor.bundle import Bundle, Part
from alzray.predictor.familiarity import describe_training, subject_hashes, subject_key
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import EVIDENCE, STUDY_FOLDER, count_use
from alzray.registry.tracking import Tracker
from alzray.registry.versions import BUNDLE, CHALLENGER, FINGERPRINT, find_version, register
from alzray.report.card import model_card
from alzray.report.methods import test_scheme
from alzray.search.fits import Fit
from alzray.stages.controls import GATING, SITE_INPUT
from alzray.stages.results import Findings
from alzray.storage import as_given, atomic, content_digest, digest
from alzray.study.spec import BEST
from alzray.workflow.folder import StudyFolder

_CHECKED_VISITS = 8
_TOLERANCE = 2e-3  # a GPU's convolutions round differently from the CPU's that reloads them


def publish(findings: Findings, folder: StudyFolder, tracker: Tracker) -> dict[str, str]:
    """Returns each registered model's URI. Of a grid, only the best cells are registered."""
    study, metrics = findings.plan.study, findings.scores.metrics
    held_out = content_digest(folder.path / "predictions.csv")
    with atomic(folder.work / "held-out" / f"{held_out}.csv") as draft:  # promotion needs it, even after --overwrite
        shutil.copyfile(folder.path / "predictions.csv", draft)
    uris = {}
    for name, spec in study.all_models.items():
        run = tracker.model_run(name)
        tracker.log(
            run,
            spec.params,
            _flat(metrics["models"][name]),
            {"family": spec.family, "inputs": ", ".join(spec.inputs or spec.members)},
        )
        if not spec.cell:
            registered = study.name if name == BEST else f"{study.name}-{_plain(name)}"
            version, is_new = _register(findings, name, registered, tracker, folder, held_out)
            uris[name] = f"models:/{registered}/{version}"
            if name == BEST and is_new:
                tracker.client.set_registered_model_alias(registered, CHALLENGER, version)
                count_use(tracker.client, registered, _test_set(findings))
        tracker.end(run)
    figures = _flat(metrics["models"][BEST]) | {
        f"control.{_plain(c)}.auc": found["auc"]["value"] for c, found in metrics["controls"].items()
    }
    tags = {"classes": ", ".join(findings.plan.cohort.classes), "data_fingerprint": findings.data_fingerprint}
    settings = {
        "tested": test_scheme(findings.plan),
        "seed": study.evaluation.seed,
        "visits": len(findings.plan.cohort),
    }
    tracker.log(tracker.study_run, settings, figures, tags)
    tracker.client.log_artifact(tracker.study_run, str(folder.path / "metrics.json"))
    tracker.end(tracker.study_run)
    return uris


def _register(
    findings: Findings, name: str, registered: str, tracker: Tracker, folder: StudyFolder, held_out: str
) -> tuple[str, bool]:
    parts, fits = _parts(findings, name, findings.plan.splits[-1].name)
    metrics = findings.scores.metrics
    comparison = metrics["comparisons"][name]
    unrun = [control for control in metrics["skipped_controls"] if control in GATING]
    evidence = {
        "model": name,
        "held_out": held_out,
        "test_set": _test_set(findings),
        "controls": comparison["controls"],
        "unrun": unrun,
    }
    # Records are named by what decided them, so these names settle the model and its held-out results alike.
    records = [fit.folder.name for split in findings.plan.splits for fit in _parts(findings, name, split.name)[1]]
    verdicts = {control: (found["beaten"], found.get("p_value")) for control, found in comparison["controls"].items()}
    heads = {part: np.round([*found.head.weights, *found.head.bias], 4).tolist() for part, found in parts.items()}
    fingerprint = digest(records, heads, verdicts, evidence["test_set"], findings.data_fingerprint)
    if version := find_version(tracker.client, registered, fingerprint):
        for key, value in (
            (STUDY_FOLDER, as_given(folder.path)),
            (EVIDENCE, json.dumps(evidence)),
        ):  # the folder may have moved
            tracker.client.set_model_version_tag(registered, version, key, value)
        return version, False
    bundle, holds_rows = (
        _bundle(findings, registered, parts, fits),
        any(fit.facts()["holds_training_rows"] for fit in fits),
    )
    tags = {
        FINGERPRINT: fingerprint,
        EVIDENCE: json.dumps(evidence),
        STUDY_FOLDER: as_given(folder.path),
        "classes": json.dumps(bundle.classes),
        "thresholds": json.dumps(next(reversed(parts.values())).head.thresholds.round(4).tolist()),
        "data_fingerprint": findings.data_fingerprint,
        "holds_training_rows": str(holds_rows).lower(),
        "beats_controls": str(comparison["beats_controls"]).lower(),
        **{key: f"{value:.4f}" for key, value in _flat(metrics["models"][name]).items() if value is not None},
    }
    families = {fit.recipe.family for fit in fits}
    libraries = [library for fit in fits for library in family(fit.recipe.family).libraries_for(fit.recipe.params)]
    libraries += [library for spec in bundle.inputs.values() for library in spec.libraries()]
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch) / BUNDLE
        bundle.save(stored)
        _check_reloaded(findings, name, stored)
        card = model_card(findings, name, registered, holds_rows)
        code = [path for f in families for path in family(f).outside_code()]
        return register(tracker.client, tracker.model_run(name), registered, stored, libraries, code, card, tags), True


def _parts(findings: Findings, name: str, split: str) -> tuple[dict[str, Part], list[Fit]]:
    outcome = findings.outcomes[name][split]
    parts: dict[str, Part] = {}
    fits = list(outcome.refits)
    for member in outcome.members:
        own_parts, own_fits = _parts(findings, member, split)
        parts, fits = parts | own_parts, fits + own_fits
    return parts | {
        name: Part(outcome.head, tuple(fit.folder / "model" for fit in outcome.refits), outcome.members)
    }, fits


def _bundle(findings: Findings, registered: str, parts: dict[str, Part], fits: list[Fit]) -> Bundle:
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
    trained, key = plan.splits[-1].train, subject_key(create=True)
    assert key
    training = {
        "inputs": describe_training(findings.prepared.visits.take(trained, references)),
        "subjects": sorted(set(subject_hashes(plan.cohort.subjects[trained], key))) if plan.study.subject else [],
        "key_check": subject_hashes([""], key) if plan.study.subject else [],
    }
    selection = plan.study.model_dump(mode="json", include={"label", "filter", "baseline_by"}, exclude_defaults=True)
    return Bundle(registered, plan.cohort.classes, plan.study.subject, selection, inputs, parts, training)


def _check_reloaded(findings: Findings, name: str, stored: Path) -> None:
    """From the cohort's raw rows, through the stored model's own input settings."""
    last = findings.plan.splits[-1].name
    outcome = findings.outcomes[name][last]
    expected = outcome.test
    comparable = np.isfinite(expected[:, 0])
    for found in findings.prepared.items.values():  # a user's verdict on a scan is not part of a model
        comparable &= np.array([not item.overruled for item in found])
    rows = np.flatnonzero(comparable)[:_CHECKED_VISITS]
    predictor = Predictor(stored)
    predicted = predictor.predict_table(findings.plan.cohort.table.take(rows), default_cache())
    difference = np.abs(predicted[[f"p_{c}" for c in predictor.classes]].to_numpy() - expected[rows])
    if not (difference <= _TOLERANCE).all():
        raise AlzrayError(
            f"model {name} was not registered: reloaded, its probabilities differ by {difference.max():.2g}."
        )


def _test_set(findings: Findings) -> str:
    """The same for two studies that test the same labelled visits in the same folds."""
    plan, cohort = findings.plan, findings.plan.cohort
    folds = plan.fold_table.loc[cohort.subjects, "fold"].to_numpy()
    visits = [column[folds >= 0].tolist() for column in (cohort.subjects, cohort.rows, cohort.labels, folds)]
    # Without ids, only the data can tell two cohorts apart.
    return digest(visits, cohort.classes, plan.study.subject is None and findings.data_fingerprint)[:12]


def _plain(name: str) -> str:
    """Without a grid's marks, which MLflow does not take in names."""
    return name.replace("@", "-").replace(",", "-")


def _flat(estimates: dict[str, dict[str, float | None]]) -> dict[str, float | None]:
    return {
        m if end == "value" else f"{m}_{end}": estimates[m][end] for m in METRICS for end in ("value", "low", "high")
    }
