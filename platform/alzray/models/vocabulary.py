"""Texts as the TF-IDF weights of their words. All that it learns comes from the training visits."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.anonymity import fewest_speakers
from alzray.cohort.visits import Columns, Texts

_MOST_WORDS = 1000


@dataclass(frozen=True)
class Vocabulary:
    words: list[str]
    rarities: list[float]  # the inverse document frequencies, in which a document is a subject

    @classmethod
    def fit(cls, texts: Texts, subjects: np.ndarray) -> Vocabulary:
        """A word that few subjects use is left out, since it may be a name."""
        used_by: defaultdict[object, set[str]] = defaultdict(set)
        for position, subject in enumerate(subjects):
            used_by[subject].update(texts.text(position).split())
        speakers = Counter(word for used in used_by.values() for word in used)
        fewest = fewest_speakers(len(used_by))
        shared = [word for word, count in speakers.items() if count >= fewest]
        if not shared:
            raise InputError(f"no word of the texts is used by {fewest} training subjects. Use their `.measures`.")
        words = sorted(shared, key=lambda word: (-speakers[word], word))[:_MOST_WORDS]
        return cls(words, [1 + float(np.log((1 + len(used_by)) / (1 + speakers[word]))) for word in words])

    @property
    def names(self) -> list[str]:
        return [f"\u201c{word}\u201d" for word in self.words]

    def weights(self, texts: Texts) -> Columns:
        """Each visit's have the length 1, unless it has no known word."""
        counts = np.zeros((len(texts), len(self.words)))
        for position in range(len(texts)):
            found = Counter(texts.text(position).split())
            counts[position] = [found[word] for word in self.words]
        weights = np.log1p(counts) * self.rarities
        lengths = np.linalg.norm(weights, axis=1, keepdims=True)
        return Columns(self.names, weights / np.where(lengths > 0, lengths, 1))
