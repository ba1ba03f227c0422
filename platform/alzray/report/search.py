"""The report's account of searches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.cohort.splits import FINAL
from alzray.display.blocks import Block
from alzray.display.drawing import bars, panels
from alzray.display.words import joined
from alzray.models.own_code import without_folder
from alzray.search.sweep import Sweep
from alzray.stages.results import Findings

_FEWEST_TRIALS = 8  # to say how much a parameter matters
_MOST_PARAMETERS = 10
_GROUPS = 3
_MOST_FOLDS_IN_LEGEND = 10


def search_blocks(findings: Findings) -> Iterator[Block]:
    score = findings.plan.target.score.title
    for name in findings.fitted_models:
        works = [work for work in findings.fitting.work_of(name) if work.split.name != FINAL]
        by_fold = [_trials(work.sweep) for work in works if work.sweep]
        if not by_fold:
            continue
        trials = pd.concat(by_fold, ignore_index=True)
        yield _history(name, trials, score)
        if trials["family"].nunique() > 1:
            chosen = [without_folder(fit.recipe.family) for work in works for fit in work.refits]
            yield _families(name, trials, chosen, score)


def _history(name: str, trials: pd.DataFrame, score: str) -> Block:
    shares = _importance(trials)
    figure, (history, *beside) = panels(2 if len(shares) > 1 else 1, width=5.5, height=3)
    for fold, own in trials.groupby("fold"):
        best_so_far = own["score"].where(own["state"] == "complete").cummax().ffill()
        (line,) = history.plot(own["number"] + 1, best_so_far, drawstyle="steps-post", label=f"fold {fold}")
        history.scatter(own["number"] + 1, own["score"], s=8, alpha=0.5, color=line.get_color())
    history.set(title="Each trial, and the best so far", xlabel="Trial", ylabel=f"Inner {score}")
    history.locator_params(axis="x", integer=True)
    if trials["fold"].nunique() <= _MOST_FOLDS_IN_LEGEND:
        history.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    for plot in beside:
        bars(plot, shares, f"Share of the variance in inner {score}")
        plot.set_title("What made the difference")
    words = {"complete": "ran in full", "pruned": "were stopped early for trailing", "failed": "failed"}
    states = joined([f"{count} {words[str(state)]}" for state, count in trials["state"].value_counts().items()])
    note = f"Of the test folds' trials, {states}. Inner scores guide the choice and are not results."
    errors = trials["error"][trials["error"] != ""]
    if len(errors):
        note += f" First failure: {errors.iloc[0]:.300}"
    return Block(f"Search of {name}", figure, note)


def _families(name: str, trials: pd.DataFrame, chosen: list[str], score: str) -> Block:
    best_in_each_fold = trials.groupby(["family", "fold"])["score"].max()
    leaders = best_in_each_fold.groupby("family").mean().sort_values(ascending=False)
    rows = []
    for family, best in leaders.items():
        rows.append([family, f"{best:.3f}", (trials["family"] == family).sum(), chosen.count(str(family))])
    columns = ["Family", f"Best inner {score}", "Trials", "Folds that use it"]
    return Block(f"Families tried by {name}", pd.DataFrame(rows, columns=columns))


def _trials(sweep: Sweep) -> pd.DataFrame:
    """A pruned trial is scored by how it did against the first complete one, on the folds that it reached."""
    reference = np.array(next(result.scores for _, result in sweep.finished if result.state == "complete"))
    rows = []
    for trial, result in sweep.finished:
        gain = np.nan
        if result.scores and not result.error:
            gain = np.mean(result.scores - reference[: len(result.scores)])
        family = without_folder(trial.recipe.family)
        row = {
            "fold": trial.split,
            "number": trial.number,
            "state": result.state,
            "error": result.error,
            "family": family,
            "gain": gain,
            "score": reference.mean() + gain,
        }
        for key, value in trial.recipe.params.items():
            row[f"{family}: {key}"] = value if isinstance(value, int | float) else str(value)
        rows.append(row)
    return pd.DataFrame(rows)


def _importance(trials: pd.DataFrame) -> dict[str, float]:
    """What thirds of each parameter's range explain, beyond what any grouping of that size would (epsilon squared)."""
    shares = {}
    for column in ["family", *(column for column in trials.columns if ": " in column)]:
        own = trials[[column, "gain"]].dropna()
        values, gains = own[column], own["gain"]
        if len(own) < _FEWEST_TRIALS or values.nunique() == 1 or not gains.var() > 0:
            continue
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > _GROUPS:
            values = pd.cut(values.rank(), _GROUPS, labels=False)
        groups = gains.groupby(values)
        variance_within = ((gains - groups.transform("mean")) ** 2).sum() / max(1, len(own) - groups.ngroups)
        shares[column] = max(0.0, 1 - variance_within / gains.var())
    largest_first = sorted(shares, key=lambda column: -shares[column])
    return {column: shares[column] for column in largest_first[:_MOST_PARAMETERS]}
