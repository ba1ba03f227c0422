"""Training the 3D ResNet-18 on 128^3 volumes beside a MONAI loop: on one core, or on the GPU if there is one."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import common  # noqa: F401

# isort: split
import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader, Dataset
from monai.networks.nets import ResNet

from alzray.basics.device import default_device
from alzray.cohort.visits import ArrayFile, Arrays, Visits
from alzray.engine.memory import keep_freed_memory
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe, Training, Watch
from alzray.targets.classes.target import Classes

DEVICE = default_device()
ON_GPU = DEVICE.type == "cuda"
VOLUMES, BATCH, EPOCHS = (256 if ON_GPU else 8), 8, 3


def clock() -> float:
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() if ON_GPU else time.process_time()


def peer(files: list[Path], augmented: bool, on_epoch: Callable[[], None]) -> int:
    steps = [transforms.Lambda(np.load), transforms.EnsureType(track_meta=False)]
    if augmented:
        steps += [
            transforms.Rand3DElastic((5, 7), (50, 150), 1, [np.radians(10)] * 3, padding_mode="zeros"),
            transforms.RandScaleIntensity(0.1, prob=1),
            transforms.RandShiftIntensity(0.1, prob=1),
        ]
    # Loader processes feed a GPU. On one core they would only hide work from the clock.
    loaders = 12 if ON_GPU else 0
    loader = DataLoader(
        Dataset(files, transforms.Compose(steps)), loaders, batch_size=BATCH, shuffle=True, persistent_workers=ON_GPU
    )
    net = ResNet("basic", [2] * 4, [32, 64, 128, 256], n_input_channels=1, conv1_t_stride=2, num_classes=2).to(DEVICE)
    optimizer, labels = torch.optim.AdamW(net.parameters()), torch.arange(BATCH, device=DEVICE) % 2
    for _ in range(EPOCHS):
        for volumes in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(volumes.to(DEVICE)), labels).backward()
            optimizer.step()
        on_epoch()
    return sum(parameter.numel() for parameter in net.parameters())


def ours(files: list[Path], augmented: bool, on_epoch: Callable[[], None]) -> int:
    keep_freed_memory()  # as a Train worker does
    params = {"epochs": EPOCHS, "batch_size": BATCH, "attention": False}
    params |= {} if augmented else {"rotate_degrees": 0, "elastic": 0, "intensity": 0}
    model = new_model(Recipe("dsc_cnn", family("dsc_cnn").resolve(params), ("t1",), Classes.named([0, 1])))
    subjects = np.arange(len(files))
    model.fit(
        Training(Visits({"t1": Arrays(list(map(ArrayFile, files)))}), subjects % 2, subjects),
        Watch(lambda curve: on_epoch()),
    )
    return int(model.facts()["parameters"])


def seconds_a_volume(loop: Callable[..., int], files: list[Path], augmented: bool) -> float:
    ends: list[float] = []
    parameters = loop(files, augmented, lambda: ends.append(clock()))
    seconds = float(np.diff(ends).min()) / len(files)  # the first epoch warms up
    print(f"{loop.__name__}, augmented={augmented}: {seconds:.4f} s a volume; {parameters:,} parameters", flush=True)
    return seconds


def main() -> None:
    print(DEVICE, torch.backends.cpu.get_cpu_capability())
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{number}.npy" for number in range(VOLUMES)]
        for number, file in enumerate(files):
            np.save(file, np.random.default_rng(number).standard_normal((1, 128, 128, 128), dtype=np.float32))
        # The peer goes first, since alzray changes the allocator's settings.
        theirs, own = ([seconds_a_volume(loop, files, a) for a in (True, False)] for loop in (peer, ours))
    print(f"with augmentation {theirs[0] / own[0]:.2f}x, without {theirs[1] / own[1]:.2f}x")


if __name__ == "__main__":
    main()
