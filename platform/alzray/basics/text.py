"""Text and YAML files as users save them."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit
from ruamel.yaml import YAML, YAMLError

from alzray.basics.errors import InputError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_VALUES = 100_000


def read_text(path: Path, max_bytes: int) -> str:
    require_within(path, max_bytes)
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty.")
    return as_text(path.read_bytes(), path)


def as_text(content: bytes, path: Path) -> str:
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if decoded.contains_replacement_characters:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(decoded.unicode_markup)


def require_within(path: Path, max_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: the file is over the limit of {max_bytes / 1e6:,.0f} MB. Is it the right one?")


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, MAX_YAML_BYTES), str(path))


def parse_yaml(text: str, where: str) -> Any:
    """YAML 1.2, in which `no` is a word, `1e-4` is a number and a repeated key is an error."""
    try:
        value = YAML(typ="safe", pure=True).load(text.replace("\u00a0", " "))
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{where}, line {mark.line + 1}" if mark else where
        raise InputError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}.") from None
    except RecursionError:
        raise InputError(f"{where}: the YAML is nested too deeply.") from None
    _require_few_values(value, where)
    return value


def _require_few_values(value: Any, where: str) -> None:
    """Aliases can make a short file endless."""
    pending = [value]
    seen = 0
    while pending:
        item = pending.pop()
        seen += 1
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
        if seen + len(pending) > MAX_YAML_VALUES:
            raise InputError(f"{where}: the YAML expands to more than {MAX_YAML_VALUES:,} values.")


def format_yaml(value: Any) -> str:
    writer = YAML(typ="safe", pure=True)
    writer.representer.sort_base_mapping_type_on_output = False  # the order of classes carries meaning
    writer.width = 110
    stream = io.StringIO()
    writer.dump(value, stream)
    return stream.getvalue()
