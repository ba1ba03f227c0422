"""A text's embedding by a pretrained encoder (BERT, RoBERTa, a sentence encoder and their like)."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.device import default_device

_MOST_TOKENS = 128  # sentence encoders were trained on no more, and every encoder takes as many
_SPECIAL_TOKENS = 8  # room for them, and for a piece that starts inside a word
_PIECES_AT_ONCE = 16


def embed_text(text: str, folder: Path) -> np.ndarray:
    """The mean of the encoder's last layer over every token. A long text is read in pieces of equal size."""
    import torch

    tokenizer, encoder = _load(folder)
    pieces = _pieces(text, tokenizer)
    total = torch.zeros(encoder.config.hidden_size, device=encoder.device)
    tokens = 0
    for start in range(0, len(pieces), _PIECES_AT_ONCE):
        batch = tokenizer(pieces[start : start + _PIECES_AT_ONCE], padding=True, return_tensors="pt").to(encoder.device)
        with torch.no_grad():
            states = encoder(**batch).last_hidden_state[batch["attention_mask"].bool()]
        total += states.sum(dim=0)
        tokens += len(states)
    return (total / tokens).cpu().numpy()


def _pieces(text: str, tokenizer: Any) -> list[str]:
    offsets = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    count = math.ceil(len(offsets) / (_MOST_TOKENS - _SPECIAL_TOKENS))
    starts = [offsets[piece * len(offsets) // count][0] for piece in range(1, count)]
    return [text[start:end] for start, end in zip([0, *starts], [*starts, len(text)], strict=True)]


@functools.lru_cache(maxsize=1)
def _load(folder: Path) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(folder, use_safetensors=True, local_files_only=True)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    return AutoTokenizer.from_pretrained(folder, local_files_only=True), encoder.float().to(default_device()).eval()
