"""Embeddings from a pretrained speech model (Whisper, wav2vec 2.0, HuBERT and their like)."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np

from alzray.audio import SAMPLE_RATE


def embed(clips: np.ndarray, folder: Path) -> np.ndarray:
    """Turns (clips, samples) into (clips, width), by averaging the encoder's last layer over time."""
    import torch

    extractor, encoder = _load(folder)
    embeddings = []
    for clip in clips:
        features = extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        model_input = features[extractor.model_input_names[0]].to(encoder.device)
        with torch.inference_mode():
            states = encoder(model_input).last_hidden_state[0]
        # Whisper pads every clip to 30 s; the padding would dilute the mean, and give away the length.
        padded_length = getattr(extractor, "n_samples", len(clip))
        real_share = min(1.0, len(clip) / padded_length)
        real_states = states[: round(len(states) * real_share)]
        embeddings.append(real_states.mean(dim=0).cpu().numpy())
    return np.stack(embeddings)


@functools.lru_cache(maxsize=1)
def _load(folder: Path) -> tuple[Any, Any]:
    from transformers import AutoFeatureExtractor, AutoModel

    from alzray.basics.device import default_device

    model = AutoModel.from_pretrained(folder, use_safetensors=True, local_files_only=True)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    extractor = AutoFeatureExtractor.from_pretrained(folder, local_files_only=True)
    return extractor, encoder.float().to(default_device()).eval()
