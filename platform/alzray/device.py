"""The one choice between CPU and GPU."""

from __future__ import annotations

import torch


def default_device() -> torch.device:
    """The GPU that this process was given, or else the CPU."""
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")
