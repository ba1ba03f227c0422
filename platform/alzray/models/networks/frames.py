"""What the shallow CNNs share: the crop window and the learnable resizer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from pydantic import Field
from torch import nn
from torch.nn import functional as F

from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import Schedule, TrainingSettings

_NO_CROP = (0, 2**15, 0, 2**15)  # top, bottom, left, right; the far ends lie beyond any frame
_LEAK = 0.2


class ShallowSettings(TrainingSettings):
    epochs: int = Field(50, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(3e-4, gt=0)
    schedule: Schedule = "plateau"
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
        self.register_buffer("window", torch.tensor(_NO_CROP))
        self._edges = list(_NO_CROP)  # a copy of the window, since reading a GPU's own would hold up every step
        self.register_load_state_dict_post_hook(lambda module, keys: module.set_window(module.window))
        self.detail: nn.Module | None = None
        if width:
            self.detail = nn.Sequential(nn.Conv2d(1, width, 3, padding=1), nn.LeakyReLU(_LEAK))
            last = nn.Conv2d(width, 1, 3, padding=1)
            nn.init.zeros_(last.weight)  # starts as the bilinear skip alone
            self.refine = nn.Sequential(nn.Conv2d(width, width, 1), nn.LeakyReLU(_LEAK), last)

    def set_window(self, window: torch.Tensor) -> None:
        self.window.copy_(window)
        self._edges = self.window.tolist()

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        top, bottom, left, right = self._edges
        cropped = frames[..., top:bottom, left:right].flatten(0, 1)[:, None]
        size = (self.side, self.side)
        result = F.interpolate(cropped, size, mode="bilinear")
        if self.detail is not None:
            detail = F.interpolate(self.detail(cropped), size, mode="bilinear")
            result = result + self.refine(detail)
        return result.reshape(*frames.shape[:2], *size)


class FrameNet(Net):
    def __init__(self, views: int, settings: ShallowSettings) -> None:
        super().__init__()
        self.views = nn.ModuleList(CropAndResize(settings.side, settings.resizer_width) for _ in range(views))

    def resized(self, batch: Batch) -> list[torch.Tensor]:
        return [view(frames) for view, frames in zip(self.views, batch.arrays, strict=True)]

    def adapt(self, batches: Iterator[Batch]) -> None:
        """Sets each view's crop window to the mean bounding box of the training samples."""
        boxes = []
        for batch in batches:
            boxes_by_view = [_bounding_boxes(frames) for frames in batch.arrays]
            boxes.append(torch.stack(boxes_by_view, dim=1))
        windows = torch.cat(boxes).double().mean(dim=0).round()
        for view, window in zip(self.views, windows, strict=True):
            assert isinstance(view, CropAndResize)
            view.set_window(window)


def _bounding_boxes(frames: torch.Tensor) -> torch.Tensor:
    """The top, bottom, left and right of what is not zero in any of a sample's frames, as (batch, 4)."""
    is_filled = (frames != 0).any(dim=1)
    top, bottom = _extent(is_filled.any(dim=2))
    left, right = _extent(is_filled.any(dim=1))
    return torch.stack([top, bottom, left, right], dim=1)


def _extent(is_filled: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """For each row, the position of its first True and the position after its last."""
    marks = is_filled.int()  # `argmax` refuses booleans
    start = marks.argmax(dim=1)
    stop = marks.shape[1] - marks.flip(1).argmax(dim=1)
    return start, stop


class FrameNetwork(Network):
    """Takes one input per view, such as `frames.axial`."""

    takes = Form.PICTURE
    as_channels = True
    net: FrameNet

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        return "" if set(forms) == {Form.PICTURE} else "one input of pictures per view"

    def facts(self) -> dict[str, Any]:
        kept_voxels = 0
        all_voxels = 0
        for view, (frames, *sides) in zip(self.net.views, self.shapes, strict=True):
            top, bottom, left, right = view.get_buffer("window").tolist()
            kept_voxels += frames * (bottom - top) * (right - left)
            # Slices are padded to the volume's longest side, so that side cubed is one view's worth of padded slices.
            all_voxels += max(sides) ** 3
        return super().facts() | {"data_reduction": 1 - kept_voxels / all_voxels}
