"""Gaussian naive Bayes."""

from __future__ import annotations

from typing import Any

from sklearn.naive_bayes import GaussianNB

from alzray.models.classic import Classic


class NaiveBayes(Classic):
    version = 1
    defaults = {"var_smoothing": 0.01}
    narrowing = "select"

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return GaussianNB()


FAMILY = NaiveBayes
