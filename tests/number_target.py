"""A second kind of target, with a family for it. It shows that no code outside `targets/` needs classes."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from alzray.plugins import Estimator
from alzray.targets.contract import Head, Score, Target
from alzray.targets.predictions import is_predicted
from alzray.targets.resampling import mean_of_defined, resampled, undefined


@dataclass
class Line(Head):
    weights: list
    offset: float

    def apply(self, members):
        return np.tensordot(self.weights, members, 1) + self.offset

    def decide(self, values):
        return np.round(values[:, 0])


class Number(Target):
    score = Score("r2", "R²", chance=0.0, perfect=1.0)
    metric_titles = {"r2": "R²"}
    stack_methods = {"linear": "a linear regression on"}
    control_family = "ridge"

    middle: float

    @property
    def stratum_names(self):
        return ("low", "high")

    @property
    def outputs(self):
        return 1

    def read(self, table):
        labels = table.numbers(self.column)
        return labels, np.where(np.isnan(labels), f"{self.column} is empty", "")

    def example_labels(self, count):
        return self.middle + np.resize([-1.0, 1.0], count)

    def strata(self, labels):
        return (labels > self.middle).astype(int)

    def leak(self, cells, labels, subjects, columns):
        return "equals the label" if np.array_equal(cells, labels) else ""

    def loss(self, outputs, labels, settings):
        return (outputs[:, 0] - labels.float()) ** 2

    def as_numbers(self, labels):
        return labels[..., None]

    def fit_head(self, method, members, labels, subjects):
        is_known = is_predicted(members).all(axis=0)
        line = Ridge().fit(members[:, is_known, 0].T, labels[is_known])
        return Line(line.coef_.tolist(), float(line.intercept_))

    def stored_head(self, fields):
        return Line(**fields)

    def scores(self, labels, values, weights):
        mean = weights @ labels / weights.sum(axis=1)
        return 1 - weights @ (values[:, 0] - labels) ** 2 / (weights * (labels - mean[:, None]) ** 2).sum(axis=1)

    def estimates(self, predictions):
        draws = mean_of_defined([self.scores(fold.labels, fold.values, own) for fold, own in resampled(predictions)])
        if np.isnan(draws[0]):
            return {"r2": undefined()}
        low, high = np.nanquantile(draws[1:], [0.025, 0.975]).tolist()
        return {"r2": {"value": float(draws[0]), "low": low, "high": high}}

    def label_columns(self, labels):
        return {"label": labels}

    def value_columns(self, values):
        return {"predicted": values[:, 0]}

    def decision_columns(self, decisions):
        return {"rounded": decisions}

    def read_labels(self, rows):
        return rows["label"].to_numpy(dtype=float)

    def read_results(self, rows):
        return rows[["predicted"]].to_numpy(dtype=float), rows["rounded"].to_numpy(dtype=float)


class RidgeFamily(Estimator):
    version = 1
    targets = ("number",)
    search_space = {"alpha": {"log": [0.01, 10_000]}}

    @classmethod
    def new_estimator(cls, seed):
        return Ridge()

    def predict_matrix(self, matrix):
        return self.estimator.predict(matrix)[:, None]
