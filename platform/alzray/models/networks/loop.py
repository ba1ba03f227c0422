"""The one training loop, on any number of workers.

Every worker knows each whole batch and takes its own part of it. Losses are divided by the weight of the whole batch,
and batch norm and dropout act on the whole batch, so the update does not depend on the number of workers.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from alzray.basics.device import default_device
from alzray.basics.errors import AlzrayError
from alzray.basics.files import atomic
from alzray.models.contract import Curve, Watch
from alzray.models.networks.batch_norm import EVENLY_AVERAGED_BATCHES, quick_running_statistics
from alzray.models.networks.net import Criterion, Net
from alzray.models.networks.parallel import summed
from alzray.models.networks.parts import own_parts
from alzray.models.networks.passes import Passes
from alzray.models.networks.resident import RESIDENT
from alzray.models.networks.samples import Dataset, Samples, by_batch, in_batches
from alzray.models.networks.settings import TrainingSettings

Hits = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # outputs and targets to whether each is right

_PLATEAU_EPOCHS = 3
_PLATEAU_FACTOR = 0.5
_FIRST_CHECKPOINT_S = 5  # about twenty times as long as it takes to store a ResNet-18
_CHECKPOINT_SHARE = 0.05  # of the time; epochs far shorter than a save are not each saved


@dataclass
class _Progress:
    phase: int = 0
    epoch: int = 0  # within the phase
    stale_epochs: int = 0
    rate_scale: float = 1.0
    best_loss: float = math.inf
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    curve: Curve = field(default_factory=list)

    def out_of_patience(self, settings: TrainingSettings) -> bool:
        return settings.patience > 0 and self.stale_epochs >= settings.patience

    def learning_rate(self, settings: TrainingSettings) -> float:
        if settings.schedule == "cosine":
            return settings.learning_rate * ((1 + math.cos(math.pi * self.epoch / settings.epochs)) / 2)
        if settings.schedule == "exponential":
            return settings.learning_rate * settings.decay**self.epoch
        return settings.learning_rate * self.rate_scale

    def start_next_phase(self) -> None:
        self.phase += 1
        self.epoch = 0
        self.stale_epochs = 0
        self.rate_scale = 1.0


class _Tally:
    """An epoch's loss and accuracy, kept on the device until its end."""

    def __init__(self, hits: Hits | None) -> None:
        self._hits = hits
        self._sums = torch.zeros(2, device=default_device())

    def add(self, weighted_loss: torch.Tensor, outputs: torch.Tensor, targets: torch.Tensor) -> None:
        self._sums[0] += weighted_loss
        if self._hits:
            self._sums[1] += self._hits(outputs, targets).sum()

    def means(self, data: Dataset, workers: int, prefix: str = "") -> dict[str, float]:
        loss, hits = summed(self._sums, workers).tolist()
        means = {f"{prefix}loss": loss / float(data.weights.sum())}
        if self._hits:  # in MLflow, plain "accuracy" is the held-out one
            means[f"{prefix or 'training_'}accuracy"] = hits / len(data)
        return means


@dataclass(frozen=True)
class Monitored:
    """What a search compares its trials by, and so the same whatever loss each of them is trained with."""

    samples: Samples
    criterion: Criterion


