"""The report's account of searches."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.drawing import bars, panels
from alzray.models.own_code import without_folder
from alzray.search.sweep import Sweep
from alzray.stages.results import Findings

_FEWEST_TRIALS = 8  # to say how much a parameter matters
_MOST_PARAMETERS = 10
_GROUPS = 3


def search_blocks(findings: Findings) -> Iterator[Block]:
    score = findings.plan.target.score.title
    for name in findings.fitted_models:
        works = findings.fitting.work_of(name)
        by_fold = [_trials(work.sweep) for work in works if work.sweep]
        if not by_fold:
            continue
        trials = pd.concat(by_fold, ignore_index=True)
        yield _history(name, trials, score)
        if trials["family"].nunique() > 1:
            chosen = [without_folder(fit.recipe.family) for work in works for fit in work.refits]
            yield _families(name, trials, chosen, score)


def _history(name: str, trials: pd.DataFrame, score: str) -> Block:
    figure, (history, importance) = panels(2, width=5.5, height=3)
    for _, own in trials.groupby("fold"):
        best_so_far = own["score"].where(own["state"] == "complete").cummax().ffill()
        history.scatter(own["number"], own["score"], s=8, alpha=0.5)
        history.plot(own["number"], best_so_far, drawstyle="steps-post")
    history.set(title="History, one colour per fold", xlabel="Trial", ylabel=f"Inner {score}")
    bars(importance, _importance(trials), f"Share of the variance in inner {score}")
    importance.set_title("Parameter importance")
    states = ", ".join(f"{count} {state}" for state, count in trials["state"].value_counts().items())
    note = f"Trials: {states}. Inner scores guide the choice and are not results."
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
