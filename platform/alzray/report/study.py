"""report.html, with its figures and tables as files beside it."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd

from alzray.basics.files import write_text
from alzray.report.cohort import cohort_blocks
from alzray.report.curves import curve_blocks
from alzray.report.drawing import STYLE
from alzray.report.importance import importance_blocks
from alzray.report.maps import map_blocks
from alzray.report.methods import methods
from alzray.report.pages import Block, data_uri, write_page
from alzray.report.performance import result_blocks
from alzray.report.search import search_blocks
from alzray.report.sounds import sound_blocks
from alzray.report.wording import cautions, verdict
from alzray.stages.results import Findings, Result
from alzray.store.outputs import Outputs
from alzray.study.spec import BEST
from alzray.tables.files import write_csv


def write_report(findings: Findings, registered: Mapping[str, str], outputs: Outputs) -> list[Path]:
    """Returns the files that it wrote beside report.html."""
    files: list[Path] = []
    times = pd.DataFrame({"Stage": list(findings.seconds), "Seconds": [f"{s:.1f}" for s in findings.seconds.values()]})
    with matplotlib.rc_context(STYLE):
        sections = {
            "Cohort": [*cohort_blocks(findings)],
            "Results": [*result_blocks(findings), *curve_blocks(findings)],
            "Search and training": [*search_blocks(findings)],
            "What the models use": [
                *importance_blocks(findings),
                *map_blocks(findings, outputs, files),
                *sound_blocks(findings),
            ],
            "This run": [
                Block("Registered models", pd.DataFrame(registered.items(), columns=["Model", "URI"])),
                Block("Time per stage", times, "Work that was found in the cache or the study folder takes none."),
            ],
        }
        shown = {
            title: [_stored(block, outputs, files) for block in blocks] for title, blocks in sections.items() if blocks
        }
    metrics = findings.scores.metrics
    comparison = metrics["comparisons"][BEST]
    write_page(
        "report.html",
        outputs.claimed("report.html"),
        name=findings.plan.study.name,
        verdict=[verdict(metrics, BEST), *cautions(metrics, BEST)],
        good=comparison["beats_controls"] and comparison["calls_beat_chance"],
        sections=shown,
        methods=methods(findings),
    )
    return files


def write_index(results: Mapping[str, Result], file: Path) -> None:
    write_page("tasks.html", file, verdicts={task: verdict(r.metrics, BEST) for task, r in results.items()})


def _stored(block: Block, outputs: Outputs, files: list[Path]) -> dict[str, Any]:
    name = re.sub(r"[^\w@]+", "-", block.title.lower()).strip("-")[:100]
    if isinstance(block.content, pd.DataFrame):
        files.append(outputs.claimed(f"tables/{name}.csv"))
        write_csv(block.content, files[-1])
        return vars(block) | {"kind": "table"}
    if isinstance(block.content, bytes):
        return vars(block) | {"kind": "sound", "content": data_uri(block.content, "audio/wav")}
    svg = io.StringIO()
    block.content.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    files.append(outputs.claimed(f"figures/{name}.svg"))
    write_text(files[-1], svg.getvalue())
    return vars(block) | {"kind": "figure", "content": data_uri(svg.getvalue().encode(), "image/svg+xml")}
