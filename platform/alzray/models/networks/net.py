"""The module that a network family builds, and the layers that several of them use."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from alzray.models.networks.settings import TrainingSettings

Criterion = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # logits and labels to a loss per sample


@dataclass(frozen=True)
class Batch:
    arrays: list[torch.Tensor]  # one (batch, channels, ...) per array input
    table: torch.Tensor | None = None

    def tensors(self) -> list[torch.Tensor]:
        return self.arrays if self.table is None else [*self.arrays, self.table]

    def with_tensors(self, tensors: Sequence[torch.Tensor]) -> Batch:
        """A batch of the same kind, from what `tensors` gives."""
        return Batch(list(tensors)) if self.table is None else Batch(list(tensors[:-1]), tensors[-1])


class Net(nn.Module):
    # True if its passes launch the same kernels whatever the values, and never wait for one. A GPU then replays them.
    is_replayable = False

    def forward(self, batch: Batch) -> torch.Tensor:
        """(batch, outputs), such as the classes' logits."""
        raise NotImplementedError

    def outputs_and_losses(
        self, batch: Batch, targets: torch.Tensor, criterion: Criterion
    ) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self(batch)
        return outputs, criterion(outputs, targets)

    def adapt(self, batches: Iterator[Batch]) -> None:
        """Learns what is not learnt by gradient, such as a crop window, from the training samples."""

    def insights(self, batch: Batch) -> dict[str, torch.Tensor]:
        """What the network can show of its own reasoning, per sample."""
        return {}

    def optimizer(self, parameters: list[nn.Parameter], settings: TrainingSettings) -> torch.optim.Optimizer:
        rate, decay = settings.learning_rate, settings.weight_decay
        if settings.optimizer == "rmsprop":
            return torch.optim.RMSprop(parameters, rate, alpha=0.9, weight_decay=decay)
        kind = torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam
        return kind(parameters, rate, weight_decay=decay, fused=True)

    def phases(self, settings: Any) -> Iterator[TrainingSettings]:
        """Readies the network for each stretch of training in turn, and yields that stretch's settings."""
        yield settings


class Logits(nn.Linear):
    """The output layer. Two classes take one output, as in the papers; the first class's logit is then 0."""

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__(features, 1 if outputs == 2 else outputs)
        self.is_padded = outputs == 2
        if outputs == 1:  # a number starts from its mean; a wild start can switch off every unit before this layer
            nn.init.zeros_(self.weight)
            nn.init.zeros_(self.bias)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        logits = super().forward(input)
        return F.pad(logits, (1, 0)) if self.is_padded else logits


def conv_blocks(
    dimensions: int, channels: int, widths: tuple[int, ...], kernel: int = 3, norm: bool = True
) -> nn.Sequential:
    """Per width: convolution, halving max pooling, ReLU and batch norm."""
    convolution, pooling, batch_norm = {
        1: (nn.Conv1d, nn.MaxPool1d, nn.BatchNorm1d),
        2: (nn.Conv2d, nn.MaxPool2d, nn.BatchNorm2d),
        3: (nn.Conv3d, nn.MaxPool3d, nn.BatchNorm3d),
    }[dimensions]
    layers: list[nn.Module] = []
    for width in widths:
        # ReLU commutes with max pooling, and after it has far fewer values to touch.
        layers += [convolution(channels, width, kernel, padding=kernel // 2), pooling(2, ceil_mode=True), nn.ReLU()]
        if norm:
            layers.append(batch_norm(width))
        channels = width
    return nn.Sequential(*layers)


def halved(side: int, times: int) -> int:
    return math.ceil(side / 2**times)


def resized(pictures: torch.Tensor, side: int) -> torch.Tensor:
    """(channels, rows, columns) as a square from 0 to 1."""
    square = F.interpolate(pictures[None], (side, side), mode="bilinear", antialias=True)[0]
    return (square - square.min()) / (square.max() - square.min()).clamp(min=1e-12)
