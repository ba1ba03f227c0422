"""A user's own network, which the package knows nothing about."""

import math
import os
import time
from pathlib import Path

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Small(nn.Sequential):
    def __init__(self, shape, n_classes, width=8):
        super().__init__(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.Tanh(), nn.Linear(width, n_classes))


class Normalised(nn.Module):
    """With layers that see the whole batch or draw at random, and one that is never called."""

    def __init__(self, shape, n_classes):
        super().__init__()
        self.unused = nn.Linear(1, 1)
        self.layers = nn.Sequential(
            *(nn.Conv2d(shape[0], 4, 3, bias=False), nn.BatchNorm2d(4, affine=False), nn.Tanh(), nn.Dropout2d(0.3)),
            *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 6), nn.Tanh(), nn.BatchNorm1d(6)),
        )
        self.output = nn.Linear(6, n_classes)

    def forward(self, pictures):
        return self.output(nn.functional.dropout(self.layers(pictures), 0.2, self.training))


class Everyday(nn.Module):
    """Written as in a tutorial: it scales in place, has a lazy layer, and flattens with `view`."""

    def __init__(self, shape, n_classes, frozen=False, squeezes=False):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(shape[0], 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3))
        self.output = nn.LazyLinear(n_classes)
        self.frozen, self.squeezes = frozen, squeezes

    def forward(self, pictures):
        pictures -= 0.5
        maps = self.backbone(pictures)
        if self.frozen:
            maps = maps.detach()
        logits = self.output(maps.view(maps.size(0), -1))
        return logits.squeeze() if self.squeezes else logits


class Checkpointed(Small):
    def forward(self, pictures):
        return checkpoint(super().forward, pictures, use_reentrant=False)


class Recurrent(nn.Module):
    """It notes whether cuDNN was allowed, and what it was given."""

    def __init__(self, shape, n_classes):
        super().__init__()
        self.rows = nn.GRU(shape[2], n_classes, batch_first=True)

    def forward(self, pictures):
        self.had_cudnn = torch.backends.cudnn.enabled
        if self.training:
            self.given = pictures
        return self.rows(pictures[:, 0])[0][:, -1]


class Hungry(Small):
    def forward(self, pictures):
        raise torch.OutOfMemoryError("CUDA out of memory.")


class OfAnotherSize(Small):
    def __init__(self, shape, n_classes):
        super().__init__([1, 99], n_classes)


class Sharing(nn.Sequential):
    ACTIVATION = nn.ReLU()

    def __init__(self, shape, n_classes):
        super().__init__(self.ACTIVATION, Small(shape, n_classes))


class Noting(Small):
    """It writes which process built it, and waits until the others that it is told of have been built."""

    def __init__(self, shape, n_classes, file, after=()):
        super().__init__(shape, n_classes)
        Path(file).write_text(str(os.getpid()))
        deadline = time.monotonic() + 120
        while not all(Path(other).exists() for other in after) and time.monotonic() < deadline:
            time.sleep(0.1)
