"""The Muon optimiser (Jordan et al., 2024), with which the regions network is trained.

torch's own takes no convolutions, and computes in bfloat16, which most CPUs only emulate.
"""

from __future__ import annotations

import torch
from torch import nn

from alzray.models.networks.settings import TrainingSettings

_MOMENTUM = 0.9
_FEWEST_ROWS = 16  # and columns; a first layer, a bias or a learnt map is left to AdamW
_ADAM_STEP_SIZE = 0.2  # AdamW's usual step, as a share of its rate. Matching it lets both use one rate.
_POLYNOMIAL = (3.4445, -4.775, 2.0315)  # odd, and repeating it takes any singular value near to 1
_REPEATS = 5


class Muon(torch.optim.AdamW):
    """A weight matrix steps equally far in every direction that its gradient spans."""

    def __init__(self, parameters: list[nn.Parameter], settings: TrainingSettings) -> None:
        super().__init__(parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in filter(_is_matrix, group["params"]):
            state = self.state[weight]
            if not state:
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}  # AdamW loads a `step`
            state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            direction = _orthogonal(weight.grad.lerp(state["momentum"], _MOMENTUM).flatten(1))
            length = group["lr"] * _ADAM_STEP_SIZE * max(direction.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.reshape(weight.shape), alpha=length)
            weight.grad = None  # so that AdamW passes it over
        super().step()


def _is_matrix(weight: torch.Tensor) -> bool:
    return weight.ndim >= 2 and min(weight.shape[:2]) >= _FEWEST_ROWS


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """With the same singular vectors, and all singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-9)
    for _ in range(_REPEATS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
