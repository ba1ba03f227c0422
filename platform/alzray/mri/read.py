"""The one gate through which every scan enters, and the writer of NIfTI files."""

from __future__ import annotations

import math
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import orientations
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage

from alzray.basics.errors import BadFile, raise_if_of_the_storage, require_file
from alzray.basics.files import atomic
from alzray.mri.dicom import converted, is_dicom
from alzray.mri.scan import Grid, Scan

MAX_VOXELS = 300_000_000  # a whole head at 0.4 mm has about 200 million
SPACING_LIMITS_MM = (0.1, 12.0)
MAX_FIELD_MM = 1000.0
_UNIT_MM = {1: 1000.0, 3: 0.001}  # by NIfTI's codes for metres and microns
_SIZE_TOLERANCE = 0.01
_LEAST_COSINE = 0.5
_MIN_VOXEL_FULLNESS = 0.1  # a voxel's volume over the product of its sides; it is 1 for perpendicular axes


def read_scan(path: str | Path, orientation: str | None = None, overrule_header: bool = False) -> Scan:
    """Reads a 3D scan as float32, on the file's own grid.

    Args:
        path: A NIfTI-1, NIfTI-2, Analyze or .mgz file, a folder with one DICOM series, or a multi-frame .dcm file.
        orientation: The directions in which the three array axes point, such as "ASL". It is used only if the header
            does not say.
        overrule_header: Whether to use `orientation` even if the header does say.

    Returns:
        A scan. Its `data` is an (X, Y, Z) array, in which NaN and infinite voxels have become 0. Its `affine` maps
        voxel indices to RAS millimetres.

    Raises:
        BadFile: The file is missing, damaged or empty, is not one 3D volume, or has an implausible geometry. A NIfTI
            file is also refused if neither its header nor `orientation` gives the directions of its axes, or if its
            qform and sform disagree on those or on the size of a voxel.

    Example:
        >>> import alzray
        >>> scan = alzray.read_scan("t1.nii.gz")
        >>> scan.data.ndim, scan.affine.shape
        (3, (4, 4))
    """
    return open_scan(Path(path), orientation, overrule_header).read()


@dataclass(frozen=True)
class ScanFile:
    """A scan whose header has been read and checked."""

    path: Path
    grid: Grid
    voxels: Callable[[], np.ndarray]
    states_orientation: bool = True

    def read(self) -> Scan:
        with _explaining_damage(self.path):
            data = np.nan_to_num(self.voxels(), copy=False, nan=0.0, posinf=0.0, neginf=0.0)
        if data.min() == data.max():
            raise BadFile(f"{self.path}: the volume is empty (every voxel is {data.flat[0]:g})")
        return Scan(data, self.grid.affine)


def open_scan(
    path: Path, orientation: str | None = None, overrule_header: bool = False, least_side: int = 8
) -> ScanFile:
    """Like `read_scan`, but leaves the voxels of a NIfTI, Analyze or .mgz file unread until they are asked for."""
    if is_dicom(path):
        file = _open_dicom(path)
    else:
        require_file(path)
        file = _open_file(
            path, path, least_side, orientation is None, is_overruled=bool(orientation and overrule_header)
        )
    check_geometry(path, file.grid)
    believe_header = file.states_orientation and not overrule_header
    is_as_read = orientation == orientation_of(file.grid) and not overrule_header  # its origin then holds too
    if orientation is None or believe_header or is_as_read:
        return file
    return replace(file, grid=Grid(file.grid.shape, _centred_affine(orientation, file.grid)))


def orientation_of(grid: Grid) -> str:
    return "".join(orientations.aff2axcodes(grid.affine))


def ras_grid(grid: Grid) -> Grid:
    """The grid that `to_ras` gives."""
    order = orientations.io_orientation(grid.affine)
    shape = tuple(grid.shape[axis] for axis in np.argsort(order[:, 0]))
    return Grid(shape, grid.affine @ orientations.inv_ornt_aff(order, grid.shape))