@dataclass
class Loop:
    net: Net
    training: Dataset
    validation: Samples | None
    criterion: Criterion
    seed: int
    watch: Watch
    monitored: Monitored | None = None
    sample_shapes: Sequence[Sequence[int]] = ()
    hits: Hits | None = None

    def run(self, settings: TrainingSettings) -> Curve:
        """Trains `net` in place and returns the learning curve. With `patience`, the best epoch's weights are kept."""
        stored = self._stored()
        progress = _Progress(**stored["progress"]) if stored else _Progress()
        if stored:
            self.net.load_state_dict(stored["weights"])
        with quick_running_statistics(self.net):
            for phase, phase_settings in enumerate(self.net.phases(settings)):
                if phase == progress.phase:
                    self._run_phase(phase_settings, progress, stored.pop("optimizer", None))
                    progress.start_next_phase()
        self.net.zero_grad()
        self.net.eval()
        return progress.curve

    def _run_phase(self, settings: TrainingSettings, progress: _Progress, optimizer_state: Any) -> None:
        parameters = [parameter for parameter in self.net.parameters() if parameter.requires_grad]
        optimizer = self.net.optimizer(parameters, settings)
        passes = Passes(self.net.train(), self.criterion, settings, self.watch.workers)
        if optimizer_state:
            optimizer.load_state_dict(optimizer_state)
        footprint = self._footprint(settings)
        RESIDENT.make_way_for(footprint)
        steps = 0
        next_save = time.monotonic() + _FIRST_CHECKPOINT_S
        while progress.epoch < settings.epochs and not progress.out_of_patience(settings):
            rate = progress.learning_rate(settings)
            for group in optimizer.param_groups:
                group["lr"] = rate
            if steps >= EVENLY_AVERAGED_BATCHES and RESIDENT.has_room_for_two_steps_of(footprint):
                passes.replay_from_now()
            point = self._epoch(settings, len(progress.curve), optimizer, passes) | {"learning_rate": rate}
            steps += _steps_per_epoch(self.training, settings)
            if not math.isfinite(point["loss"]):
                raise AlzrayError(f"training diverged in epoch {len(progress.curve) + 1}; lower `learning_rate`.")
            if self.validation:
                point |= self._validated(self.validation, self.criterion, settings, "validation_")
                self._note_validation(point["validation_loss"], settings, progress)
            if self.monitored:
                point |= self._validated(self.monitored.samples, self.monitored.criterion, settings, "monitored_")
            progress.epoch += 1
            progress.curve.append(point)
            if time.monotonic() >= next_save:
                started = time.monotonic()
                self._store(progress, optimizer)
                next_save = started + (time.monotonic() - started) / _CHECKPOINT_SHARE
            if self.watch.on_epoch:
                self.watch.on_epoch(progress.curve)
        if progress.best_weights:
            self.net.load_state_dict(progress.best_weights)

    def _footprint(self, settings: TrainingSettings) -> str:
        """All that decides how much memory a step takes."""
        parameters = [(parameter.shape, parameter.requires_grad) for parameter in self.net.parameters()]
        return repr([parameters, self.sample_shapes, pass_size(settings, self.watch.workers), settings.precision])

    def _epoch(
        self, settings: TrainingSettings, epoch: int, optimizer: torch.optim.Optimizer, passes: Passes
    ) -> dict[str, float]:
        rank, workers, data = self.watch.rank, self.watch.workers, self.training
        draw = np.random.default_rng([self.seed, epoch])
        order = draw.permutation(len(data))
        seeds = draw.integers(2**31, size=len(data))
        torch.manual_seed(int(draw.integers(2**31)) + rank)  # for a user's own random layers; a resumed fit repeats it
        self.net.train()
        batches = np.array_split(order, _steps_per_epoch(data, settings))
        steps = [(batch, own_parts(len(batch), rank, workers, passes.most_samples)) for batch in batches]
        own_rows = [batch[part.rows] for batch, parts in steps for part in parts]
        loaded = data.augmented_stream(own_rows, seeds)
        weights = iter(by_batch(data.weights.astype(np.float32), own_rows))
        mean_weight = float(data.weights.mean())
        tally = _Tally(self.hits)
        footprint = self._footprint(settings)
        for batch, parts in steps:
            optimizer.zero_grad()
            dropout_seed = int(draw.integers(2**31))
            for part in parts:
                inputs, targets = next(loaded)
                own_weights = next(weights)
                # By the batch's own weights, one without the rare class would count in full.
                shares = own_weights / (len(batch) * mean_weight)
                outputs, losses = passes.run(inputs, targets, shares, part, part is parts[-1], dropout_seed)
                if not part.is_stand_in:
                    tally.add(losses @ own_weights, outputs, targets)
            optimizer.step()
            RESIDENT.note_step_of(footprint)
        return tally.means(data, workers)

    @torch.no_grad()
    def _validated(
        self, data: Samples, criterion: Criterion, settings: TrainingSettings, prefix: str
    ) -> dict[str, float]:
        self.net.eval()
        own = np.arange(self.watch.rank, len(data), self.watch.workers)
        batches = in_batches(own, pass_size(settings, self.watch.workers))
        tally = _Tally(self.hits)
        weights = by_batch(data.weights.astype(np.float32), batches)
        for own_weights, (inputs, targets) in zip(weights, data.stream(batches), strict=True):
            outputs = self.net(inputs)
            tally.add(criterion(outputs, targets) @ own_weights, outputs, targets)
        return tally.means(data, self.watch.workers, prefix)

    def _note_validation(self, loss: float, settings: TrainingSettings, progress: _Progress) -> None:
        if loss < progress.best_loss:
            progress.stale_epochs = 0
            progress.best_loss = loss
            if settings.patience:
                progress.best_weights = {key: value.clone() for key, value in self.net.state_dict().items()}
            return
        progress.stale_epochs += 1
        if settings.schedule == "plateau" and progress.stale_epochs % _PLATEAU_EPOCHS == 0:
            progress.rate_scale *= _PLATEAU_FACTOR

    def _stored(self) -> dict[str, Any]:
        path = self.watch.checkpoint
        if path is None or not path.is_file():
            return {}
        return dict(torch.load(path, "cpu", weights_only=True))

    def _store(self, progress: _Progress, optimizer: torch.optim.Optimizer) -> None:
        if self.watch.checkpoint and self.watch.rank == 0:
            state = {"progress": vars(progress), "weights": self.net.state_dict(), "optimizer": optimizer.state_dict()}
            with atomic(self.watch.checkpoint) as draft, draft.open("wb") as file:
                torch.save(state, file)
            if self.watch.on_checkpoint:
                self.watch.on_checkpoint()


def pass_size(settings: TrainingSettings, workers: int = 1) -> int:
    """How many samples one worker puts through the network at a time."""
    return settings.micro_batch_size or math.ceil(settings.batch_size / workers)


def _steps_per_epoch(data: Dataset, settings: TrainingSettings) -> int:
    return math.ceil(len(data) / settings.batch_size)
