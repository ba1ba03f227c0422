"""Runs layers in bfloat16 wherever that gives the right answer, and avoids torch's faulty convolutions.

When a side of the input or of the output is shorter than the kernel, or is 1, torch 2.14's convolutions on CPUs give
garbage gradients and can corrupt memory: often in bfloat16, and in float32 if the kernel also overhangs into padding.
The garbage comes and goes, so no trial can clear such a shape. It always runs in float32, with its padding done apart.
Other processors, and cuDNN, have had faults of their own, so every other shape is compared with float32 once before it
runs in bfloat16.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from alzray.basics.device import default_device

_TENSORS = ("input", "weight", "bias")
_TRANSPOSED = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)
# The names of each function's positional arguments after the tensors.
_OPTIONS: dict[Callable[..., torch.Tensor], tuple[str, ...]] = {
    **dict.fromkeys((F.conv1d, F.conv2d, F.conv3d), ("stride", "padding", "dilation", "groups")),
    **dict.fromkeys(_TRANSPOSED, ("stride", "padding", "output_padding", "groups", "dilation")),
    F.linear: (),
}
_MOST_ERROR = 0.02  # of a result's norm; rounding to bfloat16 costs a tenth of this

# Each check is made once for a layer and a shape, and its answer is kept here.
_is_usual: dict[tuple[object, ...], bool] = {}
_is_trusted: dict[tuple[object, ...], bool] = {}


@contextmanager
def at_precision(precision: str) -> Iterator[None]:
    """Wraps a forward pass. `auto` means bfloat16 on hardware that has it."""
    device = default_device().type
    wants_bfloat16 = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    with torch.autocast(device, torch.bfloat16, enabled=wants_bfloat16), _SoundKernels(wants_bfloat16):
        yield


def has_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))


class _SoundKernels(TorchFunctionMode):
    """Sees every call of a convolution or a dense layer, so it covers a user's own network too."""

    def __init__(self, wants_bfloat16: bool) -> None:
        super().__init__()
        self._wants_bfloat16 = wants_bfloat16

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in _OPTIONS:
            return func(*args, **kwargs)
        options = dict(zip((*_TENSORS, *_OPTIONS[func]), args, strict=False)) | kwargs
        given = options.pop("input", None)
        weight = options.pop("weight", None)
        bias = options.pop("bias", None)
        with torch.autocast(given.device.type, enabled=False):
            if func is F.linear:  # on one row per sample it gains no speed, and its logits are better unrounded
                in_bfloat16 = self._wants_bfloat16 and given.ndim > 2
            elif _has_usual_shape(func, given, weight, options):
                in_bfloat16 = self._wants_bfloat16 and _can_be_halved(func, given, weight, options)
            else:
                func = partial(_padded_apart, func)
                in_bfloat16 = False
            dtype = torch.bfloat16 if in_bfloat16 else weight.dtype
            return func(given.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype), **options)


def _has_usual_shape(convolve: Any, given: torch.Tensor, weight: torch.Tensor, options: dict[str, Any]) -> bool:
    key = (convolve, given.shape, weight.shape, repr(options))
    if key not in _is_usual:
        _is_usual[key] = _kernel_fits(convolve, given, weight, options)
    return _is_usual[key]


def _kernel_fits(convolve: Any, given: torch.Tensor, weight: torch.Tensor, options: dict[str, Any]) -> bool:
    """Whether every side of the input and of the output is at least as long as the kernel, and longer than 1."""
    is_batch = given.ndim == weight.ndim
    is_dilated = np.max(options.get("dilation", 1)) != 1
    if not is_batch or is_dilated:
        return False
    empty_batch = given[:0].detach().to(weight.dtype)  # gives the output's shape at no cost
    output = convolve(empty_batch, weight.detach(), **options)
    sides = zip(given.shape[2:], output.shape[2:], weight.shape[2:], strict=True)
    return all(min(before, after) >= max(kernel, 2) for before, after, kernel in sides)


def _padded_apart(
    convolve: Any, given: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, **options: Any
) -> torch.Tensor:
    """The same convolution, with its padding as a separate step."""
    if isinstance(options.get("padding"), str):  # "same" has no stride, and "valid" no padding
        return convolve(given, weight, bias, **options)
    padding = np.broadcast_to(options.pop("padding", 0), weight.ndim - 2)
    margins = padding[::-1].repeat(2)  # `F.pad` takes both ends of each axis, and the last axis first
    if convolve in _TRANSPOSED:  # there, padding trims the output
        return F.pad(convolve(given, weight, bias, **options), (-margins).tolist())
    return convolve(F.pad(given, margins.tolist()), weight, bias, **options)


def _can_be_halved(convolve: Any, given: torch.Tensor, weight: torch.Tensor, options: dict[str, Any]) -> bool:
    """Whether this convolution may run in bfloat16."""
    layout = [(tensor.shape, tensor.stride(), tensor.requires_grad) for tensor in (given, weight)]
    key = (convolve, *layout, repr(options), given.device, torch.get_num_threads())
    if key not in _is_trusted:
        _is_trusted[key] = _agrees_with_float32(convolve, given, weight, options)
    return _is_trusted[key]


@torch.enable_grad()
def _agrees_with_float32(convolve: Any, given: torch.Tensor, weight: torch.Tensor, options: dict[str, Any]) -> bool:
    """Whether the output and the gradients are right in bfloat16, on random values of these shapes and layouts."""
    generator = torch.Generator(given.device).manual_seed(0)

    def random_like(tensor: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(tensor, dtype=torch.bfloat16).uniform_(-1, 1, generator=generator)

    def is_close(found: torch.Tensor, expected: torch.Tensor) -> bool:
        return bool((found.float() - expected).norm() <= _MOST_ERROR * expected.norm())

    values = random_like(given).requires_grad_(given.requires_grad)
    kernel = random_like(weight).requires_grad_()
    output = convolve(values, kernel, **options)
    upstream = random_like(output)
    output.backward(upstream)
    exact_kernel = kernel.detach().float().requires_grad_()
    for row in range(len(values)):  # a sample at a time, so that the check needs no more memory than training
        sample = values[row : row + 1].detach().float().requires_grad_(given.requires_grad)
        exact = convolve(sample, exact_kernel, **options)
        exact.backward(upstream[row : row + 1].float())
        if not is_close(output[row].detach(), exact[0].detach()):
            return False
        if values.grad is not None and sample.grad is not None and not is_close(values.grad[row], sample.grad[0]):
            return False
    assert kernel.grad is not None and exact_kernel.grad is not None
    return is_close(kernel.grad, exact_kernel.grad)