def to_ras(scan: Scan) -> Scan:
    """Swaps and flips the axes so that they point right, anterior and superior. Nothing is resampled."""
    data = orientations.apply_orientation(scan.data, orientations.io_orientation(scan.affine))
    return Scan(np.ascontiguousarray(data), ras_grid(scan.grid).affine)


def from_ras(data: np.ndarray, stored: Grid) -> Scan:
    """Undoes `to_ras` for an array on its grid."""
    ras_axes = orientations.axcodes2ornt("RAS")
    stored_axes = orientations.io_orientation(stored.affine)
    order = orientations.ornt_transform(ras_axes, stored_axes)
    return Scan(orientations.apply_orientation(data, order), stored.affine)


def write_scan(scan: Scan, path: Path) -> None:
    data = scan.data.astype(np.uint8) if scan.data.dtype == bool else scan.data
    image = nib.Nifti1Image(data, scan.affine)
    image.set_qform(scan.affine, code="aligned", update_affine=False)  # ITK and FSL look for one
    image.header.set_xyzt_units("mm")
    with atomic(path) as draft:
        nib.save(image, draft)


def check_size(path: Path, shape: tuple[int, ...]) -> None:
    if min(shape) < 1 or math.prod(int(side) for side in shape) > MAX_VOXELS:
        raise BadFile(f"{path}: the header claims {_sides(shape)} voxels; the limit is {MAX_VOXELS:,}. Is it damaged?")


def check_geometry(path: Path, grid: Grid) -> None:
    if not _spans_three_dimensions(grid):
        raise BadFile(f"{path}: the header's affine does not span three dimensions")
    low, high = SPACING_LIMITS_MM
    spacing = grid.spacing_mm
    field_mm = spacing * grid.shape
    if spacing.min() < low or spacing.max() > high or field_mm.max() > MAX_FIELD_MM:
        voxel_size = _sides(f"{side:.3g}" for side in spacing)
        raise BadFile(
            f"{path}: the header claims {_sides(grid.shape)} voxels of {voxel_size} mm. "
            f"A head scan has voxels of {low} to {high} mm and spans under {MAX_FIELD_MM:g} mm"
        )


def _spans_three_dimensions(grid: Grid) -> bool:
    if not np.isfinite(grid.affine).all():
        return False
    voxel_mm3 = grid.voxel_ml * 1000
    return bool(voxel_mm3 > _MIN_VOXEL_FULLNESS * grid.spacing_mm.prod())


def _sides(sides: Iterable[object]) -> str:
    return " x ".join(str(side) for side in sides)


def _open_dicom(path: Path) -> ScanFile:
    if not path.is_dir():
        require_file(path)
    with tempfile.TemporaryDirectory() as folder:
        file = _open_file(converted(path, Path(folder)), path, least_side=1, needs_orientation=True, is_overruled=False)
        with _explaining_damage(path):
            voxels = file.voxels()
    return replace(file, voxels=lambda: voxels)


