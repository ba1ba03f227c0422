"""Search and fit: every model's out-of-fold and test values, in every outer fold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.errors import InputError, Problems
from alzray.cohort.splits import FINAL, Split
from alzray.cohort.visits import Visits
from alzray.engine.work import Engine
from alzray.models.catalogue import AUTO, family, is_network
from alzray.models.contract import Model, Recipe, Training
from alzray.models.fits import Fit
from alzray.models.importance import has_named_columns
from alzray.search.choice import choose
from alzray.search.queue import Budget, TrialQueue
from alzray.search.records import Records
from alzray.search.sweep import FIRST_BATCH, Sweep
from alzray.search.trials import Trial
from alzray.stages.adjustments import SITE_INPUT, norm_inputs
from alzray.stages.controls import PREFIX, control_models, with_control_inputs
from alzray.stages.plan import Plan
from alzray.store.place import Place
from alzray.study.spec import ModelSpec, Resources

_CHECKED_VISITS_PER_INPUT = 8


class _TooFewSubjects(InputError):
    """An inner fold has too few subjects with a model's inputs."""

    def __init__(self, model: str, reason: str) -> None:
        super().__init__(f"models.{model}: {reason}")
        self.reason = reason


@dataclass
class Work:
    """One model in one outer fold, before calibration."""

    model: str
    split: Split  # of the visits that have the model's inputs
    recipe: Recipe
    sweep: Sweep | None = None
    inner: list[Fit] = field(default_factory=list)  # if there is no sweep
    chosen: list[Trial] = field(default_factory=list)  # if there is one
    refits: list[Fit] = field(default_factory=list)

    def network_fits(self) -> list[Fit]:
        if not is_network(self.recipe.family):
            return []
        trials = self.sweep.trials() if self.sweep else []
        return [*(fit for trial in trials for fit in trial.fits), *self.inner, *self.refits]

    def values(self, visits: int) -> tuple[np.ndarray, np.ndarray]:
        """The out-of-fold and the test values over the whole cohort, with NaN where there are none."""
        oof, test = np.full((2, visits, self.recipe.target.outputs), np.nan)
        held = np.concatenate([validation for _, validation in self.split.inner_folds()])
        if self.sweep:
            oof[held] = np.mean([trial.values() for trial in self.chosen], axis=0)
        else:
            oof[held] = np.concatenate([_finished(fit) for fit in self.inner])
        test[self.split.test] = np.mean([_finished(fit) for fit in self.refits], axis=0)
        return oof, test


