"""YAMNet in torch, for inference. Batch norm is folded into the convolutions."""

from __future__ import annotations

import functools
import math
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional as F

from alzray.audio import SAMPLE_RATE
from alzray.basics.device import default_device

_WINDOW, _HOP, _FFT, _BANDS = 400, 160, 512, 64
_PATCH, _PATCH_HOP = 96, 48
_STRIDE_TWO_LAYERS = (1, 3, 5, 7, 13)
_BATCH_PATCHES = {"cpu": 10, "cuda": 2048}


class Yamnet:
    def __init__(self, weights: Path) -> None:
        self._device = default_device()
        tensors = load_file(weights, device=str(self._device))
        self._layers = [_Convolution(tensors, "layer1/conv", 2)]
        for layer in range(2, 15):
            self._layers += [
                _Convolution(tensors, f"layer{layer}/depthwise_conv", 2 if layer in _STRIDE_TWO_LAYERS else 1),
                _Convolution(tensors, f"layer{layer}/pointwise_conv", 1),
            ]
        self._dense = tensors["dense/kernel"], tensors["dense/bias"]
        self._window = torch.hann_window(_WINDOW, device=self._device)
        self._mel = torch.as_tensor(_mel_matrix(), dtype=torch.float32, device=self._device)

    def log_mel(self, waves: np.ndarray) -> torch.Tensor:
        """(..., frames, 64) for waveforms (..., samples), padded to whole patches."""
        first, step = (_PATCH - 1) * _HOP + _WINDOW, _PATCH_HOP * _HOP
        length = first + step * math.ceil(max(0, waves.shape[-1] - first) / step)
        padded = F.pad(torch.tensor(waves, dtype=torch.float32, device=self._device), (0, length - waves.shape[-1]))
        spectrum = torch.fft.rfft(padded.unfold(-1, _WINDOW, _HOP) * self._window, n=_FFT)
        magnitude = (spectrum.real.square() + spectrum.imag.square()).sqrt_()
        return torch.log(magnitude @ self._mel + 0.001)

    @torch.inference_mode()
    def embeddings(self, waves: np.ndarray) -> np.ndarray:
        """(..., patches, 1024) for waveforms (..., samples): one embedding per 0.48 s."""
        patches = self.log_mel(waves).unfold(-2, _PATCH, _PATCH_HOP).mT
        result = []
        for maps in patches.reshape(-1, 1, _PATCH, _BANDS).split(_BATCH_PATCHES[self._device.type]):
            for layer in self._layers:
                maps = layer(maps)
            result.append(maps.mean(dim=(2, 3)))
        return torch.cat(result).reshape(*patches.shape[:-2], -1).cpu().numpy()

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """The 521 AudioSet class scores of each embedding."""
        kernel, bias = self._dense
        return torch.sigmoid(torch.as_tensor(embeddings, device=self._device) @ kernel + bias).cpu().numpy()


@functools.lru_cache(maxsize=1)
def load_yamnet(weights: Path) -> Yamnet:
    return Yamnet(weights)


class _Convolution:
    def __init__(self, tensors: dict[str, torch.Tensor], name: str, stride: int) -> None:
        depthwise = "depthwise" in name
        kernel = tensors[f"{name}/depthwise_kernel" if depthwise else f"{name}/kernel"]
        kernel = kernel.permute(2, 3, 0, 1) if depthwise else kernel.permute(3, 2, 0, 1)
        scale = (tensors[f"{name}/bn/moving_variance"] + 1e-4).rsqrt()
        self.weight = (kernel * scale[:, None, None, None]).contiguous(memory_format=torch.channels_last)
        self.bias = tensors[f"{name}/bn/beta"] - tensors[f"{name}/bn/moving_mean"] * scale
        self.stride, padding = stride, kernel.shape[-1] // 2 if stride == 1 else 0
        self.geometry = ([padding] * 2, [stride] * 2, [1, 1], len(kernel) if depthwise else 1)
        self._laid_out: torch.Tensor | None = None

    def __call__(self, maps: torch.Tensor) -> torch.Tensor:
        if self.stride == 2:  # TensorFlow's SAME pads only after, on even sizes
            maps = F.pad(maps, (0, 1, 0, 1))
        if maps.is_cpu and len(maps) == _BATCH_PATCHES["cpu"] and torch.backends.mkldnn.is_available():
            # `conv2d` lays the weights out anew on each call, which takes a third of the time on so few patches.
            if self._laid_out is None:
                self._laid_out = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, maps.shape)
            return torch.ops.mkldnn._convolution_pointwise(
                maps, self._laid_out, self.bias, *self.geometry, "relu", [], ""
            )
        padding, stride, dilation, groups = self.geometry
        return F.conv2d(maps, self.weight, self.bias, stride, padding, dilation, groups).relu_()


def _mel_matrix() -> np.ndarray:
    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    edges = np.linspace(mel(np.array(125.0)), mel(np.array(7500.0)), _BANDS + 2)
    bins = mel(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE))[:, None]
    return np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
