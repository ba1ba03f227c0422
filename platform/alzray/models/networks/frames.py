"""What the shallow CNNs share: the crop window and the learnable resizer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import torch
from pydantic import Field
from torch import nn
from torch.nn import functional as F

from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings


class ShallowSettings(TrainingSettings):
    epochs: int = Field(50, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(3e-4, gt=0)
    schedule: Literal["constant", "cosine", "plateau"] = "plateau"
    patience: int = Field(8, ge=0)
    side: int = Field(96, ge=8)
    resizer_width: int = Field(8, ge=0)  # 0 leaves plain bilinear resizing
    dense: int = Field(100, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)


class CropAndResize(nn.Module):
    """Crops (batch, frames, rows, columns) to the training subjects' mean bounding box, then resizes each frame."""

    window: torch.Tensor

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        self.side = side
        self.register_buffer("window", torch.tensor([0, 2**15, 0, 2**15]))  # top, bottom, left, right
        self.detail = nn.Sequential(nn.Conv2d(1, width, 3, padding=1), nn.LeakyReLU(0.2)) if width else None
        if width:
            last = nn.Conv2d(width, 1, 3, padding=1)
            nn.init.zeros_(last.weight)  # starts as the bilinear skip alone
            self.refine = nn.Sequential(nn.Conv2d(width, width, 1), nn.LeakyReLU(0.2), last)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        top, bottom, left, right = self.window.tolist()
        cropped = frames[..., top:bottom, left:right].flatten(0, 1)[:, None]
        size = (self.side, self.side)
        result = F.interpolate(cropped, size, mode="bilinear")
        if self.detail:
            result = result + self.refine(F.interpolate(self.detail(cropped), size, mode="bilinear"))
        return result.reshape(*frames.shape[:2], *size)


class FrameNet(Net):
    def __init__(self, views: int, settings: ShallowSettings) -> None:
        super().__init__()
        self.views = nn.ModuleList(CropAndResize(settings.side, settings.resizer_width) for _ in range(views))

    def resized(self, batch: Batch) -> list[torch.Tensor]:
        return [view(frames) for view, frames in zip(self.views, batch.arrays, strict=True)]

    def adapt(self, batches: Iterator[Batch]) -> None:
        boxes = torch.cat([torch.stack([_boxes(frames) for frames in batch.arrays], dim=1) for batch in batches])
        for view, window in zip(self.views, boxes.double().mean(dim=0).round(), strict=True):
            view.get_buffer("window").copy_(window)


def _boxes(frames: torch.Tensor) -> torch.Tensor:
    filled = (frames != 0).any(dim=1)
    ends = []
    for line in (filled.any(dim=2).int(), filled.any(dim=1).int()):
        ends += [line.argmax(dim=1), line.shape[1] - line.flip(1).argmax(dim=1)]
    return torch.stack(ends, dim=1)


class FrameNetwork(Network):
    """Takes one input per view, such as `frames.axial`."""

    takes = Form.PICTURE
    as_channels = True
    net: FrameNet

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        return "" if set(forms) == {Form.PICTURE} else "one input of pictures per view"

    def facts(self) -> dict[str, Any]:
        windows = [view.get_buffer("window").tolist() for view in self.net.views]
        kept = [
            shape[0] * (box[1] - box[0]) * (box[3] - box[2]) for shape, box in zip(self.shapes, windows, strict=True)
        ]
        # Slices are padded to the volume's longest side, so that side cubed is one view's worth of padded slices.
        return super().facts() | {"data_reduction": 1 - sum(kept) / sum(max(shape[1:]) ** 3 for shape in self.shapes)}
