"""Figures and lists in words."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

_ROUNDING, _SMALL = 1e-9, 0.01
DISCLAIMER = "Research software, not a medical device. No result here may be used to diagnose or treat anyone."


def interval(estimate: Mapping[str, Any], signed: bool = False, decimals: int = 3) -> str:
    if estimate["value"] is None:
        return "undefined"
    largest = max(abs(estimate["low"]), abs(estimate["high"]))
    if not signed and _ROUNDING < largest < _SMALL:  # such as an error in a label's own small unit
        decimals = 2 - math.floor(math.log10(largest))
    layout = f"+.{decimals}f" if signed else f".{decimals}f"
    value, low, high = (format(estimate[end], layout) for end in ("value", "low", "high"))
    if estimate["low"] == estimate["high"]:
        return value
    return f"{value} ({low} to {high})"


def joined(words: Sequence[str], last: str = "and") -> str:
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def settings_in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items())


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def file_stem(title: str) -> str:
    """A title as part of a file's name."""
    return re.sub(r"[^\w@]+", "-", title.lower()).strip("-")[:100]
