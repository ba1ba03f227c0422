"""The report's plots of held-out predictions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from alzray.report.drawing import panels
from alzray.report.pages import Block
from alzray.stages.results import Findings
from alzray.targets.weights import visit_weights

_MOST_MODELS = 8


def curve_blocks(findings: Findings) -> Iterator[Block]:
    classes, names = findings.plan.cohort.classes, findings.headline_models[:_MOST_MODELS]
    positives = range(1 if len(classes) == 2 else 0, len(classes))
    figure, axes = panels(3 * len(positives), columns=3, width=3.7, height=3.3)
    for row, positive in enumerate(positives):
        roc, recall, calibration = axes[3 * row : 3 * row + 3]
        for name in names:
            found = findings.scores.predictions[name]
            truth, scores = found.labels == positive, found.probabilities[:, positive]
            if truth.any() and not truth.all():
                weights = visit_weights(found.subjects)
                roc.plot(*roc_curve(truth, scores, sample_weight=weights)[:2], label=f" {name}")
                precisions = precision_recall_curve(truth, scores, sample_weight=weights, drop_intermediate=True)
                recall.plot(*precisions[1::-1])
                calibration.plot(*_calibration_curve(truth, scores, weights), marker=".")
        roc.set(title=f"ROC: {classes[positive]}", xlabel="1 - specificity", ylabel="Sensitivity")
        recall.set(title="Precision and recall", xlabel="Sensitivity", ylabel="Precision", ylim=(0, 1.02))
        calibration.set(title="Calibration", xlabel="Predicted probability", ylabel="Observed share")
        for diagonal in (roc, calibration):
            diagonal.plot([0, 1], [0, 1], color="grey", linestyle=":")
        if roc.get_legend_handles_labels()[0]:
            roc.legend(loc="lower right")
    yield Block(
        "ROC, precision-recall and calibration",
        figure,
        "The curves pool the outer folds; the tables average over them.",
    )
    figure, axes = panels(len(names), width=2.6, height=2.5)
    for name, plot in zip(names, axes, strict=True):
        matrix = np.array(findings.scores.metrics["models"][name]["confusion_matrix"]["value"])
        plot.imshow(matrix, cmap="Blues", vmin=0, vmax=1.6 * matrix.max())
        for (true, called), count in np.ndenumerate(matrix):
            plot.text(called, true, str(count), ha="center", va="center")
        ticks = range(len(classes))
        plot.set(
            title=name,
            xlabel="Predicted",
            ylabel="True",
            xticks=ticks,
            yticks=ticks,
            xticklabels=classes,
            yticklabels=classes,
        )
    yield Block("Confusion matrices", figure, "These count visits. The metrics weigh each subject once.")


def _calibration_curve(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean probability and the observed share, in groups of about as many subjects each."""
    quantiles = np.linspace(0, 1, int(np.clip(weights.sum() // 20, 2, 10)) + 1)[1:-1]
    group_of = np.searchsorted(np.quantile(scores, quantiles, weights=weights, method="inverted_cdf"), scores)
    groups = [group_of == group for group in np.unique(group_of)]
    return np.array([[np.average(values[own], weights=weights[own]) for own in groups] for values in (scores, truth)])
