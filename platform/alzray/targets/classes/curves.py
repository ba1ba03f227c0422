"""The report's plots of held-out probabilities and calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import precision_recall_curve, roc_curve

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.targets.classes.metrics import positive_classes
from alzray.targets.contract import HeldOut
from alzray.targets.decision_curve import Outcomes, decision_block
from alzray.targets.predictions import Predictions

_MOST_MODELS = 8
_SUBJECTS_PER_POINT = 20
_LINES = ("-", "--", "-.")


def curve_blocks(classes: Sequence[str], held_out: HeldOut) -> Iterator[Block]:
    shown = dict(list(held_out.predictions.items())[:_MOST_MODELS])
    positives = positive_classes(len(classes))
    figure, axes = panels(3 * len(positives), columns=3, width=3.7, height=3.3)
    for row, positive in enumerate(positives):
        aucs = {name: held_out.metrics["per_class"][name][classes[positive]]["auc"]["value"] for name in shown}
        _draw_curves(axes[3 * row : 3 * row + 3], shown, aucs, positive, classes[positive])
    note = "The dotted line is chance in the first plot, and perfect calibration in the last."
    if any(len(set(own.folds)) > 1 for own in shown.values()):
        note += " The curves pool the folds, and the AUCs are the folds' means."
    yield Block("ROC, precision-recall and calibration", figure, note)

    yield _decision_curves(shown, classes[0])

    figure, axes = panels(len(shown), width=2.6, height=2.5)
    for name, plot in zip(shown, axes, strict=True):
        matrix = np.array(held_out.metrics["models"][name]["confusion_matrix"]["value"])
        _draw_matrix(plot, name, matrix, classes)
    has_repeat_visits = any(own.unit == "visit" for own in shown.values())
    note = "These count visits. The metrics weigh each subject once." if has_repeat_visits else ""
    yield Block("Confusion matrices", figure, note)


def _decision_curves(models: Mapping[str, Predictions], mildest: str) -> Block:
    outcomes = {
        name: Outcomes(1 - own.values[:, 0], own.labels > 0, own.weights / own.weights.sum())
        for name, own in models.items()
    }
    return decision_block(outcomes, f"not being {mildest}")


def _draw_curves(
    plots: Sequence[Axes],
    models: Mapping[str, Predictions],
    aucs: Mapping[str, float | None],
    positive: int,
    title: str,
) -> None:
    roc, recall, calibration = plots
    for name, predictions in models.items():
        is_case = predictions.labels == positive
        if is_case.all() or not is_case.any():
            continue
        scores = predictions.values[:, positive]
        weights = predictions.weights
        false_alarms, sensitivities, _ = roc_curve(is_case, scores, sample_weight=weights)
        auc = "" if aucs[name] is None else f", AUC {aucs[name]:.2f}"
        line: dict[str, Any] = {
            "linestyle": _LINES[len(roc.lines) % len(_LINES)]
        }  # a curve then shows through one that covers it
        roc.plot(false_alarms, sensitivities, label=f" {name}{auc}", **line)  # a label that starts with _ is hidden
        precisions, recalls, _ = precision_recall_curve(is_case, scores, sample_weight=weights, drop_intermediate=True)
        recall.plot(recalls, precisions, **line)
        calibration.plot(*_calibration_curve(is_case, scores, weights), marker=".", **line)
    roc.set(title=f"ROC: {title}", xlabel="1 - specificity", ylabel="Sensitivity")
    recall.set(title="Precision and recall", xlabel="Sensitivity", ylabel="Precision", ylim=(0, 1.02))
    calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")
    if roc.lines:
        roc.legend(loc="lower right")
    for plot in (roc, calibration):
        plot.plot([0, 1], [0, 1], color="grey", linestyle=":")


def _calibration_curve(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[list[float], list[float]]:
    """The mean probability and the observed share, in groups of about as many subjects each."""
    points = int(np.clip(weights.sum() // _SUBJECTS_PER_POINT, 2, 10))
    edges = np.quantile(scores, np.linspace(0, 1, points + 1)[1:-1], weights=weights, method="inverted_cdf")
    group_of = np.searchsorted(edges, scores)
    predicted, observed = [], []
    for group in np.unique(group_of):
        members = group_of == group
        predicted.append(np.average(scores[members], weights=weights[members]))
        observed.append(np.average(is_case[members], weights=weights[members]))
    return predicted, observed


def _draw_matrix(plot: Axes, title: str, matrix: np.ndarray, classes: Sequence[str]) -> None:
    plot.imshow(matrix, cmap="Blues", vmin=0, vmax=1.6 * matrix.max())
    for (true, called), count in np.ndenumerate(matrix):
        plot.text(called, true, f"{count:.0f}", ha="center", va="center")
    plot.set(title=title, xlabel="Predicted", ylabel="True")
    plot.set_xticks(range(len(classes)), classes)
    plot.set_yticks(range(len(classes)), classes)
