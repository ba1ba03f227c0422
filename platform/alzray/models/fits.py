"""One fit: a recipe, the visits that it learns from, and those that it predicts."""

from __future__ import annotations

import errno
import functools
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from alzray.basics.digests import digest
from alzray.basics.errors import AlzrayError, InputError, PassingError
from alzray.basics.files import read_json, write_json
from alzray.cohort.visits import Visits
from alzray.models.catalogue import family, load_model, save_model
from alzray.models.contract import Curve, Model, Recipe, Training, Watch
from alzray.models.importance import effects
from alzray.models.own_code import folder_of, without_folder
from alzray.store.place import Place
from alzray.store.record import Record

_FACTS, _VALUES, _MODEL = "facts.json", "values.npy", "model"
_FULL_GPU = (
    "the GPU's memory is full. Set `micro_batch_size`, or a smaller `batch_size`, in the model's params or space. "
    "With the first, `--overwrite` keeps the finished fits"
)
_CACHE_BYTES = 400_000_000


class _FellBehind(Exception):
    """A network's loss is above the cutoff that the earlier trials of its sweep have set."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve


@dataclass(frozen=True)
class Fit:
    title: str
    recipe: Recipe
    train: np.ndarray
    predict: np.ndarray
    key: str  # it changes with all that decides the result
    work: Place  # the study's folder of records
    keep_model: bool = False
    keep_effects: bool = False  # whether its facts say which columns it relies on
    own_code: str = ""  # the fingerprint that the user's own family had when the study began
    is_monitored: bool = False  # whether the loss on `predict`, an inner fold, joins the curve
    cutoffs: dict[int, float] = field(default_factory=dict)  # by epoch, the monitored loss above which it stops

    def monitored(self, cutoffs: dict[int, float]) -> Fit:
        return replace(self, key=digest(self.key, cutoffs), is_monitored=True, cutoffs=cutoffs)

    @property
    def is_network(self) -> bool:
        return self._family().is_network

    def batch_values(self, data: Training) -> float:
        return family(self.recipe.family).batch_values(self.recipe, data.visits)

    def cells(self, data: Training) -> int:
        """About how many numbers or words it reads."""
        return len(self.train) * sum(data.visits.inputs[name].width for name in self.recipe.reads)

    def _family(self) -> type[Model]:
        try:
            return family(self.recipe.family, self.recipe.target)
        except InputError as error:  # the study's check found it, so its code was edited, or this node lacks it
            raise PassingError(*error.problems) from None

    # Fitting

    def compute(self, folds: FoldCache, watch: Watch | None = None) -> tuple[Model, np.ndarray]:
        """The fitted model, and its values for the visits in `predict`. Every fit and trial goes through here."""
        watch = watch or Watch()
        training, held = folds.of(self)
        model = self._family()(self.recipe)
        if self.own_code and self.own_code != model.outside_fingerprint(self.recipe.params):
            raise PassingError(
                f"the code of {without_folder(self.recipe.family)} was edited while the study ran. "
                "Run the same command again: it goes on if the edit is undone, and else fits this model anew."
            )
        # With one BLAS thread, a classifier's rounding is the same on any size of machine.
        with _thread_pools(len(sys.modules)).limit(limits=None if model.is_network else 1):
            try:
                model.fit(training, watch)
                values = self._predicted(model, held, watch)
            except ValueError as error:  # this is how estimators refuse a combination of parameters
                if model.is_network:
                    raise
                name = without_folder(self.recipe.family)
                raise InputError(f"{self.title}: {name} cannot be fitted with these params: {error}") from None
            except RuntimeError as error:
                if type(error).__name__ != "OutOfMemoryError":  # torch's, which a classifier must not wait to import
                    raise
                # As an `OSError` it is tried again, since another job may have held the memory.
                raise OSError(errno.ENOMEM, f"{self.title}: {_FULL_GPU}") from None
        if not np.isfinite(values).all():
            raise AlzrayError(f"{self.title}: the model's predictions are not numbers.")
        return model, values

    def run(self, data: Training, rank: int = 0, workers: int = 1) -> None:
        """Computes the fit and stores its record. Every worker of a team calls this, and the first one writes."""
        started = time.perf_counter()
        watch = self._watch(data, rank, workers) if self.is_network else None
        try:
            model, values = self.compute(FoldCache(data), watch)
        except _FellBehind as stopped:
            if rank == 0:
                with self._record.writing() as folder:
                    write_json(folder / _FACTS, {"curve": stopped.curve, "seconds": time.perf_counter() - started})
        else:
            if rank == 0:
                self._store(model, values, data, seconds=time.perf_counter() - started)
        if watch and rank == 0:
            self._checkpoint.remove()
            self._live_curve.remove()

    # Its record

    @property
    def is_done(self) -> bool:
        return self._record.exists()

    def values(self) -> np.ndarray | None:
        """For the visits in `predict`, or None if the fit was stopped."""
        file = self._record.fetch() / _VALUES
        return np.load(file) if file.is_file() else None

    def facts(self) -> dict[str, Any]:
        return dict(read_json(self._record.fetch() / _FACTS))

    def curve_so_far(self) -> Curve:
        """Empty unless a network is being trained just now."""
        curve: Curve = self._live_curve.read_json(default={"curve": []})["curve"]
        return curve

    @property
    def model_folder(self) -> Path:
        """Where the fitted model is, if it was kept."""
        return self._record.fetch() / _MODEL

    def model(self) -> Model:
        return load_model(self.model_folder, folder_of(self.recipe.family))

    @property
    def _record(self) -> Record:
        return Record(self.work / f"fits/{self.key}")

    @property
    def _live_curve(self) -> Place:
        return self.work / f"live/{self.key}.json"

    @property
    def _checkpoint(self) -> Place:
        return self.work / f"live/{self.key}.checkpoint"

    def _store(self, model: Model, values: np.ndarray, data: Training, seconds: float) -> None:
        with self._record.writing() as folder:
            np.save(folder / _VALUES, values)
            facts = model.facts() | {"seconds": seconds}
            if self.keep_effects:
                facts["effects"] = effects(model, data.visits.take(self.train, self.recipe.reads))
            if self.keep_model:
                save_model(model, folder / _MODEL)
                facts["holds_training_rows"] = model.holds_training_rows
            write_json(folder / _FACTS, facts)

    def _watch(self, data: Training, rank: int, workers: int) -> Watch:
        def on_epoch(curve: Curve) -> None:
            if rank == 0:
                self._live_curve.write_json({"title": self.title, "curve": curve})
            if curve[-1].get("monitored_loss", 0) > self.cutoffs.get(len(curve), np.inf):
                raise _FellBehind(curve)

        return Watch(
            on_epoch=on_epoch,
            checkpoint=self._checkpoint.fetch(),
            on_checkpoint=self._checkpoint.send,
            monitored=data.take(self.predict, self.recipe.reads) if self.is_monitored else None,
            rank=rank,
            workers=workers,
        )

    def _predicted(self, model: Model, held: Visits, watch: Watch) -> np.ndarray:
        values = np.zeros((len(held), self.recipe.target.outputs))
        if watch.workers == 1:
            return model.predict(held) if len(held) else values
        from alzray.models.networks.parallel import summed_array

        own_share = np.arange(watch.rank, len(held), watch.workers)
        if len(own_share):
            values[own_share] = model.predict(held.take(own_share))
        return summed_array(values, watch.workers)


def finished_fits(work: Place) -> set[str]:
    """The keys of a study's finished fits. On S3, one listing is far cheaper than a question for each."""
    return {name.removesuffix(".zip") for name in (work / "fits").names()}


