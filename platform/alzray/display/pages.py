"""Offline HTML pages."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from alzray.basics.files import write_text
from alzray.display.words import DISCLAIMER


def write_page(template: str, path: Path, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_text(path, environment.get_template(template).render(disclaimer=DISCLAIMER, **values))


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def picture_uri(pixels: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=88)
    return data_uri(stream.getvalue(), "image/jpeg")
