"""`alzray train-hippocampus`: the Ray Train job that makes the shipped weights, and scores them on cases kept out."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from alzray.basics.errors import InputError
from alzray.basics.files import write_json
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.contract import Output
from alzray.models.networks.net import Batch
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.hippocampus.network import HippocampusUnet
from alzray.mri.hippocampus.segment import label_map, probabilities, volumes
from alzray.mri.read import read_scan
from alzray.mri.resample import resample
from alzray.mri.scan import Scan, dice
from alzray.mri.temporal import CROP_GRIDS, normalised
from alzray.segmenter.crops import LabelledCrops, to_crop_shape
from alzray.segmenter.training import Head, Segmenter, checkpoint_in, claimed_outputs, fit, labelled_heads, seed_after
from alzray.store.place import Place
from alzray.study.spec import Resources

_MUSE_LABELS = (48, 47)  # left, right
_KEPT_OUT = {"decathlon": 0.2, "heads": 0.25}  # the last ids, as one block: neighbouring crops may be one person's

Crop = tuple[np.ndarray, np.ndarray]  # image and mask


def train_hippocampus(decathlon: Path, heads: Path, out: Place, epochs: int, resources: Resources) -> dict[str, Any]:
    """`decathlon` has imagesTr and labelsTr. `heads` is a table with the columns t1 and labels (MUSE numbering)."""
    with claimed_outputs(out, "train-hippocampus", [heads]) as outputs:
        scores = _train_and_score(decathlon, heads, out, epochs, resources)
        write_json(outputs.path("scores.json"), scores)
    return scores


def _train_and_score(decathlon: Path, heads: Path, out: Place, epochs: int, resources: Resources) -> dict[str, Any]:
    weights = out / "weights.safetensors"
    with Engine(out, Cache.default().place) as engine:
        crops, test_crops = _split(_decathlon_crops(Place.of(decathlon).fetch()), _KEPT_OUT["decathlon"])
        scans, test_scans = _split(labelled_heads(heads, engine), _KEPT_OUT["heads"])
        pairs = [(to_crop_shape(image), to_crop_shape(mask)) for image, mask in crops]
        pairs += [pair for head in scans for pair in _crops_of(*head)]
        data = LabelledCrops(*(np.array(part, dtype=np.float16) for part in zip(*pairs, strict=True)))
        settings = TrainingSettings(
            epochs=epochs, batch_size=4, optimizer="adamw", learning_rate=3e-3, weight_decay=0.02, schedule="cosine"
        )
        checkpoint = checkpoint_in(out, settings, data)
        work = partial(fit, _Segmenter, data, _losses, settings, weights, checkpoint, seed_after(None))
        engine.train(work, resources)
    trained = weights.fetch()
    return {"decathlon": _score_crops(test_crops, trained), "heads": _score_heads(test_scans, trained)}


class _Segmenter(Segmenter):
    def __init__(self) -> None:
        super().__init__()
        self.network = HippocampusUnet()

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.network(batch.arrays[0])


def _losses(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    logits, masks = logits.float().flatten(1), masks.flatten(1)
    found = logits.sigmoid()
    overlap = 2 * (found * masks).sum(dim=1) / (found.sum(dim=1) + masks.sum(dim=1))
    return 1 - overlap + 4 * F.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean(dim=1)


def _split(cases: list[Any], share: float) -> tuple[list[Any], list[Any]]:
    cut = len(cases) - max(2, round(share * len(cases)))
    return cases[:cut], cases[cut:]


def _decathlon_crops(folder: Path) -> list[Crop]:
    files = sorted((folder / "imagesTr").glob("[!.]*.nii*"))
    if len(files) < 3:
        raise InputError(f"{folder / 'imagesTr'} should hold the Decathlon's hippocampus crops, but has {len(files)}.")
    return [(normalised(read_scan(file).data), read_scan(folder / "labelsTr" / file.name).data > 0) for file in files]


def _crops_of(scan: Output, labels: Scan) -> list[Crop]:
    to_scan = np.array(scan.facts["to_scan"])
    sides = zip(scan.arrays["temporal"], CROP_GRIDS, _MUSE_LABELS, strict=True)
    return [(crop, resample(Scan(labels.data == value, labels.affine), grid, to_scan)) for crop, grid, value in sides]


def _score_crops(crops: list[Crop], weights: Path) -> dict[str, float]:
    overlaps = [dice(probabilities(image[None], weights)[0] > 0.5, mask) for image, mask in crops]
    return {"cases": len(crops), "dice": float(np.mean(overlaps)), "worst_dice": float(np.min(overlaps))}


def _score_heads(heads: list[Head], weights: Path) -> dict[str, float]:
    overlaps, totals_ml = [], []
    for scan, labels in heads:
        found, to_scan = probabilities(scan.arrays["temporal"], weights), np.array(scan.facts["to_scan"])
        ours = label_map(found, to_scan, labels.grid).data
        overlaps += [dice(ours == side, labels.data == value) for side, value in enumerate(_MUSE_LABELS, start=1)]
        measured = volumes(found, to_scan, scan.facts["quality"]["icv_ml"])
        totals_ml.append([measured["total_ml"], np.isin(labels.data, _MUSE_LABELS).sum() * labels.grid.voxel_ml])
    return {
        "cases": len(heads),
        "dice": float(np.mean(overlaps)),
        "worst_dice": float(np.min(overlaps)),
        "volume_correlation": float(np.corrcoef(np.transpose(totals_ml))[0, 1]),
        "volume_bias_ml": float(-np.diff(totals_ml).mean()),
    }
