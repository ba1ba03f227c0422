"""The report's pictures of where a network looks, from held-out visits."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzray.cohort.cohort import Cohort
from alzray.cohort.visits import Form
from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.inputs.catalogue import forms
from alzray.inputs.contract import Input
from alzray.mri.scan import Scan
from alzray.stages.results import Findings

_MOST_VISITS = 12
# Each is an axis and how far along it: through the left hippocampus, and through the ventricles.
_CUTS = ((0, 0.36), (1, 0.5), (2, 0.32), (2, 0.5))


def map_blocks(findings: Findings) -> Iterator[Block]:
    plan = findings.plan
    form_of = forms(plan.inputs)
    for name in findings.fitted_models:
        fit = findings.outcomes[name][plan.splits[0].name].refits[0]
        shown = [used for used in fit.recipe.inputs if form_of[used] in (Form.VOLUME, Form.PICTURE)]
        if not (fit.is_network and shown and len(fit.predict)):
            continue
        from alzray.models.networks.network import Network

        network = fit.model()
        assert isinstance(network, Network)
        rows = fit.predict[:_MOST_VISITS]
        explained = network.explain(findings.fitting.data.visits.take(rows, fit.recipe.reads))
        spec = plan.inputs.get(shown[0])  # None for a part, such as crops, whose voxels have no fixed place
        for kind in ("saliency", "attention"):
            if kind in explained:
                yield _map(name, kind, explained, len(rows), spec)
        if len(explained.get("prototype_distance", [])) == len(rows):
            yield _prototypes(name, explained["prototype_distance"], plan.cohort, rows)


def _map(model: str, kind: str, explained: dict[str, np.ndarray], visits: int, spec: Input | None) -> Block:
    heat = explained[kind].mean(axis=0)
    template = spec.template() if spec else None
    grid = spec.output_grid() if spec else None
    if template is None:
        background, note = (
            explained["input"].mean(axis=0),
            f"The mean over {visits} held-out visits, on their mean input.",
        )
    else:
        background, note = template, f"The mean over {visits} held-out visits, on the template."
    attachments = {}
    if grid:
        from alzray.mri.read import write_scan

        attachments[f"maps/{model}-{kind}.nii.gz"] = partial(write_scan, Scan(heat.astype(np.float32), grid.affine))
        note += " maps/ has it as NIfTI."
    return Block(f"{kind.capitalize()} of {model}", _overlay(background, heat), note, attachments)


def _prototypes(model: str, distances: np.ndarray, cohort: Cohort, rows: np.ndarray) -> Block:
    """A network with prototypes has one for each stratum."""
    names = np.array(cohort.target.stratum_names)
    columns = {
        "Held-out visit": np.arange(len(rows)) + 1,
        cohort.target.stratum_word.capitalize(): names[cohort.strata[rows]],
        "Nearest": names[distances.argmin(axis=1)],
    }
    for name, own in zip(names, distances.T, strict=True):
        columns[f"Distance to {name}"] = own.astype(float).round(3)
    return Block(f"Nearest prototypes of {model}", pd.DataFrame(columns))


def _overlay(background: np.ndarray, heat: np.ndarray) -> Figure:
    if heat.ndim == 2:
        views = [(background, heat)]
    else:
        views = [(_cut(background, axis, share), _cut(heat, axis, share)) for axis, share in _CUTS]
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


def _cut(volume: np.ndarray, axis: int, share: float) -> np.ndarray:
    position = round(share * (volume.shape[axis] - 1))
    return np.rot90(volume.take(position, axis))
