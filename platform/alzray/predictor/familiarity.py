"""Whether a model has seen a subject before, and whether a visit is like those that it learnt from."""

from __future__ import annotations

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from alzray.cohort.leakage import person_key
from alzray.storage import home
from alzray.visits import Arrays, Columns, Visits

_FAR_FROM_MEAN_SD = 5.0
_FAR_FACTOR = 2.0  # times the root mean square z-score that 99% of the training visits stay under


def subject_key(create: bool = False) -> bytes | None:
    """The secret behind subjects' hashes. It never enters a model, so that ids cannot be guessed from one."""
    file = home() / "subject.key"
    if create and not file.is_file():
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, buffering=0) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32).encode())
            os.link(draft.name, file)  # unlike a rename, this cannot replace a key that another run has just made
    return file.read_bytes() if file.is_file() else None


def subject_hashes(subjects: Iterable[str], key: bytes) -> list[str]:
    return [
        hmac.new(key, person_key(subject.rpartition("/")[2]).encode(), "sha256").hexdigest()[:20]
        for subject in subjects
    ]


def describe_training(visits: Visits) -> dict[str, Any]:
    """Per input: means, spreads and categories of the training visits. Nothing in it is one person's."""
    described = {}
    for name, values in visits.inputs.items():
        table = values.coarse()
        numbers = np.ma.masked_invalid(table.numbers)
        mean, spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
        if isinstance(values, Arrays):
            spread += 0.1 * np.median(spread)  # the nearly empty corners of a picture must not decide
        found: dict[str, Any] = {"mean": mean.tolist(), "spread": spread.tolist()}
        found["levels"] = {column: sorted({"", *cells}) for column, cells in table.categories.items()}
        described[name] = found | {"usual": float(np.quantile(_typical(_z(table, found)), 0.99))}
    return described


def unusual(visits: Visits, described: dict[str, Any]) -> list[str]:
    """For each visit, what is far from the training data, or ""."""
    flags: dict[str, Any] = {}
    for name, found in described.items():
        table = visits.inputs[name].coarse()
        if len(table.names) != len(found["mean"]):
            flags[name] = visits.has(name)
        elif isinstance(visits.inputs[name], Arrays):
            flags[name] = _typical(_z(table, found)) > _FAR_FACTOR * found["usual"]
        else:
            flags |= dict(zip(table.names, (np.abs(_z(table, found)) > _FAR_FROM_MEAN_SD).T, strict=True))
            flags |= {
                column: [cell not in levels for cell in table[column]] for column, levels in found["levels"].items()
            }
    return [", ".join(what for what, far in flags.items() if far[position]) for position in range(len(visits))]


def _z(table: Columns, found: dict[str, Any]) -> np.ndarray:
    spread = np.array(found["spread"])
    return np.nan_to_num((table.numbers - found["mean"]) / np.where(spread > 0, spread, np.inf))


def _typical(z: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(z).sum(axis=1) / max(1, z.shape[1]))
