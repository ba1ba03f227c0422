"""The gate's checks that are the same whoever was tested."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from alzray.display.words import interval
from alzray.evaluation.intervals import is_above, score_difference
from alzray.registry.versions import ModelVersion
from alzray.targets.contract import Target
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate

LEAST_SHARE = 0.8  # of the visits, that a comparison must rest on


@dataclass(frozen=True)
class Check:
    passed: bool
    finding: str

    def __str__(self) -> str:
        return f"{'passes' if self.passed else 'FAILS'}: {self.finding}"


@dataclass
class Assessment:
    checks: list[Check] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def check_requirements(target: Target, estimates: Mapping[str, Estimate], where: str) -> list[Check]:
    checks = []
    for requirement in target.requirements(estimates):
        finding = f"{requirement.measure}, on {where}: {interval(requirement.estimate)}; it must be {requirement.bar}"
        checks.append(Check(requirement.is_met, finding))
    return checks


def check_over_champion(
    ours: Predictions, theirs: Predictions, champion: ModelVersion, margin: float, where: str, uses: int
) -> Check:
    difference = score_difference(ours, theirs)
    finding = (
        f"{ours.target.score.title} over version {champion.version}, the champion, on {where}: "
        f"{interval(difference, signed=True)}; the lower end must be above {margin:g} (use {uses} of this test set)"
    )
    return Check(is_above(difference, margin), finding)
