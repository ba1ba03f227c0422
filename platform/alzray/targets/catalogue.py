"""The kinds of target by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.basics.errors import InputError, did_you_mean
from alzray.targets.classes.target import Classes
from alzray.targets.contract import Target
from alzray.targets.number.target import Number
from alzray.targets.time_to_event.target import TimeToEvent

KINDS: dict[str, type[Target]] = {"classes": Classes, "number": Number, "time_to_event": TimeToEvent}
SUMMARY_KEYS = ("target", "classes")  # those that `Target.summary` may have


def parse_target(given: Any, where: str = "label") -> Target:
    if isinstance(given, Target):
        return given
    kind = given.get("kind", "classes") if isinstance(given, dict) else "classes"
    if str(kind) not in KINDS:
        raise InputError(f"{where}.kind: there is no kind '{kind}'. {did_you_mean(kind, KINDS)}")
    return KINDS[kind].parse(given, where)


def summarised_target(stored: Mapping[str, Any]) -> Target:
    """The target whose `summary` is among the keys of `stored`. It can score results, but not read a cohort."""
    if "target" in stored:
        return parse_target(stored["target"])
    return Classes.named(stored["classes"])
