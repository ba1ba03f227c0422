"""The report's plots of held-out predictions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from alzray.report.drawing import panels
from alzray.report.pages import Block
from alzray.stages.results import Findings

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
                roc.plot(*roc_curve(truth, scores)[:2], label=f" {name}")
                recall.plot(*precision_recall_curve(truth, scores, drop_intermediate=True)[1::-1])
                bins = int(np.clip(len(truth) // 20, 2, 10))
                calibration.plot(
                    *calibration_curve(truth, scores.clip(0, 1), n_bins=bins, strategy="quantile")[::-1], marker="."
                )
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
    yield Block("Confusion matrices", figure)