def running_fits(work: Place) -> set[str]:
    """The keys of the networks that have begun and not finished."""
    return {name.removesuffix(".json") for name in (work / "live").names()}


class FoldCache:
    """The visits of the folds that were fitted last. Their memos keep the encoded matrices for the next trial."""

    def __init__(self, data: Training) -> None:
        self._data = data
        self._folds: dict[tuple[object, ...], tuple[Training, Visits]] = {}  # the least recently used first

    def of(self, fit: Fit) -> tuple[Training, Visits]:
        """What a fit learns from, and what it predicts."""
        reads = fit.recipe.reads
        key = (reads, fit.train.tobytes(), fit.predict.tobytes())
        if key in self._folds:
            fold = self._folds.pop(key)
        else:
            fold = self._data.take(fit.train, reads), self._data.visits.take(fit.predict, reads)
        while self._bytes() > _CACHE_BYTES:
            del self._folds[next(iter(self._folds))]
        self._folds[key] = fold
        return fold

    def values_of(self, fit: Fit) -> np.ndarray:
        """For a classifier's fit in a trial, which is too quick to be worth a record of its own."""
        _, values = fit.compute(self)
        return values

    def _bytes(self) -> int:
        memos = [visits.memo for training, held in self._folds.values() for visits in (training.visits, held)]
        # Three times the matrices covers the tables that they were made from.
        return 3 * sum(kept.nbytes for memo in memos for kept in memo.values())


@functools.lru_cache(maxsize=1)
def _thread_pools(imported_modules: int) -> ThreadpoolController:
    """Finding the libraries takes as long as a small fit, so it is done again only after another import."""
    return ThreadpoolController()
