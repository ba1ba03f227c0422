"""Registering a study's models, each after its stored copy has reproduced the study's own predictions."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.cohort.anonymity import SMALLEST_ANONYMOUS_COHORT
from alzray.evaluation.metrics import METRICS
from alzray.models.catalogue import family
from alzray.models.own_code import without_folder
from alzray.predictor.bundle import copied
from alzray.predictor.predictor import Predictor
from alzray.publishing.bundling import bundle_for, check_reloaded, parts_of
from alzray.registry.promotion import CAUTIONS, EVIDENCE, STUDY_FOLDER, count_use
from alzray.registry.store import registering
from alzray.registry.tracking import Tracker
from alzray.registry.versions import BUNDLE, CHALLENGER, FINGERPRINT, MlflowClient, any_version, find_version, register
from alzray.report.card import model_card
from alzray.report.methods import test_scheme
from alzray.report.wording import cautions
from alzray.search.fits import Fit
from alzray.stages.controls import GATING
from alzray.stages.results import Findings
from alzray.store.addresses import as_given
from alzray.study.folder import StudyFolder
from alzray.study.spec import BEST, Study

_MOST_TAG_CHARACTERS = 4000


def publish(findings: Findings, folder: StudyFolder, tracker: Tracker) -> dict[str, str]:
    """Returns each registered model's URI. Of a grid, only the best cells are registered."""
    study, metrics = findings.plan.study, findings.scores.metrics
    held_out = content_digest(folder.path / "predictions.csv")
    with atomic(folder.work / "held-out" / f"{held_out}.csv") as draft:  # promotion needs it, even after --overwrite
        shutil.copyfile(folder.path / "predictions.csv", draft)
    names = {name: _registered_name(study, name) for name, spec in study.all_models.items() if not spec.cell}
    _require_own_names(tracker, names)
    uris = {}
    for name, spec in study.all_models.items():
        fingerprint = _fingerprint(findings, name)
        run = tracker.result_run(name, fingerprint)
        about = {"family": without_folder(spec.family), "inputs": ", ".join(spec.inputs or spec.members)}
        tracker.log(run, spec.params, _flat(metrics["models"][name]), about)
        if name in names:
            tags = {FINGERPRINT: fingerprint, **_evidence(findings, name, folder, held_out)}
            version = _version(findings, name, names[name], tracker.client, run, tags)
            uris[name] = f"models:/{names[name]}/{version}"
            if name == BEST:  # also if it is an earlier version: the study may have been changed back
                tracker.client.set_registered_model_alias(names[name], CHALLENGER, version)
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
    tracker.end_running("FINISHED")
    return uris


def _registered_name(study: Study, model: str) -> str:
    return study.name if model == BEST else f"{study.name}-{_plain(model)}"


def _require_own_names(tracker: Tracker, names: Mapping[str, str]) -> None:
    """The study `base-m` and the model `m` of the study `base` both come to the name `base-m`."""
    for model, registered in names.items():
        if (found := any_version(tracker.client, registered)) is None:
            continue
        owner = json.loads(found.tags.get(EVIDENCE, "{}")).get("model")
        if owner != model:
            whose = f"another study's model '{owner}'" if owner else "a model that alzray did not register"
            raise InputError(
                f"nothing was registered, since the name '{registered}' is taken by {whose}. Give this study another "
                "`name` and run it again with --overwrite; its fits are reused."
            )


def _fingerprint(findings: Findings, name: str) -> str:
    """Records are named by what decided them, so their names settle the model and its held-out results alike."""
    splits = findings.plan.splits
    records = [fit.folder.name for split in splits for fit in parts_of(findings, name, split.name)[1]]
    controls = findings.scores.metrics["comparisons"][name]["controls"]
    verdicts = {control: (found["beaten"], found.get("p_value")) for control, found in controls.items()}
    parts = parts_of(findings, name, splits[-1].name)[0]
    heads = {part: np.round([*found.head.weights, *found.head.bias], 4).tolist() for part, found in parts.items()}
    return digest(
        records, heads, verdicts, _test_set(findings), findings.data_fingerprint, findings.plan.cohort.missing
    )


