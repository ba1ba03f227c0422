"""The report's account of searches, training and stacks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.report.drawing import bars, panels
from alzray.report.pages import Block
from alzray.search.sweep import Sweep
from alzray.stages.results import Findings


def search_blocks(findings: Findings) -> Iterator[Block]:
    sizes, curves = [], {}
    for name in findings.fitted_models:
        works = [work for work in findings.fitting.work if work.model == name]
        if sweeps := [work.sweep for work in works if work.sweep]:
            yield from _sweep_blocks(name, sweeps, [fit.recipe.family for work in works for fit in work.refits])
        if "curve" in (facts := works[-1].refits[0].facts()):
            reduction = f"{facts['data_reduction']:.1%}" if "data_reduction" in facts else ""
            sizes.append([name, f"{facts['parameters']:,}", f"{facts['flops'] / 1e6:,.1f}", reduction])
            curves[name] = [work.refits[0].facts()["curve"] for work in works]
    if curves:
        figure, axes = panels(len(curves))
        for plot, (name, by_fold) in zip(axes, curves.items(), strict=True):
            for curve in map(pd.DataFrame, by_fold):
                for column, colour in (("loss", "C0"), ("validation_loss", "C1")):
                    if column in curve:
                        plot.plot(
                            curve.index + 1,
                            curve[column],
                            color=colour,
                            alpha=0.7,
                            marker="." if len(curve) < 4 else "",
                        )
            plot.set(title=name, xlabel="Epoch", ylabel="Loss")
        yield Block(
            "Learning curves",
            figure,
            "One line per fold: training loss in blue, and loss on subjects set aside for early stopping in orange.",
        )
        columns = ["Network", "Parameters", "MFLOPs per sample", "Pixels removed by selection and cropping"]
        yield Block(
            "Network sizes",
            pd.DataFrame(sizes, columns=columns),
            "A multiplication and an addition count as two operations.",
        )
    for name in findings.headline_models:
        by_split = findings.outcomes[name]
        if findings.plan.study.all_models[name].family == "stack":
            rows = [
                {"Fold": split} | dict(zip(o.members, np.round(o.head.weights, 3), strict=True))
                for split, o in by_split.items()
            ]
            yield Block(f"Weights of {name}", pd.DataFrame(rows))


def _sweep_blocks(name: str, sweeps: list[Sweep], chosen: list[str]) -> Iterator[Block]:
    trials = pd.concat(map(_trials, sweeps), ignore_index=True)
    figure, (history, importance) = panels(2, width=5.5, height=3)
    for _, own in trials.groupby("fold"):
        history.scatter(own["number"], own["score"], s=8, alpha=0.5)
        history.plot(
            own["number"], own["score"].where(own["state"] == "complete").cummax().ffill(), drawstyle="steps-post"
        )
    history.set(title="History, one colour per fold", xlabel="Trial", ylabel="Inner AUC")
    bars(importance, _importance(trials), "Share of the variance in inner AUC")
    importance.set_title("Parameter importance")
    states = ", ".join(f"{count} {state}" for state, count in trials["state"].value_counts().items())
    errors = trials["error"][trials["error"] != ""]
    note = f"Trials: {states}. Inner scores guide the choice and are not results." + (
        f" First failure: {errors.iloc[0]:.300}" if len(errors) else ""
    )
    yield Block(f"Search of {name}", figure, note)
    if trials["family"].nunique() > 1:
        leaders = (
            trials.groupby(["family", "fold"])["score"].max().groupby("family").mean().sort_values(ascending=False)
        )
        rows = [
            [family, f"{score:.3f}", (trials["family"] == family).sum(), chosen.count(str(family))]
            for family, score in leaders.items()
        ]
        yield Block(
            f"Families tried by {name}",
            pd.DataFrame(rows, columns=["Family", "Best inner AUC", "Trials", "Folds that use it"]),
        )


def _trials(sweep: Sweep) -> pd.DataFrame:
    """A pruned trial is scored by how it did against the first complete one, on the folds that it reached."""
    reference = np.array(next(result.scores for _, result in sweep.finished if result.state == "complete"))
    rows = []
    for trial, result in sweep.finished:
        gain = (
            np.mean(result.scores - reference[: len(result.scores)]) if result.scores and not result.error else np.nan
        )
        family = trial.recipe.family
        params = {
            f"{family}: {key}": value if isinstance(value, int | float) else str(value)
            for key, value in trial.recipe.params.items()
        }
        rows.append(
            {
                "fold": trial.split,
                "number": trial.number,
                "state": result.state,
                "error": result.error,
                "family": family,
                "gain": gain,
                "score": reference.mean() + gain,
            }
            | params
        )
    return pd.DataFrame(rows)


def _importance(trials: pd.DataFrame) -> dict[str, float]:
    """What thirds of each parameter's range explain, beyond what any grouping of that size would (epsilon squared)."""
    shares = {}
    for column in ["family", *(column for column in trials.columns if ": " in column)]:
        own = trials[[column, "gain"]].dropna()
        if len(own) >= 8 and own[column].nunique() > 1 and own["gain"].var() > 0:
            many = pd.api.types.is_numeric_dtype(own[column]) and own[column].nunique() > 3
            groups = own["gain"].groupby(pd.cut(own[column].rank(), 3, labels=False) if many else own[column])
            within = ((own["gain"] - groups.transform("mean")) ** 2).sum() / max(1, len(own) - groups.ngroups)
            shares[column] = max(0.0, 1 - within / own["gain"].var())
    return dict(sorted(shares.items(), key=lambda item: -item[1])[:10])
