"""One DICOM series as a scan, through dcm2niix, which knows the vendors' ways."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

import dcm2niix
import nibabel as nib

from alzray.basics.errors import BadFile
from alzray.mri import DICOM_SUFFIXES

_FEWEST_SLICES = 8  # a scout has fewer in each of its directions
_LONGEST_S = 300
# No user's defaults, no folders below, no side files; the scanner's display values, and its own order of axes.
_OPTIONS = ["-g", "i", "-d", "0", "-b", "n", "-z", "n", "-p", "n", "-x", "i", "-f", "series%s"]
# It goes on after these, and only says so.
_TRUNCATED = re.compile(r"not large enough to store image")
_UNEVEN = re.compile(r"Interslice distance varies|Missing images|Slice positions repeated")
_RESAMPLED_COPY = re.compile(r"_Tilt|_Eq")  # as for a tilted gantry; the first file has the shear in its header


def is_dicom(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in DICOM_SUFFIXES


def converted(path: Path, folder: Path) -> Path:
    """Writes the one 3D scan in a folder of slices, or in a multi-frame file, into `folder` as NIfTI."""
    log = _convert(path, folder)
    if _TRUNCATED.search(log):
        raise BadFile(f"{path}: a DICOM file is truncated or damaged")
    images = [file for file in sorted(folder.glob("*.nii")) if not _RESAMPLED_COPY.search(file.name)]
    if not images:
        raise BadFile(f"{path}: it holds no DICOM image, or only damaged ones; name the folder that holds the slices")
    scans = [file for file in images if min((*nib.load(file).shape, 1)[:3]) >= _FEWEST_SLICES]
    if not scans:
        raise BadFile(f"{path}: it holds only a few DICOM slices; name the folder of the whole series")
    series = {file.stem.partition("_")[0] for file in scans}
    if len(series) > 1:
        raise BadFile(f"{path}: the folder mixes {len(series)} DICOM series; put the T1 series in a folder of its own")
    if len(scans) > 1:
        raise BadFile(f"{path}: this is a series of {len(scans)} volumes, as from several echoes; give one 3D scan")
    if _UNEVEN.search(_said_of(scans[0], log)):
        raise BadFile(f"{path}: the slices are unevenly spaced, so some are missing or share a position")
    return scans[0]


def _said_of(scan: Path, log: str) -> str:
    """Its warnings stand before the line that reports its conversion, and after that of any other series."""
    before = log.partition(f"{scan.with_suffix('')} (")[0]
    return before.rpartition("\nConvert ")[0].rpartition("\nConvert ")[2]


def _convert(path: Path, folder: Path) -> str:
    """It is shown only links to the visible files, under plain names."""
    files = sorted(file for file in path.glob("[!.]*") if file.is_file()) if path.is_dir() else [path]
    empty = [file.name for file in files if file.suffix.lower() in DICOM_SUFFIXES and not file.stat().st_size]
    if empty:
        raise BadFile(f"{path}: {empty[0]} is empty, as after a download that was cut off")
    with tempfile.TemporaryDirectory() as links:
        for number, file in enumerate(files):
            (Path(links) / f"{number}.dcm").symlink_to(file.absolute())
        command = [dcm2niix.bin, *_OPTIONS, "-o", str(folder), links]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_LONGEST_S)
        except subprocess.TimeoutExpired:
            raise BadFile(f"{path}: it was not read within {_LONGEST_S} s. Does it hold more than one scan?") from None
    if done.returncode < 0:
        raise BadFile(f"{path}: a DICOM file is truncated or damaged")
    return done.stdout + done.stderr
