"""One DICOM series as a scan."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from alzray.basics.errors import BadFile, require_file
from alzray.mri.read import check_size
from alzray.mri.scan import Scan

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_STEP_TOLERANCE = 0.1  # how far one step between slices may differ from the usual step, as a share of it


def read_dicom(path: Path) -> Scan:
    """Reads a folder of slices, or one multi-frame file."""
    sitk.ProcessObject.GlobalWarningDisplayOff()
    try:
        image, slice_step = _read_image(path)
    except RuntimeError as error:
        raise BadFile(f"{path}: a DICOM file is truncated or damaged ({str(error).splitlines()[-1]})") from None
    if image.GetDimension() != 3:
        raise BadFile(f"{path}: this is a series of several volumes; give one 3D T1 scan")
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    if slice_step is not None:
        affine[:3, 2] = slice_step  # keeps the shear of a tilted gantry, which ITK drops
    return Scan(sitk.GetArrayFromImage(image).T, _LPS_TO_RAS @ affine)


def _read_image(path: Path) -> tuple[sitk.Image, np.ndarray | None]:
    """Returns the image and, if each slice has its own file, the step from one slice to the next."""
    files = _series_files(path)
    first_size = _header(files[0]).GetSize()
    check_size(path, (*first_size, len(files)))
    if len(files) > 1:
        slice_step = _slice_step(path, files)
        return sitk.ReadImage(files, sitk.sitkFloat32), slice_step
    if first_size[2] == 1:
        raise BadFile(f"{path}: this is one DICOM slice; name the folder of the whole series")
    return sitk.ReadImage(files[0], sitk.sitkFloat32), None


def _series_files(path: Path) -> list[str]:
    if not path.is_dir():
        require_file(path)
        return [str(path)]
    series = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(path))
    if not series:
        raise BadFile(f"{path}: the folder holds no DICOM series; name the folder that holds the slices")
    if len(series) > 1:
        raise BadFile(f"{path}: the folder mixes {len(series)} DICOM series; put the T1 series in a folder of its own")
    files = list(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path), series[0]))
    in_folder = {file.name for file in path.glob("*.[dD][cC][mM]")}
    in_series = {Path(file).name for file in files}
    unread = in_folder - in_series
    if unread:
        raise BadFile(f"{path}: {min(unread)} is truncated or damaged")
    return files


def _header(file: str) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(file)
    reader.ReadImageInformation()
    return reader


def _slice_step(path: Path, files: list[str]) -> np.ndarray:
    positions = np.array([_header(file).GetOrigin() for file in files])
    if len(np.unique(positions.round(2), axis=0)) < len(positions):
        raise BadFile(f"{path}: several slices share a position, as in a time series or a multi-echo scan")
    steps = np.diff(positions, axis=0)
    usual = np.median(steps, axis=0)
    if np.linalg.norm(steps - usual, axis=1).max() > _STEP_TOLERANCE * np.linalg.norm(usual):
        raise BadFile(f"{path}: the slices are unevenly spaced, so some are missing")
    return steps.mean(axis=0)
