"""Each path that uses a GPU, on the GPU and on one core: its seconds, and how far the two results differ.

The arguments are a raw T1 scan and, optionally, the folder of a pretrained speech model.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import common  # noqa: F401
from real_data import data

# isort: split
import numpy as np

Measured = dict[str, tuple[float, np.ndarray]]


def paths(scan: Path, speech_model: Path | None) -> Iterator[tuple[str, Callable[[], np.ndarray]]]:
    from alzray.audio.pretrained import embed
    from alzray.audio.sonify import bands, sonify
    from alzray.audio.yamnet import Yamnet
    from alzray.inputs.catalogue import parse_input
    from alzray.inputs.contract import MAIN, Raw, Source
    from alzray.synthetic.speech import synthetic_speech

    outputs = {}

    def computed(name: str, given: dict[str, str]) -> np.ndarray:
        spec = parse_input(given, name)
        outputs[name] = spec.compute(Raw([scan], [Source(outputs[source]) for source in spec.sources]))
        return outputs[name].arrays[MAIN]

    yield "mri", lambda: computed("mri", {"kind": "mri", "column": "t1"})
    yield "mri with a warp", lambda: computed("warped", {"kind": "mri", "column": "t1", "registration": "warp"})
    yield "hippocampus", lambda: computed("hippocampus", {"kind": "hippocampus", "source": "mri"})
    yield "regions", lambda: computed("regions", {"kind": "regions", "source": "mri"})
    yield "grey matter", lambda: computed("grey", {"kind": "grey_matter", "source": "mri", "regions": "regions"})

    generator = np.random.default_rng(0)
    pictures = generator.random((48, 176, 176), dtype=np.float32)
    clips = np.stack([np.resize(synthetic_speech(0.5, 150, generator), 80_000) for _ in range(48)]).astype(np.float32)
    yamnet = Yamnet(data() / "yamnet/weights.safetensors")
    yield "bands of 48 pictures", lambda: bands(pictures)
    yield "sound of 48 pictures", lambda: sonify(pictures)
    yield "YAMNet on 48 clips", lambda: yamnet.embeddings(clips)
    if speech_model:
        yield "speech model on 4 clips", lambda: embed(clips[:4], speech_model)


def measure(on_gpu: bool, scan: Path, speech_model: Path | None) -> Measured:
    if not on_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    from alzray.basics.device import default_device, gpu_problem
    from alzray.engine.memory import keep_freed_memory

    if on_gpu and default_device().type != "cuda":
        sys.exit(f"There is no GPU to measure: {gpu_problem()}.")
    keep_freed_memory()  # as a worker does
    measured = {}
    for name, work in paths(scan, speech_model):
        for _ in range(2):  # the first call loads the weights
            started = time.perf_counter()
            result = work()
            measured[name] = time.perf_counter() - started, np.asarray(result, dtype=np.float64)
    return measured


def main() -> None:
    scan = Path(sys.argv[1])
    speech_model = Path(sys.argv[2]) if len(sys.argv) > 2 else None
    with ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool:
        on_gpu, on_cpu = pool.map(measure, [True, False], [scan] * 2, [speech_model] * 2)
    for name, (cpu_s, expected) in on_cpu.items():
        gpu_s, found = on_gpu[name]
        difference = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        print(f"{name}: GPU {gpu_s:.3f} s, one core {cpu_s:.3f} s; they differ by {difference:.1e} of the norm")


if __name__ == "__main__":
    main()
