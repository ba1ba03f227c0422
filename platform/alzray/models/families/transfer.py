"""An ImageNet network from timm: frozen under a new output layer, then with its last quarter unfrozen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Self

import timm
import torch
from pydantic import Field, field_validator
from torch import nn

from alzray.basics.digests import content_digest
from alzray.basics.errors import PassingError, did_you_mean
from alzray.cohort.visits import Form, Visits
from alzray.models.contract import Recipe
from alzray.models.networks.net import Batch, Logits, Net, resized
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings
from alzray.store.place import Place


class TransferSettings(TrainingSettings):
    learning_rate: float = Field(1e-3, gt=0)
    backbone: str = "mobilenetv2_100.ra_in1k"
    weights: str | None = None  # a .safetensors file for `backbone`, in place of the download from the hub
    side: int = Field(224, ge=32)
    dense: int = Field(0, ge=0)  # the width of a layer on the flattened maps; with 0, they are pooled instead
    fine_tune_epochs: int = Field(0, ge=0)
    fine_tune_rate: float = Field(1e-5, gt=0)

    @field_validator("backbone")
    @classmethod
    def _is_in_timm(cls, name: str) -> str:
        name = name.removeprefix("timm/")
        if not timm.is_model_pretrained(name):
            raise ValueError(f"timm has no pretrained '{name}'. {did_you_mean(name, timm.list_pretrained())}")
        return name

    def unused(self, recipe: Recipe) -> set[str]:
        unused = super().unused(recipe) | {"weights"}
        if not self.fine_tune_epochs:
            unused |= {"fine_tune_epochs", "fine_tune_rate"}
        if not self.dense:
            unused.add("dense")
        return unused


class TransferNet(Net):
    mean: torch.Tensor
    spread: torch.Tensor

    def __init__(self, settings: TransferSettings, outputs: int, fresh: bool) -> None:
        super().__init__()
        overlay = {"file": str(Place.of(settings.weights).fetch())} if settings.weights and fresh else None
        try:
            backbone: Any = timm.create_model(
                settings.backbone, pretrained=fresh, pretrained_cfg_overlay=overlay, num_classes=0
            )
        except (OSError, RuntimeError) as error:
            raise PassingError(
                f"the weights of {settings.backbone} could not be loaded ({str(error).splitlines()[0]}). "
                "Connect to the Hugging Face hub, or set `weights` to a downloaded .safetensors file."
            ) from None
        self.backbone = backbone.requires_grad_(False)
        config = timm.data.resolve_model_data_config(backbone)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1))
        self.register_buffer("spread", torch.tensor(config["std"]).view(3, 1, 1))
        self.dense: nn.Module | None = None
        if settings.dense:
            maps = backbone.eval().forward_features(torch.zeros(1, 3, settings.side, settings.side))
            self.dense = nn.Sequential(nn.Flatten(), nn.Linear(maps.numel(), settings.dense), nn.ReLU())
        self.output = Logits(settings.dense or int(backbone.head_hidden_size), outputs)
        nn.init.zeros_(self.output.weight)

    def forward(self, batch: Batch) -> torch.Tensor:
        pictures = (batch.arrays[0] - self.mean) / self.spread
        if self.dense is None:
            return self.output(self.backbone(pictures))
        return self.output(self.dense(self.backbone.forward_features(pictures)))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()  # small cohorts would wreck ImageNet's batch statistics
        return self

    def phases(self, settings: TransferSettings) -> Iterator[TrainingSettings]:
        yield settings
        if settings.fine_tune_epochs:
            layers = [layer for layer in self.backbone.modules() if list(layer.parameters(recurse=False))]
            for layer in layers[len(layers) * 3 // 4 :]:
                layer.requires_grad_(True)
            yield settings.model_copy(
                update={"epochs": settings.fine_tune_epochs, "learning_rate": settings.fine_tune_rate}
            )


class Transfer(Network):
    version = 1
    Settings = TransferSettings
    takes = Form.PICTURE
    libraries = ("torch", "torchvision", "timm")

    @classmethod
    def outside_fingerprint(cls, params: Mapping[str, Any]) -> str:
        return content_digest(Place.of(params["weights"]).fetch()) if params.get("weights") else ""

    @classmethod
    def batch_values(cls, recipe: Recipe, visits: Visits) -> float:
        return torch.inf  # a backbone may have any size

    def prepare(self, sample: torch.Tensor) -> torch.Tensor:
        return resized(sample, self.settings.side)

    def build(self, fresh: bool) -> Net:
        return TransferNet(self.settings, self.outputs, fresh)


FAMILY = Transfer
