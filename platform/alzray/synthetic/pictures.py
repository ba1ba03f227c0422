"""A synthetic picture with edges, ripples and a gradient."""

from __future__ import annotations

import numpy as np


def synthetic_picture(rows: int = 96, columns: int = 80) -> np.ndarray:
    """Grey values from 0 to 255. It uses no random draw, so it is the same in every release."""
    down, across = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    radius = np.hypot(down / 0.9, across / 0.75)
    tissue = 0.55 + 0.25 * np.sin(14 * radius) + 0.15 * down + 0.05 * np.sin(9 * across)
    return np.round(255 * np.where(radius < 1, tissue, 0)).astype(np.uint8)
