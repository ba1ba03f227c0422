"""Brain extraction with deepbet's two networks."""

from __future__ import annotations

import functools
import warnings
from typing import Any

import numpy as np

from alzray.device import default_device
from alzray.errors import BadFile
from alzray.mri.scan import Scan

# deepbet's defaults are 128 and 256. These sides cost a third as much for the same overlap (docs/mri.md).
_LOCATE_SIDE = 96
_SEGMENT_SIDE = 192


@functools.cache
def _extractor() -> Any:
    from deepbet import BrainExtraction

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # deepbet's weights are TorchScript
        return BrainExtraction(no_gpu=default_device().type == "cpu")


def extract_brain(scan: Scan) -> np.ndarray:
    """The brain mask of a whole-head scan in RAS order."""
    extractor = _extractor()
    try:
        probability = extractor.run_model(scan.data, (_LOCATE_SIDE,) * 3, (_SEGMENT_SIDE,) * 3)
        return np.asarray(extractor.postprocess(probability > 0.5))
    except (AssertionError, ValueError):  # deepbet's two ways to say that its mask is empty
        raise BadFile("brain extraction found no brain") from None


def looks_stripped(scan: Scan) -> bool:
    """Whether the background is exactly zero around something no larger than a brain."""
    filled = int(np.count_nonzero(scan.data))
    return filled * scan.grid.voxel_ml < 2200 and filled < 0.7 * scan.data.size


def mask_of_stripped(scan: Scan) -> np.ndarray:
    import fill_voids

    return np.asarray(fill_voids.fill(scan.data != 0), dtype=bool)