def _open_file(file: Path, path: Path, least_side: int, needs_orientation: bool, is_overruled: bool) -> ScanFile:
    """`path` is what the user named."""
    if path.name.lower().endswith((".mnc", ".mnc.gz")):
        raise BadFile(f"{path}: MINC is not read. Convert it to NIfTI, as with mnc2nii")
    with _explaining_damage(path):
        image = nib.load(file)
        if not isinstance(image, SpatialImage):
            raise ImageFileError("it holds no volume")
    shape = tuple(int(side) for side in image.shape)
    volume_count = math.prod(shape[3:])
    if volume_count > 1:
        raise BadFile(f"{path}: this is a series of {volume_count} volumes; give one 3D scan")
    if image.get_data_dtype().kind == "c":
        raise BadFile(f"{path}: its voxels are complex numbers; give the magnitude image")
    check_size(path, shape)
    if len(shape) < 3 or min(shape[:3]) < least_side:
        raise BadFile(f"{path}: {_sides(shape)} voxels is not a 3D scan")
    affine = np.array(image.affine, dtype=np.float64)
    if isinstance(image.header, nib.Nifti1Header):
        with _explaining_damage(path):
            conflict = _conflict_of_forms(image.header)
        if conflict and not is_overruled:
            raise BadFile(
                f"{path}: the header's qform and sform disagree {conflict}. Copy the right one over the other, as "
                "fslorient does, or set `orientation` and `overrule_header: true`, which takes the qform's voxel size"
            )
        if conflict:
            affine = image.header.get_qform()
        affine[:3] *= _UNIT_MM.get(int(image.header["xyzt_units"]) % 8, 1.0)  # the higher bits are the time's
        if needs_orientation and not _states_orientation(image):
            raise BadFile(
                f"{path}: the header does not say which way the axes point (qform and sform codes are 0), so left "
                "could become right. Set `orientation` to the directions of the three array axes, such as RAS"
            )

    def voxels() -> np.ndarray:
        data = image.get_fdata(dtype=np.float32, caching="unchanged").reshape(shape[:3])
        return np.require(data, requirements=["WRITEABLE", "OWNDATA"])

    return ScanFile(path, Grid(shape[:3], affine), voxels, _states_orientation(image))


def _conflict_of_forms(header: nib.Nifti1Header) -> str:
    """A shift or a small turn is none, since tools that align scans leave those in the sform alone."""
    if not (header["sform_code"] and header["qform_code"]):
        return ""
    qform, sform = header.get_qform(), header.get_sform()
    sizes = [np.linalg.norm(form[:3, :3], axis=0) for form in (qform, sform)]
    if not all(size.all() and np.isfinite(size).all() for size in sizes):
        return ""  # `check_geometry` names a broken sform
    if not np.allclose(sizes[0], sizes[1], rtol=_SIZE_TOLERANCE):
        by_qform, by_sform = (_sides(f"{side:.3g}" for side in size) for size in sizes)
        return f"on the size of a voxel ({by_qform} and {by_sform} mm), so its volumes would be wrong"
    cosines = (qform[:3, :3] * sform[:3, :3]).sum(axis=0) / (sizes[0] * sizes[1])
    if cosines.min() < _LEAST_COSINE:
        by_qform, by_sform = ("".join(map(str, orientations.aff2axcodes(form))) for form in (qform, sform))
        return f"on the directions of the axes ({by_qform} and {by_sform}), so left could become right"
    return ""


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except ImageFileError as error:
        raise BadFile(f"{path}: not a NIfTI, Analyze or .mgz scan ({error})") from None
    except (OSError, EOFError, ValueError, TypeError, zlib.error, HeaderDataError) as error:
        raise_if_of_the_storage(error)
        raise BadFile(f"{path}: the file is truncated or damaged ({str(error).splitlines()[0]})") from None


def _states_orientation(image: SpatialImage) -> bool:
    if isinstance(image.header, nib.Nifti1Header):
        return bool(image.header["sform_code"] or image.header["qform_code"])
    if isinstance(image, nib.AnalyzeImage):  # Analyze has no orientation, unless SPM left a .mat file beside it
        return "mat" in image.file_map and Path(image.file_map["mat"].filename).is_file()
    return True


def _centred_affine(orientation: str, grid: Grid) -> np.ndarray:
    """Builds an affine whose axes point as `orientation` says, with the origin in the middle of the grid."""
    affine = np.zeros((4, 4))
    for axis, (world_axis, sign) in enumerate(orientations.axcodes2ornt(orientation.upper())):
        affine[int(world_axis), axis] = sign * grid.spacing_mm[axis]
    last_voxel = np.array(grid.shape) - 1
    affine[:3, 3] = -affine[:3, :3] @ last_voxel / 2
    affine[3, 3] = 1
    return affine
