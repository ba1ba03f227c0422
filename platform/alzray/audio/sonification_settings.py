"""The settings of sonification. The defaults are those of docs/sonification.md."""

from __future__ import annotations

from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from alzray.audio import SAMPLE_RATE
from alzray.basics.settings import Settings


class Sonification(Settings):
    """The settings of `sonify` and `bands`. Each pair of a scale and an orientation is one channel, with its own tone.

    Attributes:
        order: The path through the pixels that becomes time: a "hilbert" curve, or "raster" for row by row.
        scales: The number of spatial frequencies in the Gabor filter bank.
        orientations: The number of directions at each scale.
        min_cycles_per_pixel: The spatial frequency of the coarsest scale.
        max_cycles_per_pixel: The spatial frequency of the finest scale.
        gamma: The width of a filter's envelope along its wave, in wavelengths.
        eta: The width of a filter's envelope across its wave, in wavelengths.
        duration_s: The length of the sound.
        fft_size: The number of samples in one frame of the spectrogram.
        hop: The number of samples from one frame to the next: a half, a quarter or an eighth of `fft_size`.
        min_hz: The tone of the first channel, which is at the coarsest scale.
        max_hz: The tone of the last channel. The tones in between are spaced geometrically.
        iterations: The number of Griffin-Lim iterations that find the phases.
        seed: The seed of the starting phases.
        as_version_1: For stored models: each slice's pixels also seed the phases, and its background stays as it is.

    Raises:
        pydantic.ValidationError: A field is unknown or out of range, or two channels would share a frequency bin.

    Example:
        >>> import alzray
        >>> settings = alzray.Sonification(duration_s=2, order="raster")
        >>> settings.samples, settings.frames
        (32000, 126)
    """

    order: Literal["hilbert", "raster"] = "hilbert"
    scales: int = Field(4, ge=1, le=12)
    orientations: int = Field(6, ge=1, le=24)
    min_cycles_per_pixel: float = Field(0.05, ge=0.01, le=0.5)
    max_cycles_per_pixel: float = Field(0.4, ge=0.01, le=0.5)
    gamma: float = Field(1.0, ge=0.1, le=4)
    eta: float = Field(1.0, ge=0.1, le=4)
    duration_s: float = Field(5.0, ge=1, le=60)
    fft_size: Literal[256, 512, 1024, 2048] = 1024
    hop: Literal[64, 128, 256, 512] = 256
    min_hz: float = Field(220.0, ge=40)
    max_hz: float = Field(3000.0, le=7900)
    iterations: int = Field(32, ge=0, le=1000)
    seed: int = Field(0, ge=0)
    as_version_1: bool = False

    @model_validator(mode="after")
    def _is_consistent(self) -> Sonification:
        if not 2 <= self.fft_size // self.hop <= 8:
            raise ValueError("`hop` should be a half, a quarter or an eighth of `fft_size`.")
        if (np.diff(self.bins) <= 0).any():
            raise ValueError(
                f"{len(self.bins)} channels do not get a frequency bin each between {self.min_hz:g} and "
                f"{self.max_hz:g} Hz. Raise `fft_size` or `min_hz`, or use fewer scales or orientations."
            )
        return self

    @property
    def samples(self) -> int:
        return round(self.duration_s * SAMPLE_RATE)

    @property
    def frames(self) -> int:
        return 1 + self.samples // self.hop

    @property
    def bins(self) -> np.ndarray:
        """The frequency bin of each Gabor channel."""
        hertz = np.geomspace(self.min_hz, self.max_hz, self.scales * self.orientations)
        return np.round(hertz * self.fft_size / SAMPLE_RATE).astype(int)
