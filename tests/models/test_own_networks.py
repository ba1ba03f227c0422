"""What users' own networks do that ours do not."""

import numpy as np
import pytest
import torch

from alzray.basics.errors import InputError
from alzray.cohort.visits import Series
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe
from alzray.models.fits import FoldCache
from alzray.search.records import Records
from alzray.search.trials import Trial
from alzray.store.place import Place
from alzray.study.spec import Resources
from helpers import classes, stored, training_of

LABELS = np.arange(8) % 2
PICTURES = np.random.default_rng(0).normal(size=(8, 1, 6, 6))


def recipe(name, **params):
    path = f"own_network:{name}"
    return Recipe(path, family(path).resolve({"epochs": 1} | params), ("x",), classes())


def fitted(name, arrays, **params):
    model = new_model(recipe(name, **params))
    model.fit(training_of(LABELS, x=arrays))
    return model


def trial_of(name, folder):
    data = training_of(LABELS, x=stored(PICTURES, folder))
    fit = Records(Place(folder), data).fit("mine fold 0", recipe(name), np.arange(4), np.arange(4, 8))
    return Trial("mine", "0", 0, [fit], [], "record").run(data, FoldCache(data).values_of)


def test_checkpointed_activations_are_refused(tmp_path):
    with pytest.raises(InputError, match="Remove it, and set `micro_batch_size`"):
        fitted("Checkpointed", stored(PICTURES, tmp_path))


def test_a_layer_that_two_networks_share_is_no_checkpoint(tmp_path):
    for _ in range(2):
        assert fitted("Sharing", stored(PICTURES, tmp_path)).curve


def test_a_recurrent_network_is_explained_without_cudnn(tmp_path):
    arrays = stored(PICTURES, tmp_path)
    model = fitted("Recurrent", arrays)
    assert model.net.module.had_cudnn
    assert model.explain(training_of(LABELS, x=arrays).visits)["saliency"].any()
    assert not model.net.module.had_cudnn and torch.backends.cudnn.enabled


def test_frames_are_shifted_in_time_alone_and_a_vector_not_at_all(tmp_path):
    frames = np.broadcast_to(np.arange(6.0)[:, None], (8, 1, 6, 10))
    model = fitted("Recurrent", Series(stored(frames, tmp_path).files), shift=0.4)
    np.testing.assert_array_equal(model.net.module.given, frames)
    with pytest.raises(InputError, match="a vector cannot be"):
        fitted("Small", stored(PICTURES[:, :, 0], tmp_path / "vectors"), shift=0.4)


def test_a_shape_that_does_not_fit_fails_its_trial_and_a_full_gpu_leaves_no_record(tmp_path):
    assert "cannot take a sample of [1, 6, 6]" in trial_of("OfAnotherSize", tmp_path / "size").error
    with pytest.raises(OSError, match="mine fold 0: the GPU's memory is full"):
        trial_of("Hungry", tmp_path / "memory")
    assert not (tmp_path / "memory/trials").exists()


@pytest.mark.long
def test_an_idle_worker_takes_all_the_fits_that_wait_behind_a_slow_one(engine, tmp_path):
    data = training_of(LABELS, x=stored(PICTURES, tmp_path))
    slow, *quick = (tmp_path / f"process {number}" for number in range(6))
    options = [{"file": str(slow), "after": list(map(str, quick))}, *({"file": str(file)} for file in quick)]
    records = Records(Place(tmp_path), data)
    fits = [records.fit("", recipe("Noting", options=own), np.arange(4), np.arange(4, 8)) for own in options]
    engine.run_fits(fits, data, Resources(cpus_per_worker=1))
    assert slow.read_text() not in {file.read_text() for file in quick}
