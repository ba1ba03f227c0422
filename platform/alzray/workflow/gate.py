"""The gate that a version passes to become `champion`."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alzray.cohort.cohort import load_cohort
from alzray.cohort.spec import CohortSpec
from alzray.errors import InputError, some
from alzray.evaluation.intervals import Predictions, auc_difference
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import EVIDENCE, STUDY_FOLDER, count_use, crown, record, roll_back
from alzray.registry.store import explained, open_client
from alzray.registry.versions import CHAMPION, MlflowClient, ModelVersion, downloaded, get_version, require_version
from alzray.report.wording import interval
from alzray.stages.controls import GATING
from alzray.stages.tables import read_predictions
from alzray.storage import digest, local, refreshed
from alzray.workflow.predict import predict_table

_UNCHANGED = "Check `alzray ui` before you try again."


@dataclass(frozen=True)
class Decision:
    promoted: bool
    findings: list[str]


def promote(
    name: str, version: str | int, margin: float = -0.02, cohort: str | Path | None = None, override: str | None = None
) -> Decision:
    """Makes `version` the champion if it passes the gate, or if `override` gives a reason to go past it."""
    if override is not None and not override.strip():
        raise InputError("an override needs a reason, which is recorded with the version.")
    with explained(_UNCHANGED):
        client = open_client()
        candidate = require_version(client, name, str(version))
        if EVIDENCE not in candidate.tags:
            raise InputError(f"{name} version {version} was not registered by alzray, so it has no evidence to judge.")
        champion = get_version(client, name, f"@{CHAMPION}")
        if champion and champion.version == candidate.version:
            return Decision(True, [f"Version {candidate.version} is the champion already."])
        evidence = json.loads(candidate.tags[EVIDENCE])
        controls = evidence["controls"]
        checks = [
            (controls[c]["beaten"], f"AUC over {c}: {interval(controls[c], True)}; the lower end must be above 0")
            for c in GATING
            if c in controls
        ]
        checks += [(False, f"the {control} control could not be run") for control in evidence["unrun"]]
        if champion:
            checks.append(_against_champion(client, candidate, champion, margin, cohort))
        findings = [f"{'passes' if passed else 'FAILS'}: {finding}" for passed, finding in checks]
        passed = all(passed for passed, _ in checks)
        verdict = "promoted" if passed else f"promoted by override ({override})" if override else "refused"
        record(client, name, candidate.version, "; ".join([verdict, *findings]))
        if passed or override:
            crown(client, name, candidate.version)
        return Decision(bool(passed or override), findings)


def rollback(name: str) -> str | None:
    """Undoes the last promotion. Returns the version that is champion again, or None if there was none before."""
    with explained(_UNCHANGED):
        return roll_back(open_client(), name)


def _against_champion(
    client: MlflowClient, candidate: ModelVersion, champion: ModelVersion, margin: float, cohort: str | Path | None
) -> tuple[bool, str]:
    versions = (candidate, champion)
    remedy = "Pass --cohort with labelled subjects that neither trained on"
    if candidate.tags["classes"] != champion.tags.get("classes"):
        return False, f"version {champion.version}, the champion, has other classes, so the two cannot be compared"
    if cohort:
        predictions, test_set = _on_new_cohort(client, versions, Path(cohort))
    else:
        evidence = [json.loads(version.tags[EVIDENCE]) for version in versions]
        test_set = evidence[0]["test_set"]
        if test_set != evidence[1]["test_set"]:
            return (
                False,
                f"it and the champion were tested on different subjects or folds, so cannot be compared. {remedy}",
            )
        files = [
            local(v.tags[STUDY_FOLDER]) / "work" / "held-out" / f"{e['held_out']}.csv"
            for v, e in zip(versions, evidence, strict=True)
        ]
        if gone := [file.parents[2] for file in files if not refreshed(file).is_file()]:
            return False, f"the study folder {gone[0]} is not here, so it and the champion cannot be compared. {remedy}"
        predictions = [read_predictions(file)[found["model"]] for file, found in zip(files, evidence, strict=True)]
    difference = auc_difference(predictions[0], predictions[1])
    uses = count_use(client, candidate.name, test_set)
    finding = (
        f"AUC over version {champion.version}, the champion: {interval(difference, True)}; "
        f"the lower end must be above {margin:g}"
    )
    return difference["low"] is not None and difference["low"] > margin, f"{finding} (use {uses} of this test set)"


def _on_new_cohort(
    client: MlflowClient, versions: tuple[ModelVersion, ...], file: Path
) -> tuple[list[Predictions], str]:
    predictors = [Predictor(downloaded(client, version)) for version in versions]
    bundle = predictors[0].bundle
    spec = CohortSpec.parse(
        {"cohort": file, "subject": bundle.subject, "each_row_is_a_person": not bundle.subject, **bundle.selection}
    )
    cohort = load_cohort(spec, [column for predictor in predictors for column in predictor.columns])
    predictions = []
    for version, predictor in zip(versions, predictors, strict=True):
        marks = np.array(predictor.trained_on(list(cohort.subjects)))
        if (marks == "yes").any():
            raise InputError(
                f"{file}: version {version.version} trained on "
                f"{some(np.unique(cohort.subjects[marks == 'yes']))}. Remove them."
            )
        if (marks == "unknown").any():
            raise InputError(
                f"it cannot be told whether version {version.version} trained on the subjects of {file}. That needs "
                "subject ids, and the subject.key from the ALZRAY_HOME in which the version was trained."
            )
        probabilities = predict_table(predictor, cohort.table)[[f"p_{name}" for name in cohort.classes]].to_numpy()
        whole = Predictions(
            cohort.rows, cohort.subjects, np.zeros(len(cohort), dtype=int), cohort.labels, probabilities, cohort.labels
        )
        predictions.append(whole.where(np.isfinite(probabilities[:, 0])))
    return predictions, digest(dict.fromkeys(cohort.subjects, 0), cohort.classes)[:12]
