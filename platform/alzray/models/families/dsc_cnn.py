"""DSC-CNN: a 3D ResNet and a clinical encoder, joined by bilinear attention, with class prototypes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import nn
from torch.nn import functional as F

from alzray.cohort.visits import Form
from alzray.models.contract import Recipe
from alzray.models.networks.net import Batch, Criterion, Net
from alzray.models.networks.network import Network
from alzray.models.networks.resnet3d import NonLocalBlock, ResNet3d
from alzray.models.networks.settings import Schedule, TrainingSettings

_CLINICAL, _RANK = 16, 32


class DscSettings(TrainingSettings):
    batch_size: int = Field(8, ge=1)
    optimizer: Literal["adam", "adamw", "rmsprop"] = "adamw"
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(1e-4, ge=0)
    schedule: Schedule = "cosine"
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    focal_weight: float = Field(1.0, ge=0)
    rotate_degrees: float | tuple[float, ...] = 10.0
    elastic: float = Field(0.015, ge=0, le=0.25)
    intensity: float = Field(0.1, ge=0, le=1)
    widths: tuple[PositiveInt, ...] = Field((32, 64, 128, 256), min_length=2)
    blocks: tuple[PositiveInt, ...] = (2, 2, 2, 2)
    feature_masking: float = Field(0.1, ge=0, lt=1)
    prototype_weight: float = Field(0.2, ge=0)
    clinical: bool = True  # these three are the paper's ablations
    fusion: Literal["bilinear", "concatenate"] = "bilinear"
    attention: bool = True

    @model_validator(mode="after")
    def _has_blocks_per_stage(self) -> Self:
        if len(self.blocks) != len(self.widths):
            raise ValueError(f"`blocks` needs a count for each of the {len(self.widths)} `widths`.")
        return self

    def unused(self, recipe: Recipe) -> set[str]:
        if self.clinical and len(recipe.inputs) > 1:
            return super().unused(recipe)
        return super().unused(recipe) | {"clinical", "fusion", "feature_masking", "prototype_weight"}


class BilinearAttention(nn.Module):
    """Weighs each of the joined features by a low-rank bilinear form of the two embeddings."""

    def __init__(self, first: int, second: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(first, _RANK), nn.Linear(second, _RANK)
        self.gate = nn.Linear(_RANK, first + second)

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        return 2 * torch.sigmoid(self.gate(self.first(first).tanh() * self.second(second).tanh()))


class DscNet(Net):
    is_replayable = True

    def __init__(self, table_width: int, outputs: int, has_prototypes: bool, settings: DscSettings) -> None:
        super().__init__()
        self.settings = settings
        self.imaging = ResNet3d(settings.widths, settings.blocks, settings.attention)
        self.has_clinical = settings.clinical and table_width > 0
        self.has_prototypes = self.has_clinical and has_prototypes
        features = settings.widths[-1]
        if self.has_clinical:
            features += _CLINICAL
            self.clinical = nn.Sequential(
                *(nn.Linear(table_width, 64), nn.BatchNorm1d(64), nn.ReLU()),
                *(nn.Linear(64, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.3)),
                *(nn.Linear(32, _CLINICAL), nn.ReLU()),
            )
            if has_prototypes:
                self.prototypes = nn.Parameter(0.5 * torch.rand(outputs, _CLINICAL))
            self.fusion = BilinearAttention(settings.widths[-1], _CLINICAL) if settings.fusion == "bilinear" else None
        self.head = nn.Sequential(
            nn.Linear(features, 128),
            nn.ReLU(),
            nn.Dropout(0.4),
            nn.Linear(128, 64),
            nn.ReLU(),
            nn.Linear(64, outputs),
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        return self._logits_and_closeness(batch)[0]

    def outputs_and_losses(
        self, batch: Batch, targets: torch.Tensor, criterion: Criterion
    ) -> tuple[torch.Tensor, torch.Tensor]:
        logits, closeness = self._logits_and_closeness(batch)
        losses = criterion(logits, targets)
        if closeness is None:
            return logits, losses
        return logits, losses + self.settings.prototype_weight * criterion(closeness, targets)

    def insights(self, batch: Batch) -> dict[str, torch.Tensor]:
        """`attention` on the input's grid, where 1 is an even share, and `prototype_distance` to each class."""
        found = {}
        volumes = batch.arrays[0]
        if isinstance(self.imaging.attention, NonLocalBlock):
            coarse = self.imaging.attention.received(self.imaging.early(volumes))
            found["attention"] = on_the_inputs_grid(coarse, 2 ** len(self.settings.widths), volumes.shape[2:])
        if self.has_prototypes:
            found["prototype_distance"] = self.prototype_distances(self.clinical(batch.table))
        return found

    def prototype_distances(self, embedding: torch.Tensor) -> torch.Tensor:
        return (embedding[:, None] - self.prototypes).square().mean(dim=2)

    def _logits_and_closeness(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor | None]:
        imaging = self.imaging(batch.arrays[0])
        table = batch.table
        if table is None or not self.has_clinical:
            return self.head(imaging), None
        if self.training:  # a masked feature reads as the cohort's mean, much as a missing one does
            table = F.dropout(table, self.settings.feature_masking) * (1 - self.settings.feature_masking)
        clinical = self.clinical(table)
        joined = torch.cat([imaging, clinical], dim=1)
        if self.fusion:
            joined = joined * self.fusion(imaging, clinical)
        if not self.has_prototypes:
            return self.head(joined), None
        closeness = -self.prototype_distances(clinical)
        return self.head(joined) + closeness, closeness


def on_the_inputs_grid(coarse: torch.Tensor, stride: int, shape: Sequence[int]) -> torch.Tensor:
    """Cell i of (batch, X, Y, Z) is centred on voxel `stride * i`, so the cells stop short of the far ends."""
    covered = [(cells - 1) * stride + 1 for cells in coarse.shape[1:]]
    enlarged = F.interpolate(coarse[:, None], covered, mode="trilinear", align_corners=True)
    x, y, z = (whole - part for whole, part in zip(shape, covered, strict=True))
    return F.pad(enlarged, (0, z, 0, y, 0, x), mode="replicate")[:, 0]


class DscCnn(Network):
    version = 1
    Settings = DscSettings
    takes = Form.VOLUME

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        arrays = [form for form in forms if form not in (Form.TABLE, Form.VECTOR)]
        return "" if arrays == [Form.VOLUME] else "one input that gives a volume, and any number of tables and vectors"

    def build(self, fresh: bool) -> Net:
        table_width = self.shapes[1][0] if self.encoder else 0
        has_an_output_per_stratum = self.outputs == len(self.recipe.target.stratum_names) > 1
        return DscNet(table_width, self.outputs, has_an_output_per_stratum, self.settings)


FAMILY = DscCnn
