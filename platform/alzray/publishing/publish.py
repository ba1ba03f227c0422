"""Registering a study's models, each after its stored copy has reproduced the study's own predictions."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError
from alzray.cohort.anonymity import SMALLEST_ANONYMOUS_COHORT
from alzray.models.catalogue import BEST, family, provenance
from alzray.models.fits import Fit
from alzray.models.own_code import without_folder
from alzray.models.own_sources import copy_code
from alzray.predictor.bundle import BUNDLE_IN_MODEL, CODE_IN_MODEL
from alzray.predictor.predictor import Predictor
from alzray.publishing.bundling import bundle_for, check_reloaded, fits_behind, holds_words
from alzray.publishing.tags import descriptive_tags, fingerprint_of, flat_metrics, gate_tags, test_set_of
from alzray.registry.promotion import EVIDENCE, count_use, held_out_file
from alzray.registry.store import registering
from alzray.registry.tracking import Tracker
from alzray.registry.versions import CHALLENGER, FINGERPRINT, MlflowClient, Packed, any_version, find_version, register
from alzray.report.card import as_markdown, model_card
from alzray.report.methods import test_scheme
from alzray.report.verdict import summary_of
from alzray.stages.results import Findings
from alzray.study.folder import StudyFolder
from alzray.study.spec import Study


def publish(findings: Findings, folder: StudyFolder, tracker: Tracker) -> dict[str, str]:
    """Returns each registered model's URI. Of a grid, only the best cells are registered."""
    study = findings.plan.study
    held_out = _keep_predictions(folder)
    registered_names = {name: _registered_name(study, name) for name, spec in study.all_models.items() if not spec.cell}
    _require_own_names(tracker.client, registered_names)
    uris = {}
    for name, spec in study.all_models.items():
        fingerprint = fingerprint_of(findings, name)
        run = tracker.result_run(name, fingerprint)
        about = {"family": without_folder(spec.family), "inputs": ", ".join(spec.inputs or spec.members)}
        tracker.log(run, spec.params, flat_metrics(findings, name), about)
        tracker.describe(run, _in_markdown(findings, name))
        refits = findings.outcomes[name][findings.plan.registered_split].refits
        if refits and refits[0].is_network:
            tracker.log_curve(run, refits[0].facts()["curve"])
        if name in registered_names:
            registered = registered_names[name]
            tags = {FINGERPRINT: fingerprint, **gate_tags(findings, name, folder.place, held_out)}
            version = _version(findings, name, registered, tracker.client, run, tags)
            uris[name] = f"models:/{registered}/{version}"
            if name == BEST:  # also if it is an earlier version: the study may have been changed back
                tracker.client.set_registered_model_alias(registered, CHALLENGER, version)
        tracker.end(run)
    _finish_study_run(findings, folder, tracker)
    return uris


def _keep_predictions(folder: StudyFolder) -> str:
    """Promotion needs them, even after --overwrite. Returns the name of their copy."""
    predictions = folder.outputs.path("predictions.csv")
    name = content_digest(predictions)
    with held_out_file(folder.place, name).writing() as draft:
        shutil.copyfile(predictions, draft)
    return name


def _finish_study_run(findings: Findings, folder: StudyFolder, tracker: Tracker) -> None:
    plan = findings.plan
    score = plan.target.score.key
    figures = dict(flat_metrics(findings, BEST))
    for control, estimates in findings.metrics["controls"].items():
        figures[f"control.{_plain(control)}.{score}"] = estimates[score]["value"]
    settings = {"seed": plan.study.evaluation.seed, "visits": len(plan.cohort)}
    tags = {
        plan.target.labels_word: ", ".join(plan.target.stratum_names)
        if plan.target.is_diagnosis
        else plan.target.column,
        "data_fingerprint": findings.data_fingerprint,
        "tested": test_scheme(plan),  # its words can change within one study, and a parameter may not
    }
    report = str(folder.place / "report.html")
    tracker.log(tracker.study_run, settings, figures, tags | {"report": report})
    # The report can show participants' pictures and voices, so it is pointed to and not sent.
    tracker.describe(tracker.study_run, f"The report is {as_markdown(report)}\n\n{_in_markdown(findings, BEST)}")
    tracker.client.log_artifact(tracker.study_run, str(folder.outputs.path("metrics.json")))
    tracker.end(tracker.study_run)
    tracker.end_running("FINISHED")


def _in_markdown(findings: Findings, name: str) -> str:
    return "\n\n".join(map(as_markdown, summary_of(findings, name).paragraphs()))


def _registered_name(study: Study, model: str) -> str:
    return study.name if model == BEST else f"{study.name}-{_plain(model)}"


def _require_own_names(client: MlflowClient, names: Mapping[str, str]) -> None:
    """The study `base-m` and the model `m` of the study `base` both come to the name `base-m`."""
    for model, registered in names.items():
        version = any_version(client, registered)
        if version is None:
            continue
        owner = json.loads(version.tags.get(EVIDENCE, "{}")).get("model")
        if owner != model:
            whose = f"another study's model '{owner}'" if owner else "a model that alzray did not register"
            raise InputError(
                f"nothing was registered, since the name '{registered}' is taken by {whose}. Give this study another "
                "`name` and run it again with --overwrite; its fits are reused."
            )


def _version(
    findings: Findings, name: str, registered: str, client: MlflowClient, run: str, tags: Mapping[str, str]
) -> str:
    """The version with this fingerprint, which is added if there is none."""
    with registering(registered):
        version = find_version(client, registered, tags[FINGERPRINT])
        if version:
            for key, value in tags.items():  # the folder may have moved
                client.set_model_version_tag(registered, version, key, value)
            return version
        with tempfile.TemporaryDirectory() as scratch:
            packed, holds_rows = _packed(findings, name, registered, Path(scratch))
            version = register(
                client, run, registered, packed, {**tags, **descriptive_tags(findings, name, holds_rows)}
            )
        if name == BEST:
            count_use(client, registered, test_set_of(findings))
        return version


def _packed(findings: Findings, name: str, registered: str, scratch: Path) -> tuple[Packed, bool]:
    """Lays a model out as it will lie in the registry, and checks it. Also returns whether it holds training rows."""
    fits = fits_behind(findings, name, findings.plan.registered_split)
    bundle = bundle_for(findings, name, registered)
    bundle.save(scratch / BUNDLE_IN_MODEL)
    sources = dict.fromkeys(source for fit in fits for source in family(fit.recipe.family).outside_code())
    own_code = [copy_code(source, scratch / CODE_IN_MODEL) for source in sources]
    predictor = Predictor(scratch / BUNDLE_IN_MODEL)
    check_reloaded(findings, name, predictor)

    makers = [provenance(fit.recipe) for fit in fits]
    makers += [trained.provenance for trained in bundle.trained.values()]
    libraries = [library for maker in makers for library in maker.libraries]
    holds_rows = any(_holds_rows(findings, fit) for fit in fits)
    card = model_card(findings, name, predictor, holds_rows, holds_words(findings, name))
    return Packed(scratch / BUNDLE_IN_MODEL, predictor, libraries, own_code, card), holds_rows


def _holds_rows(findings: Findings, fit: Fit) -> bool:
    subjects = set(findings.plan.cohort.subjects[fit.train])
    return fit.facts()["holds_training_rows"] or len(subjects) < SMALLEST_ANONYMOUS_COHORT


def _plain(name: str) -> str:
    """Without a grid's marks, which MLflow does not take in names."""
    return name.replace("@", "-").replace(",", "-")
