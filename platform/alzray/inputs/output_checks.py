"""What `compute` returns is checked before it is cached, since a mistake would only show in a later stage."""

from __future__ import annotations

import itertools
import json
import statistics
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from alzray.basics.errors import BadFile, InputError
from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, ComputedInput, Output, names_in, reference
from alzray.inputs.items import Item

_AXES = {
    Form.VECTOR: ("samples", "values"),
    Form.WORDS: ("samples", "bytes"),
    Form.SERIES: ("samples", "values", "frames"),
    Form.PICTURE: ("samples", "height", "width"),
    Form.VOLUME: ("samples", "x", "y", "z"),
}


def checked_output(spec: ComputedInput, output: Any) -> Output:
    """Raises `InputError` for a mistake in the kind's code, and `BadFile` if this visit's values are unusable."""
    mistake = _mistake(spec, output)
    if mistake:
        raise InputError(f"the input kind '{spec.kind}' has a mistake: its `compute` {mistake}.")
    for part, form in spec.parts().items():
        if part in output.arrays and not _is_usable(output.arrays[part], form):
            raise BadFile(f"the {spec.kind} input gives values that are not numbers")
    return Output(output.arrays, output.facts)


def with_like_names(
    name: str, spec: ComputedInput, items: list[Item], trained_names: Mapping[str, list[str]]
) -> list[Item]:
    """Models take a vector's entries by position. So a visit fails if it names them otherwise than most visits do.

    A stored model has `trained_names`, by the reference to each part, and these then decide.
    """
    vectors = [part for part, form in spec.parts().items() if form is Form.VECTOR]
    if not vectors:
        return items
    items = list(items)
    facts = {visit: item.usable_entry.facts() for visit, item in enumerate(items) if item.usable_entry}
    for part in vectors:
        named = {visit: tuple(names_in(own, part)) for visit, own in facts.items() if names_in(own, part)}
        if not named:
            continue
        usual = tuple(trained_names.get(reference(name, part)) or statistics.mode(named.values()))
        for visit, own in named.items():
            if own != usual:
                ours, theirs = next(pair for pair in itertools.zip_longest(own, usual) if pair[0] != pair[1])
                reason = (
                    f"the {spec.kind} input gives {ours or 'nothing'} in the place of {theirs or 'nothing'}. "
                    "Every visit needs the same names, in the same order"
                )
                files = items[visit].files
                items[visit] = replace(items[visit], problem=f"{files[0]}: {reason}" if files else reason)
    return items


def _mistake(spec: ComputedInput, output: Any) -> str:
    if not isinstance(output, Output) or MAIN not in output.arrays:
        return "must return `Output({MAIN: array})`"
    for part, form in spec.parts().items():
        array = output.arrays.get(part)
        if array is None:  # a visit may lack a part, as a recording without pauses has no silence
            continue
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            return f"must give the part '{part}' as a NumPy array of numbers"
        if array.ndim != len(_AXES[form]):
            return f"gave the part '{part}' the shape {array.shape}, but {form} has ({', '.join(_AXES[form])})"
        names = names_in(output.facts, part)
        if names and len(names) != array.shape[-1]:
            return f"gave {len(names)} names for {array.shape[-1]} values"
    try:
        json.dumps(output.facts)
    except TypeError as error:
        return f"gave facts that are not plain Python values ({error})"
    return ""


def _is_usable(array: np.ndarray, form: Form) -> bool:
    """A vector may have gaps, which models fill as they do a table's."""
    is_number = np.isfinite(array)
    if form == Form.VECTOR:
        return bool(is_number.any() and not np.isinf(array).any())
    return bool(array.size and is_number.all())
