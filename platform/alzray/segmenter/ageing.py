"""Simulated age and disease for labelled brains of about 2 mm, since the training heads are all healthy.

A network that has seen no wide temporal horn takes its fluid for hippocampus.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from alzray.mri.regions.atlas import BY_NAME, among
from alzray.mri.resample import smooth
from alzray.mri.tissue import touching

_MOST_LESION_DARKENING = 1.3  # 1 makes white matter as dark as grey
_LOBES_WHITE_MATTER = [f"{lobe} white matter" for lobe in ("frontal", "parietal", "occipital", "temporal")]
# How each kind of fluid swells: its structures, the reach of its push in voxels, and its longest push in mm.
_SWELLINGS = ((("lateral ventricle", "third ventricle"), 3.0, 9.0), (("temporal horn",), 2.0, 7.0))
_FISSURE_REACH_VOXELS = 2.0
_LONGEST_FISSURE_PUSH_MM = 4.0


@dataclass(frozen=True)
class LabelledBrain:
    image: torch.Tensor  # stripped, with its axes in RAS order
    labels: torch.Tensor  # MUSE numbers

    def where(self, *wanted: str) -> torch.Tensor:
        """Marks the structures, tissues or lobes of these names."""
        return torch.as_tensor(among(*wanted), device=self.labels.device)[self.labels]

    def level(self, *wanted: str) -> float:
        return float(self.image[self.where(*wanted)].median())


def random_field(like: torch.Tensor, knot_voxels: int, generator: np.random.Generator) -> torch.Tensor:
    """Smooth random values from 0 to 1, in the shape of `like`."""
    knots = generator.random([side // knot_voxels + 2 for side in like.shape], dtype=np.float32)
    return F.interpolate(like.new_tensor(knots)[None, None], like.shape, mode="trilinear")[0, 0]


def atrophied(brain: LabelledBrain, severity: float, generator: np.random.Generator) -> LabelledBrain:
    """Turns the edges of grey matter into fluid. `severity` runs from 0 to 1."""
    image, labels = brain.image, brain.labels
    grey = brain.level("cortex")
    fluid = brain.level("lateral ventricle") * generator.uniform(0.8, 1.2)

    # The darkest grey voxels are partly fluid already. Losing them opens closed sulci where they really lie.
    lost_below = fluid + (grey - fluid) * (0.4 + 0.75 * severity * random_field(image, 12, generator))
    is_lost = brain.where("cortex", "hippocampus", "amygdala") & (image < lost_below)
    is_lost |= _hippocampal_edge(brain) & (random_field(image, 5, generator) < 1.3 * severity)

    is_horn = brain.where("temporal horn")
    joins_horn = is_lost & brain.where("hippocampus", "amygdala") & ~touching(labels == 0)
    horn, hippocampus, amygdala = (BY_NAME[name] for name in ("temporal horn", "hippocampus", "amygdala"))
    is_left = (labels == hippocampus.left) | (labels == amygdala.left)
    labels = torch.where(is_lost, 0, labels)
    labels = torch.where(joins_horn, torch.where(is_left, horn.left, horn.right), labels)

    is_sulcus = (brain.labels == 0) & (image > fluid) & (image < grey)
    remains = random_field(image, 2, generator) * 0.4  # of the contrast with fluid
    image = torch.where(is_lost | is_horn, fluid + (image - fluid) * remains, image)
    image = torch.where(is_sulcus, fluid + (image - fluid) * (1 - 0.6 * severity), image)
    return LabelledBrain(image, labels)


def patchy_lesions(brain: LabelledBrain, generator: np.random.Generator) -> torch.Tensor:
    """How much small-vessel disease darkens each voxel: patches of white matter, most of all beside the ventricles."""
    near_ventricles = smooth(brain.where("lateral ventricle").float(), [3.0] * 3)
    deep = smooth(brain.where("cerebral white matter", "lateral ventricle").float(), [1.0] * 3) > 0.85
    risk = random_field(brain.image, 4, generator) * (0.6 + 3 * near_ventricles.clamp(max=0.2))
    lesions = ((risk - generator.uniform(0.4, 0.7)) * 6).clamp(0, 1) * (deep & brain.where("white"))
    return lesions * _darkening(brain, generator)


def confluent_lesions(brain: LabelledBrain, generator: np.random.Generator) -> torch.Tensor:
    """The same for severe disease, which fills a lobe's white matter but for a thin rim under the cortex."""
    depth = smooth(brain.where("cerebral white matter", "lateral ventricle", "deep grey matter").float(), [1.0] * 3)
    under_the_rim = ((depth - generator.uniform(0.72, 0.9)) * 10).clamp(0, 1)
    reached = ((random_field(brain.image, 10, generator) - generator.uniform(0.05, 0.5)) * 5).clamp(0, 1)
    unevenness = 0.8 + 0.4 * random_field(brain.image, 3, generator)
    return under_the_rim * reached * unevenness * brain.where(*_LOBES_WHITE_MATTER) * _darkening(brain, generator)


def _darkening(brain: LabelledBrain, generator: np.random.Generator) -> float:
    return (brain.level("white") - brain.level("cortex")) * generator.uniform(0.5, _MOST_LESION_DARKENING)


def swelling_mm(brain: LabelledBrain, severity: float, generator: np.random.Generator) -> torch.Tensor:
    """A flow (3, X, Y, Z) towards the middle of each body of fluid. Reading the brain along it widens them."""
    fissures = (brain.labels == 0) & (smooth((brain.labels > 0).float(), [2.0] * 3) > 0.55)
    flow = (
        _towards(fissures, _FISSURE_REACH_VOXELS) * _LONGEST_FISSURE_PUSH_MM * random_field(brain.image, 16, generator)
    )
    for structures, reach_voxels, longest_mm in _SWELLINGS:
        flow += _towards(brain.where(*structures), reach_voxels) * longest_mm * generator.uniform(0.2, 1)
    return flow * severity


def _towards(mask: torch.Tensor, reach_voxels: float) -> torch.Tensor:
    """Vectors that point into `mask`, the longest of length 1."""
    slopes = torch.stack(torch.gradient(smooth(mask.float(), [reach_voxels] * 3)))
    return slopes / slopes.square().sum(dim=0).max().sqrt().clamp(min=1e-6)


def _hippocampal_edge(brain: LabelledBrain) -> torch.Tensor:
    """The top of each hippocampus and its side by the horn. A shrinking one stays on the white matter below it."""
    hippocampus = brain.where("hippocampus")
    top = hippocampus & ~hippocampus.roll(-1, dims=2)
    beside_horn = touching(brain.where("temporal horn")) & brain.where("hippocampus", "amygdala")
    return top | beside_horn
