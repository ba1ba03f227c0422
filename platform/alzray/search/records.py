"""The names of a study's fits. A record is reused only for the same data, settings and versions."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from alzray.basics.digests import digest
from alzray.models.catalogue import family, provenance
from alzray.models.contract import Recipe, Training
from alzray.models.fits import Fit
from alzray.models.own_code import is_import_path
from alzray.store.place import Place
from alzray.targets.weights import thinned


@dataclass
class Records:
    work: Place  # the study's folder of records
    data: Training
    _input_fingerprints: dict[str, np.ndarray] = field(default_factory=dict)
    _own_code: dict[str, str] = field(default_factory=dict)  # by family, its fingerprint when it was first met

    def __post_init__(self) -> None:
        self._subject_fingerprints = pd.util.hash_array(self.data.subjects)

    def fit(
        self,
        title: str,
        recipe: Recipe,
        train: np.ndarray,
        predict: np.ndarray,
        keep_model: bool = False,
        keep_effects: bool = False,
    ) -> Fit:
        if recipe.target.weighs_subjects:
            train = thinned(train, self.data.subjects, recipe.target.strata(self.data.labels))
        maker = family(recipe.family)
        outside = maker.outside_fingerprint(recipe.params)
        own_code = self._own_code.setdefault(recipe.family, outside) if is_import_path(recipe.family) else ""
        key = digest(
            recipe.as_stored() | {"params": maker.deciding_params(recipe.params)},
            self._rows_fingerprint(recipe, train, predict),
            vars(provenance(recipe)),
            own_code or outside,
            keep_model,
            keep_effects,
        )
        return Fit(title, recipe, train, predict, key, self.work, keep_model, keep_effects, own_code)

    def _rows_fingerprint(self, recipe: Recipe, train: np.ndarray, predict: np.ndarray) -> str:
        rows = hashlib.sha256(str(len(train)).encode())
        rows.update(self.data.labels[train].tobytes())
        rows.update(self._subject_fingerprints[train].tobytes())
        for name in recipe.reads:
            if name not in self._input_fingerprints:
                self._input_fingerprints[name] = self.data.visits.inputs[name].fingerprints()
            rows.update(self._input_fingerprints[name][np.concatenate([train, predict])].tobytes())
        return rows.hexdigest()
