"""What the two training jobs share: their labelled heads, and a fit that survives a restart."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import joblib
import torch
from safetensors.torch import save_file
from torch import nn

from alzray.basics.device import default_device
from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError, Problems
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.contract import Output
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.prepare import prepare
from alzray.models.contract import Watch
from alzray.models.networks.loop import Loop
from alzray.models.networks.net import Criterion, Net
from alzray.models.networks.network import channels_last
from alzray.models.networks.samples import Dataset
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.read import read_scan
from alzray.mri.scan import Scan
from alzray.store.lease import only_writer
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.tables.reading import read_table

_OUTPUT_FILES = ("weights.safetensors", "curve.json", "scores.json")
_FEWEST_HEADS = 3
_SEED_DIGITS = 7

Head = tuple[Output, Scan]  # preprocessed scan and its labels


class Segmenter(Net):
    """Only the weights of `network` are shipped."""

    network: nn.Module


@contextmanager
def claimed_outputs(out: Place, command: str, cohorts: Sequence[Path]) -> Iterator[Outputs]:
    """Two jobs in one folder would write over each other's weights, so the second is refused."""
    with only_writer(out), Outputs(out, command, [Place.of(cohort) for cohort in cohorts]) as outputs:
        outputs.claim(_OUTPUT_FILES)
        yield outputs


def checkpoint_in(out: Place, settings: TrainingSettings, *learnt_from: object) -> Place:
    """Named by all that decides the weights, so that only the same job goes on from it."""
    return out / f"checkpoint-{joblib.hash((settings.model_dump_json(), learnt_from), coerce_mmap=True)}"


def seed_after(earlier_weights: Path | None) -> int:
    """A job that goes on from weights has a seed of its own, or it would draw again just what those have learnt."""
    if earlier_weights is None:
        return 0
    return int(content_digest(earlier_weights)[:_SEED_DIGITS], 16)


def labelled_heads(cohort: Path, engine: Engine) -> list[Head]:
    """`cohort` is a table with the columns t1 and labels (MUSE numbering)."""
    table = read_table(cohort, ["t1", "labels"])
    inputs = {"t1": MriInput(kind="mri", column="t1", spacing_mm=4)}
    items = prepare(inputs, table, Cache.default(), engine.run_jobs).items["t1"]
    Problems(item.problem for item in items if item.problem).raise_any()
    pairs = zip(items, table.files("labels"), strict=True)
    heads = [(item.entry.read(), read_scan(labels.fetch())) for item, labels in pairs if item.entry and labels]
    if len(heads) < _FEWEST_HEADS:
        raise InputError(f"{cohort} has {len(heads)} rows with a t1 and labels. Give at least {_FEWEST_HEADS}.")
    return heads


def fit(
    make_segmenter: Callable[[], Segmenter],
    data: Dataset,
    criterion: Criterion,
    settings: TrainingSettings,
    weights: Place,
    checkpoint: Place,
    seed: int,
    rank: int,
    workers: int,
) -> None:
    """One worker's part of the training. The first worker writes `weights`, and the learning curve beside it."""

    def on_epoch(curve: list[dict[str, float]]) -> None:
        if rank == 0:
            (weights.parent / "curve.json").write_json(curve)

    torch.manual_seed(seed)
    net = make_segmenter()
    watch = Watch(on_epoch, checkpoint.fetch(), checkpoint.send, rank=rank, workers=workers)
    Loop(channels_last(net.to(default_device())), data, None, criterion, seed, watch).run(settings)
    if rank == 0:
        with weights.writing() as draft:
            save_file({name: value.half().contiguous() for name, value in net.network.state_dict().items()}, draft)
