import signal
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from torch import nn
from torch.nn import functional as F

from alzray.models.catalogue import family, load_model, new_model, save_model
from alzray.models.contract import Recipe, Watch
from alzray.models.families.dsc_cnn import on_the_inputs_grid
from alzray.models.networks.augment import augment
from alzray.models.networks.parts import AsWholeBatch, Part, own_parts
from alzray.models.networks.resnet3d import Stem
from alzray.models.networks.settings import TrainingSettings
from alzray.search.records import Records
from alzray.store.place import Place
from alzray.study.spec import Resources
from families import NETWORKS, cohort, fitted, relabelled
from helpers import NUMBER, classes, stored, table_of, training_of


def recipe(name, inputs=("x",), n_classes=2, **params):
    return Recipe(name, family(name).resolve(params), inputs, classes(n_classes))


def size(name, shapes, n_classes=2, **params):
    model = new_model(recipe(name, n_classes=n_classes, **params))
    model.shapes = shapes
    return sum(value.numel() for value in model.build(False).state_dict().values() if value.is_floating_point())


def test_sizes_are_the_papers():
    assert size("light_cnn", [[1, 150, 150]]) == 9_903_677
    assert size("cnn3d", [[1, 128, 128, 64]]) == 1_352_897
    assert size("shallow2d", [[40, 145, 145]], 3) == pytest.approx(1_152_115, rel=0.05)
    assert size("shallow3d", [[40, 145, 145]] * 3, 3) == pytest.approx(1_091_475, rel=0.05)
    assert size("dsc_cnn", [[1, 128, 128, 128]], 4) == pytest.approx(8.3e6, rel=0.03)


@pytest.mark.parametrize("shape", [(16, 16, 16), (15, 18, 13)])
def test_the_stem_is_the_plain_convolution(shape):
    stem, volumes = Stem(4), torch.randn(2, 1, *shape)
    torch.testing.assert_close(stem(volumes), F.conv3d(volumes, stem.weight, stride=2, padding=3), atol=1e-4, rtol=0)


def test_augmentation_rotates_rigidly_and_follows_each_samples_seed():
    volumes = torch.randn(3, 1, 9, 9, 5)
    turned = augment(volumes, TrainingSettings(rotate_degrees=(90,)), [1, 2, 3], False)
    torch.testing.assert_close(turned, volumes.rot90(-1, (2, 3)), atol=1e-4, rtol=0)
    settings = TrainingSettings(rotate_degrees=10, elastic=0.03, intensity=0.1, noise=0.1)
    together = augment(volumes, settings, [1, 2, 3], False)
    torch.testing.assert_close(augment(volumes[2:], settings, [3], False), together[2:], atol=1e-4, rtol=0)
    assert not torch.allclose(augment(volumes[2:], settings, [4], False), together[2:], atol=0.1)


@pytest.fixture
def pictures(tmp_path):
    labels = (np.arange(24) % 4 == 0).astype(int)
    return training_of(labels, x=stored(np.random.default_rng(0).normal(size=(24, 1, 8, 8)), tmp_path / "x"))


@pytest.mark.long
def test_one_and_two_workers_make_the_same_updates(engine, pictures, tmp_path):
    """13 rows: shards are uneven, batches of 2 leave one of a single row, and the rare class is weighted."""
    rng = np.random.default_rng(1)
    pictures.visits.inputs["v"] = stored(rng.normal(size=(24, 1, 12, 12, 12)), tmp_path / "v")
    pictures.visits.inputs["t"] = table_of(rng.normal(size=(24, 3)))
    common = {"epochs": 2, "learning_rate": 0.01, "optimizer": "rmsprop", "weight_decay": 0.1, "rotate_degrees": 10}
    exact = common | {"precision": "float32", "learning_rate": 0.002}
    recipes = {
        "pairs": recipe("own_network:Small", batch_size=2, **common),
        "fives": recipe("own_network:Small", batch_size=5, **common),
        "own": recipe("own_network:Normalised", batch_size=5, **exact),
        "lone row": recipe("shallow2d", batch_size=2, side=8, widths=[2], patience=0, **exact),
        "cnn3d": recipe("cnn3d", ("v",), batch_size=5, widths=[4, 4], dense=8, **exact),
        "dsc_cnn": recipe("dsc_cnn", ("v", "t"), batch_size=5, widths=[4, 4], blocks=[1, 1], **exact),
        "plain_cnn": recipe("plain_cnn", batch_size=5, side=8, **exact),
    }
    train, test = np.arange(13), np.arange(13, 24)

    def fits(folder, **changes):
        records = Records(Place(tmp_path / folder), pictures)
        return [records.fit(n, replace(r, params=r.params | changes), train, test, True) for n, r in recipes.items()]

    alone, micro, shared = fits("alone"), fits("micro", micro_batch_size=1), fits("shared")
    both = fits("both", micro_batch_size=1)
    for fit in [*alone, *micro]:
        fit.run(pictures)
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    for own in (shared, both):  # their keys are the same
        engine.run_fits(own, pictures, Resources(workers=2, gpus_per_worker=0))
    assert signal.getsignal(signal.SIGINT) is on_ctrl_c
    for one, *others in zip(alone, micro, shared, both, strict=True):
        for other in others:
            first, second = (load_file(fit.model_folder / "weights.safetensors") for fit in (one, other))
            for key in first:
                np.testing.assert_allclose(first[key], second[key], atol=1e-4, err_msg=f"{one.title} {key}")
            np.testing.assert_allclose(one.values(), other.values(), atol=1e-4)
    assert not np.allclose(alone[0].values(), alone[1].values(), atol=1e-2)


