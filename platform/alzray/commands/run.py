"""The main job."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.errors import InputError, Problems
from alzray.basics.files import send, write_json, write_text
from alzray.basics.progress import say
from alzray.basics.text import format_yaml
from alzray.cohort.leakage import files_shared_by_subjects
from alzray.commands.check import check
from alzray.engine.work import Engine
from alzray.evaluation.intervals import mean_auc
from alzray.inputs.base import FileInput
from alzray.inputs.cache import default_cache
from alzray.inputs.duplicates import computed_contents
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import Prepared, prepare
from alzray.inputs.quality_files import QUALITY_FILES, read_verdicts, write_quality
from alzray.models.contract import Training
from alzray.publishing.monitor import Monitor
from alzray.registry.store import explained, require_place_for_artifacts
from alzray.report.wording import DISCLAIMER
from alzray.search.fits import Records
from alzray.stages import tables
from alzray.stages.attrition import exclusions_by_class, in_words
from alzray.stages.controls import add_controls
from alzray.stages.data_checks import require_few_exclusions
from alzray.stages.fitting import Fitting
from alzray.stages.identity import identity_of
from alzray.stages.outcomes import outcomes_of
from alzray.stages.plan import Plan
from alzray.stages.results import Findings, Result
from alzray.stages.scoring import held_out, permuted_labels, score
from alzray.store.addresses import as_given, local
from alzray.store.outputs import Outputs, lasting_folder
from alzray.study.folder import FOLD_TABLE, RESOLVED_STUDY, StudyFolder, locked, read_state
from alzray.study.load import StudySource
from alzray.study.spec import Resources


def run(
    study: StudySource, out: str | Path, overrides: Mapping[str, Any] | None = None, overwrite: bool = False
) -> Result:
    """Runs a study file, or a mapping with its keys, into the folder `out`. The same call resumes it."""
    plans = check(study, overrides)
    root = lasting_folder(out)
    require_place_for_artifacts()
    given = [] if isinstance(study, Mapping) else [local(study)]
    with ExitStack() as held:
        if "" not in plans:
            index = _claimed_index(root, plans, given, held)
        with Engine(root, default_cache()) as engine:
            results = {
                task: _run_task(plan, lasting_folder(root / task), engine, overwrite, given)
                for task, plan in plans.items()
            }
        _send_logs(root / "ray")
        if "" in results:
            return results[""]
        from alzray.report.study import write_index

        write_index(results, index)
    return Result(root, tasks=results)


def _claimed_index(root: Path, plans: Mapping[str, Plan], given: list[Path], held: ExitStack) -> Path:
    """The page that links a grid's tasks."""
    if read_state(root):
        raise InputError(f"{root} holds a single study, whose report a grid's would replace. Choose another --out.")
    inputs = [*given, *(file for plan in plans.values() for file in plan.files_read())]
    return held.enter_context(Outputs(root, "run", inputs, _is_our_page)).claimed("report.html")


def _is_our_page(file: Path) -> bool:
    return DISCLAIMER.encode() in file.read_bytes()


def _run_task(plan: Plan, path: Path, engine: Engine, overwrite: bool, given: list[Path]) -> Result:
    study, cohort, seconds = plan.study, plan.cohort, dict[str, float]()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - started

    say(f"{study.name}: {len(cohort)} visits of {len(plan.fold_table)} subjects")
    with locked(path, [*given, *plan.files_read()]) as folder:
        scans = [spec for spec in plan.inputs.values() if isinstance(spec, MriInput)]
        verdicts = read_verdicts(path, [spec.verdicts for spec in scans if spec.verdicts]) if scans else {}
        _require_resources(plan, engine)
        identity = identity_of(plan)
        _require_test_set_still_locked(plan, folder, identity)
        folder.claim(identity, overwrite)
        if scans:
            folder.outputs.claim(path / name for name in QUALITY_FILES)
        if not folder.is_given(RESOLVED_STUDY):
            write_text(path / RESOLVED_STUDY, as_given(format_yaml(study.as_dict())))
        if not folder.is_given(FOLD_TABLE):
            tables.write_fold_table(plan, path)
        with stage("inputs"):
            prepared = prepare(plan.inputs, cohort.table, default_cache(), engine.run_jobs, plan.located, verdicts)
        excluded = tables.exclusions(cohort, prepared)
        tables.write_exclusions(excluded, path)
        if scans:
            write_quality(
                [(s, prepared.items[n]) for n, s in plan.inputs.items() if isinstance(s, MriInput)], verdicts, path
            )
        lost = exclusions_by_class(cohort, prepared.items)
        _check_file_exclusions(plan, prepared, lost, path)
        specs = study.all_models | add_controls(plan, prepared.visits)
        fitting = Fitting(plan, specs, Records(folder.work, Training(prepared.visits, cohort.labels, cohort.subjects)))
        monitor = Monitor(study.name, digest(identity, as_given(path)), path / "tensorboard")
        with monitor.following(fitting):
            with stage("search"):
                fitting.search(engine)
            with stage("fit"):
                fitting.fit(engine)
            with stage("stack and evaluate"):
                outcomes = outcomes_of(fitting)
                scores = score(fitting, outcomes, _refitted_nulls(fitting, engine))
        scores.metrics["exclusions"] = lost
        tables.write_predictions(cohort, scores.predictions, path)
        tables.write_oof(plan, outcomes, path)
        write_json(path / "metrics.json", scores.metrics)
        write_json(path / "choices.json", tables.choices(outcomes))
        findings = Findings(plan, prepared, excluded, fitting, outcomes, scores, identity["data"], seconds)
        with stage("register"):
            models = _registered(findings, folder, monitor)
        from alzray.report.study import write_report

        folder.note_report(write_report(findings, models, folder.outputs))
        _send_logs(path / "tensorboard")
        folder.update(finished=True, models=models)
    return Result(path, scores.metrics, models)


