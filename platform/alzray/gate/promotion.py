"""The gate that a version passes to become `champion`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.text import require_within
from alzray.evaluation.intervals import Estimate
from alzray.evaluation.pairing import by_subject, have_same_folds, labels_agree, share_rows
from alzray.gate.checks import LEAST_SHARE, Check, check_calls, check_over_champion
from alzray.gate.on_cohort import on_new_cohort
from alzray.registry.promotion import CAUTIONS, EVIDENCE, STUDY_FOLDER, count_use, crown, record, roll_back
from alzray.registry.store import explained, open_client
from alzray.registry.versions import CHAMPION, MlflowClient, ModelVersion, get_version, require_version
from alzray.report.wording import interval
from alzray.stages.controls import GATING
from alzray.stages.tables import read_predictions
from alzray.store.addresses import local, refreshed
from alzray.tables.files import MAX_TABLE_BYTES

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
            checks += on_new_cohort(client, candidate, champion, margin, Path(cohort), notes)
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
    checks = [check_calls(accuracy, len(json.loads(tags["classes"])), where)]
    for control in (control for control in GATING if control in controls):
        finding = f"AUC over {control}, on {where}: {interval(controls[control], True)}; the lower end must be above 0"
        checks.append((controls[control]["beaten"], finding))
    return checks + [(False, f"the {control} control could not be run") for control in evidence["unrun"]]


def _tested_on(evidence: Mapping[str, Any]) -> str:
    return str(evidence.get("tested_on", "the study's held-out subjects"))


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
    is_same_test = len(ours) >= LEAST_SHARE * max(map(len, found)) and have_same_folds(ours, theirs)
    if not (are_same_people and is_same_test and labels_agree(*found)):
        return False, f"it and the champion were tested on different subjects or folds, so cannot be compared. {remedy}"
    uses = count_use(client, candidate.name, evidence["test_set"])
    return check_over_champion(ours, theirs, champion, margin, _tested_on(evidence), uses)
