"""What models are given: each input's values for a set of visits."""

from __future__ import annotations

import enum
import functools
import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

_MOST_FEATURES = 512
_WORD_BINS = 128


class Form(enum.StrEnum):
    """What one sample of an input is."""

    TABLE = "a table row"
    VECTOR = "a vector"
    WORDS = "words"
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
        names = [name for name in columns if name not in categories]
        visits = len(next(iter(columns.values())))
        numbers = np.empty((visits, len(names)))
        for position, name in enumerate(names):
            numbers[:, position] = columns[name]
        return cls(names, numbers, categories)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.categories[name] if name in self.categories else self.numbers[:, self.names.index(name)]

    def take(self, positions: np.ndarray) -> Columns:
        categories = {name: cells[positions] for name, cells in self.categories.items()}
        return Columns(self.names, self.numbers[positions], categories)

    def filled(self) -> dict[str, np.ndarray]:
        numbers = dict(zip(self.names, np.isfinite(self.numbers).T, strict=True))
        return numbers | {name: values != "" for name, values in self.categories.items()}

    @property
    def width(self) -> int:
        return len(self.names) + len(self.categories)

    def present(self) -> np.ndarray:
        return np.logical_or.reduce(list(self.filled().values()))

    def fingerprints(self) -> np.ndarray:
        names = repr([self.names, list(self.categories)])
        rows = zip(self.numbers, *self.categories.values(), strict=True)
        return _fingerprints(repr([names, *words]).encode() + numbers.tobytes() for numbers, *words in rows)

    def coarse(self) -> Columns:
        return self


@dataclass(frozen=True)
class ArrayFile:
    """One visit's (samples, ...) array, as a .npy file in a folder that is named by what made it."""

    path: Path

    def load(self) -> np.ndarray:
        return np.load(self.path, mmap_mode="r")

    @property
    def identity(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


@dataclass(frozen=True)
class Arrays:
    """An array input: one file per visit, or None. The arrays themselves never travel between processes."""

    files: Sequence[ArrayFile | None]
    names: Sequence[str] = ()  # of a vector's entries, where they have names

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, position: int) -> np.ndarray:
        file = self.files[position]
        if file is None:
            raise KeyError(f"visit {position} lacks this input")
        return file.load()

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, files=[self.files[position] for position in positions])

    @functools.cached_property
    def width(self) -> int:
        """The numbers of the first visit that has any."""
        return next((file.load().size for file in self.files if file), 0)

    def present(self) -> np.ndarray:
        return np.array([file is not None for file in self.files], dtype=bool)

    def fingerprints(self) -> np.ndarray:
        return _fingerprints(file.identity.encode() if file else b"" for file in self.files)

    def coarse(self) -> Columns:
        """Averaged down to a few hundred numbers per visit."""
        rows = {position: pooled(self[position]) for position, file in enumerate(self.files) if file}
        numbers = np.full((len(self), max(map(len, rows.values()), default=0)), np.nan)
        for position, row in rows.items():
            numbers[position, : len(row)] = row
        return Columns([str(column) for column in range(numbers.shape[1])], numbers)


@dataclass(frozen=True)
class Series(Arrays):
    """An input whose samples have time as their last axis."""


@dataclass(frozen=True)
class Texts(Arrays):
    """An input of words. A visit's text has a line for each utterance, with spaces between its words."""

    @staticmethod
    def as_array(text: str) -> np.ndarray:
        """What an input gives for a part of the form `WORDS`."""
        return np.frombuffer(text.encode(), np.uint8)[None]

    @functools.cached_property
    def width(self) -> int:
        """The words of the first visit that has any."""
        return next((len(self.text(at).split()) for at, file in enumerate(self.files) if file), 0)

    def text(self, position: int) -> str:
        return self[position].tobytes().decode()

    def coarse(self) -> Columns:
        """The root of each bin's share of the words. A bin has many words, so it gives none away."""
        numbers = np.full((len(self), _WORD_BINS), np.nan)
        for position in np.flatnonzero(self.present()).tolist():
            bins = [zlib.crc32(word.encode()) % _WORD_BINS for word in self.text(position).split()]
            numbers[position] = np.sqrt(np.bincount(bins, minlength=_WORD_BINS) / max(len(bins), 1))
        return Columns([str(column) for column in range(_WORD_BINS)], numbers)


@dataclass(frozen=True)
class Visits:
    inputs: dict[str, Columns | Arrays]
    memo: dict[Any, Any] = field(default_factory=dict, compare=False)  # lets trials on one fold share their encoding

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def take(self, positions: np.ndarray, names: Iterable[str] | None = None) -> Visits:
        """Some of the visits, with the inputs in `names` or else with all."""
        if names is None:
            names = self.inputs
        return Visits({name: self.inputs[name].take(positions) for name in names})

    def has(self, name: str) -> np.ndarray:
        return self.inputs[name].present()


def _fingerprints(contents: Iterable[bytes]) -> np.ndarray:
    """(visits, 16) bytes that change with each visit's values."""
    hashes = b"".join(hashlib.sha256(content).digest()[:16] for content in contents)
    return np.frombuffer(hashes, np.uint8).reshape(-1, 16)


def pooled(samples: np.ndarray) -> np.ndarray:
    """The mean of (samples, ...), averaged down to a few hundred numbers."""
    array = samples.mean(axis=0, dtype=np.float32)
    bins = round(_MOST_FEATURES ** (1 / array.ndim))
    for axis, size in enumerate(array.shape):
        if size > bins:
            array = np.add.reduceat(array, np.arange(bins) * size // bins, axis=axis) * (bins / size)
    return array.ravel()
