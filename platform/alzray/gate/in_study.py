"""The gate's checks on the subjects that a version's own study tested."""

from __future__ import annotations

import json
import re
from typing import Any

from alzray.display.words import interval
from alzray.evaluation.pairing import by_subject, chose_alike, have_same_folds, labels_agree, share_rows
from alzray.evaluation.shuffled import SIGNIFICANCE
from alzray.gate.checks import LEAST_SHARE, Check, check_over_champion, check_requirements
from alzray.registry.promotion import EVIDENCE, STUDY_FOLDER, count_use, held_out_file
from alzray.registry.versions import MlflowClient, ModelVersion
from alzray.stages.controls import gating_among
from alzray.stages.result_files import read_predictions
from alzray.store.place import Place
from alzray.targets.catalogue import SUMMARY_KEYS, summarised_target
from alzray.targets.contract import Target
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate, undefined

_REMEDY = "Pass --cohort with labelled subjects that neither trained on"
_ID_OF_A_ROW = re.compile(r"(^|/)row\d+$")  # what stands for a subject in a cohort without ids


def target_summary(version: ModelVersion) -> dict[str, Any]:
    """Empty for a version that alzray did not register."""
    if EVIDENCE not in version.tags:
        return {}
    return {key: json.loads(version.tags[key]) for key in SUMMARY_KEYS if key in version.tags}


def in_its_study(version: ModelVersion) -> list[Check]:
    target = summarised_target(target_summary(version))
    evidence = _evidence(version)
    where = _tested_on(version)
    estimates = {key: _tagged_estimate(version, key) for key in target.metric_titles}
    for key, chance in evidence.get("chance", {}).items():
        estimates[key]["chance"] = chance
    checks = check_requirements(target, estimates, where)
    for control, gain in gating_among(evidence["controls"]).items():
        finding = f"{target.score.title} over {control}, on {where}: {interval(gain, signed=True)}"
        rule = "the lower end must be above 0"
        if "p_value" in gain:
            rule += f", and p, which is {gain['p_value']:.3f}, at most {SIGNIFICANCE}"
        checks.append(Check(gain["beaten"], f"{finding}; {rule}"))
    return checks + [Check(False, f"the {control} control could not be run") for control in evidence["unrun"]]


def against_champion(client: MlflowClient, candidate: ModelVersion, champion: ModelVersion, margin: float) -> Check:
    """On the held-out visits that the two studies share. Both versions have the same target."""
    target = summarised_target(target_summary(candidate))
    tested = []
    for version in (candidate, champion):
        predictions = _held_out(version, target)
        if predictions is None:
            folder = version.tags[STUDY_FOLDER]
            finding = f"the study folder {folder} is not here, so it and the champion cannot be compared. {_REMEDY}"
            return Check(False, finding)
        tested.append(predictions)
    was_sorted_anew = not share_rows(*tested) and chose_alike(map(_evidence, (candidate, champion)))
    all_ours, all_theirs = map(by_subject, tested) if was_sorted_anew else tested
    ours, theirs = all_ours.among(all_theirs.visits), all_theirs.among(all_ours.visits)

    # Without ids, only the data can show that two cohorts are the same people.
    has_ids = not all(map(_ID_OF_A_ROW.search, all_ours.subjects))
    are_same_people = has_ids or candidate.tags["data_fingerprint"] == champion.tags["data_fingerprint"]
    shares_most_visits = len(ours) >= LEAST_SHARE * max(len(all_ours), len(all_theirs))
    if not (are_same_people and shares_most_visits and have_same_folds(ours, theirs) and labels_agree(*tested)):
        finding = f"it and the champion were tested on different visits or folds, so cannot be compared. {_REMEDY}"
        return Check(False, finding)
    uses = count_use(client, candidate.name, _evidence(candidate)["test_set"])
    return check_over_champion(ours, theirs, champion, margin, _tested_on(candidate), uses)


def _evidence(version: ModelVersion) -> dict[str, Any]:
    return dict(json.loads(version.tags[EVIDENCE]))


def _tested_on(version: ModelVersion) -> str:
    return str(_evidence(version).get("tested_on", "the study's held-out subjects"))  # format 1 does not say


def _tagged_estimate(version: ModelVersion, key: str) -> Estimate:
    tags = version.tags
    if key not in tags:
        return undefined()
    return {"value": float(tags[key]), "low": float(tags[f"{key}_low"]), "high": float(tags[f"{key}_high"])}


def _held_out(version: ModelVersion, target: Target) -> Predictions | None:
    """None if its study folder cannot be reached from here."""
    evidence = _evidence(version)
    file = held_out_file(Place.of(version.tags[STUDY_FOLDER]), evidence["held_out"]).fetch()
    return read_predictions(file, target)[evidence["model"]] if file.is_file() else None
