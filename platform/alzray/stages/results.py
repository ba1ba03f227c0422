"""What a study found, for the report and the registry; and the summary that the caller gets."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alzray.models.catalogue import BEST
from alzray.stages.evaluating import Scores, score_value
from alzray.stages.fitting import Fitting
from alzray.stages.inputs import StudyInputs
from alzray.stages.plan import Plan
from alzray.stages.stacking import Outcomes
from alzray.store.place import Place


@dataclass(frozen=True)
class Findings:
    plan: Plan
    inputs: StudyInputs
    fitting: Fitting
    outcomes: Outcomes
    scores: Scores
    data_fingerprint: str

    @property
    def metrics(self) -> dict[str, Any]:
        return self.scores.metrics

    @property
    def headline_models(self) -> list[str]:
        """The models that are registered, the highest held-out score first. A grid's single cells are left out."""
        names = [name for name, spec in self.plan.study.all_models.items() if not spec.cell]
        return sorted(names, key=lambda name: -score_value(self.metrics, name, self.plan.target.score.key))

    @property
    def distinct_models(self) -> list[str]:
        """The winner, and then the other headline models. If `best` always chose one model, that stands for it."""
        chosen = {outcome.chose for outcome in self.outcomes[BEST].values()}
        others = [name for name in self.headline_models if name != BEST]
        winner = next((name for name in others if chosen == {name}), BEST)
        return [winner, *(name for name in others if name != winner)]

    @property
    def fitted_models(self) -> list[str]:
        """The models that are fitted on inputs. Of a grid, the cell chosen for the registered model stands for all."""
        models = self.plan.study.models
        names = []
        for name, spec in models.items():
            standing_in = self.outcomes[name][self.plan.registered_split].chose or name
            if not spec.cell and not models[standing_in].combines:
                names.append(standing_in)
        return names


@dataclass(frozen=True)
class Result:
    """What `alzray.run` returns.

    Attributes:
        place: The study folder, which may be on S3.
        metrics: As in metrics.json.
        models: The URI of each registered model.
        verdict: A paragraph on the registered model, and then one for each caution.
        tasks: If the grid has tasks, each one's result, in place of the three above.
    """

    place: Place
    metrics: dict[str, Any] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    verdict: list[str] = field(default_factory=list)
    tasks: dict[str, Result] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """The study folder or, if that is on S3, this machine's copy of the results."""
        return self.place.path

    @property
    def report(self) -> Path:
        return self.folder / "report.html"
