"""The gate that a version passes to become `champion`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alzray.addresses import local, refreshed
from alzray.cohort.cohort import Cohort, load_cohort
from alzray.cohort.files import MAX_TABLE_BYTES
from alzray.cohort.spec import CohortSpec
from alzray.digests import digest
from alzray.errors import InputError, Problems, some
from alzray.evaluation.intervals import Estimate, Predictions, auc_difference, calls_beat_chance, estimates
from alzray.evaluation.pairing import by_subject, have_same_folds, labels_agree, share_rows
from alzray.predictor.predictor import Predictor
from alzray.registry.promotion import CAUTIONS, EVIDENCE, STUDY_FOLDER, count_use, crown, record, roll_back
from alzray.registry.store import explained, open_client
from alzray.registry.versions import CHAMPION, MlflowClient, ModelVersion, downloaded, get_version, require_version
from alzray.report.wording import interval
from alzray.stages.controls import GATING
from alzray.stages.data_checks import codes_outside_inputs
from alzray.stages.tables import read_predictions
from alzray.text import require_within
from alzray.workflow.predict import predict_table

_UNCHANGED = "Check `alzray ui` before you try again."
_LEAST_SHARE = 0.8  # of the visits, that a comparison must rest on

Check = tuple[bool, str]  # whether it passed, and the finding in words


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
        if cohort:
            require_within(local(cohort), MAX_TABLE_BYTES)
        if champion and champion.version == candidate.version:
            return Decision(True, [f"Version {candidate.version} is the champion already."])
        checks, notes = _in_its_study(candidate), candidate.tags.get(CAUTIONS, "").splitlines()
        if champion and candidate.tags["classes"] != champion.tags.get("classes"):
            checks.append(
                (False, f"version {champion.version}, the champion, has other classes, so cannot be compared")
            )
        elif cohort:
            checks += _on_new_cohort(client, candidate, champion, margin, Path(cohort), notes)
        elif champion:
            checks.append(_against_champion_held_out(client, candidate, champion, margin))
        findings = [f"caution: {note}" for note in notes]
        findings += [f"{'passes' if passed else 'FAILS'}: {finding}" for passed, finding in checks]
        passed = all(passed for passed, _ in checks)
        verdict = "promoted" if passed else f"promoted by override ({override})" if override else "refused"
        record(client, name, candidate.version, "; ".join([verdict, *findings[len(notes) :], *findings[: len(notes)]]))
        if passed or override:
            crown(client, name, candidate.version)
        return Decision(bool(passed or override), findings)


def rollback(name: str) -> str | None:
    """Undoes the last promotion. Returns the version that is champion again, or None if there was none before."""
    with explained(_UNCHANGED):
        return roll_back(open_client(), name)


def _in_its_study(version: ModelVersion) -> list[Check]:
    evidence, tags = json.loads(version.tags[EVIDENCE]), version.tags
    where, controls = _tested_on(evidence), evidence["controls"]
    accuracy: Estimate = dict.fromkeys(("value", "low", "high"))
    if "balanced_accuracy" in tags:
        ends = {"value": "", "low": "_low", "high": "_high"}
        accuracy = {end: float(tags[f"balanced_accuracy{suffix}"]) for end, suffix in ends.items()}
    checks = [_calls(accuracy, len(json.loads(tags["classes"])), where)]
    for control in (control for control in GATING if control in controls):
        finding = f"AUC over {control}, on {where}: {interval(controls[control], True)}; the lower end must be above 0"
        checks.append((controls[control]["beaten"], finding))
    return checks + [(False, f"the {control} control could not be run") for control in evidence["unrun"]]


def _tested_on(evidence: Mapping[str, Any]) -> str:
    return str(evidence.get("tested_on", "the study's held-out subjects"))


def _calls(accuracy: Estimate, n_classes: int, where: str) -> Check:
    return (
        calls_beat_chance(accuracy, n_classes),
        f"balanced accuracy at its own threshold, on {where}: {interval(accuracy)}; "
        f"it must be clearly above chance, {1 / n_classes:.2f}",
    )


def _over_champion(
    ours: Predictions, theirs: Predictions, champion: ModelVersion, margin: float, where: str, uses: int
) -> Check:
    difference = auc_difference(ours, theirs)
    return (
        difference["low"] is not None and difference["low"] > margin,
        f"AUC over version {champion.version}, the champion, on {where}: {interval(difference, True)}; "
        f"the lower end must be above {margin:g} (use {uses} of this test set)",
    )


def _against_champion_held_out(
    client: MlflowClient, candidate: ModelVersion, champion: ModelVersion, margin: float
) -> Check:
    remedy = "Pass --cohort with labelled subjects that neither trained on"
    found, evidence = [], json.loads(candidate.tags[EVIDENCE])
    for version in (candidate, champion):
        if EVIDENCE not in version.tags:
            return (
                False,
                f"version {version.version}, the champion, was not registered by alzray, so cannot be compared",
            )
        own, folder = json.loads(version.tags[EVIDENCE]), local(version.tags[STUDY_FOLDER])
        if not refreshed(file := folder / "work" / "held-out" / f"{own['held_out']}.csv").is_file():
            return False, f"the study folder {folder} is not here, so it and the champion cannot be compared. {remedy}"
        found.append(read_predictions(file)[own["model"]])
    if not share_rows(*found):
        found = [by_subject(own) for own in found]
    ours, theirs = found[0].among(found[1].visits), found[1].among(found[0].visits)
    # Without ids, only the data can show that two cohorts are the same people.
    are_same_people = not all(re.search(r"(^|/)row\d+$", subject) for subject in found[0].subjects) or (
        candidate.tags["data_fingerprint"] == champion.tags["data_fingerprint"]
    )
    is_same_test = len(ours) >= _LEAST_SHARE * max(map(len, found)) and have_same_folds(ours, theirs)
    if not (are_same_people and is_same_test and labels_agree(*found)):
        return False, f"it and the champion were tested on different subjects or folds, so cannot be compared. {remedy}"
    uses = count_use(client, candidate.name, evidence["test_set"])
    return _over_champion(ours, theirs, champion, margin, _tested_on(evidence), uses)


def _on_new_cohort(
    client: MlflowClient,
    candidate: ModelVersion,
    champion: ModelVersion | None,
    margin: float,
    file: Path,
    notes: list[str],
) -> list[Check]:
    """Adds its cautions to `notes`."""
    versions = [candidate, champion] if champion else [candidate]
    predictors = [Predictor(downloaded(client, version)) for version in versions]
    bundle, where = predictors[0].bundle, f"the cohort {file.name}"
    spec = CohortSpec.parse(
        {"cohort": file, "subject": bundle.subject, "each_row_is_a_person": not bundle.subject, **bundle.selection}
    )
    cohort = load_cohort(spec, [column for predictor in predictors for column in predictor.columns])
    Problems(codes_outside_inputs(cohort, spec)).raise_any()
    if cohort.excluded:
        notes.append(f"{len(cohort.excluded)} rows of {where} have no class, or are outside the study's filter.")
    checks, scored = [], []
    for version, predictor in zip(versions, predictors, strict=True):
        _require_unseen(predictor, version, cohort, file)
        predicted = predict_table(predictor, cohort.table)
        checks.append(_answers(predicted, version, cohort, where))
        scored.append(_as_predictions(predicted, cohort))
        if far := int((predicted["far_from_training"] != "").sum()):
            columns = some(dict.fromkeys(filter(None, predicted["far_from_training"].str.split(", ").explode())))
            notes.append(f"{far} visits of {where} are far from version {version.version}'s training data: {columns}.")
    if not all(map(len, scored)):
        return checks
    uses = count_use(client, candidate.name, digest(sorted(set(cohort.subjects)))[:12])
    own = estimates(scored[0])
    checks.append(_calls(own["balanced_accuracy"], len(cohort.classes), where))
    finding = f"AUC on {where}: {interval(own['auc'])}; the lower end must be above 0.5"
    checks.append(((own["auc"]["low"] or 0) > 0.5, finding))
    if champion:
        checks.append(_over_champion(scored[0], scored[1], champion, margin, where, uses))
    return checks


def _require_unseen(predictor: Predictor, version: ModelVersion, cohort: Cohort, file: Path) -> None:
    marks = np.array(predictor.trained_on(list(cohort.subjects)))
    if (marks == "yes").any():
        seen = some(np.unique(cohort.subjects[marks == "yes"]))
        raise InputError(f"{file}: version {version.version} trained on {seen}. Remove them.")
    if (marks == "unknown").any():
        raise InputError(
            f"it cannot be told whether version {version.version} trained on the subjects of {file}, such as "
            f"{cohort.subjects[marks == 'unknown'][0]}. That needs ids that are not a training id with a suffix, "
            "and the subject.key from the ALZRAY_HOME in which the version was trained. "
            "OASIS's releases share people under different ids, so one cannot test a model of another."
        )


def _answers(predicted: pd.DataFrame, version: ModelVersion, cohort: Cohort, where: str) -> Check:
    """A model that answers only the easy visits must not be judged by those alone."""
    failed = (predicted["predicted"] == "").to_numpy()
    finding = f"version {version.version} answered {(~failed).sum()} of the {len(failed)} visits of {where}"
    if failed.any():
        by_class = (f"{failed[cohort.labels == at].sum()} {title}" for at, title in enumerate(cohort.classes))
        finding += (
            f". {failed.sum()} failed ({', '.join(by_class)}), and `alzray predict` gives the reasons. "
            f"At most {1 - _LEAST_SHARE:.0%} may fail"
        )
    return bool((~failed).mean() >= _LEAST_SHARE), finding


def _as_predictions(predicted: pd.DataFrame, cohort: Cohort) -> Predictions:
    probabilities = predicted[[f"p_{name}" for name in cohort.classes]].to_numpy()
    called, folds = pd.Index(cohort.classes).get_indexer(predicted["predicted"]), np.zeros(len(cohort), dtype=int)
    return Predictions(cohort.rows, cohort.subjects, folds, cohort.labels, probabilities, called).where(called >= 0)
