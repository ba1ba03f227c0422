"""Maps drawn over anatomy."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzray.display.drawing import panels
from alzray.mri.scan import Scan

# Each is an axis and how far along it: through the left hippocampus, and through the ventricles.
_CUTS = ((0, 0.36), (1, 0.5), (2, 0.32), (2, 0.5))
_SPACING_MM = 2.0


def with_template(values: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The template, and a map in MNI space, on one grid."""
    from alzray.mri.resample import resample
    from alzray.mri.template import mni_grid, template

    grid = mni_grid(_SPACING_MM)
    return resample(template(), grid), resample(values, grid)


def heat_figure(background: np.ndarray, heat: np.ndarray) -> Figure:
    figure, plots = _on_anatomy(background, heat)
    low, high = np.percentile(heat, [50, 99.5])
    for plot, over in plots:
        strength = np.clip((over - low) / max(high - low, 1e-20), 0, 1)
        plot.imshow(strength, cmap="autumn", alpha=0.75 * strength, interpolation="bilinear", vmin=0, vmax=1)
    return figure


def signed_figure(background: np.ndarray, values: np.ndarray, label: str) -> Figure:
    figure, plots = _on_anatomy(background, values)
    limit = float(np.percentile(np.abs(values[values != 0]), 99)) if values.any() else 1.0
    for plot, over in plots:
        opacity = 0.85 * np.clip(np.abs(over) / limit, 0, 1)
        drawn = plot.imshow(over, cmap="bwr", alpha=opacity, interpolation="bilinear", vmin=-limit, vmax=limit)
    figure.colorbar(drawn, ax=[plot for plot, _ in plots], label=label, shrink=0.8)
    return figure


def _on_anatomy(background: np.ndarray, values: np.ndarray) -> tuple[Figure, list[tuple[Axes, np.ndarray]]]:
    """Draws the cuts of `background`, and returns each plot with the same cut of `values`."""
    if values.ndim == 2:
        views = [(background, values)]
    else:
        views = [(_cut(background, axis, share), _cut(values, axis, share)) for axis, share in _CUTS]
    figure, axes = panels(len(views))
    for plot, (under, _) in zip(axes, views, strict=True):
        plot.imshow(under, cmap="gray")
        plot.axis("off")
    return figure, [(plot, over) for plot, (_, over) in zip(axes, views, strict=True)]


def _cut(volume: np.ndarray, axis: int, share: float) -> np.ndarray:
    position = round(share * (volume.shape[axis] - 1))
    return np.rot90(volume.take(position, axis))
