"""Training the 3D ResNet-18 on 128^3 volumes beside two MONAI loops: on one core, or on the GPU if there is one.

One loop is at MONAI's defaults. The other follows its guide to fast training, at alzray's precision and with a warp of
as many knots.
"""

from __future__ import annotations

import itertools
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import common  # noqa: F401

# isort: split
import numpy as np
import torch
from monai import transforms
from monai.data import DataLoader, Dataset, ThreadDataLoader, set_track_meta
from monai.networks.nets import ResNet

from alzray.basics.device import default_device
from alzray.cohort.visits import ArrayFile, Arrays, Visits
from alzray.engine.memory import keep_freed_memory
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe, Training, Watch
from alzray.models.networks.precision import has_bfloat16
from alzray.models.networks.replay import Replayer
from alzray.mri.template import mni_grid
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
    net = resnet()
    optimizer, labels = torch.optim.AdamW(net.parameters()), torch.arange(BATCH, device=DEVICE) % 2
    for _ in range(EPOCHS):
        for volumes in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(net(volumes.to(DEVICE)), labels).backward()
            optimizer.step()
        on_epoch()
    return sum(parameter.numel() for parameter in net.parameters())


def fast_peer(files: list[Path], augmented: bool, on_epoch: Callable[[], None]) -> int:
    """Data and transforms on the device, mixed precision, channels-last, and cuDNN's search."""
    volumes = [torch.as_tensor(np.load(file), device=DEVICE) for file in files]
    steps = []
    if augmented:
        steps = [
            RandomWarp(),
            transforms.RandScaleIntensity(0.1, prob=1),
            transforms.RandShiftIntensity(0.1, prob=1),
        ]
    loader = ThreadDataLoader(Dataset(volumes, transforms.Compose(steps)), batch_size=BATCH, shuffle=True)
    net = resnet().to(memory_format=torch.channels_last_3d)
    optimizer, labels = torch.optim.AdamW(net.parameters(), fused=True), torch.arange(BATCH, device=DEVICE) % 2
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for _ in range(EPOCHS):
            for batch in loader:
                optimizer.zero_grad()
                with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_bfloat16(DEVICE.type)):
                    logits = net(batch.contiguous(memory_format=torch.channels_last_3d))
                torch.nn.functional.cross_entropy(logits.float(), labels).backward()
                optimizer.step()
            on_epoch()
    return sum(parameter.numel() for parameter in net.parameters())


class RandomWarp:
    """MONAI's only elastic warp in 3D smooths noise at full resolution. This one moves six knots a side, as ours."""

    def __init__(self) -> None:
        self._affine = transforms.RandAffineGrid([np.radians(10)] * 3, device=DEVICE)
        self._resample = transforms.Resample(padding_mode="zeros", device=DEVICE, dtype=torch.float32)
        self._grid = transforms.create_grid((128,) * 3, device=DEVICE, backend="torch")

    def __call__(self, volume: torch.Tensor) -> torch.Tensor:
        knots = 4 * torch.rand(1, 3, 6, 6, 6, device=DEVICE) - 2
        grid = self._affine(grid=self._grid)
        grid[:3] += torch.nn.functional.interpolate(knots, volume.shape[1:], mode="trilinear")[0]
        return self._resample(volume, grid)


def resnet() -> ResNet:
    return ResNet("basic", [2] * 4, [32, 64, 128, 256], n_input_channels=1, conv1_t_stride=2, num_classes=2).to(DEVICE)


def ours(files: list[Path], augmented: bool, on_epoch: Callable[[], None]) -> int:
    params = {"attention": False}
    params |= {} if augmented else {"rotate_degrees": 0, "elastic": 0, "intensity": 0}
    return fit("dsc_cnn", params, files, on_epoch)


def fit(name: str, params: dict[str, object], files: list[Path], on_epoch: Callable[[], None]) -> int:
    resolved = family(name).resolve(params | {"epochs": EPOCHS, "batch_size": BATCH})
    model = new_model(Recipe(name, resolved, ("t1",), Classes.named([0, 1])))
    subjects = np.arange(len(files))
    model.fit(
        Training(Visits({"t1": Arrays(list(map(ArrayFile, files)))}), subjects % 2, subjects),
        Watch(lambda curve: on_epoch()),
    )
    return int(model.facts()["parameters"])


def quickest_epoch(run: Callable[[Callable[[], None]], int]) -> tuple[float, int]:
    """Its seconds, and the network's number of parameters. The first epoch only warms up."""
    ends: list[float] = []
    parameters = run(lambda: ends.append(clock()))
    return float(np.diff(ends).min()), parameters


def seconds_a_volume(loop: Callable[..., int], files: list[Path], augmented: bool) -> float:
    seconds, parameters = quickest_epoch(partial(loop, files, augmented))
    seconds /= len(files)
    print(f"{loop.__name__}, augmented={augmented}: {seconds:.4f} s a volume; {parameters:,} parameters", flush=True)
    return seconds


def synthetic_volumes(folder: Path, shape: tuple[int, ...]) -> list[Path]:
    files = [folder / f"{shape[0]}-{number}.npy" for number in range(VOLUMES)]
    for number, file in enumerate(files):
        np.save(file, np.random.default_rng(number).standard_normal((1, *shape), dtype=np.float32))
    return files


def with_and_without_graphs(files: list[Path], small_files: list[Path]) -> None:
    fits = {
        "the ResNet-18": partial(ours, files, True),
        **{f"{name} at 4 mm": partial(fit, name, {}, small_files) for name in ("dsc_cnn", "cnn3d")},
    }
    for (title, run), graphs in itertools.product(fits.items(), (True, False)):
        Replayer.is_on = graphs
        seconds, _ = quickest_epoch(run)
        print(f"{title}, cuda_graphs={graphs}: {1e3 * seconds * BATCH / VOLUMES:.1f} ms a step", flush=True)


def main() -> None:
    print(DEVICE, torch.backends.cpu.get_cpu_capability())
    with tempfile.TemporaryDirectory() as folder:
        files = synthetic_volumes(Path(folder), (128, 128, 128))
        # The default loop goes first, since the allocator's settings then change for the other two.
        default = seconds_a_volume(peer, files, True)
        keep_freed_memory()
        set_track_meta(False)
        for augmented in (True, False):
            fast, own = (seconds_a_volume(loop, files, augmented) for loop in (fast_peer, ours))
            print(f"{fast / own:.2f} times the fast loop")
            if augmented:
                print(f"{default / own:.2f} times the default loop")
        if ON_GPU:
            with_and_without_graphs(files, synthetic_volumes(Path(folder), mni_grid(4).shape))


if __name__ == "__main__":
    main()
