"""From a table's rows to the inputs that models take, through the cache."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.progress import say
from alzray.cohort.visits import Arrays, Form, Series, Texts
from alzray.inputs.cache import Cache, Entry, entry_in
from alzray.inputs.contract import ComputedInput, Input, RowInput, names_in, reference, split_reference
from alzray.inputs.files import READER_THREADS, Located, locate
from alzray.inputs.items import Item, Prepared
from alzray.inputs.jobs import Compute, ComputeMany, Runner, SharedWeights, run_here
from alzray.inputs.output_checks import with_like_names
from alzray.tables.table import Table

FAILED_BY_USER = "failed by the user's verdict"


def prepare(
    inputs: Mapping[str, Input],
    table: Table,
    cache: Cache,
    runner: Runner = run_here,
    located: Mapping[str, list[Located]] | None = None,
    verdicts: Mapping[str, bool] | None = None,
    names: Mapping[str, list[str]] | None = None,
) -> Prepared:
    """Computes what the cache lacks.

    `inputs` lists sources first. `located` has the files that were found already. `verdicts` has the user's word on
    a file's content, which overrules ours. `names` has those of each vector's entries, as a model was trained on them.
    """
    prepared = Prepared()
    for name, spec in inputs.items():
        if isinstance(spec, RowInput):
            prepared.visits.inputs[name] = spec.values(table)
            continue
        assert isinstance(spec, ComputedInput)
        files = located[name] if located and name in located else locate(spec, table)
        items, jobs = _planned(spec, files, len(table), prepared, cache)
        items = _computed(name, spec, items, jobs, runner)
        items = [_judged(spec, item, verdicts or {}) for item in items]
        items = _with_spares(name, spec, items, table, cache, runner, verdicts)
        prepared.items[name] = with_like_names(name, spec, items, names or {})
        prepared.visits.inputs.update(_as_arrays(name, spec, prepared.items[name]))
    return prepared


def _with_spares(
    name: str,
    spec: ComputedInput,
    items: list[Item],
    table: Table,
    cache: Cache,
    runner: Runner,
    verdicts: Mapping[str, bool] | None,
) -> list[Item]:
    on_spares = spec.for_spares()
    failed = np.flatnonzero([bool(item.problem) for item in items])
    if on_spares is None or not len(failed):
        return items
    title = f"{name} (spare files)"
    spares = prepare({title: on_spares}, table.take(failed), cache, runner, verdicts=verdicts).items[title]
    items = list(items)
    for visit, spare in zip(failed, spares, strict=True):
        if spare.usable_entry:
            say(f"{name}: {spare.files[0]} is used in place of {items[visit].problem}")
            items[visit] = replace(spare, passed_over=items[visit])
        elif spare.files:
            items[visit] = replace(items[visit], passed_over=spare)
    return items


def _planned(
    spec: ComputedInput, located: list[Located] | None, visits: int, prepared: Prepared, cache: Cache
) -> tuple[list[Item], dict[Entry, Compute]]:
    """Each visit's item, and the job that would make each entry."""
    fingerprint = spec.fingerprint()
    section = cache.section(spec.kind)
    weights = SharedWeights(spec.weights_path, cache, fingerprint) if spec.weights_path else None
    references = [split_reference(source) for source in spec.sources]
    items, jobs = [], {}
    for visit in range(visits):
        own = located[visit] if located else Located(files=())
        source_items = [prepared.items[name][visit] for name, _ in references]
        behind = own.files if located else source_items[0].files
        entries = [item.usable_entry for item in source_items if item.usable_entry]
        lacks_a_file = located is not None and not own.digests
        lacks_a_source = len(entries) < len(references)  # that source has given the reason
        if lacks_a_file or lacks_a_source:
            items.append(Item(behind, problem=own.problem))
            continue
        sources = tuple((entry, part) for entry, (_, part) in zip(entries, references, strict=True))
        key = digest(fingerprint, own.digests, [(entry.key, part) for entry, part in sources])
        entry = entry_in(section, key)
        items.append(Item(behind, own.content, entry))
        jobs[entry] = Compute(spec, own.files, sources, behind[0] if behind else own.cell, entry, weights, own.text)
    return items, jobs


def _computed(
    name: str, spec: ComputedInput, items: list[Item], jobs: dict[Entry, Compute], runner: Runner
) -> list[Item]:
    with ThreadPoolExecutor(READER_THREADS) as pool:
        are_sound = list(pool.map(Entry.is_sound, jobs))
    missing = [job for job, is_sound in zip(jobs.values(), are_sound, strict=True) if not is_sound]
    if not missing:
        return items
    batches = [ComputeMany(batch) for batch in itertools.batched(missing, spec.VISITS_AT_ONCE)]
    results = itertools.chain.from_iterable(runner(name, batches, spec.uses_torch))
    problems = {job.entry: problem for job, problem in zip(missing, results, strict=True) if problem}
    return [
        replace(item, entry=None, problem=problems[item.entry]) if item.entry in problems else item for item in items
    ]


def _judged(spec: ComputedInput, item: Item, verdicts: Mapping[str, bool]) -> Item:
    if item.entry is None:
        return item
    our_reason = spec.rejection(item.entry.facts())
    if item.content not in verdicts:
        reason = our_reason
    elif verdicts[item.content]:
        reason = ""
    else:
        reason = FAILED_BY_USER
    problem = f"{item.files[0]}: {reason}" if reason else ""
    return replace(item, problem=problem, overruled=bool(reason) != bool(our_reason))


def _as_arrays(name: str, spec: ComputedInput, items: list[Item]) -> dict[str, Arrays]:
    entries = [item.usable_entry for item in items]
    first = next(filter(None, entries), None)
    facts = first.facts() if first else {}
    arrays = {}
    for part, form in spec.parts().items():
        files = [entry.array(part) if entry else None for entry in entries]
        holder = {Form.WORDS: Texts, Form.SERIES: Series}.get(form, Arrays)
        arrays[reference(name, part)] = holder(files, names_in(facts, part))
    return arrays
