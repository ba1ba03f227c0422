"""The gate's checks that are the same whoever was tested."""

from __future__ import annotations

from alzray.evaluation.intervals import Estimate, Predictions, auc_difference, calls_beat_chance
from alzray.registry.versions import ModelVersion
from alzray.report.wording import interval

LEAST_SHARE = 0.8  # of the visits, that a comparison must rest on

Check = tuple[bool, str]  # whether it passed, and the finding in words


def check_calls(accuracy: Estimate, n_classes: int, where: str) -> Check:
    return (
        calls_beat_chance(accuracy, n_classes),
        f"balanced accuracy at its own threshold, on {where}: {interval(accuracy)}; "
        f"it must be clearly above chance, {1 / n_classes:.2f}",
    )


def check_over_champion(
    ours: Predictions, theirs: Predictions, champion: ModelVersion, margin: float, where: str, uses: int
) -> Check:
    difference = auc_difference(ours, theirs)
    return (
        difference["low"] is not None and difference["low"] > margin,
        f"AUC over version {champion.version}, the champion, on {where}: {interval(difference, True)}; "
        f"the lower end must be above {margin:g} (use {uses} of this test set)",
    )
