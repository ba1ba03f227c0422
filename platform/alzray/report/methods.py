"""The methods, from what really ran, in paragraphs that are fit for a paper."""

from __future__ import annotations

import importlib.metadata
from collections import defaultdict
from collections.abc import Collection

from alzray import __version__
from alzray.cohort.splits import FINAL
from alzray.cohort.visits import Columns
from alzray.display.words import joined
from alzray.inputs.catalogue import with_sources
from alzray.inputs.contract import split_reference
from alzray.models.catalogue import BEST, is_network, provenance
from alzray.report.model_methods import model_methods
from alzray.report.naming import models_behind, standing_for
from alzray.report.participants import participants
from alzray.stages.controls import SHUFFLED, control_meanings
from alzray.stages.plan import Plan
from alzray.stages.results import Findings
from alzray.targets.resampling import DRAWS

_MOST_LISTED = 6


def methods(findings: Findings, only: str | None = None) -> dict[str, str]:
    """Paragraphs by their headings. With `only`, they speak of that one model and its members."""
    study = findings.plan.study
    models = models_behind(findings, only) if only else list(study.models)
    used = [name for model in models for name in study.models[model].inputs]
    inputs = with_sources(findings.plan.inputs, used)
    parts = defaultdict(set)
    for name, part in map(split_reference, used):
        parts[name].add(part)
    grids = [name for name in models if study.models[name].family == BEST]
    winners = models if only else [model for name in [*grids, BEST] for model in models_behind(findings, name)]
    described = models if only else _one_per_grid(models, winners)
    winners_inputs = with_sources(inputs, [name for model in winners for name in study.models[model].inputs])
    paragraphs = {
        "Participants": participants(findings, only or BEST),
        "Outcome": [findings.plan.target.described(findings.plan.cohort.labels)],
        "Predictors": [
            *(
                f"The input '{name}' was {inputs[name].described_as_used(parts[name])}."
                for name in _one_per_grid(inputs, winners_inputs)
            ),
            *_preparation(findings, models),
        ],
        "Models": [*(model_methods(findings, name) for name in described), *([] if only else _winner(findings))],
        "Validation": _validation(findings),
        "Software": [
            f"We used alzray {__version__} with {joined(_versions(findings, models))}. The seed was "
            f"{study.evaluation.seed}, and the data's fingerprint {findings.data_fingerprint[:16]}."
        ],
    }
    return {heading: " ".join(sentences) for heading, sentences in paragraphs.items()}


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
    if plan.study.evaluation.fold_table:
        return f"in {scheme.folds} outer folds that were given beforehand{repeated}"
    return f"in {scheme.folds} outer folds, stratified by {plan.target.column}{repeated}"


def _preparation(findings: Findings, models: list[str]) -> list[str]:
    """What a model does to its features. Networks do it only to their tables."""
    specs = [findings.plan.study.models[name] for name in models]
    visits = findings.inputs.prepared.visits
    tables = [own for spec in specs for name in spec.inputs if isinstance(own := visits.inputs[name], Columns)]
    sentences = []
    codes = [f"{joined(own)} in {column}" for column, own in findings.plan.cohort.missing.items() if own]
    if codes:
        sentences.append(f"These codes counted as missing: {'; '.join(codes)}.")
    if tables or any(not (spec.combines or is_network(spec.family)) for spec in specs):
        sentences.append("Features were standardised within each training set, and clipped at 6 SD.")
    if any(table.categories for table in tables):
        sentences.append("Categories were one-hot encoded.")
    with_gaps = _columns_with_gaps(findings, models)
    if with_gaps:
        named = joined(with_gaps) if len(with_gaps) <= _MOST_LISTED else f"{len(with_gaps)} columns"
        sentences.append(
            f"Values were missing in {named}. A missing number became the training set's median, and a missing "
            "category its shares of the levels."
        )
    return sentences


