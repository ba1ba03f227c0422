"""The forward and backward pass of one part of a batch."""

from __future__ import annotations

from contextlib import ExitStack

import torch
from torch import nn

from alzray.basics.device import default_device
from alzray.models.networks.batch_norm import batch_norms
from alzray.models.networks.net import Batch, Criterion, Net
from alzray.models.networks.parallel import gradients_kept_local, with_shared_gradients
from alzray.models.networks.parts import AsWholeBatch, Part
from alzray.models.networks.precision import at_precision
from alzray.models.networks.replay import Replayer
from alzray.models.networks.settings import TrainingSettings


class _Losses(nn.Module):
    """DistributedDataParallel follows only a module's `forward`."""

    def __init__(self, net: Net, criterion: Criterion) -> None:
        super().__init__()
        self.net, self.criterion = net, criterion

    def forward(self, batch: Batch, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs, losses = self.net.outputs_and_losses(batch, targets, self.criterion)
        return outputs.detach(), losses.float()


class Passes:
    """For one phase of training, with `net` in training mode."""

    def __init__(self, net: Net, criterion: Criterion, settings: TrainingSettings, workers: int) -> None:
        self._net = net
        self._losses = with_shared_gradients(_Losses(net, criterion), workers)
        self._settings = settings
        self._workers = workers
        self._dropout = torch.Generator(default_device())
        self._replayer: Replayer | None = None
        # Batch norm cannot work on a micro-batch. The memory is then saved by keeping activations on the host.
        self._keeps_on_host = bool(settings.micro_batch_size) and any(norm.training for norm in batch_norms(net))
        self.most_samples = None if self._keeps_on_host else settings.micro_batch_size

    def replay_from_now(self) -> None:
        """Where a pass is a whole step on one GPU. Each size of batch must have been run."""
        is_whole_step = self._workers == 1 and not self._settings.micro_batch_size
        if Replayer.is_in_use() and is_whole_step and self._net.is_replayable:
            self._replayer = self._replayer or Replayer(list(self._net.parameters()), self._dropout)

    def run(
        self, batch: Batch, targets: torch.Tensor, shares: torch.Tensor, part: Part, is_last: bool, dropout_seed: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Adds to the gradients, and returns the outputs and each sample's loss.

        `shares` are the samples' weights, over that of their whole batch.
        """
        self._dropout.manual_seed(dropout_seed)
        if self._replayer is None:
            return self._forward_and_back(batch, targets, shares, part, is_last)

        def step(targets: torch.Tensor, shares: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return self._forward_and_back(batch.with_tensors(inputs), targets, shares, part, is_last)

        outputs, losses = self._replayer.run(step, [targets, shares, *batch.tensors()])
        return outputs, losses

    def _forward_and_back(
        self, batch: Batch, targets: torch.Tensor, shares: torch.Tensor, part: Part, is_last: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        with ExitStack() as modes:
            if not is_last:
                modes.enter_context(gradients_kept_local(self._losses))
            if self._keeps_on_host:
                modes.enter_context(torch.autograd.graph.save_on_cpu())
            modes.enter_context(at_precision(self._settings.precision))
            modes.enter_context(AsWholeBatch(part, self._workers, self._dropout))
            outputs, losses = self._losses(batch, targets)
        counts_for = 0 if part.is_stand_in else self._workers  # the workers' gradients are averaged
        (losses @ shares * counts_for).backward()
        return outputs, losses.detach()
