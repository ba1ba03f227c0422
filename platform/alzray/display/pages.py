"""Offline HTML pages."""

from __future__ import annotations

import base64
import hashlib
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from alzray.basics.files import write_text
from alzray.display.words import DISCLAIMER

_TEMPLATES = Path(__file__).parent / "templates"


def write_page(template: str, path: Path, **values: Any) -> None:
    loader = jinja2.FileSystemLoader(_TEMPLATES)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    write_text(path, environment.get_template(template).render(disclaimer=DISCLAIMER, **values))


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def as_jpeg(pixels: np.ndarray) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=88)
    return stream.getvalue()


def script_of(name: str) -> dict[str, str]:
    """A script of ours, with the hash by which a page's policy allows it and no other."""
    text = (_TEMPLATES / name).read_text(encoding="utf-8")
    return {"text": text, "hash": f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"}
