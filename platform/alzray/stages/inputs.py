"""The stage that turns every visit's files into arrays, and accounts for those that it could not."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from alzray.basics.errors import Problems
from alzray.basics.progress import say
from alzray.cohort.cohort import Cohort, Exclusion
from alzray.cohort.leakage import files_shared_by_subjects
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.contract import ComputedInput, Input, Review
from alzray.inputs.duplicates import computed_contents
from alzray.inputs.items import Item, Prepared
from alzray.inputs.prepare import prepare
from alzray.stages.attrition import Losses, in_words, losses_by_stratum
from alzray.stages.data_checks import require_few_exclusions
from alzray.stages.plan import Plan
from alzray.stages.result_files import write_exclusions
from alzray.store.outputs import Outputs


@dataclass(frozen=True)
class StudyInputs:
    prepared: Prepared
    excluded: list[Exclusion]  # whole rows and single files, in the order of the rows
    losses: dict[str, Losses]  # for each input that lost a file


def prepare_inputs(plan: Plan, outputs: Outputs, engine: Engine) -> StudyInputs:
    reviews = _reviews(plan, outputs)
    verdicts = {content: passed for review in reviews for content, passed in review.verdicts.items()}
    prepared = prepare(
        plan.inputs, plan.cohort.table, Cache.default(), engine.run_jobs_of_a_study, plan.located, verdicts
    )
    # A scan that fails only for a baseline stays in the study.
    items = {name: prepared.items[name] for name in plan.model_inputs if name in prepared.items}
    inputs = StudyInputs(prepared, _exclusions(plan.cohort, items), losses_by_stratum(plan.cohort, items))
    write_exclusions(inputs.excluded, outputs)
    for review in reviews:
        review.write(prepared.items, plan.cohort.subjects.tolist())
    outputs.send()  # users read these while the models are fitted
    for name, losses in inputs.losses.items():
        say(f"{name}: excluded {in_words(losses)}; see {outputs.folder / 'excluded.csv'}")
    _check_computed_files(plan, items)
    return inputs


def _reviews(plan: Plan, outputs: Outputs) -> list[Review]:
    by_kind: dict[type[Input], dict[str, Input]] = {}
    for name, spec in plan.inputs.items():
        by_kind.setdefault(type(spec), {})[name] = spec
    reviews = []
    for kind, inputs in by_kind.items():
        review = kind.review(inputs, outputs)
        if review:
            outputs.claim(review.FILES)
            reviews.append(review)
    return reviews


def _exclusions(cohort: Cohort, by_input: Mapping[str, list[Item]]) -> list[Exclusion]:
    excluded = list(cohort.excluded)
    for name, items in by_input.items():
        for row, subject, item in zip(cohort.rows, cohort.subjects, items, strict=True):
            if item.problem:
                excluded.append(Exclusion(int(row), subject, name, item.problem))
    return sorted(excluded, key=lambda exclusion: exclusion.row)


def _check_computed_files(plan: Plan, by_input: Mapping[str, list[Item]]) -> None:
    """The plan checked the files' bytes. Only now do we know which fail, and which hold the same thing."""
    problems = Problems()
    for name, items in by_input.items():
        reasons = [item.problem for item in items if item.problem]
        attempted = sum(1 for item in items if item.files or item.content)
        with problems.collecting(f"inputs.{name}: "):
            require_few_exclusions(reasons, attempted, plan.study.max_excluded_share)
        if name in plan.located:
            spec = plan.inputs[name]
            assert isinstance(spec, ComputedInput)
            contents = computed_contents(items, spec.SHORTEST_DISTINCT_BYTES)
            problems += files_shared_by_subjects(contents, plan.cohort, spec.cohort_columns()[0])
    problems.raise_any()
