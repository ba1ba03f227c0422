"""A starter study as a file, with a comment on each of its choices."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from alzray.basics.text import format_yaml

_COMMENTS = {
    "cohort": "A row for each visit. The paths in it are relative to that file.",
    "subject": "All visits of one person stay on the same side of every split.",
    "label": "What is predicted. The mildest class comes first, and rows in no class are left out.",
    "filter": "Only these rows are used.",
    "covariates": "A model must do better than these alone, and is reported for their subgroups.",
    "inputs": "What the models are given. Each is computed once and cached.",
    "models": "Each is tested, and the best is chosen on the training subjects alone.",
    "evaluation": "All subjects are tested in turn or, if they are few, one part is locked away.",
}
_KINDS = {
    "mri": "is the raw scan, stripped and registered. See qc.html for its quality.",
    "regions": "has the volumes of the regions that Alzheimer's shrinks, as shares of the skull.",
    "grey_matter": "is a map of grey matter. On a few hundred scans, a linear model of it matches a network.",
    "image": "is each picture, made small, since a simple model takes every pixel.",
    "speech": "has a recording's pauses, pitch and spectrum.",
    "text": "has the participant's words.",
    "table": "has the columns that most visits fill. Add others, but none that went into the diagnosis.",
}
_FAMILIES = {
    "auto": "auto compares thirteen classifiers, and keeps logistic regression unless one is clearly better.",
    "stack": "A stack learns how much to trust each of its members.",
}


def starter_text(study: Mapping[str, Any], other_labels: Sequence[Mapping[str, Any]]) -> str:
    lines = ["# A starter study, which runs as it is. docs/study-file.md explains every key."]
    for key, value in study.items():
        comments = list(_comments(key, value))
        if comments:
            lines += ["", *(f"# {comment}" for comment in comments)]
        # Alone, a key with plain text would be written in braces.
        lines.append(
            f"{key}: {json.dumps(value, ensure_ascii=False)}"
            if isinstance(value, str)
            else format_yaml({key: value}).rstrip()
        )
    if other_labels:
        lines += ["", "# Other labels of this cohort. With one, ridge or cox takes the place of logistic."]
        lines += [f"# label: {json.dumps(label)}" for label in other_labels]
    return "\n".join(lines) + "\n"


def _comments(key: str, value: Any) -> Iterator[str]:
    if key in _COMMENTS:
        yield _COMMENTS[key]
    if key == "inputs":
        yield from (f"{name} {_KINDS[given['kind']]}" for name, given in value.items())
    if key == "models":
        families = {given["family"] for given in value.values()}
        yield from (comment for family, comment in _FAMILIES.items() if family in families)
