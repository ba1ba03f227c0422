"""A user's own scikit-learn estimators, which the package knows nothing about."""

import os

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class NearestMean(ClassifierMixin, BaseEstimator):
    def __init__(self, sharpness):
        self.sharpness = sharpness

    def fit(self, rows, labels):
        self.classes_ = np.unique(labels)
        self.means_ = np.array([rows[labels == label].mean(axis=0) for label in self.classes_])
        return self

    def predict_proba(self, rows):
        nearness = np.exp(-self.sharpness * ((rows[:, None] - self.means_) ** 2).mean(axis=2))
        return nearness / nearness.sum(axis=1, keepdims=True)


class WithFunction(NearestMean):
    def fit(self, rows, labels):
        self.where_ = os.getcwd
        return super().fit(rows, labels)


class Forgetful(NearestMean):
    def __getstate__(self):
        return vars(self) | {"means_": 0 * self.means_}


class Mute(ClassifierMixin, BaseEstimator):
    def fit(self, rows, labels):
        return self
