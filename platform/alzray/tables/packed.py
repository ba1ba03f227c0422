"""Tables that are not plain text: compressed ones, Parquet, and those of SPSS, Stata and SAS."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from alzray.basics.errors import InputError, some

if TYPE_CHECKING:
    import pandas as pd

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")  # which are not read
PARQUET = (".parquet", ".pq")
STATISTICS_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".xpt": "read_xport",
    ".sas7bdat": "read_sas7bdat",
}


def _only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"{path}: the archive should hold one table, but has {some(names) or 'nothing'}. Unpack it.")
    return archive.open(names[0])


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def unpacked(path: Path, max_bytes: int) -> bytes:
    try:
        with UNPACKERS[path.suffix.lower()](path) as stream:
            content: bytes = stream.read(max_bytes + 1)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: it cannot be unpacked ({error}). Download it again.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path}: it unpacks to over the limit of {max_bytes / 1e6:,.0f} MB. Is it the right one?")
    return content


def parquet_frame(path: Path) -> pd.DataFrame:
    import pandas as pd

    try:
        frame = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}).") from None
    frame = _as_typed(frame, [name for name, kind in frame.dtypes.items() if str(kind).lower() == "float32"])
    has_named_index = frame.index.names != [None]
    return frame.reset_index(drop=not has_named_index)


def statistics_frame(path: Path) -> pd.DataFrame:
    """A value that the file declares as missing is a gap. A labelled value stays its code."""
    import pyreadstat

    try:
        frame, described = getattr(pyreadstat, STATISTICS_READERS[path.suffix.lower()])(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(f"{path}: not a readable SPSS, Stata or SAS file ({error}). Save it as .csv.") from None
    frame = _as_typed(frame, [name for name, kind in described.readstat_variable_types.items() if kind == "float"])
    return frame.astype(object).where(frame.notna(), None)


def _as_typed(frame: pd.DataFrame, single_precision: list[Any]) -> pd.DataFrame:
    """In single precision, a code such as 888.8 is 888.7999878, which would equal no code."""
    for name in single_precision:
        if frame[name].dtype.kind == "f":  # Stata's dates are stored so too
            frame[name] = frame[name].to_numpy("float32", na_value=float("nan")).astype(str).astype(float)
    return frame
