"""The one gate through which 2D pictures enter."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from alzray.basics.errors import BadFile, raise_if_of_the_storage, require_file

_DAMAGE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
MAX_SIDE = 4096
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm")


def read_picture(path: str | Path, side: int | None = None) -> np.ndarray:
    """Reads a PNG, JPEG, TIFF, BMP, GIF or WebP picture as grey values from 0 to 1.

    Args:
        path: The picture's file.
        side: If given, the picture is resized to a square with this many pixels a side.

    Returns:
        A float32 array of (rows, columns), in which the darkest pixel is 0 and the brightest is 1.

    Raises:
        BadFile: The file is missing, damaged, blank or too large, holds several frames, or is not a picture.

    Example:
        >>> import alzray
        >>> alzray.read_picture("slice.png", side=128).shape
        (128, 128)
    """
    path = Path(path)
    require_file(path)
    try:
        grey = _open_as_grey(path)
    except UnidentifiedImageError:
        raise BadFile(f"{path}: not a picture (PNG, JPEG, TIFF, BMP, GIF or WebP)") from None
    except _DAMAGE as error:
        raise_if_of_the_storage(error)
        raise BadFile(f"{path}: the picture is truncated or damaged ({error})") from None
    if side:
        grey = grey.resize((side, side), Image.Resampling.BILINEAR)
    values = np.array(grey)
    values[~np.isfinite(values)] = 0
    low, high = values.min(), values.max()
    if low == high:
        raise BadFile(f"{path}: the picture is blank")
    return (values - low) / (high - low)


def sides_if_readable(path: Path) -> tuple[int, ...] | None:
    """From its header alone, the shorter side first."""
    try:
        with _open(path) as opened:
            return tuple(sorted(opened.size))
    except _DAMAGE:  # reading it will give the reason
        return None


def _open(path: Path) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `MAX_SIDE` is stricter
        return Image.open(path)


def _open_as_grey(path: Path) -> Image.Image:
    with _open(path) as opened:
        if max(opened.size) > MAX_SIDE:
            raise BadFile(f"{path}: {opened.width} x {opened.height} pixels; the limit is {MAX_SIDE} a side")
        if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":  # a JPEG's second image is a preview
            raise BadFile(f"{path}: the file holds several frames; save one slice per file")
        picture = ImageOps.exif_transpose(opened)
        has_over_8_bits = picture.mode.startswith(("I", "F"))  # converting these to RGBA would clip them
        if picture.has_transparency_data and not has_over_8_bits:
            black = Image.new("RGBA", picture.size, "black")
            picture = Image.alpha_composite(black, picture.convert("RGBA"))
        return picture.convert("F")
