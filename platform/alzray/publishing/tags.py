"""What a registered version says of itself, for users, for the gate, and so that it is registered only once."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

from alzray import __version__
from alzray.basics.digests import digest
from alzray.evaluation.pairing import CHOICE_OF_VISITS
from alzray.publishing.bundling import fits_behind, holds_words, outcomes_behind, settings_in_bundle
from alzray.registry.promotion import CAUTIONS, EVIDENCE, STUDY_FOLDER, name_of_test_set
from alzray.report.cautions import cautions
from alzray.stages.controls import GATING
from alzray.stages.results import Findings
from alzray.store.place import Place

_MOST_TAG_CHARACTERS = 4000


def fingerprint_of(findings: Findings, name: str) -> str:
    """Records are named by what decided them, so their names settle the model and its held-out results alike.

    The release counts too, since a version carries the code that serves it.
    """
    plan = findings.plan
    records = [fit.key for split in plan.splits for fit in fits_behind(findings, name, split.name)]
    outcomes = outcomes_behind(findings, name, plan.registered_split)
    heads = {
        part: [outcome.head.method, np.round(outcome.head.coefficients(), 4).tolist()]
        for part, outcome in outcomes.items()
    }
    controls = findings.metrics["comparisons"][name]["controls"]
    verdicts = {control: (difference["beaten"], difference.get("p_value")) for control, difference in controls.items()}
    data = [test_set_of(findings), findings.data_fingerprint, plan.cohort.missing]
    return digest(records, heads, verdicts, data, settings_in_bundle(findings, name), __version__)


def test_set_of(findings: Findings) -> str:
    """Names the subjects from whom the test set is drawn. A new seed is one more use of the same."""
    cohort = findings.plan.cohort
    return name_of_test_set(cohort.subjects[cohort.external] if cohort.external.any() else cohort.subjects)


def gate_tags(findings: Findings, name: str, folder: Place, held_out: str) -> dict[str, str]:
    """`held_out` names the copy of predictions.csv in the study folder."""
    has_test_cohort = findings.plan.cohort.external.any()
    estimates = findings.metrics["models"][name]
    evidence = {
        "model": name,
        "held_out": held_out,
        "test_set": test_set_of(findings),
        CHOICE_OF_VISITS: findings.metrics[CHOICE_OF_VISITS],
        "tested_on": "the study's test cohort" if has_test_cohort else "the study's held-out subjects",
        "controls": findings.metrics["comparisons"][name]["controls"],
        "unrun": [control for control in findings.metrics["skipped_controls"] if control in GATING],
        "chance": {key: estimate["chance"] for key, estimate in estimates.items() if "chance" in estimate},
    }
    return {
        EVIDENCE: json.dumps(evidence),
        CAUTIONS: "\n".join(cautions(findings, name))[:_MOST_TAG_CHARACTERS],
        STUDY_FOLDER: str(folder),
    }


def descriptive_tags(findings: Findings, name: str, holds_training_rows: bool) -> dict[str, str]:
    plan = findings.plan
    head = findings.outcomes[name][plan.registered_split].head
    facts = plan.target.summary() | head.tags()
    facts["holds_training_rows"] = holds_training_rows
    facts["holds_words"] = holds_words(findings, name)
    comparison = findings.metrics["comparisons"][name]
    facts["beats_required_controls"] = comparison["beats_controls"]
    facts["beats_controls"] = comparison["beats_controls"] and all(
        own["beaten"] for own in comparison["controls"].values()
    )
    tags = {key: json.dumps(value) for key, value in facts.items()}
    tags |= {key: f"{value:.4f}" for key, value in flat_metrics(findings, name).items() if value is not None}
    return tags | {"data_fingerprint": findings.data_fingerprint}


def flat_metrics(findings: Findings, name: str) -> Mapping[str, float | None]:
    estimates = findings.metrics["models"][name]
    flat = {}
    for key in findings.plan.target.metric_titles:
        flat[key] = estimates[key]["value"]
        flat[f"{key}_low"] = estimates[key]["low"]
        flat[f"{key}_high"] = estimates[key]["high"]
    return flat