def _columns_with_gaps(findings: Findings, models: list[str]) -> list[str]:
    """Among the visits that each model used. One that lacks all of a model's inputs is left out, and not filled in."""
    columns = []
    for model in models:
        is_used = findings.outcomes[model][findings.plan.registered_split].covered
        for name in findings.plan.study.models[model].inputs:
            table = findings.inputs.prepared.visits.inputs[name]
            if isinstance(table, Columns):
                columns += [column for column, is_filled in table.filled().items() if not is_filled[is_used].all()]
    return list(dict.fromkeys(columns))


def _winner(findings: Findings) -> list[str]:
    if len(findings.plan.study.all_models[BEST].members) == 1:
        return []
    score = findings.plan.target.score.title
    sentences = [f"In each training set, the model with the highest inner {score} on their shared visits was chosen."]
    passed_over = findings.outcomes[BEST][findings.plan.registered_split].passed_over
    if passed_over:
        names = joined([f"'{name}'" for name in passed_over])
        sentences.append(f"Having under half of those visits, {names} took no part in that.")
    return [*sentences, f"The final model was '{standing_for(findings, BEST)}'."]


def _validation(findings: Findings) -> list[str]:
    plan = findings.plan
    meanings = control_meanings(plan)
    shortcuts = [meanings[name] for name in findings.metrics["controls"] if name != SHUFFLED]
    sentences = [
        f"Models were tested {test_scheme(plan)}; all splits were by subject.",
        f"Every choice, and each model's calibration, rested on {len(set(plan.splits[0].inner))} inner folds of the "
        "training subjects.",
        *plan.target.rule_in_methods(),
        *_intervals(plan),
        _chance(plan),
    ]
    if shortcuts:
        sentences.append(f"In the same folds, we fitted a simple model to each of: {'; '.join(shortcuts)}.")
    unscored = sum(
        not plan.target.can_score(plan.cohort.labels[split.test]) for split in plan.splits if split.name != FINAL
    )
    if unscored and not plan.target.pools_folds:
        sentences.append(plan.target.unscored_folds(unscored))
    return sentences


def _intervals(plan: Plan) -> list[str]:
    weights = "Each subject had the same weight in training and in the metrics, shared among their visits"
    if len(plan.cohort) == len(plan.fold_table):
        weights = "Each subject had one visit"
    elif not plan.target.weighs_subjects:
        weights = "Each visit predicted from its own date, and had the same weight in training and in the metrics"
    intervals = f"The 95% intervals came from {DRAWS} resamples of subjects"
    if plan.study.evaluation.test.is_locked:
        return [f"{weights}.", f"{intervals}."]
    over_folds = "pooled over outer folds"
    if not plan.target.pools_folds:
        over_folds = "averaged over outer folds, of which any under half the size of the largest counted by its size"
    return [
        f"{weights}; metrics were {over_folds}.",
        f"{intervals}, widened by the correction of Nadeau and Bengio.",
    ]


def _chance(plan: Plan) -> str:
    controls = plan.study.controls
    if controls.full_permutations:
        draws, refitted = controls.full_permutations, "every model"
    else:
        draws, refitted = controls.permutations, "a ridge regression"
    return f"Chance was estimated from {draws} permutations of subjects' labels, refitting {refitted}."


def _one_per_grid(names: Collection[str], preferred: Collection[str]) -> list[str]:
    """Of the cells `name@label`, only those that are `preferred`, or else the first."""
    cells = defaultdict(list)
    for name in names:
        if "@" in name:
            cells[name.partition("@")[0]].append(name)
    kept = set()
    for own in cells.values():
        kept.update([name for name in own if name in preferred] or own[:1])
    return [name for name in names if name in kept or "@" not in name]


def _versions(findings: Findings, models: list[str]) -> list[str]:
    libraries = ["ray", "scikit-learn"]
    if any(findings.plan.study.models[name].searches for name in models):
        libraries.append("optuna")
    for spec in findings.plan.inputs.values():
        libraries += spec.provenance().libraries
    for work in (work for name in models for work in findings.fitting.work_of(name)):
        for fit in work.refits:
            libraries += provenance(fit.recipe).libraries
    return [f"{name} {importlib.metadata.version(name)}" for name in dict.fromkeys(libraries)]
