"""The report's examples of sound: a sonified slice, and a recording from each class."""

from __future__ import annotations

import io
from collections.abc import Iterator

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.cohort.visits import Arrays
from alzray.inputs.sonified import SonifiedInput
from alzray.inputs.speech import SpeechInput
from alzray.report.drawing import panels
from alzray.report.pages import Block
from alzray.stages.results import Findings

_SHOWN_S = 10


def sound_blocks(findings: Findings) -> Iterator[Block]:
    inputs = findings.plan.inputs.items()
    if sonified := next(((name, spec) for name, spec in inputs if isinstance(spec, SonifiedInput)), None):
        yield from _sonification(findings, *sonified)
    if speech := next(((name, spec) for name, spec in inputs if isinstance(spec, SpeechInput)), None):
        yield _speech(findings, *speech)


def _sonification(findings: Findings, name: str, spec: SonifiedInput) -> Iterator[Block]:
    import soundfile
    import torch

    from alzray.audio.gabor import gabor_maps
    from alzray.audio.sonify import sonify, unit_range

    visits = findings.prepared.visits
    source = visits.inputs[spec.source]
    assert isinstance(source, Arrays)
    slices = source[int(visits.has(name).argmax())]
    picture = np.array(slices[len(slices) // 2])
    maps = gabor_maps(unit_range(torch.from_numpy(picture)[None]), spec)[0].numpy()
    maps = (maps / maps.max(axis=(1, 2), keepdims=True)).reshape(spec.scales, spec.orientations, *picture.shape)
    wave = sonify(picture, spec)
    figure, (left, middle, right) = panels(3, width=3.8, height=3)
    left.imshow(picture, cmap="gray")
    middle.imshow(np.vstack([np.hstack(list(row)) for row in maps]), cmap="magma")
    for plot, title in ((left, "Slice"), (middle, "Gabor maps: scales down, angles across")):
        plot.set_title(title)
        plot.axis("off")
    power = right.specgram(
        wave + 1e-9, NFFT=spec.fft_size, Fs=SAMPLE_RATE, noverlap=spec.fft_size - spec.hop, cmap="magma"
    )[3]
    power.set_clim(power.get_clim()[1] - 60, None)
    right.set(title="Spectrogram", xlabel="Seconds", ylabel="Hz", ylim=(0, 1.1 * spec.max_hz))
    yield Block(f"A slice of {name}", figure)
    stream = io.BytesIO()
    soundfile.write(stream, wave, SAMPLE_RATE, format="WAV")
    yield Block("Its sound", stream.getvalue())


def _speech(findings: Findings, name: str, spec: SpeechInput) -> Block:
    from alzray.audio import spectrum, speech
    from alzray.audio.read import read_recording

    cohort, items = findings.plan.cohort, findings.prepared.items[name]
    usable = findings.prepared.visits.has(name)
    examples = {title: np.flatnonzero(usable & (cohort.labels == at))[0] for at, title in enumerate(cohort.classes)}
    figure, axes = panels(6 * len(examples), columns=len(examples), width=11 / len(examples), height=1.45)
    for column, (title, visit) in enumerate(examples.items()):
        files = items[visit].files
        wave = spec.participant_only(read_recording(files[0]), files)[: _SHOWN_S * SAMPLE_RATE]
        frames = np.concatenate(list(spectrum.frame_chunks(wave)))
        power, seconds = spectrum.power_spectrum(frames), np.arange(len(frames)) / spectrum.FRAME_RATE
        decibels, harmonic = spectrum.mel_decibels(power @ spectrum.mel_filters()), speech.harmonic_mask(np.sqrt(power))
        waveform, crossings, parts, *pictures = axes[column :: len(examples)]
        waveform.fill_between(seconds, frames.min(axis=1), frames.max(axis=1), linewidth=0, rasterized=True)
        waveform.vlines(seconds[speech.find_onsets(decibels)], wave.min(), wave.max(), color="C3", linewidth=0.5)
        waveform.set_title(f"{title}: waveform, and beats in red")
        crossings.plot(seconds, speech.zero_crossing_rate(frames), linewidth=0.7)
        crossings.set_title("Zero-crossing rate")
        for mask in (harmonic, 1 - harmonic):
            parts.plot(seconds, np.sqrt((power * mask).sum(axis=1)), linewidth=0.7)
        parts.set_title("Harmonic (blue) and percussive (orange) parts")
        shown = {
            "Spectrogram (kHz)": (spectrum.mel_decibels(power), SAMPLE_RATE / 2000),
            "MFCC from the first": (spectrum.cepstra(decibels, max(2, spec.mfcc))[:, 1:], spec.mfcc),
            "Chroma from C": (speech.chroma(power), 12),
        }
        for plot, (label, (values, top)) in zip(pictures, shown.items(), strict=True):
            plot.imshow(values.T, origin="lower", aspect="auto", cmap="magma", extent=(0, seconds[-1], 0, top))
            plot.set_title(label)
        for plot in (waveform, crossings, parts):
            plot.set_xlim(0, seconds[-1])
        pictures[-1].set_xlabel("Seconds")
    return Block(
        f"A recording of {name} from each class",
        figure,
        f"The first {_SHOWN_S} s of one visit each. The report holds no voice.",
    )
