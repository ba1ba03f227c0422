"""Maps drawn over anatomy."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzray.display.drawing import panels
from alzray.mri.scan import Grid, Scan

# Each is an axis and how far along it: through the left hippocampus, and through the ventricles.
_CUTS = ((0, 0.36), (1, 0.5), (2, 0.32), (2, 0.5))
_SPACING_MM = 2.0
# By axis: the plane's name and coordinate, and what lies at its left and right edges.
_PLANES = (("Sagittal", "x", "back", "front"), ("Coronal", "y", "L", "R"), ("Axial", "z", "L", "R"))


def with_template(values: Scan) -> tuple[np.ndarray, np.ndarray, Grid]:
    """The template, and a map in MNI space, on one grid."""
    from alzray.mri.resample import resample
    from alzray.mri.template import mni_grid, template

    grid = mni_grid(_SPACING_MM)
    return resample(template(), grid), resample(values, grid), grid


def heat_figure(background: np.ndarray, heat: np.ndarray, mni: Grid | None, label: str) -> Figure:
    """`mni` is the grid, if the volumes are in MNI space. Only then are the places and the sides known."""
    figure, plots = _on_anatomy(background, heat, mni)
    low, high = np.percentile(heat, [50, 99.5])
    for plot, over in plots:
        strength = np.clip((over - low) / max(high - low, 1e-20), 0, 1)
        drawn = plot.imshow(strength, cmap="autumn", alpha=0.75 * strength, interpolation="bilinear", vmin=0, vmax=1)
    key = figure.colorbar(drawn, ax=[plot for plot, _ in plots], label=label, shrink=0.8)
    key.set_ticks([0, 1], labels=["median", "highest"])
    return figure


def signed_figure(background: np.ndarray, values: np.ndarray, mni: Grid | None, label: str) -> Figure:
    figure, plots = _on_anatomy(background, values, mni)
    limit = float(np.percentile(np.abs(values[values != 0]), 99)) if values.any() else 1.0
    for plot, over in plots:
        opacity = 0.85 * np.clip(np.abs(over) / limit, 0, 1)
        drawn = plot.imshow(over, cmap="bwr", alpha=opacity, interpolation="bilinear", vmin=-limit, vmax=limit)
    figure.colorbar(drawn, ax=[plot for plot, _ in plots], label=label, shrink=0.8)
    return figure


def _on_anatomy(
    background: np.ndarray, values: np.ndarray, mni: Grid | None
) -> tuple[Figure, list[tuple[Axes, np.ndarray]]]:
    """Draws the cuts of `background`, and returns each plot with the same cut of `values`."""
    if values.ndim == 2:
        figure, (plot,) = panels(1, width=3.8)
        plot.imshow(background, cmap="gray")
        plot.axis("off")
        return figure, [(plot, values)]
    figure, axes = panels(len(_CUTS), width=2.7)
    plots = []
    for plot, (axis, share) in zip(axes, _CUTS, strict=True):
        position = round(share * (values.shape[axis] - 1))
        plot.imshow(np.rot90(background.take(position, axis)), cmap="gray")
        plot.axis("off")
        if mni:
            _name_plane(plot, axis, mni.affine[axis, 3] + position * mni.affine[axis, axis])
        else:
            plot.set_title(f"Axis {axis + 1}, slice {position + 1} of {values.shape[axis]}")
        plots.append((plot, np.rot90(values.take(position, axis))))
    return figure, plots


def _name_plane(plot: Axes, axis: int, place_mm: float) -> None:
    plane, coordinate, left, right = _PLANES[axis]
    plot.set_title(f"{plane}, {coordinate} = {place_mm:.0f} mm")
    plot.text(0.03, 0.04, left, color="white", transform=plot.transAxes)
    plot.text(0.97, 0.04, right, color="white", transform=plot.transAxes, ha="right")
