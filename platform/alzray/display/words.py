"""Figures and lists in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

DISCLAIMER = "Research software, not a medical device. No result here may be used to diagnose or treat anyone."


def interval(estimate: Mapping[str, Any], signed: bool = False) -> str:
    if estimate["value"] is None:
        return "undefined"
    layout = "+.3f" if signed else ".3f"
    value, low, high = (format(estimate[end], layout) for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def joined(words: Sequence[str], last: str = "and") -> str:
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def settings_in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())
