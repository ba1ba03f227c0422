"""The report's examples of sound: a sonified slice, and a recording from each group."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alzray.audio import SAMPLE_RATE
from alzray.audio.sonification_settings import Sonification
from alzray.display.blocks import Block
from alzray.display.drawing import panels

_SHOWN_DECIBELS = 60
_PLOTS_PER_RECORDING = 6


def sonification_blocks(name: str, picture: np.ndarray, settings: Sonification) -> Iterator[Block]:
    import soundfile

    from alzray.audio.sonify import sonify

    wave = sonify(picture, settings)
    figure, (left, middle, right) = panels(3, width=3.8, height=3)
    left.imshow(picture, cmap="gray")
    middle.imshow(_gabor_mosaic(picture, settings), cmap="magma")
    for plot, title in ((left, "Slice"), (middle, "Gabor maps: scales down, angles across")):
        plot.set_title(title)
        plot.axis("off")
    overlap = settings.fft_size - settings.hop
    *_, image = right.specgram(wave + 1e-9, NFFT=settings.fft_size, Fs=SAMPLE_RATE, noverlap=overlap, cmap="magma")
    loudest = image.get_clim()[1]
    image.set_clim(loudest - _SHOWN_DECIBELS, None)
    right.set(title="Spectrogram", xlabel="Seconds", ylabel="Hz", ylim=(0, 1.1 * settings.max_hz))
    yield Block(f"A slice of {name}", figure)

    stream = io.BytesIO()
    soundfile.write(stream, wave, SAMPLE_RATE, format="WAV")
    yield Block("Its sound", stream.getvalue())


def recordings_figure(waves: Mapping[str, np.ndarray], coefficients: int) -> Figure:
    """A column of plots for each recording, under its title."""
    columns = len(waves)
    figure, axes = panels(_PLOTS_PER_RECORDING * columns, columns=columns, width=11 / columns, height=1.45)
    for column, (title, wave) in enumerate(waves.items()):
        _draw_recording(axes[column::columns], title, wave, coefficients)
    return figure


def _gabor_mosaic(picture: np.ndarray, settings: Sonification) -> np.ndarray:
    import torch

    from alzray.audio.gabor import gabor_maps
    from alzray.audio.sonify import unit_range

    maps = gabor_maps(unit_range(torch.from_numpy(picture)[None]), settings)[0].numpy()
    maps = maps / maps.max(axis=(1, 2), keepdims=True)
    by_scale = maps.reshape(settings.scales, settings.orientations, *picture.shape)
    return np.vstack([np.hstack(list(row)) for row in by_scale])


def _draw_recording(plots: Sequence[Axes], title: str, wave: np.ndarray, coefficients: int) -> None:
    from alzray.audio import spectrum, speech

    frames = np.concatenate(list(spectrum.frame_chunks(wave)))
    seconds = np.arange(len(frames)) / spectrum.FRAME_RATE
    power = spectrum.power_spectrum(frames)
    decibels = spectrum.mel_decibels(power @ spectrum.mel_filters())
    waveform, crossings, parts, *pictures = plots

    waveform.fill_between(seconds, frames.min(axis=1), frames.max(axis=1), linewidth=0, rasterized=True)
    waveform.vlines(seconds[speech.find_onsets(decibels)], wave.min(), wave.max(), color="C3", linewidth=0.5)
    waveform.set_title(f"{title}: waveform, and onsets in red")
    crossings.plot(seconds, speech.zero_crossing_rate(frames), linewidth=0.7)
    crossings.set_title("Zero-crossing rate")
    harmonic = speech.harmonic_mask(np.sqrt(power))
    for mask in (harmonic, 1 - harmonic):
        parts.plot(seconds, np.sqrt((power * mask).sum(axis=1)), linewidth=0.7)
    parts.set_title("Harmonic (blue) and percussive (orange) parts")
    for plot in (waveform, crossings, parts):
        plot.set_xlim(0, seconds[-1])

    shown = {  # each with the top of its axis
        "Spectrogram (kHz)": (spectrum.mel_decibels(power), SAMPLE_RATE / 2000),
        "MFCC from the first": (spectrum.cepstra(decibels, max(2, coefficients))[:, 1:], coefficients),
        "Chroma from C": (speech.chroma(power), 12),
    }
    for plot, (label, (values, top)) in zip(pictures, shown.items(), strict=True):
        plot.imshow(values.T, origin="lower", aspect="auto", cmap="magma", extent=(0, seconds[-1], 0, top))
        plot.set_title(label)
    pictures[-1].set_xlabel("Seconds")
