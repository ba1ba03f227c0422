"""The methods, from what really ran, in paragraphs that are fit for a paper."""

from __future__ import annotations

import importlib.metadata
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from alzray import __version__
from alzray.cohort.splits import FINAL
from alzray.cohort.visits import Columns
from alzray.display.words import counted, joined
from alzray.inputs.catalogue import with_sources
from alzray.inputs.contract import split_reference
from alzray.models.catalogue import BEST, is_network, provenance
from alzray.report.model_methods import model_methods
from alzray.report.naming import models_behind, standing_for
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
    described = models if only else _one_per_grid(models)
    paragraphs = {
        "Participants": _participants(findings),
        "Outcome": [findings.plan.target.described(findings.plan.cohort.labels)],
        "Predictors": [
            *(
                f"The input '{name}' was {inputs[name].described_as_used(parts[name])}."
                for name in _one_per_grid(inputs)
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


def _participants(findings: Findings) -> list[str]:
    plan = findings.plan
    study, cohort = plan.study, plan.cohort
    sentences = [f"We analysed {counted(len(cohort), 'visit')} of {counted(len(plan.fold_table), 'subject')}."]
    rules = []
    for column, condition in study.filter.items():  # a model's card carries these words, so they hold no ids
        is_unlisted = plan.filters_by_id(column) or len(condition.values) > _MOST_LISTED
        rules.append(f"{column} was {'among those chosen' if is_unlisted else condition.in_words()}")
    if rules:
        sentences.append(f"A visit was included if {joined(rules)}.")
    if study.baseline_by:
        sentences.append(f"Only each subject's first visit by {study.baseline_by} was used.")
    if study.match:
        sentences.append(f"Groups were matched for sex, and for age within {study.match.age_within_years:g} years.")
    # A reason can go on to quote a participant's cell.
    reasons = Counter(re.sub(r" is '.*", " could not be used", own.reason, flags=re.DOTALL) for own in cohort.excluded)
    if reasons:
        listed = "; ".join(f"{count:,}: {reason}" for reason, count in reasons.most_common(_MOST_LISTED))
        sentences.append(f"We left out {counted(len(cohort.excluded), 'row')} ({listed}).")
    unusable = sum(1 for exclusion in findings.inputs.excluded if exclusion.input)
    if unusable:
        sentences.append(f"We excluded {counted(unusable, 'file')} as unreadable or failing quality control.")
    return sentences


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
    with_gaps = list(dict.fromkeys(name for table in tables for name, own in table.filled().items() if not own.all()))
    if with_gaps:
        named = joined(with_gaps) if len(with_gaps) <= _MOST_LISTED else f"{len(with_gaps)} columns"
        sentences.append(
            f"Values were missing in {named}. A missing number became the training set's median, and a missing "
            "category its shares of the levels."
        )
    return sentences


def _winner(findings: Findings) -> list[str]:
    if len(findings.plan.study.all_models[BEST].members) == 1:
        return []
    return [
        f"In each training set, the model with the highest inner {findings.plan.target.score.title} was chosen. "
        f"The final model was '{standing_for(findings, BEST)}'."
    ]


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


def _one_per_grid(names: Iterable[str]) -> list[str]:
    """Of the cells `name@label`, only the first."""
    kept, described = [], set()
    for name in names:
        stem, at, _ = name.partition("@")
        if not at or stem not in described:
            kept.append(name)
        described.add(stem)
    return kept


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
