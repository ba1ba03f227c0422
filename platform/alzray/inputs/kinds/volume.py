"""The `volume` input: a 3D image that is ready for a model, such as PET or a grey-matter map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from alzray.basics.errors import BadFile, InputError, naming, some
from alzray.basics.settings import Settings
from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, FileInput, Output, Raw
from alzray.inputs.files import READER_THREADS
from alzray.inputs.kinds.mri import write_example_head
from alzray.mri.orientation import Orientation
from alzray.mri.scaling import Scaling, scaled, with_zero_background
from alzray.mri.scan import Grid, Scan

if TYPE_CHECKING:
    from alzray.mri.read import ScanFile

_FINEST_EXAMPLE_MM = 2.0
_STORAGE_STEP = 1 / 255  # of the range, at the coarsest


class StoredGrid(Settings):
    shape: tuple[int, ...]
    affine: list[list[float]]

    def as_grid(self) -> Grid:
        return Grid(self.shape, np.array(self.affine))


class VolumeInput(FileInput, Orientation):
    version = 3
    NOT_IN_IDENTITY = {"grid"}
    ADDED_LATER = {"overrule_header"}

    scaling: Scaling = "none"
    spacing_mm: float | None = Field(None, ge=0.1, le=50)
    shape: tuple[Annotated[int, Field(ge=1, le=600)], ...] | None = Field(None, min_length=3, max_length=3)
    interpolation: Literal["linear", "nearest"] = "linear"
    grid: StoredGrid | None = None  # that of the cohort's volumes, which a registered model then asks of new ones

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        if self.spacing_mm and self.shape:
            raise ValueError("give `spacing_mm` or `shape`, not both.")
        return self

    def libraries(self) -> tuple[str, ...]:
        if self.spacing_mm or self.shape:
            return ("nibabel", "dcm2niix", "torch")
        return ("nibabel", "dcm2niix")

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VOLUME}

    def output_grid(self) -> Grid:
        assert self.grid, "the input has not been settled"
        return self.grid.as_grid()

    def settled(self, files: Sequence[Path]) -> Self:
        """This input with the grid that `files` share. A voxel must mean the same place in every visit."""
        with ThreadPoolExecutor(READER_THREADS) as pool:
            grids = dict(zip(files, pool.map(self._grid_if_readable, files), strict=True))
        groups = _grouped_by_grid({file: grid for file, grid in grids.items() if grid})
        if not groups:
            return self
        (usual, usual_files), *others = sorted(groups, key=lambda group: -len(group[1]))
        if others:
            odd = some((f"{file} has {_described(grid)}" for grid, members in others for file in members), 3)
            raise InputError(
                f"the volumes lie on different grids. {len(usual_files)} of them, such as {usual_files[0]}, have "
                f"{_described(usual)}, but {odd}. Register them to one grid, or use `kind: mri` for raw T1 scans."
            )
        return self.model_copy(update={"grid": StoredGrid(shape=usual.shape, affine=usual.affine.tolist())})

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.read import to_ras

        file = self._opened(raw.files[0])
        grid = self._grid_for(file)
        if self.grid and not grid.is_same(self.output_grid()):
            raise BadFile(
                f"{file.path}: it has {_described(grid)}, and the model's volumes had "
                f"{_described(self.output_grid())}. Register it to that grid"
            )
        volume = self._resampled(_with_exact_background(to_ras(file.read())), grid)
        with naming(file.path):
            if not volume.any():
                raise BadFile("every voxel is 0 after resampling")
            volume = scaled(volume, volume != 0, self.scaling)
        return Output({MAIN: volume[None]}, {"affine": grid.affine.tolist()})

    def described(self) -> str:
        steps = []
        if self.spacing_mm or self.shape:
            size = " x ".join(map(str, self.shape)) if self.shape else f"{self.spacing_mm:g} mm"
            steps.append(f"{self.interpolation} resampling to {size} voxels")
        if self.scaling != "none":
            steps.append(f"{self.scaling} scaling")
        return f"a volume after {' and '.join(steps)}" if steps else "a volume, as it was given"

    def example_files(self, folder: Path) -> list[Path]:
        return [write_example_head(folder)]

    def for_example(self) -> Self:
        # At the fine spacing of a slab, a whole head would be too large.
        spacing_mm = max(self.spacing_mm, _FINEST_EXAMPLE_MM) if self.spacing_mm else None
        return self.model_copy(update={"grid": None, "orientation": None, "spacing_mm": spacing_mm})

    def _opened(self, path: Path) -> ScanFile:
        from alzray.mri.read import open_scan

        return open_scan(path, self.orientation, self.overrule_header, least_side=1)

    def _grid_if_readable(self, path: Path) -> Grid | None:
        try:
            return self._grid_for(self._opened(path))
        except BadFile:  # computing it will exclude it, with this reason
            return None

    def _grid_for(self, file: ScanFile) -> Grid:
        from alzray.mri.read import check_size, ras_grid

        grid = ras_grid(file.grid)
        if self.shape:
            grid = grid.with_shape(self.shape)
        elif self.spacing_mm:
            grid = grid.with_spacing(self.spacing_mm)
        check_size(file.path, grid.shape)
        return grid

    def _resampled(self, scan: Scan, grid: Grid) -> np.ndarray:
        if scan.data.shape == grid.shape:
            return scan.data
        from alzray.mri.resample import enlarge, resample, shrink_to

        if self.interpolation == "nearest":
            return resample(scan, grid, nearest=True)
        return enlarge(shrink_to(scan, grid.shape).data, grid.shape)


def _with_exact_background(scan: Scan) -> Scan:
    """Stored as scaled integers, a background of 0 comes back slightly off, and would then count as tissue."""
    corner = scan.data[0, 0, 0]
    if corner == 0 or abs(corner) > _STORAGE_STEP * np.ptp(scan.data):
        return scan
    return Scan(with_zero_background(scan.data), scan.affine)


def _grouped_by_grid(grids: Mapping[Path, Grid]) -> list[tuple[Grid, list[Path]]]:
    groups: list[tuple[Grid, list[Path]]] = []
    for file, grid in grids.items():
        for shared, members in groups:
            if shared.is_same(grid):
                members.append(file)
                break
        else:
            groups.append((grid, [file]))
    return groups


def _described(grid: Grid) -> str:
    shape = " x ".join(map(str, grid.shape))
    spacing = " x ".join(f"{side:.3g}" for side in grid.spacing_mm)
    corner = ", ".join(f"{place:.5g}" for place in grid.affine[:3, 3])
    tilt_deg = np.degrees(np.arccos(np.clip(np.diag(grid.affine)[:3] / grid.spacing_mm, -1, 1))).max()
    tilt = f", tilted by {tilt_deg:.2g} degrees" if tilt_deg > 0.01 else ""
    return f"{shape} voxels of {spacing} mm from ({corner}){tilt}"
