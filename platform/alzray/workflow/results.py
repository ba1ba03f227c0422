"""What a study found, for the report and the registry; and the summary that the caller gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alzray.cohort.cohort import Exclusion
from alzray.inputs.prepare import Prepared
from alzray.workflow.fitting import Fitting
from alzray.workflow.outcomes import Outcomes
from alzray.workflow.plan import Plan
from alzray.workflow.scoring import Scores


@dataclass(frozen=True)
class Findings:
    plan: Plan
    prepared: Prepared
    excluded: list[Exclusion]
    fitting: Fitting
    outcomes: Outcomes
    scores: Scores
    data_fingerprint: str
    seconds: dict[str, float]  # by stage


@dataclass(frozen=True)
class Result:
    folder: Path
    metrics: dict[str, Any] = field(default_factory=dict)  # as in metrics.json
    models: dict[str, str] = field(default_factory=dict)  # the URI of each registered model
    tasks: dict[str, Result] = field(default_factory=dict)  # in place of the two above, if the grid has tasks

    @property
    def report(self) -> Path:
        return self.folder / "report.html"
