"""One item of a report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Block:
    """A table, a figure, a paragraph or a sound, under its title."""

    title: str
    content: Any  # a data frame, a matplotlib figure, text, or the bytes of a WAV file
    note: str = ""
    attachments: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)  # by name, what writes each file
