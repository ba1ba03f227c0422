"""`alzray run`, the main job: cohort, splits, inputs, search and fit, stack, evaluate, register, report."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.progress import say
from alzray.commands.check import check
from alzray.display.words import DISCLAIMER
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.publishing.monitor import Monitor
from alzray.registry.store import embedded_file, require_place_for_artifacts
from alzray.stages.claiming import claimed_folder
from alzray.stages.clock import Clock
from alzray.stages.evaluating import evaluate
from alzray.stages.fitting import Fitting, require_resources
from alzray.stages.inputs import prepare_inputs
from alzray.stages.plan import Plan
from alzray.stages.result_files import write_results
from alzray.stages.results import Findings, Result
from alzray.stages.stacking import stack
from alzray.stages.unchanged import note_finished, renew_stamp, unchanged_result
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.study.folder import StudyFolder, read_state
from alzray.study.load import StudySource


def run(
    study: StudySource,
    out: str | Path,
    overrides: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    dashboard: bool = False,
) -> Result:
    """Runs a study, registers its models and writes its report. The same call resumes it.

    Args:
        study: The study file, or a mapping with its keys. Paths in a mapping are relative to the current folder.
        out: The study folder, or an s3:// address.
        overrides: Settings to change, by dotted key. None removes a key.
        overwrite: Whether to replace the results of a finished study that has changed since.
        dashboard: Whether a Ray that is started for this run serves its dashboard, on loopback.

    Returns:
        The metrics, the verdict and the URI of each registered model; or, for a grid with tasks, those of each task.

    Raises:
        InputError: If the study, its data or the folder is at fault. Its `problems` lists all that were found.
        AlzrayError: For another failure that can be explained, such as an outage of MLflow.

    Example:
        >>> result = alzray.run("study.yaml", "runs/first", {"evaluation.seed": 1})
        >>> result.metrics["models"]["best"]["auc"]["value"]
    """
    plans = check(study, overrides)
    root = lasting_folder(out)
    require_place_for_artifacts()
    study_files = [] if isinstance(study, Mapping) else [Place.of(study)]
    with Engine(root, Cache.default().place, dashboard=dashboard) as engine:
        if dashboard:
            engine.capacity()  # a small study would otherwise not start Ray at all
        if plans[0].task is None:
            result = _run_study(plans[0], root, engine, overwrite, study_files)
        else:
            result = _run_tasks(plans, root, engine, overwrite, study_files)
    engine.send_ray_files()
    return result


def _run_study(plan: Plan, place: Place, engine: Engine, overwrite: bool, study_files: list[Place]) -> Result:
    say(f"{plan.study.name}: {len(plan.cohort)} visits of {len(plan.fold_table)} subjects")
    unchanged = unchanged_result(plan, place, embedded_file())
    if unchanged:
        say("It is finished, and nothing has changed since.")
        return unchanged
    require_resources(plan, engine)
    clock = Clock()
    with claimed_folder(plan, place, overwrite, study_files) as folder:
        with clock.timing("inputs"):
            inputs = prepare_inputs(plan, folder.outputs, engine)
        fitting = Fitting.of_study(plan, inputs.prepared.visits, folder.work)
        monitor = Monitor(fitting, folder)
        with monitor.following():
            with clock.timing("search"):
                fitting.search(engine)
            with clock.timing("fit"):
                fitting.fit(engine)
            with clock.timing("stack and evaluate"):
                outcomes = stack(fitting)
                scores = evaluate(fitting, outcomes, inputs.losses, engine)
        findings = Findings(plan, inputs, fitting, outcomes, scores, folder.identity["data"])
        write_results(findings, folder.outputs)
        with clock.timing("register"):
            models = _register(findings, folder, monitor)
        verdict = _report(findings, models, clock, folder)
        folder.update(finished=True, models=models)
        note_finished(fitting, folder, verdict, embedded_file())
    return Result(place, scores.metrics, models, verdict)


def _register(findings: Findings, folder: StudyFolder, monitor: Monitor) -> dict[str, str]:
    from alzray.publishing.publish import publish  # MLflow takes a second to import, and no earlier stage waits for it

    say("Registering models")
    with monitor.finishing() as tracker:
        return publish(findings, folder, tracker)


def _report(findings: Findings, models: Mapping[str, str], clock: Clock, folder: StudyFolder) -> list[str]:
    from alzray.report.study import write_report
    from alzray.report.verdict import summary_of

    folder.note_report(write_report(findings, models, clock.seconds, folder.outputs))
    return summary_of(findings).paragraphs()


def _run_tasks(plans: list[Plan], root: Place, engine: Engine, overwrite: bool, study_files: list[Place]) -> Result:
    """Each task of a grid is a study in a subfolder. One page links them."""
    from alzray.report.study import write_index

    if read_state(root):
        raise InputError(f"{root} holds a single study, whose report a grid's would replace. Choose another --out.")
    inputs = [*study_files, *(file for plan in plans for file in plan.files_read())]
    with Outputs(root, "run", inputs, is_from_format_1=_is_our_page) as outputs:
        index = outputs.path("report.html")
        results = {}
        for plan in plans:
            task = str(plan.task)
            results[task] = _run_study(plan, lasting_folder(root / task), engine, overwrite, study_files)
        write_index(results, index)
    for plan in plans:
        renew_stamp(plan, root / str(plan.task), embedded_file())
    return Result(root, tasks=results)


def _is_our_page(file: Path) -> bool:
    return DISCLAIMER.encode() in file.read_bytes()
