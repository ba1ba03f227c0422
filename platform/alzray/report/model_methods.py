"""The methods of one model: what was fitted, with which settings, and how those were chosen."""

from __future__ import annotations

from collections import Counter

import numpy as np

from alzray.basics.errors import counted, some
from alzray.cohort.anonymity import shared_levels
from alzray.cohort.splits import FINAL
from alzray.display.words import joined, settings_in_words
from alzray.models.catalogue import BEST, family
from alzray.models.contract import Recipe
from alzray.report.naming import family_title, standing_for, tally
from alzray.search.sweep import Origin
from alzray.stages.fitting import Work
from alzray.stages.plan import Plan
from alzray.stages.results import Findings
from alzray.study.spec import ModelSpec

_MOST_NAMED_VARIANTS = 12
_ORIGINS = {
    Origin.STARTING_POINT: "at fixed starting values",
    Origin.RANDOM: "drawn at random",
    Origin.TPE: "proposed by Optuna's tree-structured Parzen estimator",
}


def model_methods(findings: Findings, name: str) -> str:
    plan = findings.plan
    spec = plan.study.models[name]
    if spec.family == BEST:
        return (
            f"The model '{name}' was whichever of {len(spec.members)} variants ({_variants(spec)}) had the "
            f"highest inner {plan.target.score.title}; the final one was '{standing_for(findings, name)}'."
        )
    if spec.combines:
        method = plan.target.stack_methods[spec.method or plan.study.default_stack_method]
        return f"The model '{name}' was {method} {_quoted(spec.members)}."
    works = findings.fitting.work_of(name)
    final = [fit.recipe for fit in works[-1].refits]
    if spec.searches:
        sentences = [
            f"For the model '{name}' on {_quoted(spec.inputs)}, {_search(works, spec)}",
            *_outcome(works, final),
        ]
    else:
        sentences = [f"The model '{name}' was {_with_settings(final[0])} on {_quoted(spec.inputs)}."]
    sentences += _adjustments(findings, spec, works)
    recipes = [fit.recipe for work in works for fit in work.refits]
    caveats = dict.fromkeys(family(recipe.family, recipe.target).caveat(recipe.params) for recipe in recipes)
    sentences += [f"For this model, {caveat}." for caveat in caveats if caveat]
    return " ".join(sentences)


def _variants(spec: ModelSpec) -> str:
    return some([cell.partition("@")[2] for cell in spec.members], _MOST_NAMED_VARIANTS)


def _search(works: list[Work], spec: ModelSpec) -> str:
    sweeps = [work.sweep for work in works if work.sweep]
    counts = sorted(len(sweep.finished) for sweep in sweeps)
    trials = counted(counts[0], "setting") if counts[0] == counts[-1] else f"{counts[0]} to {counts[-1]} settings"
    tried = dict.fromkeys(trial.recipe.family for sweep in sweeps for trial, _ in sweep.finished)
    origins = Counter(sweeps[-1].origins[trial.number] for trial, _ in sweeps[-1].finished)
    sentence = f"each training set compared {trials} of {joined([family_title(name) for name in tried])}."
    if len(origins) == 1:
        sentence += f" All were {_ORIGINS[next(iter(origins))]}."
    else:
        sentence += (
            f" Of the last search's, {joined([f'{count} were {_ORIGINS[own]}' for own, count in origins.items()])}."
        )
    if counts[-1] > 1:
        sentence += " The first setting was kept unless another did clearly better in the inner folds."
    if spec.time_budget_s:
        sentence += " A time budget ended the search, so its length depends on the machine."
    return sentence


def _outcome(works: list[Work], final: list[Recipe]) -> list[str]:
    mean = "the mean of " if len(final) > 1 else ""
    sentences = [f"The final model was {mean}{joined([_with_settings(recipe) for recipe in final])}."]
    used = [family_title(fit.recipe.family) for work in works if work.split.name != FINAL for fit in work.refits]
    if set(used) != {family_title(recipe.family) for recipe in final}:
        sentences.append(f"The test folds used {tally(used)}.")
    return sentences


def _adjustments(findings: Findings, spec: ModelSpec, works: list[Work]) -> list[str]:
    covariates = findings.plan.study.covariates
    sentences = []
    if spec.harmonise:
        sentences.append(
            "Each site's mean and spread, as found in the training set after allowing for the label, were removed "
            "from its continuous features."
        )
        unadjusted = _tested_at_unknown_sites(findings.plan, works)
        if unadjusted:
            sentences.append(
                f"That could not be done for {counted(unadjusted, 'tested visit')}, whose site had too few subjects in "
                "the training set, or none."
            )
    if spec.deviations:
        roles = ["age", "sex"] if covariates.sex else ["age"]
        if covariates.head_size or len(works[-1].refits[0].recipe.norm_inputs) > 1:
            roles.append("head size")
        if spec.harmonise:
            roles.append("site")
        strata = findings.plan.target.stratum_names
        whom = f"the training subjects who had '{strata[0]}' at every visit" if strata[1:] else "all training subjects"
        sentences.append(f"Its features were deviations from a linear regression on {joined(roles)} in {whom}.")
    if spec.augment:
        sentences.append(f"Each training window had {spec.augment.copies} noisy, time-shifted copies.")
    return sentences


def _tested_at_unknown_sites(plan: Plan, works: list[Work]) -> int:
    sites = plan.cohort.table.categories(str(plan.study.covariates.site))
    is_unknown = np.zeros(len(sites), dtype=bool)
    for split in (work.split for work in works):  # these have only the visits with its inputs
        known = shared_levels(sites[split.train], plan.cohort.subjects[split.train])
        is_unknown[split.test] |= ~np.isin(sites[split.test], known)
    return int(is_unknown.sum())


def _with_settings(recipe: Recipe) -> str:
    settings = family(recipe.family, recipe.target).settings_in_effect(recipe)
    return f"{family_title(recipe.family)} ({settings_in_words(settings)})" if settings else family_title(recipe.family)


def _quoted(names: tuple[str, ...]) -> str:
    return joined([f"'{name}'" for name in names])
