"""A study's runs in MLflow: one for the study, and below it one for each model and one for each model's trials.

Only settings and aggregate figures are logged. Participants' ids and predictions stay in the study folder.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from alzray.basics.digests import digest
from alzray.registry.store import artifact_location, open_client

_KEY, _STUDY, _RESULT = "alzray.key", "alzray.study_key", "alzray.result"
_CHOSEN = "chosen"
_FOR_MODELS_AND_NOT_TRACES = {"mlflow.experimentKind": "custom_model_development"}
_MOST_PARAM_CHARACTERS = 500
_MOST_NOTE_CHARACTERS = 5000


class Tracker:
    """Runs are found again by key, so logging the same thing twice, as a resumed study does, adds nothing."""

    def __init__(self, study: str, study_key: str, score_key: str) -> None:
        self.client = open_client()
        self._study_key = study_key
        self._experiment = self._experiment_id(study)
        self._runs: dict[str, str] = {}
        self._finished: set[str] = set()
        self._running: set[str] = set()
        self._results: dict[str, str] = {}  # for each run with held-out figures, the fingerprint of their model
        self._chosen: set[str] = set()  # by an earlier run of the study
        self._ended_ms: dict[str, int] = {}
        self._logged_epochs: dict[str, int] = {}
        for run in self._earlier_runs():
            run_id = run.info.run_id
            self._runs[run.data.tags[_KEY]] = run_id
            self._logged_epochs[run_id] = int(run.data.metrics.get("epoch", 0))
            if run.info.status == "FINISHED":
                self._finished.add(run_id)
            if run.info.status == "RUNNING":
                self._running.add(run_id)
            if run.data.tags.get(_CHOSEN) == "true":
                self._chosen.add(run_id)
            if score_key in run.data.metrics:
                self._results[run_id] = run.data.tags.get(_RESULT, "")
        self.study_run = self.run("study", study, None)

    def run(
        self, key: str, name: str, parent: str | None, tags: Mapping[str, str] | None = None, seconds: float = 0
    ) -> str:
        """The run with this key, which is made if there is none. `seconds` is its length, if it is over already."""
        key = digest(key)
        if key not in self._runs:
            tags = {**(tags or {}), _KEY: key, _STUDY: self._study_key}
            if parent:
                tags["mlflow.parentRunId"] = parent
            begun_ms = int((time.time() - seconds) * 1000)
            self._runs[key] = self.client.create_run(self._experiment, begun_ms, tags, name).info.run_id
            self._running.add(self._runs[key])
            if seconds:
                self._ended_ms[self._runs[key]] = begun_ms + round(seconds * 1000)
        return self._runs[key]

    def work_run(self, model: str) -> str:
        """The parent of a model's trials and fits. The model's own run is made last, so MLflow lists it first."""
        return self.run(f"work {model}", f"{model}: trials and fits", self.study_run)

    def describe(self, run: str, markdown: str) -> None:
        self.client.set_tag(run, "mlflow.note.content", markdown[:_MOST_NOTE_CHARACTERS])

    def model_run(self, model: str) -> str:
        return self.run(f"model {model}", model, self.study_run)

    def result_run(self, model: str, fingerprint: str) -> str:
        """The run for a version's figures. Those of an extended study leave the earlier version's run alone."""
        run = self.model_run(model)
        if self._results.get(run, fingerprint) != fingerprint:
            run = self.run(f"model {model} {fingerprint}", model, self.study_run)
        self.client.set_tag(run, _RESULT, fingerprint)
        return run

    def mark(self, key: str, is_chosen: bool) -> None:
        """A longer search may drop a trial that was chosen before."""
        run = self._runs[digest(key)]
        if is_chosen != (run in self._chosen):
            self.client.set_tag(run, _CHOSEN, str(is_chosen).lower())

    def is_finished(self, run: str) -> bool:
        return run in self._finished

    def log(
        self, run: str, params: Mapping[str, Any], metrics: Mapping[str, float | None], tags: Mapping[str, str]
    ) -> None:
        self.client.log_batch(
            run,
            metrics=list(_metrics(metrics, 0)),
            params=[Param(key, str(value)[:_MOST_PARAM_CHARACTERS]) for key, value in params.items()],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )

    def log_curve(self, run: str, curve: list[dict[str, float]]) -> None:
        start = self._logged_epochs.get(run, 0)
        points: list[Metric] = []
        for epoch, point in enumerate(curve[start:], start + 1):
            points += _metrics(point | {"epoch": epoch}, epoch)
        if points:
            self.client.log_batch(run, metrics=points)
            self._logged_epochs[run] = len(curve)

    def end(self, run: str) -> None:
        self.client.set_terminated(run, "FINISHED", self._ended_ms.pop(run, None))
        self._finished.add(run)
        self._running.discard(run)

    def end_running(self, status: str) -> None:
        """Ends the runs that are still open, the study's own first, since a job that is stopped has only seconds."""
        for run in sorted(self._running.copy(), key=lambda run: run != self.study_run):
            self.client.set_terminated(run, status)
            self._running.discard(run)

    def _earlier_runs(self) -> Iterator[Run]:
        of_this_study = f"tags.`{_STUDY}` = '{self._study_key}'"
        page = self.client.search_runs([self._experiment], of_this_study)
        yield from page
        while page.token:
            page = self.client.search_runs([self._experiment], of_this_study, page_token=page.token)
            yield from page

    def _experiment_id(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            try:
                return str(self.client.create_experiment(name, artifact_location(name), _FOR_MODELS_AND_NOT_TRACES))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                return self._experiment_id(name)
        if found.lifecycle_stage == "deleted":  # MLflow keeps a deleted experiment's name taken
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def _metrics(values: Mapping[str, float | None], step: int) -> Iterable[Metric]:
    now = int(time.time() * 1000)
    return (Metric(key, float(value), now, step) for key, value in values.items() if value is not None)
