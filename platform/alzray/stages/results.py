"""What a study found, for the report and the registry; and the summary that the caller gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alzray.cohort.cohort import Exclusion
from alzray.inputs.prepare import Prepared
from alzray.stages.fitting import Fitting
from alzray.stages.outcomes import Outcomes
from alzray.stages.plan import Plan
from alzray.stages.scoring import Scores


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

    @property
    def headline_models(self) -> list[str]:
        """The models that are registered, the highest held-out AUC first. A grid's single cells are left out."""
        names = [name for name, spec in self.plan.study.all_models.items() if not spec.cell]
        return sorted(names, key=lambda name: -(self.scores.metrics["models"][name]["auc"]["value"] or 0))

    @property
    def fitted_models(self) -> list[str]:
        """The models fitted on inputs. Of a grid, the cell chosen for the registered model stands for all."""
        last, models = self.plan.splits[-1].name, self.plan.study.models
        names = (self.outcomes[name][last].chose or name for name, spec in models.items() if not spec.cell)
        return [name for name in names if not models[name].combines]


@dataclass(frozen=True)
class Result:
    folder: Path
    metrics: dict[str, Any] = field(default_factory=dict)  # as in metrics.json
    models: dict[str, str] = field(default_factory=dict)  # the URI of each registered model
    tasks: dict[str, Result] = field(default_factory=dict)  # in place of the two above, if the grid has tasks

    @property
    def report(self) -> Path:
        return self.folder / "report.html"
