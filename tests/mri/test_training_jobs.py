"""The two commands that make the shipped weights."""

import json

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.digests import content_digest
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.regions.segment import WEIGHTS
from alzray.mri.scan import Scan
from alzray.segmenter.hemispheres import LabelledHead
from alzray.segmenter.hippocampus import train_hippocampus
from alzray.segmenter.regions import train_regions
from alzray.segmenter.training import checkpoint_in, seed_after
from alzray.store.lease import only_writer
from alzray.store.place import Place
from alzray.study.spec import Resources
from helpers import command


def table_of(data, rows, file):
    folder = data / "ixi-2mm"
    table = pd.read_csv(folder / "participants.csv").iloc[rows]
    table[["t1", "labels"]].map(folder.joinpath).to_csv(file, index=False)
    return file


def test_only_the_same_job_finds_a_checkpoint(tmp_path):
    def name(label=1, batch_size=2, start=None):
        labels = np.zeros((20, 20, 20), np.uint8)
        labels[9, 9, 9] = label
        head = LabelledHead(Scan(np.ones(labels.shape), np.eye(4)), labels, np.eye(4))
        return checkpoint_in(Place(tmp_path), TrainingSettings(batch_size=batch_size), [head], start).path

    assert name() == name()
    assert len({name(), name(label=2), name(batch_size=4), name(start="other weights")}) == 4


def test_a_second_job_in_one_folder_is_refused(tmp_path):
    out, heads = Place(tmp_path), tmp_path / "heads.csv"
    with only_writer(out):
        with pytest.raises(alzray.InputError, match="another run is writing"):
            train_regions([heads], out, epochs=1, batch_size=2, workers=1)
        with pytest.raises(alzray.InputError, match="another run is writing"):
            train_hippocampus(tmp_path, heads, out, 1, Resources())


@pytest.mark.long
def test_the_regions_job_goes_on_from_its_own_checkpoint_and_from_no_other(data, tmp_path):
    out = tmp_path / "out"

    def trained_on(rows):
        heads = table_of(data, rows, tmp_path / "heads.csv")
        command("train-regions", heads, "--out", out, "--epochs", 3, "--start-from", WEIGHTS)
        assert json.loads((out / "scores.json").read_text())["dice"] > 0.75
        return content_digest(out / "weights.safetensors")

    first = trained_on([0, 1, 2])
    (checkpoint,) = out.glob("checkpoint-*")
    stored_at = checkpoint.stat().st_mtime_ns
    assert trained_on([0, 1, 2]) == first
    assert list(out.glob("checkpoint-*")) == [checkpoint] and checkpoint.stat().st_mtime_ns == stored_at
    assert trained_on([0, 1, 3]) != first


@pytest.mark.long
def test_the_hippocampus_job_learns(data, tmp_path):
    heads = table_of(data, [0, 1, 2], tmp_path / "heads.csv")
    command("train-hippocampus", data / "msd-hippocampus", heads, "--out", tmp_path / "out", "--epochs", 1)
    assert json.loads((tmp_path / "out/scores.json").read_text())["decathlon"]["dice"] > 0.5


def test_a_job_that_goes_on_draws_other_heads_than_the_one_before(tmp_path):
    (tmp_path / "later").write_bytes(WEIGHTS.read_bytes()[:-1])
    assert len({seed_after(None), seed_after(WEIGHTS), seed_after(tmp_path / "later")}) == 3
