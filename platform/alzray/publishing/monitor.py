"""Copies trials and learning curves to MLflow and TensorBoard while a study runs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from alzray.basics.digests import digest
from alzray.basics.progress import say
from alzray.models.catalogue import is_network
from alzray.models.fits import Fit, finished_fits, running_fits
from alzray.models.own_code import without_folder
from alzray.publishing.tensorboard import Board
from alzray.registry.store import explained
from alzray.search.trials import Trial, TrialResult
from alzray.stages.fitting import Fitting
from alzray.study.folder import StudyFolder

if TYPE_CHECKING:
    from alzray.registry.tracking import Tracker

_EVERY_S = 1
_EVERY_S_WITH_NETWORKS = 3  # each look then lists their records, which may be on S3
_LAST_WORD_S = 10


class Monitor:
    def __init__(self, fitting: Fitting, folder: StudyFolder) -> None:
        self._fitting = fitting
        self._folder = folder
        self._score = fitting.plan.target.score
        self._events = folder.place.path / "tensorboard"
        self._board = Board(self._events)
        self._has_networks = any(is_network(work.recipe.family) for work in fitting.work)
        self._tracker: Tracker | None = None
        self._copied: set[str] = set()  # the keys of the trials and fits that will not change again

    @contextmanager
    def following(self) -> Iterator[None]:
        """An outage of MLflow does not stop the fits. `finishing` catches up afterwards, and fails if it cannot."""
        # It silences a warning as it is imported. In the other thread, a fit's `catch_warnings` could undo that.
        import requests  # noqa: F401

        finished = threading.Event()
        thread = threading.Thread(target=self._follow, args=(finished,), daemon=True)
        thread.start()
        with self._ending_runs_on_failure():
            try:
                yield
            finally:
                finished.set()
                thread.join(_LAST_WORD_S)
        thread.join()

    @contextmanager
    def finishing(self) -> Iterator[Tracker]:
        """Copies what is left, and yields the tracker for the study's results."""
        remedy = f"The results are in {self._folder.place}; run the same command again to register them."
        with self._ending_runs_on_failure(), explained(remedy):
            self._copy(stop=threading.Event())
            self._mark_chosen_trials()
            if self._events.is_dir():
                (self._folder.place / "tensorboard.zip").send_packed(self._events)
            yield self._connected()

    def _connected(self) -> Tracker:
        from alzray.registry.tracking import Tracker

        if self._tracker is None:
            study_key = digest(self._folder.identity, str(self._folder.place))
            self._tracker = Tracker(self._fitting.plan.study.name, study_key, self._score.key)
        return self._tracker

    def _follow(self, finished: threading.Event) -> None:
        has_warned = False
        pause_s = 0  # MLflow is then imported while the workers start
        while not finished.wait(pause_s):
            pause_s = _EVERY_S_WITH_NETWORKS if self._has_networks else _EVERY_S
            try:
                self._copy(stop=finished)
            except Exception as error:
                if not has_warned:
                    say(f"MLflow is not being updated ({type(error).__name__}). The study goes on, and tries again.")
                has_warned = True

    @contextmanager
    def _ending_runs_on_failure(self) -> Iterator[None]:
        """A study that has stopped must not show as running. If MLflow is down, that is not waited for."""
        try:
            yield
        except BaseException as error:
            if self._tracker:
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                ending = threading.Thread(target=self._end_runs, args=(status,), daemon=True)
                ending.start()
                ending.join(_LAST_WORD_S)
            raise

    def _end_runs(self, status: str) -> None:
        try:
            self._connected().end_running(status)
        except Exception as error:
            say(f"MLflow could not be told that the study has stopped ({type(error).__name__}).")

    def _copy(self, stop: threading.Event) -> None:
        self._connected()
        begun = finished_fits(self._folder.work) | running_fits(self._folder.work) if self._has_networks else set()
        for work in self._fitting.work:
            finished_trials = list(work.sweep.finished) if work.sweep else []
            for trial, result in finished_trials:
                if stop.is_set():
                    return
                if trial.key not in self._copied:
                    self._copy_trial(trial, result)
            for fit in work.network_fits():
                if fit.key in begun and fit.key not in self._copied:
                    self._copy_curve(work.model, fit)

    def _mark_chosen_trials(self) -> None:
        for work in self._fitting.work:
            chosen = {trial.key for trial in work.chosen}
            for trial in work.sweep.trials() if work.sweep else []:
                self._connected().mark(trial.key, is_chosen=trial.key in chosen)

    def _copy_trial(self, trial: Trial, result: TrialResult) -> None:
        if result.score is not None:
            self._board.trial(trial.model, trial.split, trial.number, {self._score.inner_key: result.score})
        tracker = self._connected()
        tags = {"state": result.state, "fold": trial.split, "model": trial.model}
        if result.error:  # its text can quote participants' values, so only its kind leaves the study folder
            tags["error"] = result.error.partition(":")[0]
        title = f"{trial.model} fold {trial.split} trial {trial.number}"
        run = tracker.run(trial.key, title, tracker.work_run(trial.model), tags, result.seconds)
        if not tracker.is_finished(run):
            params = {"family": without_folder(trial.recipe.family), **trial.recipe.params}
            figures = {self._score.inner_key: result.score, "seconds": result.seconds}
            tracker.log(run, params, figures, {})
            tracker.end(run)
        self._copied.add(trial.key)

    def _copy_curve(self, model: str, fit: Fit) -> None:
        is_done = fit.is_done
        curve = fit.facts()["curve"] if is_done else fit.curve_so_far()
        if not curve:  # it has not started, or is finishing just now
            return
        self._board.curve(fit.title, curve)
        tracker = self._connected()
        run = tracker.run(fit.key, fit.title, tracker.work_run(model))
        tracker.log_curve(run, curve)
        if is_done:
            tracker.end(run)
            self._copied.add(fit.key)
