"""Each path that can use a GPU, as work on synthetic data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from alzray.audio.recognition import WINDOWS_AT_ONCE, load_recogniser
from alzray.audio.sonify import sonify
from alzray.audio.yamnet import Yamnet
from alzray.basics.device import default_device
from alzray.cohort.visits import ArrayFile, Arrays, Visits
from alzray.inputs.catalogue import parse_input
from alzray.inputs.contract import MAIN, ComputedInput, Output, Raw, Source
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe, Training
from alzray.models.networks.network import Network
from alzray.models.networks.parts import Part
from alzray.models.networks.passes import Passes
from alzray.mri.read import write_scan
from alzray.mri.resample import resample
from alzray.mri.scan import Scan
from alzray.synthetic.scans import synthetic_head
from alzray.synthetic.speech import synthetic_speech
from alzray.targets.catalogue import summarised_target

_MOST_DIFFERENCE = 0.02  # of a result's norm; a stored model's inputs are held to the same
_MOST_GRADIENT_DIFFERENCE = 0.25  # bfloat16 alone makes about a tenth
_MOST_DIFFERENCE_IN_8_BITS = 0.25
_CLIP_SAMPLES = 80_000
_WINDOW_SAMPLES = 480_000
_TOKENS_IN_A_WINDOW = 100
_DISTINCT_VOLUMES = 8


@dataclass(frozen=True)
class AcceleratedPath:
    title: str
    unit: str
    count: int  # of units in one call of `work`
    work: Callable[[], Any]  # it returns numbers that a GPU and a CPU should agree on, unless there is a `check`
    check: Callable[[], np.ndarray] | None = None
    most_difference: float = _MOST_DIFFERENCE


def scan_paths(folder: Path) -> Iterator[AcceleratedPath]:
    """Each must be run before the next, which takes its result."""
    head = synthetic_head(0.5, np.random.default_rng(0))
    grid = head.grid.with_spacing(1.0)
    write_scan(Scan(resample(head, grid), grid.affine), folder / "head.nii")
    outputs: dict[str, Output] = {}

    def computed(name: str, given: dict[str, str]) -> np.ndarray:
        spec = parse_input(given, name)
        assert isinstance(spec, ComputedInput)
        outputs[name] = spec.compute(Raw([folder / "head.nii"], [Source(outputs[own]) for own in spec.sources]))
        return outputs[name].arrays[MAIN]

    inputs = {
        "mri": {"kind": "mri", "column": "t1"},
        "hippocampus": {"kind": "hippocampus", "source": "mri"},
        "regions": {"kind": "regions", "source": "mri"},
        "grey_matter": {"kind": "grey_matter", "source": "mri", "regions": "regions"},
    }
    for name, given in inputs.items():
        yield AcceleratedPath(f"{name}, at 1 mm", "scans", 1, partial(computed, name, given))


def sound_paths(yamnet: Path | None, speech_model: Path | None) -> Iterator[AcceleratedPath]:
    generator = np.random.default_rng(0)
    pictures = generator.random((64, 176, 176), dtype=np.float32)
    yield AcceleratedPath("sonification", "slices", len(pictures), partial(sonify, pictures))
    clips = np.array([np.resize(synthetic_speech(0.5, 150, generator), _CLIP_SAMPLES) for _ in range(16)], np.float32)
    if yamnet:
        yield AcceleratedPath("YAMNet", "clips of 5 s", len(clips), partial(Yamnet(yamnet).embeddings, clips))
    if speech_model:
        from alzray.audio.pretrained import embed

        yield AcceleratedPath("speech model", "clips of 5 s", len(clips), partial(embed, clips, speech_model))


def recognition_path(recogniser: Path) -> AcceleratedPath:
    """Whisper hears no words in synthetic sound, so it is made to give as many tokens as fluent speech has."""
    from faster_whisper.audio import pad_or_trim
    from faster_whisper.tokenizer import Tokenizer
    from faster_whisper.transcribe import get_ctranslate2_storage

    model = load_recogniser(recogniser, on_gpu=True)
    wave = np.resize(synthetic_speech(0.5, 150, np.random.default_rng(0)), _WINDOW_SAMPLES).astype(np.float32)
    window = pad_or_trim(model.feature_extractor(wave))[None]
    count = WINDOWS_AT_ONCE if default_device().type == "cuda" else 1
    tokenizer = Tokenizer(model.hf_tokenizer, model.model.is_multilingual, "transcribe", "en")
    prompts = [model.get_prompt(tokenizer, [], without_timestamps=True)] * count

    def work() -> list[Any]:
        heard = model.encode(window.repeat(count, axis=0))
        most_tokens = 2 * _TOKENS_IN_A_WINDOW  # CTranslate2 keeps half for the prompt
        return list(
            model.model.generate(heard, prompts, beam_size=1, max_length=most_tokens, suppress_tokens=[tokenizer.eot])
        )

    def check() -> np.ndarray:
        return np.array(model.model.encode(get_ctranslate2_storage(window), to_cpu=True))

    return AcceleratedPath("recognition", "windows of 30 s", count, work, check, _MOST_DIFFERENCE_IN_8_BITS)


def training_path(folder: Path, side: int = 128) -> AcceleratedPath:
    """A whole fit of `dsc_cnn` with its augmentation. A GPU gets the usual epochs, since the first is slower."""
    volumes, epochs = (128, 20) if default_device().type == "cuda" else (_DISTINCT_VOLUMES, 1)
    files = [folder / f"volume-{number}.npy" for number in range(_DISTINCT_VOLUMES)]
    for number, file in enumerate(files):
        np.save(file, np.random.default_rng(number).standard_normal((1, side, side, side), dtype=np.float32))
    subjects = np.arange(volumes)
    visits = Visits({"t1": Arrays([ArrayFile(files[subject % len(files)]) for subject in subjects])})
    params = family("dsc_cnn").resolve({"epochs": epochs})
    recipe = Recipe("dsc_cnn", params, ("t1",), summarised_target({"classes": [0, 1]}))

    def work() -> None:
        new_model(recipe).fit(Training(visits, subjects % 2, subjects))

    title = f"training a 3D ResNet-18 at {side} voxels a side"
    check = partial(_first_gradient, recipe, visits)
    return AcceleratedPath(title, "volumes", volumes * epochs, work, check, _MOST_GRADIENT_DIFFERENCE)


def _first_gradient(recipe: Recipe, visits: Visits) -> np.ndarray:
    """Of a fresh network's first layer. Two fits cannot be compared, since each device draws its own augmentation."""
    model = new_model(recipe)
    assert isinstance(model, Network)
    torch.manual_seed(0)
    net = model.build(fresh=True).to(default_device()).eval()
    batch = next(model.samples(visits.take(np.arange(1))).exact_stream([np.arange(1)]))
    passes = Passes(net, lambda logits, targets: logits[:, 0], model.settings, workers=1)
    one = torch.ones(1, device=default_device())
    for _ in range(2):  # a GPU replays the second pass
        net.zero_grad()
        passes.run(batch, one, one, Part(0, 1, 1), is_last=True, dropout_seed=0)
        passes.replay_from_now()
    gradient = next(net.parameters()).grad
    assert gradient is not None
    return gradient.cpu().numpy()