@given(total=st.integers(1, 20), workers=st.integers(1, 9), most=st.none() | st.integers(1, 5))
def test_the_parts_of_a_batch_hold_each_sample_once_and_every_worker_has_one(total, workers, most):
    by_worker = [own_parts(total, rank, workers, most) for rank in range(workers)]
    counted = [at for parts in by_worker for part in parts if not part.is_stand_in for at in range(total)[part.rows]]
    assert counted == list(range(total))
    assert all(parts and all(0 < len(part) <= (most or total) for part in parts) for parts in by_worker)


@pytest.mark.parametrize("layer", [nn.Dropout(0.25), nn.Dropout2d(0.25)])
def test_dropout_of_a_part_is_that_of_the_whole_batch(layer):
    def dropped(part):
        with AsWholeBatch(part, 1, torch.Generator().manual_seed(0)):
            return layer(torch.ones(3 * len(part), 200, 2, 2))

    whole = dropped(Part(0, 4, 4))
    assert torch.equal(torch.cat([dropped(Part(0, 1, 4)), dropped(Part(1, 4, 4))]), whole)
    assert (whole == 0).float().mean() == pytest.approx(0.25, abs=0.03) and whole.max() == pytest.approx(4 / 3)
    assert (whole.flatten(2).std(dim=2) == 0).all() == isinstance(layer, nn.Dropout2d)


@pytest.mark.parametrize("odd", ["input", "gradient"])
def test_batch_norm_of_one_channels_last_sample_has_the_right_gradient(odd):
    def gradient(given, upstream):
        with AsWholeBatch(Part(0, 1, 1), 1, torch.Generator()):
            output = nn.BatchNorm2d(2)(given.requires_grad_())
        return torch.autograd.grad(output, given, upstream)[0]

    given, upstream = torch.randn(2, 32).as_strided((2, 1, 2, 4, 4), (32, 2, 1, 8, 2))
    found = gradient(given, upstream.contiguous()) if odd == "input" else gradient(given.contiguous(), upstream)
    torch.testing.assert_close(found, gradient(given.detach().contiguous(), upstream.contiguous()))


