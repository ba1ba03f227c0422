"""What random forests and extra trees share."""

from __future__ import annotations

import numpy as np

from alzray.models.classic import Classic


class Forest(Classic):
    version = 1
    trusted_types = ("sklearn.tree._tree.Tree",)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        # The same mean as `predict_proba`, which spends 10 ms on handing out its trees, even for one row.
        rows = np.ascontiguousarray(matrix, dtype=np.float32)
        trees = self.estimator.estimators_
        return np.asarray(sum(tree.tree_.predict(rows) for tree in trees)) / len(trees)
