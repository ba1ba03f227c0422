"""A small synthetic cohort and quick settings for each family."""

from dataclasses import replace

import numpy as np

from alzray.cohort.visits import Columns
from alzray.models.catalogue import built_in_families, family, new_model, takes_target
from alzray.models.contract import Recipe
from helpers import EVENTS, NUMBER, classes, stored, table_of, training_of

QUICK = {"epochs": 8, "batch_size": 8, "learning_rate": 3e-3}
FRAMES = QUICK | {"side": 12, "widths": [4, 8], "dense": 16, "resizer_width": 2, "patience": 0}
NETWORKS = {  # the shape of each array input's samples, and small settings
    "cnn3d": ([(1, 10, 10, 10)], QUICK | {"widths": [4, 8], "dense": 16, "rotate_degrees": [-5, 5]}),
    "dsc_cnn": ([(1, 16, 16, 16)], QUICK | {"widths": [4, 8], "blocks": [1, 1]}),
    "light_cnn": ([(2, 16, 16)], QUICK | {"side": 16}),
    "plain_cnn": ([(1, 16, 16)], QUICK | {"side": 16, "learning_rate": 1e-3}),
    "transfer": ([(1, 16, 16)], QUICK | {"side": 32, "epochs": 4, "fine_tune_epochs": 1}),
    "shallow2d": ([(3, 16, 16)] * 2, FRAMES),
    "shallow3d": ([(3, 16, 16)] * 2, FRAMES | {"patience": 4}),
    "speech_cnn": ([(2, 8, 24)], QUICK | {"widths": [8]}),
    "own_network:Small": ([(1, 8, 8)], QUICK | {"options": {"width": 16}}),
}
OTHER_TARGETS = [
    (name, target) for target in (NUMBER, EVENTS) for name in built_in_families() if takes_target(name, target)
]
CLASSIFIERS = [name for name in built_in_families() if takes_target(name, classes())]
TRAIN, TEST = np.arange(60), np.arange(60, 90)


def cohort(name, n_classes, folder):
    rng, labels = np.random.default_rng(0), np.arange(90) % n_classes
    numbers = rng.normal(size=(90, 4)) + 2.0 * labels[:, None]
    numbers[::7, 0] = np.nan
    words = rng.choice(["a", "b", "c", ""], 90).astype(object)
    words[-1] = "unseen"
    table = Columns(["w", "x", "y", "z"], numbers, {"word": words})
    if name.startswith("hlm"):
        return training_of(labels, volumes=table_of(numbers[:, 1:]), csf=table)
    if name not in NETWORKS:
        return training_of(labels, table=table)
    inputs = {}
    for position, shape in enumerate(NETWORKS[name][0]):
        arrays = rng.normal(size=(90, *shape))
        arrays[..., 2:6, 2:6] += 3.0 * labels.reshape(-1, *[1] * len(shape))
        inputs[f"array{position}"] = stored(arrays, folder / str(position))
    return training_of(labels, **inputs, **({"table": table} if name == "dsc_cnn" else {}))


def relabelled(data, target):
    """Classes as another kind of target: a higher class has a higher number, or an earlier event."""
    rng = np.random.default_rng(1)
    if target is NUMBER:
        return replace(data, labels=700 + 100 * data.labels + rng.normal(0, 10, len(data.labels)))
    times = np.exp(2 - data.labels + rng.normal(0, 0.2, len(data.labels)))
    return replace(data, labels=np.c_[times, rng.choice(3, len(times), p=[0.15, 0.75, 0.1])])


def fitted(name, data, params=None, target=None):
    target = target or classes(data.labels.max() + 1)
    params = family(name, target).resolve(params or NETWORKS.get(name, ([], {}))[1])
    model = new_model(Recipe(name, params, tuple(data.visits.inputs), target, seed=3))
    model.fit(data.take(TRAIN))
    return model
