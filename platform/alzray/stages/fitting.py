"""Search and fit: every model's out-of-fold and test probabilities, in every outer fold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.cohort.splits import FINAL, Split
from alzray.engine.work import Engine
from alzray.models.catalogue import family
from alzray.models.contract import Model, Recipe
from alzray.search.choice import choose
from alzray.search.fits import Fit, Records
from alzray.search.queue import Budget, TrialQueue
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial
from alzray.stages.controls import PREFIX, SITE_INPUT
from alzray.stages.plan import Plan, trial_limit
from alzray.study.spec import ModelSpec, Resources

_PROBE_VISITS = 8


@dataclass
class Work:
    """One model in one outer fold, before calibration."""

    model: str
    split: Split  # of the visits that have the model's inputs
    recipe: Recipe
    sweep: Sweep | None = None
    inner: list[Fit] = field(default_factory=list)  # if there is no sweep
    chosen: list[Trial] = field(default_factory=list)  # if there is
    refits: list[Fit] = field(default_factory=list)

    def network_fits(self) -> list[Fit]:
        trials = self.sweep.trials() if self.sweep and self.recipe.family != "auto" else []
        fits = [*(fit for trial in trials for fit in trial.fits), *self.inner, *self.refits]
        return [fit for fit in fits if family(fit.recipe.family).is_network]

    def probabilities(self, visits: int) -> tuple[np.ndarray, np.ndarray]:
        """Out-of-fold and test probabilities over the whole cohort, NaN where there are none."""
        oof, test = np.full((2, visits, self.recipe.n_classes), np.nan)
        held = np.concatenate([validation for _, validation in self.split.inner_folds()])
        if self.sweep:
            oof[held] = np.mean([trial.probabilities() for trial in self.chosen], axis=0)
        else:
            oof[held] = np.concatenate([_finished(fit) for fit in self.inner])
        test[self.split.test] = np.mean([_finished(fit) for fit in self.refits], axis=0)
        return oof, test


@dataclass
class Fitting:
    plan: Plan
    specs: Mapping[str, ModelSpec]  # the study's models and the controls
    records: Records
    work: list[Work] = field(default_factory=list)
    skipped_controls: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        visits = self.records.data.visits
        self._probes = np.concatenate([np.flatnonzero(visits.has(name))[:_PROBE_VISITS] for name in visits.inputs])
        for name, spec in self.specs.items():
            if not spec.combines:
                try:
                    self.work += [self._laid_out(name, spec, split) for split in self.plan.splits]
                except InputError as error:
                    if not name.startswith(PREFIX):
                        raise
                    self.skipped_controls[name.removeprefix(PREFIX)] = str(error).partition(": ")[2]

    def search(self, engine: Engine) -> None:
        sweeps = [work.sweep for work in self.work if work.sweep]
        budgets = {
            name: Budget(spec.time_budget_s, self.records.folder / "budgets" / f"{self._budget_key(name)}.json")
            for name, spec in self.specs.items()
            if spec.time_budget_s
        }
        for resources in dict.fromkeys(self.resources(sweep.model) for sweep in sweeps):
            queue = TrialQueue([sweep for sweep in sweeps if self.resources(sweep.model) == resources], budgets)
            engine.run_trials(queue, self.records.data, resources)
        for work in self.work:
            if work.sweep:
                work.chosen = choose(work.sweep)
                work.refits = [self._refit(work, trial.recipe) for trial in work.chosen]

    def fit(self, engine: Engine) -> None:
        for resources in dict.fromkeys(self.resources(work.model) for work in self.work):
            own = [work for work in self.work if self.resources(work.model) == resources]
            engine.run_fits([fit for work in own for fit in (*work.inner, *work.refits)], self.records.data, resources)

    def resources(self, model: str) -> Resources | None:
        """None for a classifier."""
        return network_resources(self.specs[model], self.plan.study.resources)

    def _laid_out(self, name: str, spec: ModelSpec, whole: Split) -> Work:
        data, classes = self.records.data, self.plan.cohort.classes
        usable = (Model if spec.family == "auto" else family(spec.family)).usable(data.visits, spec.inputs)
        split = whole.among(usable)
        if split.name == FINAL:  # nobody is tested, so a few visits serve to check the stored model against
            split = replace(split, test=np.intersect1d(split.train, self._probes))
        for fold in np.unique(whole.inner):
            if len(absent := np.setdiff1d(np.arange(len(classes)), data.labels[split.train[split.inner == fold]])):
                raise InputError(
                    f"models.{name}: too few subjects of class '{classes[absent[0]]}' "
                    f"have {' and '.join(spec.inputs)}: "
                    f"none in inner fold {fold} of fold {split.name}. Use fewer folds, or see excluded.csv."
                )
        params = {} if spec.searches else family(spec.family).resolve(spec.params)
        site, augment = SITE_INPUT if spec.harmonise else None, spec.augment.model_dump() if spec.augment else None
        work = Work(
            name,
            split,
            Recipe(spec.family, params, spec.inputs, len(classes), self.plan.study.evaluation.seed, site, augment),
        )
        if spec.searches:
            work.sweep = Sweep(name, work.recipe, self.plan.spaces[name], split, self.records, trial_limit(spec))
        else:
            folds = enumerate(split.inner_folds())
            work.inner = [
                self.records.fit(f"{name} fold {split.name} inner {at}", work.recipe, *fold) for at, fold in folds
            ]
            work.refits = [self._refit(work, work.recipe)]
        return work

    def _refit(self, work: Work, recipe: Recipe) -> Fit:
        split = work.split
        registered = split.name == self.plan.splits[-1].name and not work.model.startswith(PREFIX)
        keep = registered or family(recipe.family).is_network  # the report shows what a held-out network looks at
        return self.records.fit(f"{work.model} fold {split.name}", recipe, split.train, split.test, keep)

    def _budget_key(self, model: str) -> str:
        return digest([work.sweep.key for work in self.work if work.sweep and work.model == model])


def network_resources(spec: ModelSpec, default: Resources) -> Resources | None:
    is_network = not spec.combines and spec.family != "auto" and family(spec.family).is_network
    return (spec.resources or default) if is_network else None


def _finished(fit: Fit) -> np.ndarray:
    probabilities = fit.probabilities()
    assert probabilities is not None, f"{fit.title} has no record"
    return probabilities
