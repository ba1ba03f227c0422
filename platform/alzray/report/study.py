"""The sections of a study's report.html."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import pandas as pd

from alzray.display.blocks import Block
from alzray.display.pages import write_page
from alzray.models.catalogue import BEST
from alzray.report.cohort import cohort_blocks
from alzray.report.importance import importance_blocks
from alzray.report.maps import map_blocks
from alzray.report.methods import methods
from alzray.report.overview import overview_blocks
from alzray.report.page import write_blocks
from alzray.report.performance import result_blocks
from alzray.report.search import search_blocks
from alzray.report.training import network_blocks, stack_blocks
from alzray.report.tripod import tripod_block
from alzray.report.verdict import summary_of
from alzray.report.weights import weight_blocks
from alzray.stages.results import Findings, Result
from alzray.store.outputs import Outputs


def write_report(
    findings: Findings, registered: Mapping[str, str], seconds: Mapping[str, float], outputs: Outputs
) -> list[str]:
    """Returns the names of the files that it wrote beside report.html."""
    sections = _sections(findings, registered, seconds)
    return write_blocks(outputs, findings.plan.study.name, summary_of(findings), overview_blocks(findings), sections)


def write_index(results: Mapping[str, Result], file: Path) -> None:
    write_page("tasks.html", file, verdicts={task: result.verdict[0] for task, result in results.items()})


def _sections(
    findings: Findings, registered: Mapping[str, str], seconds: Mapping[str, float]
) -> dict[str, Iterable[Block]]:
    times = pd.DataFrame({"Stage": list(seconds), "Seconds": [f"{taken:.1f}" for taken in seconds.values()]})
    how_to_call = (
        f"To use one: alzray predict {registered[BEST]} new.csv --out predicted.csv. Its card in the registry, which "
        "alzray ui opens, lists the columns that it needs."
    )
    return {
        "Cohort": cohort_blocks(findings),
        "Results": result_blocks(findings),
        "Search and training": chain(search_blocks(findings), network_blocks(findings), stack_blocks(findings)),
        "What the models use": chain(
            importance_blocks(findings), weight_blocks(findings), map_blocks(findings), _input_blocks(findings)
        ),
        "Methods": [*(Block(heading, text) for heading, text in methods(findings).items()), tripod_block(findings)],
        "This run": [
            Block("Registered models", pd.DataFrame(registered.items(), columns=["Model", "URI"]), how_to_call),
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
