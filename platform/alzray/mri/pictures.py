"""The one gate through which 2D pictures enter."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from alzray.basics.errors import BadFile, require_file

MAX_SIDE = 4096
SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".pgm")


def read_picture(path: str | Path, side: int | None = None) -> np.ndarray:
    """Grey values scaled to [0, 1], as (rows, columns); resized to a square if `side` is given."""
    path = Path(path)
    require_file(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # the limit below is stricter
            opened = Image.open(path)
        with opened:
            if max(opened.size) > MAX_SIDE:
                raise BadFile(f"{path}: {opened.width} x {opened.height} pixels; the limit is {MAX_SIDE} a side")
            if getattr(opened, "n_frames", 1) > 1:
                raise BadFile(f"{path}: the file holds several frames; save one slice per file")
            picture = ImageOps.exif_transpose(opened)
            if picture.has_transparency_data and not picture.mode.startswith(("I", "F")):
                picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
            grey = picture.convert("F")
    except UnidentifiedImageError:
        raise BadFile(f"{path}: not a picture (PNG, JPEG, TIFF, BMP, GIF or WebP)") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadFile(f"{path}: the picture is truncated or damaged ({error})") from None
    if side:
        grey = grey.resize((side, side), Image.Resampling.BILINEAR)
    values = np.array(grey)
    values[~np.isfinite(values)] = 0
    if (low := values.min()) == (high := values.max()):
        raise BadFile(f"{path}: the picture is blank")
    return (values - low) / (high - low)
