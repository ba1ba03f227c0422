"""A report's page, with its figures and tables as files beside it."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from alzray.basics.files import write_text
from alzray.display.blocks import Block
from alzray.display.cells import as_numbers
from alzray.display.drawing import STYLE
from alzray.display.pages import data_uri, write_page
from alzray.display.summary import Summary
from alzray.display.words import file_stem
from alzray.store.outputs import Outputs
from alzray.tables.writing import write_csv

Files = dict[str, Callable[[Path], None]]  # by name, what writes each


def write_blocks(
    outputs: Outputs,
    title: str,
    summary: Summary,
    overview: Iterable[Block],
    sections: Mapping[str, Iterable[Block]],
) -> list[str]:
    """Writes report.html, and returns the names of the files beside it. Figures take their style only if they are
    drawn in here, so blocks are given as generators.
    """
    files: Files = {}

    def shown(blocks: Iterable[Block]) -> list[dict[str, Any]]:
        return [_rendered(block, files) for block in blocks]

    with matplotlib.rc_context(STYLE):
        first = shown(overview)
        by_section = {section: shown(blocks) for section, blocks in sections.items()}
    outputs.claim(files)
    for name, write in files.items():
        write(outputs.path(name))
    filled = {section: blocks for section, blocks in by_section.items() if blocks}
    write_page("report.html", outputs.path("report.html"), name=title, summary=summary, overview=first, sections=filled)
    return list(files)


def _rendered(block: Block, files: Files) -> dict[str, Any]:
    """What the page's template needs of a block. Its own file and its attachments are added to `files`."""
    name = file_stem(block.title)
    own: Files = {}
    content = block.content
    if isinstance(content, pd.DataFrame):
        kind = "table"
        own[f"tables/{name}.csv"] = partial(write_csv, as_numbers(content))
        content = content.astype(object).where(content.notna(), "")
    elif isinstance(content, bytes):
        kind, content = "sound", data_uri(content, "audio/wav")
    elif isinstance(content, str):
        kind = "text"
    else:
        stream = io.StringIO()
        content.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
        kind, content = "figure", data_uri(stream.getvalue().encode(), "image/svg+xml")
        own[f"figures/{name}.svg"] = partial(write_text, text=stream.getvalue())
    own |= block.attachments
    files |= own
    return {"title": block.title, "note": block.note, "kind": kind, "content": content, "files": list(own)}
