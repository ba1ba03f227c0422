"""The speech paper's Conv1D network, on windows of MFCC frames."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from pydantic import Field, PositiveInt
from torch import nn

from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Logits, Net, conv_blocks
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings


class SpeechCnnSettings(TrainingSettings):
    learning_rate: float = Field(1e-3, gt=0)
    shift: float = Field(0.2, ge=0, le=1)
    noise: float = Field(0.1, ge=0)
    widths: tuple[PositiveInt, ...] = Field((32, 64, 64), min_length=1)
    dense: int = Field(64, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)


class SpeechCnnNet(Net):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, coefficients: int, outputs: int, settings: SpeechCnnSettings) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(coefficients, 1))
        self.register_buffer("spread", torch.ones(coefficients, 1))
        self.layers = nn.Sequential(
            conv_blocks(1, coefficients, settings.widths, kernel=5),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(settings.widths[-1], settings.dense),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            Logits(settings.dense, outputs),
        )

    def adapt(self, batches: Iterator[Batch]) -> None:
        moments = []
        for batch in batches:
            windows = batch.arrays[0][:, 0]
            moments.append(torch.stack([windows.mean(dim=2), windows.square().mean(dim=2)], dim=1))
        mean, mean_square = torch.cat(moments).mean(dim=0)
        self.mean[:, 0] = mean
        self.spread[:, 0] = (mean_square - mean**2).clamp(min=1e-6).sqrt()

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.layers((batch.arrays[0][:, 0] - self.mean) / self.spread)


class SpeechCnn(Network):
    version = 1
    Settings = SpeechCnnSettings
    takes = Form.SERIES

    def build(self, fresh: bool) -> Net:
        return SpeechCnnNet(self.shapes[0][1], self.outputs, self.settings)


FAMILY = SpeechCnn