class Fitting:
    """All the fits of a study. They are laid out at once, and `search` and then `fit` carry them out."""

    def __init__(self, plan: Plan, specs: Mapping[str, ModelSpec], records: Records) -> None:
        self.plan = plan
        self.specs = specs  # the study's models and the controls
        self.records = records
        self.work: list[Work] = []
        self.skipped_controls: dict[str, str] = {}
        visits = self.data.visits
        self._visits_to_check = np.concatenate(
            [np.flatnonzero(visits.has(name))[:_CHECKED_VISITS_PER_INPUT] for name in visits.inputs]
        )
        for name, spec in specs.items():
            if spec.combines:
                continue
            try:
                self.work += [self._laid_out(name, spec, split) for split in plan.splits]
            except _TooFewSubjects as error:
                if not name.startswith(PREFIX):
                    raise InputError(*error.problems) from None
                self.skipped_controls[name.removeprefix(PREFIX)] = error.reason

    @classmethod
    def of_study(cls, plan: Plan, visits: Visits, work: Place) -> Fitting:
        data = Training(with_control_inputs(plan, visits), plan.cohort.labels, plan.cohort.subjects)
        return cls(plan, plan.study.all_models | control_models(plan), Records(work, data))

    @property
    def data(self) -> Training:
        return self.records.data

    def work_of(self, model: str) -> list[Work]:
        return [work for work in self.work if work.model == model]

    def search(self, engine: Engine) -> None:
        budgets = {
            name: self._budget(name, spec.time_budget_s) for name, spec in self.specs.items() if spec.time_budget_s
        }
        for resources, works in self._by_resources().items():
            sweeps = [work.sweep for work in works if work.sweep]
            engine.run_trials(TrialQueue(sweeps, budgets), self.data, resources)
        for work in self.work:
            if work.sweep:
                work.chosen = choose(work.sweep)
                work.refits = [self._refit(work, trial.recipe) for trial in work.chosen]

    def fit(self, engine: Engine) -> None:
        for resources, works in self._by_resources().items():
            fits = [fit for work in works for fit in (*work.inner, *work.refits)]
            engine.run_fits(fits, self.data, resources)

    def _by_resources(self) -> dict[Resources | None, list[Work]]:
        """Classifiers stand under None, since each takes one CPU."""
        groups: dict[Resources | None, list[Work]] = {}
        for work in self.work:
            spec = self.specs[work.model]
            resources = (spec.resources or self.plan.study.resources) if is_network(spec.family) else None
            groups.setdefault(resources, []).append(work)
        return groups

    def _laid_out(self, name: str, spec: ModelSpec, whole: Split) -> Work:
        split = self._usable_part(name, spec, whole)
        recipe = Recipe(
            family=spec.family,
            params={} if spec.searches else family(spec.family, self.plan.target).resolve(spec.params),
            inputs=spec.inputs,
            target=self.plan.target,
            seed=self.plan.study.evaluation.seed,
            site_input=SITE_INPUT if spec.harmonise else None,
            augment=spec.augment.model_dump() if spec.augment else None,
            norm_inputs=norm_inputs(self.plan, spec),
        )
        work = Work(name, split, recipe)
        if spec.searches:
            first_batch = spec.trials_at_once or FIRST_BATCH
            work.sweep = Sweep(name, recipe, self.plan.spaces[name], split, self.records, spec.trial_limit, first_batch)
            return work
        for number, (train, held) in enumerate(split.inner_folds()):
            work.inner.append(self.records.fit(f"{name} fold {split.name} inner {number}", recipe, train, held))
        work.refits = [self._refit(work, recipe)]
        return work

    def _usable_part(self, name: str, spec: ModelSpec, whole: Split) -> Split:
        target = self.plan.target
        rule = Model if spec.family == AUTO else family(spec.family)
        split = whole.among(rule.usable(self.data.visits, spec.inputs))
        strata = target.strata(self.data.labels[split.train])
        for fold in np.unique(whole.inner):
            for stratum, title in enumerate(target.stratum_names):
                if stratum not in strata[split.inner == fold]:
                    raise _TooFewSubjects(
                        name,
                        f"too few subjects of {target.stratum_word} '{title}' have {' and '.join(spec.inputs)}: "
                        f"none in inner fold {fold} of fold {split.name}. Use fewer folds, or see excluded.csv.",
                    )
        for fold, (_, held) in enumerate(split.inner_folds()):
            if not target.can_score(self.data.labels[held]):
                raise _TooFewSubjects(
                    name,
                    f"the labels in inner fold {fold} of fold {split.name} are too few or too alike to give any "
                    f"{target.score.title}. Use fewer folds.",
                )
        if split.name == FINAL:  # nobody is tested, so a few visits serve to check the stored model against
            return replace(split, test=np.intersect1d(split.train, self._visits_to_check))
        return split

    def _refit(self, work: Work, recipe: Recipe) -> Fit:
        split = work.split
        is_control = work.model.startswith(PREFIX)
        is_registered = split.name == self.plan.registered_split and not is_control
        keep_model = is_registered or is_network(recipe.family)  # the report shows what a held-out network looks at
        keep_effects = not (is_control or is_network(recipe.family)) and has_named_columns(recipe, self.data.visits)
        title = f"{work.model} fold {split.name}"
        return self.records.fit(title, recipe, split.train, split.test, keep_model, keep_effects)

    def _budget(self, model: str, seconds: float) -> Budget:
        sweeps = [work.sweep for work in self.work_of(model) if work.sweep]
        key = digest(sweeps[0].settings_key(), [sweep.trials()[0].record for sweep in sweeps])
        return Budget(seconds, self.records.work / f"budgets/{key}.json")


def require_resources(plan: Plan, engine: Engine) -> None:
    """Refuses at once what the cluster can never give."""
    asked = {"resources": plan.study.resources}
    asked |= {f"models.{name}.resources": spec.resources for name, spec in plan.study.models.items() if spec.resources}
    problems = Problems()
    for where, resources in asked.items():
        if resources != Resources():
            with problems.collecting():
                engine.capacity().team(resources, where)
    problems.raise_any()


def _finished(fit: Fit) -> np.ndarray:
    values = fit.values()
    assert values is not None, f"{fit.title} was stopped, as only a trial's fit may be"
    return values
