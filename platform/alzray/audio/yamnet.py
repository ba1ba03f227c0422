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

_WINDOW_SAMPLES = 400
_HOP_SAMPLES = 160
_FFT_SIZE = 512
_MEL_BANDS = 64
_MIN_HZ, _MAX_HZ = 125.0, 7500.0
_LOG_OFFSET = 0.001
_PATCH_FRAMES = 96
_PATCH_HOP_FRAMES = 48
_LAST_LAYER = 14
_STRIDE_TWO_LAYERS = (1, 3, 5, 7, 13)
_BATCH_NORM_EPSILON = 1e-4
_BATCH_PATCHES = {"cpu": 10, "cuda": 2048}


class Yamnet:
    def __init__(self, weights: Path) -> None:
        self._device = default_device()
        tensors = {name: tensor.to(self._device) for name, tensor in load_file(weights).items()}
        self._layers = [_Convolution(tensors, "layer1/conv", stride=2)]
        for layer in range(2, _LAST_LAYER + 1):
            stride = 2 if layer in _STRIDE_TWO_LAYERS else 1
            self._layers.append(_Convolution(tensors, f"layer{layer}/depthwise_conv", stride))
            self._layers.append(_Convolution(tensors, f"layer{layer}/pointwise_conv", stride=1))
        self._dense_kernel = tensors["dense/kernel"]
        self._dense_bias = tensors["dense/bias"]
        self._window = torch.hann_window(_WINDOW_SAMPLES, device=self._device)
        self._mel = torch.as_tensor(_mel_matrix(), dtype=torch.float32, device=self._device)

    def log_mel(self, waves: np.ndarray) -> torch.Tensor:
        """Turns waveforms (..., samples) into spectrograms (..., frames, 64), padded to whole patches."""
        samples = torch.tensor(waves, dtype=torch.float32, device=self._device)
        samples = F.pad(samples, (0, _padding_to_whole_patches(waves.shape[-1])))
        frames = samples.unfold(-1, _WINDOW_SAMPLES, _HOP_SAMPLES)
        spectrum = torch.fft.rfft(frames * self._window, n=_FFT_SIZE)
        magnitude = (spectrum.real.square() + spectrum.imag.square()).sqrt_()
        return torch.log(magnitude @ self._mel + _LOG_OFFSET)

    @torch.inference_mode()
    def embeddings(self, waves: np.ndarray) -> np.ndarray:
        """Turns waveforms (..., samples) into embeddings (..., patches, 1024), one for every 0.48 s."""
        patches = self.log_mel(waves).unfold(-2, _PATCH_FRAMES, _PATCH_HOP_FRAMES).mT
        pictures = patches.reshape(-1, 1, _PATCH_FRAMES, _MEL_BANDS)
        result = []
        for maps in pictures.split(_BATCH_PATCHES[self._device.type]):
            for layer in self._layers:
                maps = layer(maps)
            result.append(maps.mean(dim=(2, 3)))
        return torch.cat(result).reshape(*patches.shape[:-2], -1).cpu().numpy()

    def scores(self, embeddings: np.ndarray) -> np.ndarray:
        """The 521 AudioSet class scores of each embedding."""
        logits = torch.as_tensor(embeddings, device=self._device) @ self._dense_kernel + self._dense_bias
        return torch.sigmoid(logits).cpu().numpy()


@functools.lru_cache(maxsize=1)
def load_yamnet(weights: Path) -> Yamnet:
    return Yamnet(weights)


class _Convolution:
    """One convolution with its batch norm and ReLU."""

    def __init__(self, tensors: dict[str, torch.Tensor], name: str, stride: int) -> None:
        # TensorFlow keeps a kernel's channel axes last, and torch wants them first.
        if "depthwise" in name:
            kernel = tensors[f"{name}/depthwise_kernel"].permute(2, 3, 0, 1)
            self.groups = len(kernel)
        else:
            kernel = tensors[f"{name}/kernel"].permute(3, 2, 0, 1)
            self.groups = 1
        scale = (tensors[f"{name}/bn/moving_variance"] + _BATCH_NORM_EPSILON).rsqrt()
        self.weight = (kernel * scale[:, None, None, None]).contiguous(memory_format=torch.channels_last)
        self.bias = tensors[f"{name}/bn/beta"] - tensors[f"{name}/bn/moving_mean"] * scale
        self.stride = stride
        self.padding = kernel.shape[-1] // 2 if stride == 1 else 0
        self._mkldnn_weight: torch.Tensor | None = None

    def __call__(self, maps: torch.Tensor) -> torch.Tensor:
        if self.stride == 2:  # on even sizes, TensorFlow's SAME padding goes only at the end
            maps = F.pad(maps, (0, 1, 0, 1))
        is_full_cpu_batch = maps.is_cpu and len(maps) == _BATCH_PATCHES["cpu"]
        if is_full_cpu_batch and torch.backends.mkldnn.is_available():
            return self._with_mkldnn(maps)
        return F.conv2d(maps, self.weight, self.bias, self.stride, self.padding, groups=self.groups).relu_()

    def _with_mkldnn(self, maps: torch.Tensor) -> torch.Tensor:
        """Lays the weights out once. `conv2d` does so on each call, which takes a third of its time on few patches."""
        dilation = [1, 1]
        geometry = ([self.padding] * 2, [self.stride] * 2, dilation, self.groups)
        if self._mkldnn_weight is None:
            self._mkldnn_weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, maps.shape)
        return torch.ops.mkldnn._convolution_pointwise(maps, self._mkldnn_weight, self.bias, *geometry, "relu", [], "")


def _padding_to_whole_patches(samples: int) -> int:
    patch_samples = (_PATCH_FRAMES - 1) * _HOP_SAMPLES + _WINDOW_SAMPLES
    patch_hop_samples = _PATCH_HOP_FRAMES * _HOP_SAMPLES
    further_patches = math.ceil(max(0, samples - patch_samples) / patch_hop_samples)
    return patch_samples + further_patches * patch_hop_samples - samples


def _mel_matrix() -> np.ndarray:
    """Builds triangular filters (bins, bands) that are evenly spaced on HTK's mel scale."""

    def mel(hertz: np.ndarray) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    edges = np.linspace(mel(np.array(_MIN_HZ)), mel(np.array(_MAX_HZ)), _MEL_BANDS + 2)
    centres = edges[1:-1]
    half_width = edges[1] - edges[0]
    bins = mel(np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE))[:, None]
    return np.maximum(0, 1 - np.abs(bins - centres) / half_width)
