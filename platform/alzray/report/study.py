"""report.html, with its figures and tables as files beside it."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from alzray.basics.files import write_text
from alzray.display.blocks import Block
from alzray.display.drawing import STYLE
from alzray.display.pages import data_uri, write_page
from alzray.report.cohort import cohort_blocks
from alzray.report.importance import importance_blocks
from alzray.report.maps import map_blocks
from alzray.report.methods import methods
from alzray.report.performance import result_blocks
from alzray.report.search import search_blocks
from alzray.report.training import network_blocks, stack_blocks
from alzray.report.verdict import is_good, verdict_of
from alzray.report.weights import weight_blocks
from alzray.stages.results import Findings, Result
from alzray.store.outputs import Outputs
from alzray.tables.writing import write_csv

Files = dict[str, Callable[[Path], None]]  # by name, what writes each


def write_report(
    findings: Findings, registered: Mapping[str, str], seconds: Mapping[str, float], outputs: Outputs
) -> list[str]:
    """Returns the names of the files that it wrote beside report.html."""
    files: Files = {}
    sections: dict[str, list[dict[str, Any]]] = {}
    with matplotlib.rc_context(STYLE):
        for title, blocks in _sections(findings, registered, seconds).items():
            for block in blocks:
                shown, own_files = _rendered(block)
                sections.setdefault(title, []).append(shown)
                files |= {**block.attachments, **own_files}
    outputs.claim(files)
    for name, write in files.items():
        write(outputs.path(name))
    write_page(
        "report.html",
        outputs.path("report.html"),
        name=findings.plan.study.name,
        verdict=verdict_of(findings),
        good=is_good(findings),
        sections=sections,
        methods=methods(findings),
    )
    return list(files)


def write_index(results: Mapping[str, Result], file: Path) -> None:
    write_page("tasks.html", file, verdicts={task: result.verdict[0] for task, result in results.items()})


def _sections(
    findings: Findings, registered: Mapping[str, str], seconds: Mapping[str, float]
) -> dict[str, list[Block]]:
    times = pd.DataFrame({"Stage": list(seconds), "Seconds": [f"{taken:.1f}" for taken in seconds.values()]})
    return {
        "Cohort": [*cohort_blocks(findings)],
        "Results": [*result_blocks(findings)],
        "Search and training": [*search_blocks(findings), *network_blocks(findings), *stack_blocks(findings)],
        "What the models use": [
            *importance_blocks(findings),
            *weight_blocks(findings),
            *map_blocks(findings),
            *_input_blocks(findings),
        ],
        "This run": [
            Block("Registered models", pd.DataFrame(registered.items(), columns=["Model", "URI"])),
            Block("Time per stage", times, "Work that was found in the cache or the study folder takes none."),
        ],
    }


def _input_blocks(findings: Findings) -> Iterator[Block]:
    """What the first input of each kind shows of itself."""
    shown_kinds = set()
    for name, spec in findings.plan.inputs.items():
        if spec.kind not in shown_kinds:
            shown_kinds.add(spec.kind)
            yield from spec.report_blocks(name, findings.plan.cohort, findings.inputs.prepared)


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
