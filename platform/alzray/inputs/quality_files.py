"""qc.csv and qc.html, and the verdicts that users write into the first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import InputError, some
from alzray.basics.files import read_json, write_json
from alzray.basics.progress import say
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import Item
from alzray.report.pages import picture_uri, write_page
from alzray.store.addresses import as_given, refreshed
from alzray.tables.files import read_table, write_rows

_WORDS = {"pass": True, "fail": False}
_KEPT = ".verdicts.json"  # a verdict outlives its row in qc.csv, should that scan be left out of a later run
_PREVIEWS = ".previews.json"
QUALITY_FILES = ("qc.csv", "qc.html")
_OWN_COLUMNS = {
    *("scan", "score", "used", "verdict", "reason", "orientation", "content", "preview"),
    *("overlap", "correlation", "coverage", "distortion", "icv_ml", "brain_ml"),
}
_MOST_PICTURES = 500


def read_verdicts(folder: Path, others: Iterable[Path] = ()) -> dict[str, bool]:
    """The user's word on each scan, by the fingerprint of its content."""
    verdicts = dict(read_json(folder / _KEPT)) if refreshed(folder / _KEPT).is_file() else {}
    own = [folder / "qc.csv"] if refreshed(folder / "qc.csv").is_file() else []
    for file in [*own, *others]:
        table = read_table(file, ["content", "verdict"])
        for content, word, place in zip(table.text("content"), table.categories("verdict"), table.places, strict=True):
            if word and word not in _WORDS:
                raise InputError(f"{place}: a verdict is pass, fail or empty, but this is '{word}'.")
            if word:
                verdicts[content.removeprefix("scan-")] = _WORDS[word]
            elif file in own:
                verdicts.pop(content.removeprefix("scan-"), None)
    verdicts.pop("", None)
    return verdicts


def write_quality(
    inputs: Iterable[tuple[MriInput, list[Item]]],
    verdicts: Mapping[str, bool],
    folder: Path,
    keep_earlier: bool = False,
) -> None:
    """With `keep_earlier`, the rows of other scans that the folder's qc.csv already has stay in it."""
    rows = []
    for spec, items in inputs:
        rows += [_row(spec, item, verdicts) for item in items if item.files]
        if spec.orientation:
            _say_which_headers_were_kept(spec, items)
    earlier = _earlier_rows(folder)
    for row in rows:  # a column that the user has added, such as notes, stays
        row |= {name: cell for name, cell in earlier.get(row["scan"], {}).items() if name not in _OWN_COLUMNS}
    by_scan = earlier if keep_earlier else {}
    by_scan |= {row["scan"]: row for row in sorted(rows, key=lambda row: -row["score"])}  # a scan's worst stands
    rows = sorted(by_scan.values(), key=lambda row: row["score"])
    write_json(folder / _KEPT, dict(verdicts))
    write_json(folder / _PREVIEWS, {row["scan"]: row["preview"] for row in rows})
    write_rows(
        [{k: round(v, 4) if isinstance(v, float) else v for k, v in row.items() if k != "preview"} for row in rows],
        folder / "qc.csv",
    )
    shown = [row | {"picture": _picture(row["preview"])} for row in rows[:_MOST_PICTURES]]
    write_page("qc.html", folder / "qc.html", scans=shown, total=len(rows), failed=sum(not row["used"] for row in rows))


def _earlier_rows(folder: Path) -> dict[str, dict[str, Any]]:
    if not refreshed(folder / "qc.csv").is_file():
        return {}
    previews = read_json(folder / _PREVIEWS) if refreshed(folder / _PREVIEWS).is_file() else {}
    table, rows = read_table(folder / "qc.csv", ["content", "verdict"]), {}
    if table.lacking(["scan", "score", "used"]):  # the user has cut it down to the verdicts
        return {}
    columns = {name: table.portable_text(name) for name in table.header if name}
    scores, used = table.numbers("score").tolist(), table.categories("used") == "true"
    for at, scan in enumerate(table.text("scan")):
        known = {"score": scores[at], "used": bool(used[at])}
        rows[scan] = {name: cells[at] for name, cells in columns.items()} | known | {"preview": previews.get(scan)}
    return rows


def _picture(preview: str | None) -> str | None:
    """None for a scan that could not be read, or whose cache entry has been deleted since."""
    return picture_uri(np.load(preview)) if preview and Path(preview).is_file() else None


def _say_which_headers_were_kept(spec: MriInput, items: list[Item]) -> None:
    if kept := [item.files[0] for item in items if item.entry and spec.kept_header(item.entry.manifest()["facts"])]:
        say(
            f"`orientation: {spec.orientation}` was not applied to {some(kept, 3)}, whose headers state another. "
            "If those headers are wrong, set `overrule_header: true`."
        )


def _row(spec: MriInput, item: Item, verdicts: Mapping[str, bool]) -> dict:
    facts = item.entry.manifest()["facts"] if item.entry else None
    score, reason = spec.judged(facts) if facts else (0.0, item.problem.removeprefix(f"{item.files[0]}: "))
    return {
        "scan": as_given(item.files[0]),
        "score": score,
        "used": item.is_usable,
        "verdict": {True: "pass", False: "fail", None: ""}[verdicts.get(item.content)],
        "reason": reason,
        **({"orientation": facts["orientation"], **facts["quality"]} if facts else {}),
        "content": item.content
        and f"scan-{item.content}",  # with a word in front, no spreadsheet takes it for a number
        "preview": item.entry and str(item.entry.file("preview")),
    }