def _evidence(findings: Findings, name: str, folder: StudyFolder, held_out: str) -> dict[str, str]:
    """The tags that the gate reads."""
    metrics = findings.scores.metrics
    evidence = {
        "model": name,
        "held_out": held_out,
        "test_set": _test_set(findings),
        "tested_on": "the study's test cohort"
        if findings.plan.cohort.external.any()
        else "the study's held-out subjects",
        "controls": metrics["comparisons"][name]["controls"],
        "unrun": [control for control in metrics["skipped_controls"] if control in GATING],
    }
    return {
        EVIDENCE: json.dumps(evidence),
        CAUTIONS: "\n".join(cautions(metrics, name))[:_MOST_TAG_CHARACTERS],
        STUDY_FOLDER: as_given(folder.path),
    }


def _version(
    findings: Findings, name: str, registered: str, client: MlflowClient, run: str, tags: Mapping[str, str]
) -> str:
    with registering(registered):
        if version := find_version(client, registered, tags[FINGERPRINT]):
            for key, value in tags.items():  # the folder may have moved
                client.set_model_version_tag(registered, version, key, value)
            return version
        version = _register(findings, name, registered, client, run, tags)
        if name == BEST:
            count_use(client, registered, _test_set(findings))
        return version


def _register(
    findings: Findings, name: str, registered: str, client: MlflowClient, run: str, evidence: Mapping[str, str]
) -> str:
    parts, fits = parts_of(findings, name, findings.plan.splits[-1].name)
    metrics, bundle = findings.scores.metrics, bundle_for(findings, registered, parts, fits)
    holds_rows = any(_holds_rows(findings, fit) for fit in fits)
    tags = {
        **evidence,
        "classes": json.dumps(bundle.classes),
        "thresholds": json.dumps(next(reversed(parts.values())).head.thresholds.round(4).tolist()),
        "data_fingerprint": findings.data_fingerprint,
        "holds_training_rows": str(holds_rows).lower(),
        "beats_controls": str(metrics["comparisons"][name]["beats_controls"]).lower(),
        **{key: f"{value:.4f}" for key, value in _flat(metrics["models"][name]).items() if value is not None},
    }
    libraries = [library for fit in fits for library in family(fit.recipe.family).libraries_for(fit.recipe.params)]
    libraries += [library for spec in bundle.inputs.values() for library in spec.libraries()]
    code = list(dict.fromkeys(path for fit in fits for path in family(fit.recipe.family).outside_code()))
    with tempfile.TemporaryDirectory() as scratch:
        bundle.save(stored := Path(scratch) / "data" / BUNDLE)
        for source in code:  # as it will lie in the registered model
            copied(source, Path(scratch), f"code/{source.stem}")
        predictor = Predictor(stored)
        check_reloaded(findings, name, predictor)
        card = model_card(findings, name, registered, holds_rows)
        return register(client, run, registered, stored, predictor, libraries, code, card, tags)


def _holds_rows(findings: Findings, fit: Fit) -> bool:
    subjects = set(findings.plan.cohort.subjects[fit.train])
    return fit.facts()["holds_training_rows"] or len(subjects) < SMALLEST_ANONYMOUS_COHORT


def _test_set(findings: Findings) -> str:
    """Names the subjects from whom the test set is drawn. A new seed is one more use of the same."""
    cohort = findings.plan.cohort
    drawn_from = cohort.external if cohort.external.any() else np.ones(len(cohort), dtype=bool)
    return digest(sorted(set(cohort.subjects[drawn_from])))[:12]


def _plain(name: str) -> str:
    """Without a grid's marks, which MLflow does not take in names."""
    return name.replace("@", "-").replace(",", "-")


def _flat(estimates: dict[str, dict[str, float | None]]) -> dict[str, float | None]:
    return {
        m if end == "value" else f"{m}_{end}": estimates[m][end] for m in METRICS for end in ("value", "low", "high")
    }
