"""The one gate through which 2D pictures enter."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from alzray.basics.errors import BadFile, raise_if_of_the_storage, require_file

_DAMAGE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)
_TIFF_PHOTOMETRIC_TAG = 262
_FEWEST_LEVELS = 64
MAX_SIDE = 4096
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm")


def read_picture(path: str | Path, side: int | None = None, *, as_version_1: bool = False) -> np.ndarray:
    """Reads a PNG, JPEG, TIFF, BMP, GIF or WebP picture as grey values from 0 to 1.

    Args:
        path: The picture's file.
        side: If given, the picture is resized to a square with this many pixels a side.
        as_version_1: Whether to read pictures of over 8 bits as alzray 0.1 did, for models that were trained on that.

    Returns:
        A float32 array of (rows, columns), in which the darkest pixel is 0 and the brightest is 1.

    Raises:
        BadFile: The file is missing, damaged, blank or too large, holds several frames, or is not a picture. A colour
            picture of 16 bits is refused if it is so dark that its upper 8 show little.

    Example:
        >>> import alzray
        >>> alzray.read_picture("slice.png", side=128).shape
        (128, 128)
    """
    path = Path(path)
    require_file(path)
    try:
        grey = _open_as_grey(path, as_version_1)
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


def _open(path: Path) -> ImageFile.ImageFile:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # `MAX_SIDE` is stricter
        return Image.open(path)


def _open_as_grey(path: Path, as_version_1: bool) -> Image.Image:
    with _open(path) as opened:
        if max(opened.size) > MAX_SIDE:
            raise BadFile(f"{path}: {opened.width} x {opened.height} pixels; the limit is {MAX_SIDE} a side")
        if getattr(opened, "n_frames", 1) > 1 and opened.format != "MPO":  # a JPEG's second image is a preview
            raise BadFile(f"{path}: the file holds several frames; save one slice per file")
        is_16_bit_colour = opened.mode.startswith("RGB") and ";16" in str(opened.tile) and opened.format != "BMP"
        is_white_at_0 = getattr(opened, "tag_v2", {}).get(_TIFF_PHOTOMETRIC_TAG) == 0
        picture = ImageOps.exif_transpose(opened)
        has_over_8_bits = picture.mode.startswith(("I", "F"))  # converting these to RGBA would clip them
        if picture.has_transparency_data and not has_over_8_bits:
            black = Image.new("RGBA", picture.size, "black")
            picture = Image.alpha_composite(black, picture.convert("RGBA"))
        grey = picture.convert("F")
    if as_version_1:
        return grey
    values = np.array(grey)
    if is_16_bit_colour and np.ptp(values) < _FEWEST_LEVELS:  # Pillow reads only the upper 8 bits of these
        raise BadFile(f"{path}: of this 16-bit colour picture, too few levels can be read. Save it as grey")
    if is_white_at_0 and has_over_8_bits:  # Pillow turns round only those of up to 8
        values = np.nanmax(values) - values
    return Image.fromarray(np.nan_to_num(values, posinf=0, neginf=0))  # resizing would spread a NaN
