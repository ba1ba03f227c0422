"""What the regions network learns from: a labelled head's two hemispheres, drawn with a random age and look."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional as F

from alzray.mri.regions.atlas import NUMBERS, numbers_by_output
from alzray.mri.regions.network import MIRROR, VIEW
from alzray.mri.resample import as_tensor, grid_points, sample, to_unit_cube
from alzray.mri.scan import Grid, Scan
from alzray.segmenter.ageing import LabelledBrain, atrophied, confluent_lesions, patchy_lesions, swelling_mm
from alzray.segmenter.appearance import rescanned

NO_SIDE = -1  # of the background and the midline's structures
_POINTS = 24_000
_POINTS_PAST_MIDLINE_MM = 4.0
_AGED_SHARE = 0.6
_CONFLUENT_SHARE, _PATCHY_SHARE = 0.4, 0.2  # of the heads, by their lesions
_FLOW_STEPS = 5
_TURN_SD_DEG = 2.5
_STRETCH_SD = 0.03
_SHIFT_SD_MM = 1.5
_ELASTIC_SD_MM = 1.8
_ELASTIC_KNOTS = (6, 11, 9)


@dataclass(frozen=True)
class LabelledHead:
    brain: Scan  # stripped
    labels: np.ndarray  # MUSE numbers, on the brain's grid
    to_scan: np.ndarray


def draw(head: LabelledHead, seed: int) -> list[np.ndarray]:
    """For each hemisphere: its view, points in it, the scan's intensity at each, and their targets."""
    generator = np.random.default_rng(seed)
    brain = LabelledBrain(as_tensor(head.brain.data), as_tensor(head.labels).long())
    flow_mm = None
    if generator.random() < _AGED_SHARE:
        severity = generator.random()
        brain = atrophied(brain, severity, generator)
        flow_mm = swelling_mm(brain, severity, generator)
    scanned = LabelledBrain(rescanned(brain, _lesions(brain, generator), generator), brain.labels)
    sides = [_hemisphere(head, scanned, flow_mm, is_right, generator) for is_right in (False, True)]
    return [torch.stack(pair).cpu().numpy() for pair in zip(*sides, strict=True)]


def _lesions(brain: LabelledBrain, generator: np.random.Generator) -> torch.Tensor:
    chance = generator.random()
    if chance < _CONFLUENT_SHARE:
        return confluent_lesions(brain, generator)
    if chance < _CONFLUENT_SHARE + _PATCHY_SHARE:
        return patchy_lesions(brain, generator)
    return torch.zeros_like(brain.image)


def _hemisphere(
    head: LabelledHead,
    brain: LabelledBrain,
    flow_mm: torch.Tensor | None,
    is_right: bool,
    generator: np.random.Generator,
) -> tuple[torch.Tensor, ...]:
    to_scan = head.to_scan @ MIRROR if is_right else head.to_scan
    view_to_cube = to_unit_cube(head.brain.grid) @ to_scan @ _random_pose(generator)
    places = _places_in_scan(view_to_cube, flow_mm, head.brain.grid, generator)
    view = sample(brain.image, places.movedim(0, -1))

    voxels, scan_voxels = _points_on_scan_voxels(view, places, view_to_cube @ VIEW.affine, head.brain.grid, generator)
    x, y, z = scan_voxels.T
    targets = torch.as_tensor(_targets_by_number(is_right), device=view.device)[brain.labels[x, y, z]]
    return view, voxels, brain.image[x, y, z], targets


def _random_pose(generator: np.random.Generator) -> np.ndarray:
    """About as large as the errors of an affine registration."""
    turn = Rotation.from_rotvec(generator.normal(0, _TURN_SD_DEG, 3), degrees=True).as_matrix()
    pose = np.eye(4)
    pose[:3, :3] = turn @ np.diag(1 + generator.normal(0, _STRETCH_SD, 3))
    pose[:3, 3] = generator.normal(0, _SHIFT_SD_MM, 3)
    return pose


def _places_in_scan(
    view_to_cube: np.ndarray, flow_mm: torch.Tensor | None, grid: Grid, generator: np.random.Generator
) -> torch.Tensor:
    """Where each voxel of the view reads the scan, as (3, X, Y, Z) in the scan's unit cube."""
    coarse = VIEW.with_spacing(4.0)  # the displacements are smooth
    knots = as_tensor(generator.normal(0, _ELASTIC_SD_MM, (1, 3, *_ELASTIC_KNOTS)))
    elastic_mm = F.interpolate(knots, coarse.shape, mode="trilinear")[0].movedim(0, -1)
    start = grid_points(coarse.shape, view_to_cube @ coarse.affine)
    places = start + elastic_mm @ as_tensor(view_to_cube[:3, :3]).T
    if flow_mm is not None:
        mm_to_cube = as_tensor(2 / (grid.spacing_mm * grid.shape))
        for _ in range(_FLOW_STEPS):
            places = places + (sample(flow_mm, places).movedim(0, -1) * mm_to_cube).flip(-1) / _FLOW_STEPS
    shifts = F.interpolate((places - start).movedim(-1, 0)[None], VIEW.shape, mode="trilinear")[0]
    return grid_points(VIEW.shape, view_to_cube @ VIEW.affine).movedim(-1, 0) + shifts


def _points_on_scan_voxels(
    view: torch.Tensor, places: torch.Tensor, voxel_to_cube: np.ndarray, grid: Grid, generator: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Random points of the brain, as voxels of the view and of the scan.

    Each lies on the centre of a scan's voxel, where its intensity and its label are exact and not interpolated.
    """
    last_x = int((_POINTS_PAST_MIDLINE_MM - VIEW.affine[0, 3]) / VIEW.spacing_mm[0])
    candidates = torch.nonzero(view[: last_x + 1] > 0)
    one_in_each_stretch = (np.arange(_POINTS) + generator.random(_POINTS)) * len(candidates) / _POINTS
    chosen = candidates[one_in_each_stretch.astype(int)]
    x, y, z = chosen.T
    size = as_tensor(np.array(grid.shape))
    exact = (places[:, x, y, z].T.flip(-1) + 1) * size / 2 - 0.5
    nearest = torch.minimum(exact.round().clamp(min=0), size - 1)
    gap_in_cube = ((nearest - exact) * 2 / size).flip(-1)
    return chosen + gap_in_cube @ as_tensor(np.linalg.inv(voxel_to_cube[:3, :3])).T, nearest.long()


def _targets_by_number(is_right: bool) -> np.ndarray:
    """For each MUSE number, the network's output for it, and whether it lies in the other hemisphere."""
    targets = np.tile([0, NO_SIDE], (NUMBERS, 1))
    for output, (left, right) in enumerate(numbers_by_output()):
        if left == right:
            targets[left] = output, NO_SIDE
        else:
            targets[left] = output, is_right
            targets[right] = output, not is_right
    return targets
