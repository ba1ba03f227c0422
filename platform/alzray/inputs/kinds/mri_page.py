"""qc.html: a card for each scan, on which users set verdicts and save them as qc.csv."""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.files import atomic
from alzray.display.pages import as_jpeg, data_uri, script_of, write_page
from alzray.mri.verdict import MEASURES, against_limits
from alzray.store.outputs import Outputs

TABLE, PAGE = "qc.csv", "qc.html"
_SCANS_INSIDE_THE_PAGE = 200  # the others' pictures are files, which a browser loads only when they come into view


@dataclass(frozen=True)
class Card:
    row: Mapping[str, Any]  # as in qc.csv
    pictures: Sequence[str | None]  # the arrays' files in the cache: the registered brain, and its regions
    has_failed: bool


def write_qc_page(cards: Sequence[Card], is_registered: bool, outputs: Outputs) -> None:
    """Call it once qc.csv is written. The cards are in the order of its rows."""
    with outputs.path(TABLE).open(encoding="utf-8", newline="") as file:
        table = list(csv.reader(file))
    files: dict[str, str] = {}
    scans = []
    for place, card in enumerate(cards):
        sources = []
        # A scan that could not be read has no picture, and a cache entry may have been deleted since.
        for number, array in enumerate(own for own in card.pictures if own and Path(own).is_file()):
            if place < _SCANS_INSIDE_THE_PAGE:
                sources.append(data_uri(as_jpeg(np.load(array)), "image/jpeg"))
            else:
                sources.append(f"qc-pictures/{place}-{number}.jpg")
                files[sources[-1]] = array
        shown = {"pictures": sources, "has_failed": card.has_failed, "measures": _measures(card.row, is_registered)}
        scans.append({"subject": "", "segmentation": "", "content": "", **card.row, **shown})
    outputs.claim(files)
    for name, array in files.items():
        with atomic(outputs.path(name)) as draft:
            draft.write_bytes(as_jpeg(np.load(array)))
    write_page(PAGE, outputs.path(PAGE), scans=scans, table=table, script=script_of("qc.js"))


def _measures(row: Mapping[str, Any], is_registered: bool) -> list[tuple[str, float, str, bool]]:
    """The cells of a row from an earlier batch are text."""
    given = {name: float(cell) for name, cell in row.items() if name in MEASURES and cell not in ("", None)}
    return against_limits(given, is_registered)