def test_an_interrupted_fit_resumes_from_its_last_epoch_to_the_same_result(pictures, tmp_path, monkeypatch):
    clock = iter(range(0, 10**9, 100))
    monkeypatch.setattr("alzray.models.networks.loop._CHECKPOINT_SHARE", 1e9)
    monkeypatch.setattr("alzray.models.networks.loop.time", type("Clock", (), {"monotonic": partial(next, clock)}))
    settings = recipe("shallow2d", epochs=6, side=8, widths=[2], batch_size=5, intensity=0.1)
    undisturbed, resumed, epochs = new_model(settings), new_model(settings), []
    undisturbed.fit(pictures)

    def die_once(curve):
        epochs.append(len(curve))
        if epochs == [1, 2, 3]:
            raise KeyboardInterrupt

    watch = Watch(die_once, tmp_path / "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        resumed.fit(pictures, watch)
    resumed.fit(pictures, watch)
    assert epochs == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(resumed.predict(pictures.visits), undisturbed.predict(pictures.visits), atol=1e-6)


def test_early_stopping_ships_the_best_epoch(pictures):
    settings = recipe("own_network:Small", epochs=50, patience=3, learning_rate=0.05)
    model = new_model(settings)
    model.fit(pictures)
    losses = [point["validation_loss"] for point in model.curve]
    assert len(losses) == np.argmin(losses) + 4 < 50
    shorter = new_model(replace(settings, params=settings.params | {"epochs": int(np.argmin(losses)) + 1}))
    shorter.fit(pictures)
    np.testing.assert_allclose(model.predict(pictures.visits), shorter.predict(pictures.visits), atol=1e-6)


def test_a_visits_saliency_is_the_same_alone_as_among_others(tmp_path):
    data = training_of(np.arange(6) % 2, x=stored(np.random.default_rng(0).normal(size=(6, 1, 10, 12, 10)), tmp_path))
    model = new_model(recipe("cnn3d", epochs=1, widths=[4, 4], dense=8, pooling="none"))
    model.fit(data)
    together, alone = (model.explain(data.visits.take(np.arange(count)))["saliency"][0] for count in (6, 1))
    np.testing.assert_allclose(alone, together, atol=1e-3 * together.max())


def test_the_crop_window_is_the_training_subjects_mean_box(tmp_path):
    frames = np.zeros((4, 2, 20, 20))
    frames[:2, 0, 2:10, 4:12], frames[2:, 1, 4:14, 6:12] = 1, 1
    model = new_model(recipe("shallow2d", epochs=1, patience=0, schedule="constant", side=8, widths=[2]))
    model.fit(training_of([0, 1, 0, 1], x=stored(frames, tmp_path)))
    assert model.net.views[0].window.tolist() == [3, 12, 5, 12]


@pytest.mark.parametrize(
    ("ablation", "shown"),
    [
        ({}, {"attention", "prototype_distance"}),
        ({"clinical": False}, {"attention"}),
        ({"attention": False, "fusion": "concatenate"}, {"prototype_distance"}),
    ],
)
def test_dsc_cnn_ablations_and_what_each_can_show(tmp_path, ablation, shown):
    rng = np.random.default_rng(0)
    data = training_of(
        np.arange(9) % 4, x=stored(rng.normal(size=(9, 1, 16, 16, 16)), tmp_path), t=table_of(rng.normal(size=(9, 3)))
    )
    model = new_model(
        recipe("dsc_cnn", ("x", "t"), 4, epochs=1, batch_size=2, widths=[4, 4], blocks=[1, 1], **ablation)
    )
    model.fit(data)
    explained = model.explain(data.visits)
    assert set(explained) == {"input", "saliency", *shown}
    assert all(
        values.shape == ((9, 4) if name == "prototype_distance" else (9, 16, 16, 16))
        for name, values in explained.items()
    )


def test_a_network_for_a_number_starts_from_the_training_mean(tmp_path):
    data = relabelled(cohort("cnn3d", 3, tmp_path), NUMBER)
    model = fitted("cnn3d", data, NETWORKS["cnn3d"][1] | {"epochs": 1, "learning_rate": 1e-12}, NUMBER)
    np.testing.assert_allclose(model.predict(data.visits), data.labels[:60].mean())


def test_a_longer_fit_of_a_number_has_the_scale_of_a_shorter_one(tmp_path):
    data = relabelled(cohort("cnn3d", 3, tmp_path), NUMBER)
    fits = [fitted("cnn3d", data, NETWORKS["cnn3d"][1] | {"epochs": epochs}, NUMBER) for epochs in (2, 8)]
    spreads = [model.predict(data.visits).std() for model in fits]
    assert spreads == pytest.approx([data.labels.std()] * 2, rel=0.3)


def test_attention_is_drawn_on_the_voxels_that_its_cell_sees():
    coarse = torch.zeros(1, 6, 6, 7)
    coarse[0, 1, 4, 3] = 1
    drawn = on_the_inputs_grid(coarse, 8, (45, 48, 50))[0]
    assert drawn.shape == (45, 48, 50) and np.unravel_index(int(drawn.argmax()), drawn.shape) == (8, 32, 24)


def test_classes_weigh_equally_in_batches_of_one(tmp_path):
    """The input says nothing, so the network can only learn the classes' shares of the weight."""
    data = training_of(np.int64(np.arange(40) % 10 == 0), x=stored(np.ones((40, 1, 8, 8, 8)), tmp_path))
    risks = []
    for class_weights in (True, False):
        model = new_model(recipe("own_network:Small", ("x",), 2, epochs=3, batch_size=1, class_weights=class_weights))
        model.fit(data)
        risks.append(model.predict(data.visits)[0, 1])
    assert risks[0] != pytest.approx(risks[1], abs=1e-3)


def test_trials_are_compared_by_one_loss_whatever_they_train_with(pictures):
    losses = []
    for own in ({}, {"focal_weight": 1, "label_smoothing": 0.3, "class_weights": False}):
        model = new_model(recipe("own_network:Small", epochs=1, learning_rate=1e-12, **own))
        model.fit(pictures.take(np.arange(12)), Watch(monitored=pictures.take(np.arange(12, 24))))
        losses.append(model.curve[0])
    plain, other = losses
    assert plain["monitored_loss"] == pytest.approx(other["monitored_loss"]) and plain["loss"] < other["loss"] - 0.05


def test_a_micro_batch_keeps_the_finished_fits(pictures, tmp_path):
    def key(**params):
        return Records(Place(tmp_path), pictures).fit("", recipe("light_cnn", **params), np.arange(9), np.arange(0)).key

    assert key() == key(micro_batch_size=2) != key(batch_size=2)


def test_tiny_units_change_nothing_in_what_is_learnt(tmp_path):
    volumes = np.random.default_rng(0).uniform(0, 0.9, (8, 1, 8, 8, 8))
    risks = []
    for scale in (1, 2**-10):
        data = training_of(np.arange(8) % 2, x=stored(volumes * scale, tmp_path / str(scale)))
        model = new_model(recipe("cnn3d", epochs=2, widths=[4], dense=8))
        model.fit(data)
        save_model(model, tmp_path / f"model {scale}")
        risks.append(load_model(tmp_path / f"model {scale}").predict(data.visits))
    np.testing.assert_allclose(*risks, atol=1e-6)
