"""Where the report answers each item of TRIPOD+AI (Collins et al., BMJ 2024), and what is left to the author."""

from __future__ import annotations

import pandas as pd

from alzray.display.blocks import Block
from alzray.stages.results import Findings

# Each has its number, its topic, where the report speaks of it, and what only the author knows.
_ITEMS = (
    ("1, 2", "Title and abstract", "", "Write them."),
    ("3, 4", "Background and aims", "", "Say for whom and for what the model is meant."),
    ("5", "Data", "", "Name the source and the dates."),
    ("6", "Participants", "Methods: Participants", "Give the setting, the eligibility and any treatment."),
    ("7", "Data preparation", "Methods: Predictors", "Add what was done before this study."),
    ("8", "Outcome", "Methods: Outcome", "Say who assessed it, and whether they saw the predictors."),
    ("9", "Predictors", "Methods: Predictors", "Say why these, and how and when they were measured."),
    ("10", "Sample size", "Cohort", "Say how it came about, and why it is enough."),
    ("11", "Missing data", "Cohort; Methods: Predictors", "Say why values are missing."),
    ("12", "Analysis", "Methods: Models, Validation", ""),
    ("13", "Imbalance", "Methods: Validation", ""),
    ("14", "Fairness", "Results: Subgroups", "Say which groups matter, and what was done for them."),
    ("15", "The model's output", "Methods: Validation; the model's card", ""),
    ("16", "Training against test data", "Methods: Validation", "For a separate cohort, say how it differs."),
    ("17", "Ethics", "", "Name the approval and the consent."),
    ("18", "Open science", "Methods: Software", "Give funding, interests, protocol, registration and access."),
    ("19", "Patients' involvement", "", "Describe it, or say that there was none."),
    ("20", "Flow and characteristics", "Cohort", ""),
    ("21", "Numbers in each analysis", "Cohort; folds.csv", ""),
    ("22", "The model in full", "This run; alzray export", "Say how others can get it."),
    ("23", "Performance", "Results", ""),
    ("24", "Updating", "No model was updated.", ""),
    ("25, 26", "Interpretation and limits", "The cautions at the top", "Write them."),
    ("27", "Use in practice", "", "Say what users need, and what to do with poor input."),
)


def tripod_block(findings: Findings) -> Block:
    table = pd.DataFrame(_ITEMS, columns=["Item", "Topic", "In this report", "Only the author can answer"])
    if not findings.plan.study.covariates.columns():
        table.loc[table["Topic"] == "Fairness", "In this report"] = ""
    return Block("TRIPOD+AI checklist", table, "Journals ask for this with a prediction model (Collins et al., 2024).")
