"""qc.csv and qc.html, and the verdicts that users write into the first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from alzray.basics.errors import InputError, some
from alzray.basics.progress import say
from alzray.inputs.contract import OVERLAY, Review
from alzray.inputs.items import Item
from alzray.inputs.kinds.mri import MriInput, native_grid
from alzray.inputs.kinds.mri_page import PAGE, TABLE, Card, write_qc_page
from alzray.mri.verdict import MEASURES
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.tables.reading import read_table
from alzray.tables.table import Table
from alzray.tables.writing import write_rows

_KEPT_VERDICTS = ".verdicts.json"  # a verdict outlives its row in qc.csv, should that scan be left out of a later run
_KEPT_NOTES = ".notes.json"  # and so do the cells in the user's own columns
_TAKEN_VERDICTS = ".taken-verdicts.json"  # the verdicts in qc.csv that are copies from another file
_CONTENT_PREFIX = "scan-"  # with a word in front, no spreadsheet takes a fingerprint for a number
_PICTURES = {"preview": ".previews.json", OVERLAY: ".overlays.json"}  # these remember where each scan's lie
_OWN_COLUMNS = {
    *("scan", "score", "used", "verdict", "reason", "orientation", "slice_mm", "content", "segmentation", *_PICTURES),
    *MEASURES,
    "brain_ml",  # in a folder of format 1
}
_SOUND = "passed"

Row = dict[str, Any]


class ScanReview(Review):
    FILES = (TABLE, PAGE)

    def __init__(self, inputs: Mapping[str, MriInput], outputs: Outputs, keeps_other_scans: bool = False) -> None:
        """With `keeps_other_scans`, the rows that the folder's qc.csv has from earlier batches stay in it."""
        self._inputs = inputs
        self._outputs = outputs
        self._keeps_other_scans = keeps_other_scans
        self.verdicts = self._read_verdicts()

    def write(self, items: Mapping[str, list[Item]], subjects: Sequence[str] = ()) -> None:
        self.verdicts = self._read_verdicts()  # the user may have given some meanwhile
        earlier = self._earlier_rows()
        notes = self._kept_notes(earlier.values())
        segmentations = _segmentations(items)
        rows = []
        subject_of: dict[str, str] = {}
        for name, spec in self._inputs.items():
            for item, subject in zip(items[name], subjects, strict=False):
                subject_of |= {str(own.files[0]): subject for own in (item, item.passed_over) if own and own.files}
            scans = [*items[name], *(item.passed_over for item in items[name] if item.passed_over)]
            rows += [self._row(spec, item) | segmentations.get(item.files[0], {}) for item in scans if item.files]
            _say_which_headers_were_kept(spec, items[name])
        by_scan = _without_moved(earlier, rows) if self._keeps_other_scans else {}
        for row in sorted(rows, key=lambda row: -row["score"]):  # if two inputs share a scan, the worse row stands
            noted = earlier.get(row["scan"], notes.get(row["content"], {}))
            by_scan[row["scan"]] = row | _users_own_cells(noted)
        for scan, subject in subject_of.items():
            by_scan[scan]["subject"] = subject
        worst_first = sorted(by_scan.values(), key=lambda row: (not _has_failed(row), row["score"]))

        (self._outputs.folder / _KEPT_VERDICTS).write_json(self.verdicts)
        (self._outputs.folder / _TAKEN_VERDICTS).write_json(self._taken)
        for picture, file in _PICTURES.items():
            (self._outputs.folder / file).write_json({row["scan"]: row.get(picture) for row in worst_first})
        write_rows([_as_in_table(row) for row in worst_first], self._outputs.path(TABLE))
        is_registered = any(spec.registration != "none" for spec in self._inputs.values())
        cards = [Card(row, [row.get(picture) for picture in _PICTURES], _has_failed(row)) for row in worst_first]
        write_qc_page(cards, is_registered, self._outputs)

    def _read_verdicts(self) -> dict[str, bool]:
        verdicts: dict[str, bool] = (self._outputs.folder / _KEPT_VERDICTS).read_json(default={})
        own_table = self._own_table()
        by_row = [] if own_table is None else _verdicts_in(own_table)
        for content, _ in by_row:
            verdicts.pop(content, None)  # the user may have emptied its cell
        written = _given_in(by_row)
        verdicts |= written
        taken = (self._outputs.folder / _TAKEN_VERDICTS).read_json(default={})
        self._taken: dict[str, bool] = {}
        for spec in self._inputs.values():
            given = spec.given_verdicts()
            by_hand = {content for content in given.keys() & written if written[content] != taken.get(content)}
            opposed = [_CONTENT_PREFIX + content for content in sorted(by_hand) if given[content] != written[content]]
            if opposed:
                raise InputError(
                    f"{spec.verdicts} and {self._outputs.folder / TABLE} have opposite verdicts on {some(opposed, 3)}. "
                    "Make them agree, or empty the cell in one of them."
                )
            self._taken |= {content: passed for content, passed in given.items() if content not in by_hand}
            verdicts |= given
        return verdicts

    def _kept_notes(self, earlier: Iterable[Row]) -> dict[str, Row]:
        """By each scan's content, so that they follow it when it is moved or left out for a while."""
        file = self._outputs.folder / _KEPT_NOTES
        notes: dict[str, Row] = file.read_json(default={})
        notes |= {row["content"]: _users_own_cells(row) for row in earlier if row.get("content")}
        notes = {content: cells for content, cells in notes.items() if any(cells.values())}
        file.write_json(notes)
        return notes

    def _own_table(self) -> Table | None:
        if not self._outputs.existing(TABLE):
            return None
        return read_table(self._outputs.folder / TABLE, ["content", "verdict"])

    def _earlier_rows(self) -> dict[str, Row]:
        table = self._own_table()
        if table is None or table.lacking(["scan", "score", "used"]):  # the user may have cut it down to the verdicts
            return {}
        pictures = {picture: (self._outputs.folder / file).read_json(default={}) for picture, file in _PICTURES.items()}
        columns = {name: table.portable_text(name) for name in table.header if name}
        scores = table.numbers("score").tolist()
        is_used = ((table.categories("used") == "true") & (table.categories("verdict") != "fail")).tolist()
        rows = {}
        for at, scan in enumerate(table.text("scan")):
            rows[scan] = {name: cells[at] for name, cells in columns.items()}
            rows[scan] |= {"score": scores[at], "used": is_used[at]}
            rows[scan] |= {picture: by_scan.get(scan) for picture, by_scan in pictures.items()}
        return rows

    def _row(self, spec: MriInput, item: Item) -> Row:
        if item.entry:
            facts = item.entry.facts()
            score, reason = spec.judged(facts)
            spacing_mm = native_grid(facts).spacing_mm
            measures = {"orientation": facts["orientation"], "slice_mm": float(spacing_mm.max()), **facts["quality"]}
            preview = str(item.entry.file("preview"))
        else:
            score, reason = 0.0, item.problem.removeprefix(f"{item.files[0]}: ")
            measures, preview = {}, None
        return {
            "scan": str(item.files[0]),
            "score": score,
            "used": item.usable_entry is not None,
            "verdict": {True: "pass", False: "fail", None: ""}[self.verdicts.get(item.content)],
            "reason": reason,
            **measures,
            "content": _CONTENT_PREFIX + item.content if item.content else "",
            "preview": preview,
        }