def _send_logs(folder: Path) -> None:
    """Other libraries write these, to the local disk only."""
    if folder.is_dir():
        send(folder, folder)


def _registered(findings: Findings, folder: StudyFolder, monitor: Monitor) -> dict[str, str]:
    from alzray.publishing.publish import publish

    say("Registering models")
    with (
        monitor.ending_runs_on_failure(),
        explained(f"The results are in {folder.path}; run the same command again to register them."),
    ):
        monitor.sync(findings.fitting)
        return publish(findings, folder, monitor.tracker)


def _require_test_set_still_locked(plan: Plan, folder: StudyFolder, identity: Mapping[str, str]) -> None:
    """In format 1, `seed` also chose the locked subjects."""
    evaluation = plan.study.evaluation
    has_moved = folder.state.get("format") == 1 and folder.state["identity"]["folds"] != identity["folds"]
    if has_moved and evaluation.test.fraction and evaluation.seed and "test_seed" not in evaluation.model_fields_set:
        raise InputError(
            f"{folder.path} locked its test subjects by `seed`, and `test_seed` now does that. "
            "Set `evaluation.test_seed` to the seed that the folder was run with, so that they stay out of training."
        )


def _require_resources(plan: Plan, engine: Engine) -> None:
    asked = {f"models.{name}.resources": spec.resources for name, spec in plan.study.models.items() if spec.resources}
    problems = Problems()
    for where, resources in ({"resources": plan.study.resources} | asked).items():
        if resources != Resources():
            with problems.collecting():
                engine.capacity().team(resources, where)
    problems.raise_any()


def _check_file_exclusions(plan: Plan, prepared: Prepared, lost: Mapping[str, Any], path: Path) -> None:
    problems = Problems()
    for name, items in prepared.items.items():
        reasons = [item.problem for item in items if item.problem]
        if reasons:
            say(f"{name}: excluded {in_words(lost[name])}; see {path / 'excluded.csv'}")
        with problems.collecting(f"inputs.{name}: "):
            require_few_exclusions(reasons, sum(bool(item.files) for item in items), plan.study.max_excluded_share)
        if isinstance(spec := plan.inputs[name], FileInput):
            problems += files_shared_by_subjects(
                computed_contents(items), plan.cohort.subjects, plan.cohort.table, spec.column
            )
    problems.raise_any()


def _refitted_nulls(fitting: Fitting, engine: Engine) -> dict[str, np.ndarray]:
    """Each model's AUC when the whole procedure, search and networks too, is repeated on shuffled labels."""
    plan, data = fitting.plan, fitting.records.data
    nulls: dict[str, list[float]] = {}
    for labels in permuted_labels(fitting, plan.study.controls.full_permutations):
        again = Fitting(plan, plan.study.all_models, Records(fitting.records.folder, replace(data, labels=labels)))
        again.search(engine)
        again.fit(engine)
        for name, by_split in outcomes_of(again).items():
            nulls.setdefault(name, []).append(mean_auc(held_out(by_split, labels, data.subjects)))
    return {name: np.array(aucs) for name, aucs in nulls.items()}
