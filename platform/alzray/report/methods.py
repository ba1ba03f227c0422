"""The methods paragraph, from what really ran."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Iterable

from alzray import __version__
from alzray.cohort.splits import FINAL
from alzray.display.words import joined, settings_in_words
from alzray.models.catalogue import BEST, family, provenance
from alzray.models.own_code import without_folder
from alzray.stages.plan import Plan
from alzray.stages.results import Findings
from alzray.targets.resampling import DRAWS


def methods(findings: Findings) -> str:
    plan = findings.plan
    study = plan.study
    sentences = [
        _cohort(findings),
        *(f"Input {name} was {plan.inputs[name].described()}." for name in _one_per_grid(plan.inputs)),
        *(f"Model {name} was {_model(findings, name)}." for name in _one_per_grid(study.models)),
        f"Models were tested {test_scheme(plan)}; all splits were by subject.",
        f"Within each training set, {len(set(plan.splits[0].inner))} inner folds chose hyperparameters and the best "
        "model, and gave the predictions on which calibration and stacks were fitted.",
        *plan.target.rule_in_methods(),
        *_intervals(plan),
        _chance(plan),
        f"The seed was {study.evaluation.seed}, the data's fingerprint {findings.data_fingerprint[:16]}, and the "
        f"software alzray {__version__} with {joined(_versions(findings))}.",
    ]
    unscored = sum(
        not plan.target.can_score(plan.cohort.labels[split.test]) for split in plan.splits if split.name != FINAL
    )
    if unscored and not plan.target.pools_folds:
        sentences.append(plan.target.unscored_folds(unscored))
    if any(spec.time_budget_s for spec in study.models.values()):
        sentences.append("A time budget ended the search, so the number of trials depends on the machine.")
    return " ".join(sentences)


def test_scheme(plan: Plan) -> str:
    scheme = plan.study.evaluation.test
    tested = int((plan.fold_table["fold"] >= 0).sum())
    folds = sum(split.name != FINAL for split in plan.splits)
    if scheme.cohort:
        return f"on {tested} subjects of a separate cohort"
    if scheme.fraction:
        return f"on {tested} subjects locked away at the start"
    if scheme.leave_out:
        return f"by leaving out each of the {folds} values of {plan.study.leave_out_column} in turn"
    repeats = plan.study.evaluation.repeats
    repeated = f", repeated {repeats} times" if repeats > 1 else ""
    return f"in {scheme.folds} outer folds, stratified by {plan.target.column}{repeated}"


def _cohort(findings: Findings) -> str:
    plan = findings.plan
    cohort = plan.cohort
    unusable = sum(1 for exclusion in findings.inputs.excluded if exclusion.input)
    return (
        f"We analysed {len(cohort)} visits of {len(plan.fold_table)} subjects; {len(cohort.excluded)} other rows were "
        f"left out, and {unusable} files were unusable. {plan.target.described(cohort.labels)}"
    )


def _intervals(plan: Plan) -> list[str]:
    weights = "Each subject had the same weight in training and in the metrics, shared among their visits"
    if not plan.target.weighs_subjects:
        weights = "Each visit predicted from its own date, and had the same weight in training and in the metrics"
    intervals = f"Their 95% intervals come from {DRAWS} resamples of subjects"
    if plan.study.evaluation.test.is_locked:
        return [f"{weights}.", f"{intervals}."]
    return [
        f"{weights}; metrics were {'pooled' if plan.target.pools_folds else 'averaged'} over outer folds.",
        f"{intervals}, widened by the correction of Nadeau and Bengio.",
    ]


def _chance(plan: Plan) -> str:
    controls = plan.study.controls
    if controls.full_permutations:
        draws, refitted = controls.full_permutations, "every model"
    else:
        draws, refitted = controls.permutations, "a ridge regression"
    return f"Chance was estimated from {draws} permutations of subjects' labels, refitting {refitted}."


def _one_per_grid(names: Iterable[str]) -> list[str]:
    """Of the cells `name@label`, only the first."""
    kept, described = [], set()
    for name in names:
        stem, at, _ = name.partition("@")
        if not at or stem not in described:
            kept.append(name)
        described.add(stem)
    return kept


def _model(findings: Findings, name: str) -> str:
    plan = findings.plan
    spec = plan.study.models[name]
    if spec.family == BEST:
        return f"the best of {len(spec.members)} grid cells by inner {plan.target.score.title}"
    if spec.combines:
        return f"{plan.target.stack_methods[spec.method or plan.study.default_stack_method]} {joined(spec.members)}"
    works = [work for work in findings.fitting.work_of(name) if work.split.name != FINAL]
    described = f"{without_folder(spec.family)} on {joined(spec.inputs)}"
    if spec.harmonise:
        described += ", with site effects removed"
    if spec.deviations:
        covariates = ["age", "sex"] if plan.study.covariates.sex else ["age"]
        if plan.study.covariates.head_size or len(works[0].recipe.norm_inputs) > 1:
            covariates.append("head size")
        described += f", as deviations from a linear regression on {joined(covariates)} in the training controls"
    trials = [len(work.sweep.finished) for work in works if work.sweep]
    params = {
        key: value for key, value in works[0].recipe.params.items() if key != "weights" and value not in (None, {})
    }
    if trials:
        count = f"{min(trials)} to {max(trials)}" if min(trials) < max(trials) else str(trials[0])
        described += f", tuned by Optuna's TPE in {count} trials per fold"
    elif params:
        described += f" ({settings_in_words(params)})"
    recipes = [fit.recipe for work in works for fit in work.refits]
    caveats = dict.fromkeys(family(recipe.family, recipe.target).caveat(recipe.params) for recipe in recipes)
    return "; ".join([described, *filter(None, caveats)])


def _versions(findings: Findings) -> list[str]:
    libraries = ["ray", "optuna", "scikit-learn"]
    for spec in findings.plan.inputs.values():
        libraries += spec.provenance().libraries
    for work in findings.fitting.work:
        for fit in work.refits:
            libraries += provenance(fit.recipe).libraries
    return [f"{name} {importlib.metadata.version(name)}" for name in dict.fromkeys(libraries)]
