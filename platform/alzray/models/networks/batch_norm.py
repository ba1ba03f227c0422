"""Batch norm over all workers' samples. torch's own `SyncBatchNorm` refuses CPUs, and this runs on either device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed, nn
from torch.nn import functional as F

_BATCH_NORMS = (
    nn.BatchNorm1d,
    nn.BatchNorm2d,
    nn.BatchNorm3d,
    nn.LazyBatchNorm1d,
    nn.LazyBatchNorm2d,
    nn.LazyBatchNorm3d,
    nn.SyncBatchNorm,
)
EVENLY_AVERAGED_BATCHES = 10  # after these, the momentum stays at torch's default
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by the number of axes


def batch_norms(net: nn.Module) -> list[nn.Module]:
    return [module for module in net.modules() if isinstance(module, _BATCH_NORMS)]


@contextmanager
def quick_running_statistics(net: nn.Module) -> Iterator[None]:
    """The first batches are averaged evenly, so that even a short fit forgets the initial statistics."""
    # Counted here, since reading the module's own count would make the host wait for a GPU.
    batches_seen: dict[nn.Module, int] = {}

    def set_momentum(module: Any, given: object) -> None:
        if not (module.training and module.track_running_stats):
            return
        if module not in batches_seen:
            batches_seen[module] = int(module.num_batches_tracked)
        batches_seen[module] += 1
        module.momentum = 1 / min(batches_seen[module], EVENLY_AVERAGED_BATCHES)

    with ExitStack() as hooks:
        for norm in batch_norms(net):
            hooks.enter_context(norm.register_forward_pre_hook(set_momentum))
        yield


def plain_batch_norm(
    given: torch.Tensor, mean: torch.Tensor | None, variance: torch.Tensor | None, **options: Any
) -> torch.Tensor:
    """`F.batch_norm`, with the right gradients for a single sample too.

    The stride of an axis of length 1 means nothing. But with an unusual one in a channels-last input or gradient, torch
    2.14's backward pass on CPUs reads the two in different layouts.
    """
    output = F.batch_norm(_with_usual_strides(given), mean, variance, **options)
    if output.requires_grad and 1 in output.shape:
        output.register_hook(_with_usual_strides)
    return output


def _with_usual_strides(tensor: torch.Tensor) -> torch.Tensor:
    layout = _CHANNELS_LAST.get(tensor.ndim)
    if layout is None or tensor.is_contiguous() or not tensor.is_contiguous(memory_format=layout):
        return tensor
    usual = torch.empty(tensor.shape, device="meta", memory_format=layout).stride()
    return tensor if tensor.stride() == usual else tensor.clone(memory_format=layout)


def shared_batch_norm(
    given: torch.Tensor,
    running_mean: torch.Tensor | None,
    running_var: torch.Tensor | None,
    count: int,
    is_stand_in: bool,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    momentum: float,
    eps: float,
) -> torch.Tensor:
    """`F.batch_norm` in training. `count` is the number of values per channel on all workers together."""
    with torch.no_grad():
        moments = _summed_moments(given)
        if is_stand_in:  # it joins the exchange, but adds nothing
            moments.zero_()
        distributed.all_reduce(moments)
        exact_mean, mean_square = moments / count
        mean = exact_mean.float()
        variance = (mean_square - exact_mean**2).clamp(min=0).float()
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean, momentum)
            running_var.lerp_(variance * count / (count - 1), momentum)
    if weight is None:
        weight = torch.ones_like(mean)
    if bias is None:
        bias = torch.zeros_like(mean)
    statistics = _Statistics(mean, variance, eps, count, is_stand_in)
    given, weight, bias = _ThroughStatistics.apply(given, weight, bias, statistics)
    return plain_batch_norm(given, mean, variance, weight=weight, bias=bias, eps=eps)


def _summed_moments(given: torch.Tensor) -> torch.Tensor:
    """The sum of this worker's values and the sum of their squares, as (2, channels)."""
    count = given.numel() // given.shape[1]
    mean, variance = torch.zeros(2, given.shape[1], device=given.device)
    if count == 1:
        mean = given.flatten()
    else:  # on a CPU, this kernel is many times faster than `var_mean`
        F.batch_norm(given, mean, variance, training=True, momentum=1.0)
    total = count * mean.double()
    total_of_squares = (count - 1) * variance.double() + count * mean.double() ** 2
    return torch.stack([total, total_of_squares])


@dataclass(frozen=True)
class _Statistics:
    mean: torch.Tensor
    variance: torch.Tensor
    eps: float
    count: int
    is_stand_in: bool


class _ThroughStatistics(torch.autograd.Function):
    """Passes its tensors on unchanged. Going back, it adds what the input does to the loss by way of the statistics.

    That depends only on the gradients of the weight and the bias, summed over the workers.
    """

    @staticmethod
    def forward(
        ctx: Any, given: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, statistics: _Statistics
    ) -> tuple[torch.Tensor, ...]:
        ctx.save_for_backward(given, weight)
        ctx.statistics = statistics
        return given.view_as(given), weight.view_as(weight), bias.view_as(bias)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        given, weight = ctx.saved_tensors
        statistics = ctx.statistics
        given_gradient, weight_gradient, bias_gradient = gradients
        sums = torch.stack([weight_gradient, bias_gradient])
        distributed.all_reduce(sums)
        if not statistics.is_stand_in:
            slope, offset = sums * weight * torch.rsqrt(statistics.variance + statistics.eps) / statistics.count
            # This is slope * (the normalised input) + offset, in one pass.
            correction = F.batch_norm(given, statistics.mean, statistics.variance, slope, offset, eps=statistics.eps)
            given_gradient = given_gradient - correction
        return given_gradient, weight_gradient, bias_gradient, None
