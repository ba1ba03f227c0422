"""The discrete-time hazards by which networks learn a time to an event.

In each step of time, a visit stays free of events or meets one of the causes. The odds are those of the training
set's life table, and the network's outputs shift them. The loss of one sample thus needs no other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from alzray.targets.time_to_event.follow_up import CENSORED, EVENT, step_ends

if TYPE_CHECKING:
    import torch

_STEPS_PER_HORIZON = 4
_PRIOR_VISITS = 0.1  # keeps the odds finite in a step without events


def life_table(labels: np.ndarray, weights: np.ndarray, horizons: Sequence[float], outputs: int) -> list[list[float]]:
    """A row for each step: its end, and the log-odds of each of the `outputs` against staying."""
    import torch

    # Later events also show who was at risk, so the steps go on past the last horizon.
    ends = step_ends([*horizons, 2 * horizons[-1]], _STEPS_PER_HORIZON)
    counts = np.tensordot(weights, _outcomes(torch.tensor(labels), torch.tensor(ends), outputs).numpy(), 1)
    log_counts = np.log(counts + _PRIOR_VISITS)
    rows: list[list[float]] = np.c_[ends, log_counts - log_counts[:, :1]].tolist()
    return rows


def losses(outputs: torch.Tensor, labels: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    outcomes = _outcomes(labels, table[:, 0], outputs.shape[1]).to(outputs.dtype)
    return -(outcomes * _log_chances(outputs, table)).sum(dim=(1, 2))


def risks(outputs: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """(samples, horizons): the cumulative incidence of the event."""
    log_chances = _log_chances(outputs, table)
    log_staying = log_chances[..., 0]
    log_reaching = log_staying.cumsum(dim=1) - log_staying
    by_step = (log_reaching + log_chances[..., EVENT]).exp().cumsum(dim=1)
    return by_step[:, _STEPS_PER_HORIZON - 1 : -1 : _STEPS_PER_HORIZON]


def _log_chances(outputs: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
    """(samples, steps, outputs)."""
    return (outputs[:, None] + table[:, 1:].to(outputs.dtype)).log_softmax(dim=2)


def _outcomes(labels: torch.Tensor, ends: torch.Tensor, outputs: int) -> torch.Tensor:
    """(samples, steps, outputs): what each did in each step. One who was censored inside a step stayed for a part."""
    import torch

    times, status = labels[:, :1], labels[:, 1:]
    starts = torch.cat([ends.new_zeros(1), ends[:-1]])
    ends_here = (times > starts) & (times <= ends)
    followed = ((times - starts) / (ends - starts)).clamp(0, 1)
    stayed = torch.where(ends_here & (status != CENSORED), 0, followed)
    causes = [(ends_here & (status == cause)).to(stayed.dtype) for cause in range(1, outputs)]
    return torch.stack([stayed, *causes], dim=2)
