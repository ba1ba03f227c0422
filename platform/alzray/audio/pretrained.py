"""Embeddings from a pretrained speech model (Whisper, wav2vec 2.0, HuBERT and their like)."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.basics.errors import InputError, require_extra


def model_folder(model: str) -> Path:
    """The local folder of `model`: itself, or the download of that name from the Hugging Face hub."""
    require_extra("transformers", "speech-models", "A pretrained speech model")
    if (Path(model) / "config.json").is_file():
        return Path(model)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=["*config.json", "*.safetensors"]))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"'{model}' is no folder with a config.json, and the hub did not give it ({reason})."
        ) from None


def embed(clips: np.ndarray, folder: Path) -> np.ndarray:
    """(clips, width) for (clips, samples): the encoder's last layer, averaged over time."""
    import torch

    extractor, encoder = _load(folder)
    embeddings = []
    for clip in clips:
        given = extractor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt")[extractor.model_input_names[0]]
        with torch.inference_mode():
            states = encoder(given.to(encoder.device)).last_hidden_state[0]
        # Whisper pads every clip to 30 s; the padding would dilute the mean, and give away the length.
        used = round(len(states) * min(1.0, len(clip) / getattr(extractor, "n_samples", len(clip))))
        embeddings.append(states[:used].mean(dim=0).cpu().numpy())
    return np.stack(embeddings)


@functools.lru_cache(maxsize=1)
def _load(folder: Path) -> tuple[Any, Any]:
    from transformers import AutoFeatureExtractor, AutoModel

    from alzray.basics.device import default_device

    model = AutoModel.from_pretrained(folder, use_safetensors=True, local_files_only=True)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    extractor = AutoFeatureExtractor.from_pretrained(folder, local_files_only=True)
    return extractor, encoder.float().to(default_device()).eval()
