"""The one choice between CPU and GPU. torch is imported only when it is asked."""

from __future__ import annotations

import functools
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_DEVICE_WORDS = re.compile(
    "cuda|cudnn|cublas|cufft|curand|cusolver|nccl|memory|unable to find an engine", re.IGNORECASE
)


def default_device() -> torch.device:
    """The GPU that this process was given, or else the CPU."""
    import torch

    if os.environ.get(_VISIBLE) == "" or gpu_problem():
        return torch.device("cpu")
    _compute_float32_in_full()
    return torch.device("cuda", torch.cuda.current_device())


@functools.cache
def _compute_float32_in_full() -> None:
    """cuDNN would keep only three digits, and a person's result would then depend on the device and on the batch."""
    import torch

    torch.backends.cudnn.allow_tf32 = False


def keep_off_gpus() -> None:
    """For a worker that was given no GPU. Ray lets it see all of its node's."""
    os.environ[_VISIBLE] = ""


@functools.cache
def gpu_problem() -> str:
    """Why torch cannot compute on a GPU in this process, or "" if it can."""
    import torch

    if not torch.cuda.is_available():
        return "torch finds no working driver or device" if torch.version.cuda else "this torch has no CUDA"
    try:
        torch.ones(1, device="cuda").sum().item()  # a GPU that is older than this build of torch fails only here
    except RuntimeError as error:
        if "out of memory" in str(error):  # that may pass, and must not be remembered
            raise
        return str(error).splitlines()[0]
    return ""


def is_from_a_device(error: Exception) -> bool:
    """torch has one type for most of these and for a mistake in a network."""
    return isinstance(error, RuntimeError) and bool(_DEVICE_WORDS.search(str(error)))
