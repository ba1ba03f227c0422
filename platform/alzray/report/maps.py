"""The report's pictures of where a network looks, from held-out visits."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzray.cohort.visits import Form
from alzray.inputs.kinds import forms
from alzray.inputs.mri import MriInput
from alzray.inputs.volume import VolumeInput
from alzray.mri.scan import Grid, Scan
from alzray.report.drawing import panels
from alzray.report.pages import Block
from alzray.stages.results import Findings
from alzray.store.outputs import Outputs

_MOST_VISITS = 12


def map_blocks(findings: Findings, outputs: Outputs, files: list[Path]) -> Iterator[Block]:
    """Adds the NIfTI files that it writes to `files`."""
    for name in findings.fitted_models:
        fit = findings.outcomes[name][findings.plan.splits[0].name].refits[0]
        form_of = forms(findings.plan.inputs)
        reference = next((used for used in fit.recipe.inputs if form_of[used] in (Form.VOLUME, Form.PICTURE)), None)
        if "curve" not in fit.facts() or reference is None or not len(fit.predict):
            continue
        from alzray.models.networks.network import Network

        network = fit.model()
        assert isinstance(network, Network)
        rows = fit.predict[:_MOST_VISITS]
        explained = network.explain(findings.prepared.visits.take(rows, fit.recipe.reads))
        for kind in ("saliency", "attention"):
            if kind in explained:
                background, heat = explained["input"].mean(axis=0), explained[kind].mean(axis=0)
                under, stored = "their mean input", ""
                if isinstance(spec := findings.plan.inputs.get(reference), MriInput | VolumeInput):
                    from alzray.mri.read import write_scan

                    files.append(outputs.claimed(f"maps/{name}-{kind}.nii.gz"))
                    write_scan(Scan(heat.astype(np.float32), spec.output_grid().affine), files[-1])
                    stored = " maps/ has it as NIfTI."
                if isinstance(spec, MriInput):
                    background, under = _template_on(spec.output_grid()), "the template"
                note = f"The mean over {len(rows)} held-out visits, on {under}.{stored}"
                yield Block(f"{kind.capitalize()} of {name}", _overlay(background, heat), note)
        if "prototype_distance" in explained and len(explained["prototype_distance"]) == len(rows):
            classes = np.array(findings.plan.cohort.classes)
            nearest = classes[explained["prototype_distance"].argmin(axis=1)]
            table = pd.DataFrame(
                {
                    "Held-out visit": np.arange(len(rows)) + 1,
                    "Class": classes[findings.plan.cohort.labels[rows]],
                    "Nearest": nearest,
                }
            )
            distances = pd.DataFrame(
                explained["prototype_distance"].astype(float).round(3), columns=[f"Distance to {c}" for c in classes]
            )
            yield Block(f"Nearest prototypes of {name}", table.join(distances))


def _template_on(grid: Grid) -> np.ndarray:
    from alzray.mri.resample import resample
    from alzray.mri.template import template

    return resample(template(), grid.with_spacing(2))


def _overlay(background: np.ndarray, heat: np.ndarray) -> Figure:
    if heat.ndim == 2:
        views = [(background, heat)]
    else:
        cuts = [(0, 0.36), (1, 0.5), (2, 0.32), (2, 0.5)]  # through the left hippocampus, and through the ventricles
        views = [
            tuple(np.rot90(v.take(round(at * (v.shape[axis] - 1)), axis)) for v in (background, heat))
            for axis, at in cuts
        ]
    figure, axes = panels(len(views))
    low, high = np.percentile(heat, [50, 99.5])
    for plot, (under, over) in zip(axes, views, strict=True):
        extent = (0, under.shape[1], 0, under.shape[0])
        strength = np.clip((over - low) / max(high - low, 1e-20), 0, 1)
        plot.imshow(under, cmap="gray", extent=extent)
        plot.imshow(
            strength, cmap="autumn", alpha=0.75 * strength, extent=extent, interpolation="bilinear", vmin=0, vmax=1
        )
        plot.axis("off")
    return figure