def read_verdicts(file: Place) -> dict[str, bool]:
    return _given_in(_verdicts_in(read_table(file, ["content", "verdict"])))


def _given_in(by_row: Iterable[tuple[str, bool | None]]) -> dict[str, bool]:
    """A scan that was moved or copied has several rows. A verdict in any counts, and `fail` before `pass`."""
    given: dict[str, bool] = {}
    for content, verdict in by_row:
        if verdict is not None:
            given[content] = verdict and given.get(content, True)
    return given


def _segmentations(items: Mapping[str, list[Item]]) -> dict[Place, Row]:
    """For each scan that was segmented, its picture and our word on it."""
    found = {}
    for own in items.values():
        for item in own:
            if item.entry and item.entry.array(OVERLAY):
                reason = item.problem.removeprefix(f"{item.files[0]}: ")
                found[item.files[0]] = {"segmentation": reason or _SOUND, OVERLAY: str(item.entry.file(OVERLAY))}
    return found


def _without_moved(earlier: Mapping[str, Row], rows: Iterable[Row]) -> dict[str, Row]:
    contents = {row["content"] for row in rows} - {""}
    return {scan: row for scan, row in earlier.items() if row.get("content") not in contents or Place.of(scan).exists()}


def _has_failed(row: Row) -> bool:
    return not row["used"] or row.get("segmentation", "") not in ("", _SOUND)


def _verdicts_in(table: Table) -> list[tuple[str, bool | None]]:
    """Each scan's fingerprint, with whether the user passed it, or None."""
    meanings = {"pass": True, "fail": False, "": None}
    verdicts = []
    for cell, word, place in zip(table.text("content"), table.categories("verdict"), table.places, strict=True):
        if word not in meanings:
            raise InputError(f"{place}: a verdict is pass, fail or empty, but this is '{word}'.")
        content = cell.removeprefix(_CONTENT_PREFIX)
        if content:
            verdicts.append((content, meanings[word]))
    return verdicts


def _users_own_cells(row: Row) -> Row:
    """Those in columns that the user has added, such as notes."""
    return {name: cell for name, cell in row.items() if name not in _OWN_COLUMNS}


def _as_in_table(row: Row) -> Row:
    return {
        name: round(cell, 4) if isinstance(cell, float) else cell for name, cell in row.items() if name not in _PICTURES
    }


def _say_which_headers_were_kept(spec: MriInput, items: list[Item]) -> None:
    if not spec.orientation:
        return
    kept = [item.files[0] for item in items if item.entry and spec.kept_header(item.entry.facts())]
    if kept:
        say(
            f"`orientation: {spec.orientation}` was not applied to {some(kept, 3)}, whose headers state another. "
            "If those headers are wrong, set `overrule_header: true`."
        )
