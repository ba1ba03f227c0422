"""One fit: a recipe, the visits it learns from and those it predicts. Its record is named by all that decides it."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from alzray.basics.digests import code_digest, digest
from alzray.basics.errors import AlzrayError, InputError
from alzray.basics.files import atomic, fetched, is_stored, read_json, remove, write_json
from alzray.cohort.visits import Columns
from alzray.models.catalogue import family, load_model, new_model, save_model
from alzray.models.contract import Model, Recipe, Training, Watch
from alzray.models.own_code import folder_of
from alzray.targets.weights import thinned

_MODEL_CODE = ("models/**/*.py", "cohort/anonymity.py", "cohort/dealing.py", "targets/weights.py", "search/fits.py")


class _Stopped(Exception):
    """A network fell behind the earlier trials of its sweep. Its argument is the curve."""


@dataclass(frozen=True)
class Fit:
    title: str
    recipe: Recipe
    train: np.ndarray
    predict: np.ndarray
    folder: Path
    keep_model: bool = False
    monitored: bool = False  # whether the loss on `predict`, an inner fold, joins the curve
    cutoffs: dict[int, float] = field(default_factory=dict)  # epoch: the monitored loss above which the fit stops

    @property
    def is_done(self) -> bool:
        return is_stored(self.folder)

    @property
    def live_curve(self) -> Path:
        return self.folder.parent.parent / "live" / f"{self.folder.name}.json"

    def probabilities(self) -> np.ndarray | None:
        """For the visits in `predict`; None if the fit was stopped."""
        file = fetched(self.folder) / "probabilities.npy"
        return np.load(file) if file.is_file() else None

    def facts(self) -> dict[str, Any]:
        return dict(read_json(fetched(self.folder) / "facts.json"))

    def model(self) -> Model:
        """The fitted model, if it was kept."""
        return load_model(fetched(self.folder) / "model", folder_of(self.recipe.family))

    def table_cells(self, data: Training) -> float:
        """How much it reads; infinite if that is arrays."""
        inputs = [data.visits.inputs[name] for name in self.recipe.reads]
        return len(self.train) * sum(
            len(i.names) + len(i.categories) if isinstance(i, Columns) else np.inf for i in inputs
        )

    def run(self, data: Training, rank: int = 0, workers: int = 1) -> None:
        """Every worker of a group calls this together; the first writes the record."""
        started, model = time.perf_counter(), new_model(self.recipe)
        checkpoint = self.live_curve.with_suffix(".checkpoint")
        monitored = data.take(self.predict, self.recipe.reads) if self.monitored else None
        watch = Watch(self._following(rank), checkpoint, monitored, rank, workers)
        probabilities, curve = None, []
        # One BLAS thread makes a classifier's rounding the same on any machine size.
        with threadpool_limits(None if model.is_network else 1):
            try:
                model.fit(data.take(self.train, self.recipe.reads), watch)
                probabilities = self._predicted(model, data, rank, workers)
            except _Stopped as stopped:
                curve = stopped.args[0]
            except ValueError as error:  # how estimators refuse a combination of parameters
                if model.is_network:
                    raise
                raise InputError(
                    f"{self.title}: {self.recipe.family} cannot be fitted with these params: {error}"
                ) from None
        if rank > 0:
            return
        with atomic(self.folder) as draft:
            facts = {"curve": curve} if probabilities is None else model.facts()
            facts |= {"seconds": time.perf_counter() - started, "holds_training_rows": model.holds_training_rows}
            write_json(draft / "facts.json", facts)
            if probabilities is not None:
                np.save(draft / "probabilities.npy", probabilities)
                if self.keep_model:
                    save_model(model, draft / "model")
        if model.is_network:
            remove(checkpoint)
            remove(self.live_curve)

    def _predicted(self, model: Model, data: Training, rank: int, workers: int) -> np.ndarray:
        probabilities = np.zeros((len(self.predict), self.recipe.n_classes))
        if len(own := self.predict[rank::workers]):
            probabilities[rank::workers] = model.predict(data.visits.take(own, self.recipe.reads))
        if workers > 1:
            from alzray.models.networks.parallel import summed_array

            probabilities = summed_array(probabilities, workers)
        if not np.isfinite(probabilities).all():
            raise AlzrayError(f"{self.title}: the model gave probabilities that are not numbers.")
        return probabilities

    def _following(self, rank: int) -> Callable[[list[dict[str, float]]], None]:
        def on_epoch(curve: list[dict[str, float]]) -> None:
            if rank == 0:
                write_json(self.live_curve, {"title": self.title, "curve": curve})
            if curve[-1].get("monitored_loss", 0) > self.cutoffs.get(len(curve), np.inf):
                raise _Stopped(curve)

        return on_epoch


@dataclass
class Records:
    """Names the fits and trials of a study folder. A record is reused only for the same data, settings and code."""

    folder: Path
    data: Training
    _fingerprints: dict[str, np.ndarray] = field(default_factory=dict)

    def fit(self, title: str, recipe: Recipe, train: np.ndarray, predict: np.ndarray, keep_model: bool = False) -> Fit:
        train = thinned(train, self.data.subjects, self.data.labels)
        key = digest(self.key(recipe, train, predict), keep_model)
        return Fit(title, recipe, train, predict, self.folder / "fits" / key, keep_model)

    def key(self, recipe: Recipe, train: np.ndarray, predict: np.ndarray) -> str:
        rows = hashlib.sha256(np.append(self.data.labels[train], len(train)).astype(np.int64).tobytes())
        rows.update(self._fingerprint("")[train].tobytes())
        for name in recipe.reads:
            rows.update(self._fingerprint(name)[np.concatenate([train, predict])].tobytes())
        code = code_digest(*_MODEL_CODE), family(recipe.family).outside_fingerprint(recipe.params)
        return digest(recipe.as_stored(), rows.hexdigest(), code)

    def _fingerprint(self, name: str) -> np.ndarray:
        if name not in self._fingerprints:
            found = self.data.visits.inputs[name].fingerprints() if name else pd.util.hash_array(self.data.subjects)
            self._fingerprints[name] = found
        return self._fingerprints[name]


def monitored(fit: Fit, cutoffs: dict[int, float]) -> Fit:
    folder = fit.folder.with_name(digest(fit.folder.name, cutoffs))
    return replace(fit, folder=folder, monitored=True, cutoffs=cutoffs)
