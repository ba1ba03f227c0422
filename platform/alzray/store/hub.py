"""Pretrained models, from a folder or from the Hugging Face hub."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from alzray.basics.errors import InputError, require_extra, some
from alzray.basics.files import read_json
from alzray.store.place import Place

TOKENIZER_FILES = ("tokenizer.json", "vocab.*", "merges.txt", "*tokens*.json", "*.model")
_WEIGHTS, _INDEX_OF_SHARDS = "model.safetensors", "model.safetensors.index.json"
_MODEL_FILES = ("*config.json", "model*.safetensors", _INDEX_OF_SHARDS)


def model_folder(model: str, other_files: Sequence[str] = ()) -> Path:
    """The local folder of `model`, a folder or a name on the hub. It raises `InputError` if that is not whole."""
    require_extra("transformers", "speech-models", "A pretrained model")
    folder = Place.of(model).fetch()
    if not (folder / "config.json").is_file():
        folder = _downloaded(model, tuple(other_files))
    _require_weights(folder, model)
    return folder


@functools.cache
def _downloaded(model: str, other_files: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=[*_MODEL_FILES, *other_files], ignore_patterns="*/*"))
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        message = f"'{model}' is no folder with a config.json, and the hub did not give it ({reason})."
        raise InputError(message) from None


def _require_weights(folder: Path, model: str) -> None:
    if (folder / _WEIGHTS).is_file():
        return
    if not (folder / _INDEX_OF_SHARDS).is_file():
        raise InputError(
            f"'{model}' has no {_WEIGHTS}, and alzray stores no .bin weights, which are pickles. If you trust them, "
            "load the model with transformers, call its `save_pretrained` and its processor's, and name that folder."
        )
    shards = sorted(set(read_json(folder / _INDEX_OF_SHARDS)["weight_map"].values()))
    missing = [shard for shard in shards if not (folder / shard).is_file()]
    if missing:
        raise InputError(f"'{model}' lacks {some(missing)}. Download it again.")


def files_of_model(folder: Path) -> list[Path]:
    """What a download would have brought. The folder of a fine-tuning run also has its data and its pickles."""
    patterns = (*_MODEL_FILES, *TOKENIZER_FILES)
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})
