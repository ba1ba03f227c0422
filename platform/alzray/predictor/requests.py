"""Files in a request to a served model: sent as content, or named under a folder that the operator allowed."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path

from alzray.basics.errors import InputError, Problems
from alzray.tables.table import Table

ALLOWED_FOLDER = "ALZRAY_ALLOWED_FOLDER"
MAX_UPLOAD_BYTES = 500_000_000
_CONTENT = re.compile(r"data:((?:\.[a-z0-9]{1,5}){1,2});base64,", re.IGNORECASE)


def with_safe_files(table: Table, columns: Sequence[str], uploads: Path, is_served: bool) -> Table:
    """Writes cells such as `data:.nii.gz;base64,...` into `uploads`. When served, also confines every path."""
    Problems(table.lacking(columns)).raise_any()
    for position, column in enumerate(columns):
        cells = list(table.text(column))
        for row, cell in enumerate(cells):
            where = f"row {row}, column '{column}'"
            content = _CONTENT.match(cell)
            if content:
                cells[row] = str(_written(cell[content.end() :], uploads / f"{position}-{row}{content[1]}", where))
            elif cell and is_served:
                cells[row] = str(_confined(cell, where))
        table = table.with_text(column, cells)
    return table


def _written(encoded: str, file: Path, where: str) -> Path:
    if len(encoded) * 3 // 4 > MAX_UPLOAD_BYTES:
        raise InputError(f"{where}: the file is over the limit of {MAX_UPLOAD_BYTES / 1e6:.0f} MB.")
    try:
        file.write_bytes(base64.b64decode("".join(encoded.split()), validate=True))
    except ValueError:
        raise InputError(f"{where}: the content is not valid base64.") from None
    return file


def _confined(cell: str, where: str) -> Path:
    how = "Send the file's content, as data:.nii.gz;base64,..."
    if not os.environ.get(ALLOWED_FOLDER):
        raise InputError(f"{where}: this server takes no paths. {how}, or have its operator set {ALLOWED_FOLDER}.")
    allowed = Path(os.environ[ALLOWED_FOLDER]).resolve()
    path = (allowed / cell.replace("\\", "/").replace("\0", "")).resolve()
    if not path.is_relative_to(allowed):
        raise InputError(f"{where}: the path is outside the folder that this server allows. {how}")
    return path
