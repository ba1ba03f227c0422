"""What models are given: each input's values for a set of visits."""

from __future__ import annotations

import enum
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.files import fetched

_MOST_FEATURES = 512


class Form(enum.StrEnum):
    """What one sample of an input is."""

    TABLE = "a table row"
    VECTOR = "a vector"
    SERIES = "a series of frames"
    PICTURE = "a picture"
    VOLUME = "a volume"


@dataclass(frozen=True)
class Columns:
    """A table input. Missing numbers are NaN, and missing categories are ""."""

    names: list[str]  # of the numeric columns
    numbers: np.ndarray  # (visits, len(names))
    categories: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, np.ndarray]) -> Columns:
        categories = {name: values for name, values in columns.items() if values.dtype == object}
        names, length = [name for name in columns if name not in categories], len(next(iter(columns.values())))
        return cls(
            names, np.array([columns[name] for name in names], dtype=float).reshape(-1, length).T.copy(), categories
        )

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.categories[name] if name in self.categories else self.numbers[:, self.names.index(name)]

    def take(self, positions: np.ndarray) -> Columns:
        return Columns(self.names, self.numbers[positions], {name: c[positions] for name, c in self.categories.items()})

    def filled(self) -> dict[str, np.ndarray]:
        numbers = dict(zip(self.names, np.isfinite(self.numbers).T, strict=True))
        return numbers | {name: values != "" for name, values in self.categories.items()}

    def present(self) -> np.ndarray:
        return np.logical_or.reduce(list(self.filled().values()))

    def fingerprints(self) -> np.ndarray:
        names = repr([self.names, list(self.categories)])
        rows = zip(self.numbers, *self.categories.values(), strict=True)
        return _fingerprints(repr([names, *words]).encode() + numbers.tobytes() for numbers, *words in rows)

    def coarse(self) -> Columns:
        return self


@dataclass(frozen=True)
class Arrays:
    """One (samples, ...) .npy file per visit, or None. Only paths travel between processes."""

    files: Sequence[Path | None]
    names: Sequence[str] = ()  # of a vector's entries, where they have names

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, position: int) -> np.ndarray:
        file = self.files[position]
        if file is None:
            raise KeyError(f"visit {position} lacks this input")
        return np.load(fetched(file.parent) / file.name, mmap_mode="r")

    def take(self, positions: np.ndarray) -> Arrays:
        return Arrays([self.files[position] for position in positions], self.names)

    def present(self) -> np.ndarray:
        return np.array([file is not None for file in self.files], dtype=bool)

    def fingerprints(self) -> np.ndarray:
        # Cached files are named by what made them.
        return _fingerprints(repr(file and file.parts[-2:]).encode() for file in self.files)

    def coarse(self) -> Columns:
        """Averaged down to a few hundred numbers per visit."""
        rows = {position: _pooled(self[position]) for position, file in enumerate(self.files) if file}
        numbers = np.full((len(self), max(map(len, rows.values()), default=0)), np.nan)
        for position, row in rows.items():
            numbers[position, : len(row)] = row
        return Columns([str(column) for column in range(numbers.shape[1])], numbers)


@dataclass(frozen=True)
class Visits:
    inputs: dict[str, Columns | Arrays]
    memo: dict[Any, Any] = field(default_factory=dict, compare=False)  # lets trials on one fold share their encoding

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def take(self, positions: np.ndarray, names: Iterable[str] | None = None) -> Visits:
        return Visits({name: self.inputs[name].take(positions) for name in (self.inputs if names is None else names)})

    def has(self, name: str) -> np.ndarray:
        return self.inputs[name].present()


def _fingerprints(contents: Iterable[bytes]) -> np.ndarray:
    """(visits, 16) bytes that change with each visit's values."""
    return np.frombuffer(b"".join(hashlib.sha256(content).digest()[:16] for content in contents), np.uint8).reshape(
        -1, 16
    )


def _pooled(samples: np.ndarray) -> np.ndarray:
    array = samples.mean(axis=0, dtype=np.float32)
    bins = round(_MOST_FEATURES ** (1 / array.ndim))
    for axis, size in enumerate(array.shape):
        if size > bins:
            array = np.add.reduceat(array, np.arange(bins) * size // bins, axis=axis) * (bins / size)
    return array.ravel()
