"""`alzray train-regions`: the Ray Train job that makes the shipped weights, and scores them on heads kept out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError
from alzray.basics.files import write_json
from alzray.basics.progress import say
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.kinds.mri import brain_of
from alzray.models.networks.net import Batch
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.regions.atlas import NUMBERS, is_on, region_names
from alzray.mri.regions.network import RegionsNetwork
from alzray.mri.regions.segment import label_regions
from alzray.mri.resample import no_finer_than, resample
from alzray.mri.scan import dice
from alzray.segmenter.drawn_heads import DrawnHeads
from alzray.segmenter.hemispheres import NO_SIDE, LabelledHead
from alzray.segmenter.muon import Muon
from alzray.segmenter.training import Head, Segmenter, checkpoint_in, claimed_outputs, fit, labelled_heads, seed_after
from alzray.store.place import Place
from alzray.study.spec import Resources

_KEPT_OUT_EVERY = 16  # a table may be sorted by age, so they are not taken from its end
_LEAST_BALANCE = 0.8
_SPACING_MM = 2.0
_SIDE_LOSS_WEIGHT = 0.5


def train_regions(
    cohorts: Sequence[Path],
    out: Place,
    epochs: int,
    batch_size: int,
    workers: int,
    start_from: Path | None = None,
    learning_rate: float = 2e-3,
) -> dict[str, Any]:
    """Each of `cohorts` is a table with the columns t1 and labels (MUSE numbering)."""
    weights = out / "weights.safetensors"
    make_segmenter = partial(RegionsSegmenter, _starting_weights(start_from) if start_from else None)
    settings = TrainingSettings(
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        weight_decay=0.03,
        schedule="cosine",
    )
    with claimed_outputs(out, "train-regions", cohorts) as outputs:
        with Engine(out, Cache.default().place) as engine:
            heads = [_on_one_grid(head) for cohort in cohorts for head in labelled_heads(cohort, engine)]
            sound = list(filter(_has_even_sides, heads))
            if len(sound) < len(heads):
                say(f"{len(heads) - len(sound)} heads are left out, since their labels have far more of one side.")
            heads = sound
            capacity = engine.torch_capacity()
            cpus = max(1, capacity.most_cpus_beside_gpus() // workers) if capacity.has_gpus else 1
            learnt = [head for place, head in enumerate(heads) if place % _KEPT_OUT_EVERY]
            checkpoint = checkpoint_in(out, settings, learnt, content_digest(start_from) if start_from else None)
            data = DrawnHeads(learnt, cpus - 1)
            work = partial(fit, make_segmenter, data, losses, settings, weights, checkpoint, seed_after(start_from))
            engine.train(work, Resources(workers=workers, cpus_per_worker=cpus))
        scores = _score(heads[::_KEPT_OUT_EVERY], weights.fetch())
        write_json(outputs.path("scores.json"), scores)
    return scores


class RegionsSegmenter(Segmenter):
    network: RegionsNetwork

    def __init__(self, weights: dict[str, torch.Tensor] | None = None) -> None:
        super().__init__()
        self.network = RegionsNetwork()
        if weights:
            self.network.load_state_dict(weights)

    def forward(self, batch: Batch) -> torch.Tensor:
        views, voxels, intensities = batch.arrays
        return self.network.read(self.network.maps(views), voxels, intensities)

    def optimizer(self, parameters: list[nn.Parameter], settings: TrainingSettings) -> torch.optim.Optimizer:
        return Muon(parameters, settings)


def losses(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """For each head: cross-entropy, one minus the structures' mean Dice overlap, and the loss of the side."""
    structures, sides = targets.unbind(dim=-1)
    log_found = logits[..., :-1].float().log_softmax(dim=-1)
    log_right = log_found.gather(-1, structures[..., None])[..., 0]
    found = log_found.exp().sum(dim=1)
    shared = torch.zeros_like(found).scatter_add(1, structures, log_right.exp())
    labelled = torch.zeros_like(found).scatter_add(1, structures, torch.ones_like(log_right))
    overlap = ((2 * shared + 1) / (found + labelled + 1))[:, 1:].mean(dim=1)
    wrong_side = F.binary_cross_entropy_with_logits(logits[..., -1].float(), (sides == 1).float(), reduction="none")
    side_loss = (wrong_side * (sides != NO_SIDE)).mean(dim=1)
    by_hemisphere = -log_right.mean(dim=1) + 1 - overlap + _SIDE_LOSS_WEIGHT * side_loss
    return by_hemisphere.view(-1, 2).mean(dim=1)


def _starting_weights(file: Path) -> dict[str, torch.Tensor]:
    network = RegionsNetwork()
    try:
        network.load_state_dict(load_file(file))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"{file} holds no regions network. Give the weights.safetensors of train-regions.") from error
    return network.state_dict()


def _on_one_grid(head: Head) -> LabelledHead:
    scan, labels = head
    brain, to_scan = brain_of(scan)
    brain = no_finer_than(brain, _SPACING_MM)
    numbers = resample(labels, brain.grid, nearest=True).astype(np.uint8)
    numbers[~np.isin(numbers, list(region_names()))] = 0  # such as the fluid around the brain, which ageing widens
    return LabelledHead(brain, numbers, to_scan)


def _has_even_sides(head: LabelledHead) -> bool:
    """A model-made label map can call most of one hemisphere by the other's name, as two of IXI's do."""
    counts = np.bincount(head.labels.ravel(), minlength=NUMBERS)
    fewer, more = sorted(counts[is_on(side)].sum() for side in ("left", "right"))
    return bool(fewer >= _LEAST_BALANCE * more)


def _score(heads: list[LabelledHead], weights: Path) -> dict[str, float]:
    overlaps = []
    for head in heads:
        ours = label_regions(head.brain, head.to_scan, weights).labels.data
        overlaps.append(np.mean([dice(ours == number, head.labels == number) for number in region_names()]))
    return {"cases": len(heads), "dice": float(np.mean(overlaps)), "worst_dice": float(np.min(overlaps))}
