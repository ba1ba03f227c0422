"""A report's page, with its figures and tables as files beside it."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from alzray.basics.files import write_text
from alzray.display.blocks import Block
from alzray.display.drawing import STYLE
from alzray.display.pages import data_uri, write_page
from alzray.store.outputs import Outputs
from alzray.tables.writing import write_csv

Files = dict[str, Callable[[Path], None]]  # by name, what writes each


def write_blocks(
    sections: Mapping[str, Iterable[Block]],
    outputs: Outputs,
    title: str,
    verdict: list[str],
    is_good: bool,
    methods: str,
) -> list[str]:
    """Writes report.html, and returns the names of the files beside it. Figures take their style only if they are
    drawn in here, so each section is given as a generator.
    """
    files: Files = {}
    shown_sections: dict[str, list[dict[str, Any]]] = {}
    with matplotlib.rc_context(STYLE):
        for section, blocks in sections.items():
            for block in blocks:
                shown, own_files = _rendered(block)
                shown_sections.setdefault(section, []).append(shown)
                files |= {**block.attachments, **own_files}
    outputs.claim(files)
    for name, write in files.items():
        write(outputs.path(name))
    values = {"name": title, "verdict": verdict, "good": is_good, "sections": shown_sections, "methods": methods}
    write_page("report.html", outputs.path("report.html"), **values)
    return list(files)


def _rendered(block: Block) -> tuple[dict[str, Any], Files]:
    """What the page's template needs of a block, and the file that holds it too."""
    shown = {"title": block.title, "note": block.note}
    name = re.sub(r"[^\w@]+", "-", block.title.lower()).strip("-")[:100]
    if isinstance(block.content, pd.DataFrame):
        return shown | {"kind": "table", "content": block.content}, {
            f"tables/{name}.csv": partial(write_csv, block.content)
        }
    if isinstance(block.content, bytes):
        return shown | {"kind": "sound", "content": data_uri(block.content, "audio/wav")}, {}
    stream = io.StringIO()
    block.content.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    svg = stream.getvalue()
    shown |= {"kind": "figure", "content": data_uri(svg.encode(), "image/svg+xml")}
    return shown, {f"figures/{name}.svg": partial(write_text, text=svg)}
