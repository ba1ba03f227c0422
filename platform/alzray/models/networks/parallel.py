"""What workers exchange. With one worker, each of these does nothing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import distributed, nn

from alzray.device import default_device


def summed(tensor: torch.Tensor, workers: int) -> torch.Tensor:
    if workers > 1:
        distributed.all_reduce(tensor)
    return tensor


def summed_array(array: np.ndarray, workers: int) -> np.ndarray:
    return summed(torch.as_tensor(array, device=default_device()), workers).cpu().numpy()


def shared_gradient(parameters: Sequence[nn.Parameter]) -> torch.Tensor:
    """One buffer behind every parameter's gradient.

    A step is then one exchange, which a worker with no samples can join.
    """
    flat = parameters[0].new_zeros(sum(parameter.numel() for parameter in parameters))
    offset = 0
    for parameter in parameters:
        parameter.grad = flat.as_strided(parameter.shape, parameter.stride(), offset)
        offset += parameter.numel()
    return flat


def average_batch_norm(net: nn.Module, workers: int) -> None:
    """Gives every worker the same statistics: the mean of theirs, by the number of batches that each saw."""
    if workers == 1:
        return
    for module in net.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.training:
            mean, variance, seen = module.running_mean, module.running_var, module.num_batches_tracked
            if mean is not None and variance is not None and seen is not None:
                total = summed(torch.cat([mean, variance, mean.new_ones(1)]) * (seen + 1e-3), workers)
                mean.copy_(total[: len(mean)] / total[-1])
                variance.copy_(total[len(mean) : -1] / total[-1])
                seen.copy_((total[-1] / workers).round())
