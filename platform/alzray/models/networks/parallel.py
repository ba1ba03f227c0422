"""What workers exchange. With one worker, each of these does nothing."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from alzray.basics.device import default_device


def summed(tensor: torch.Tensor, workers: int) -> torch.Tensor:
    if workers > 1:
        distributed.all_reduce(tensor)
    return tensor


def summed_array(array: np.ndarray, workers: int) -> np.ndarray:
    return summed(torch.as_tensor(array, device=default_device()), workers).cpu().numpy()


def with_shared_gradients(module: nn.Module, workers: int) -> nn.Module:
    """Each backward pass through the result leaves every worker with the mean of their gradients."""
    if workers == 1:
        return module
    # A user's network may have layers that it does not call.
    return DistributedDataParallel(module, find_unused_parameters=True)


def gradients_kept_local(module: nn.Module) -> AbstractContextManager[object]:
    """For the passes before a step's last one."""
    return module.no_sync() if isinstance(module, DistributedDataParallel) else nullcontext()
