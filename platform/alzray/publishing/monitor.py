"""Copies trials and learning curves to MLflow and TensorBoard while a study runs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from alzray.basics.files import read_json
from alzray.basics.progress import say
from alzray.models.own_code import without_folder
from alzray.report.tensorboard import Board
from alzray.search.fits import Fit
from alzray.stages.fitting import Fitting
from alzray.store.addresses import refreshed

if TYPE_CHECKING:
    from alzray.registry.tracking import Tracker

_EVERY_S = 3
_LAST_WORD_S = 10


class Monitor:
    def __init__(self, study: str, study_key: str, board_folder: Path) -> None:
        self._study, self._study_key, self._board = study, study_key, Board(board_folder)
        self._tracker: Tracker | None = None
        self._settled: set[Path] = set()

    @property
    def tracker(self) -> Tracker:
        from alzray.registry.tracking import Tracker

        self._tracker = self._tracker or Tracker(self._study, self._study_key)
        return self._tracker

    @contextmanager
    def following(self, fitting: Fitting) -> Iterator[None]:
        """An outage of MLflow does not stop the fits: `sync` catches up afterwards, and fails if it cannot."""
        finished = threading.Event()

        def follow() -> None:
            warned = False
            while not finished.wait(_EVERY_S):
                try:
                    self.sync(fitting, finished)
                except Exception as error:
                    if not warned:
                        say(
                            f"MLflow is not being updated ({type(error).__name__}). The study goes on, and tries again."
                        )
                    warned = True

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        with self.ending_runs_on_failure():
            try:
                yield
            finally:
                finished.set()
                thread.join(_LAST_WORD_S)
        thread.join()

    @contextmanager
    def ending_runs_on_failure(self) -> Iterator[None]:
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
            self.tracker.end_running(status)
        except Exception as error:
            say(f"MLflow could not be told that the study has stopped ({type(error).__name__}).")

    def sync(self, fitting: Fitting, stop: threading.Event | None = None) -> None:
        for work in fitting.work:
            for trial, result in list(work.sweep.finished) if work.sweep else []:
                if trial.file in self._settled:
                    continue
                if stop and stop.is_set():
                    return
                name = f"fold {trial.split} trial {trial.number}"
                params = {"family": without_folder(trial.recipe.family), **trial.recipe.params}
                self._board.trial(trial.model, trial.split, trial.number, result.score)
                run = self.tracker.run(trial.file.name, name, self.tracker.model_run(work.model))
                if not self.tracker.is_finished(run):
                    # An error's text can quote participants' values, so only its kind leaves the study folder.
                    tags = {"state": result.state, "fold": trial.split, "error": result.error.partition(":")[0]}
                    self.tracker.log(run, params, {"inner_auc": result.score, "seconds": result.seconds}, tags)
                    self.tracker.end(run)
                self._settled.add(trial.file)
            for fit in work.network_fits():
                if fit.folder not in self._settled:
                    self._sync_curve(work.model, fit)

    def _sync_curve(self, model: str, fit: Fit) -> None:
        done, curve = fit.is_done, []
        with suppress(FileNotFoundError):  # not started, or finishing just now
            curve = (fit.facts() if done else read_json(refreshed(fit.live_curve)))["curve"]
        if curve:
            self._board.curve(fit.title, curve)
            run = self.tracker.run(fit.folder.name, fit.title.removeprefix(f"{model} "), self.tracker.model_run(model))
            self.tracker.log_curve(run, curve)
            if done:
                self.tracker.end(run)
                self._settled.add(fit.folder)
