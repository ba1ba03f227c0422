"""Finding YAMNet's weights, and importing them once from TensorFlow into safetensors."""

from __future__ import annotations

import re
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError, require_extra
from alzray.basics.files import atomic
from alzray.basics.home import home

HUB_HANDLE = "https://tfhub.dev/google/yamnet/1"
_HOW = "or set the input's `weights` to a downloaded YAMNet folder or a .safetensors file"
_CHECKPOINT_KEY = re.compile(r"_yamnet/layer_with_weights-(\d+)/(\w+)/\.ATTRIBUTES/VARIABLE_VALUE")
_CONVOLUTIONS = ["layer1/conv", *(f"layer{n}/{kind}_conv" for n in range(2, 15) for kind in ("depthwise", "pointwise"))]
_LAYERS = [*(name for convolution in _CONVOLUTIONS for name in (convolution, f"{convolution}/bn")), "dense"]
_TENSOR_COUNT = 110


def yamnet_weights(source: Path | None = None) -> Path:
    """The safetensors file for `source`: such a file, a TensorFlow folder, or by default TF Hub's model."""
    if source is None:
        imported = home() / "weights" / "yamnet-tfhub.safetensors"
        if not imported.is_file():
            _import_checkpoint(_checkpoint_in(_download()), imported)
        return imported
    if not source.exists():
        raise InputError(f"{source}: there are no YAMNet weights here. Name a YAMNet folder or a .safetensors file.")
    if source.is_file() or (source := source / "weights.safetensors").is_file():
        return _checked(source)
    checkpoint = _checkpoint_in(source.parent)
    imported = home() / "weights" / f"yamnet-{content_digest(checkpoint.parent)}.safetensors"
    if not imported.is_file():
        _import_checkpoint(checkpoint, imported)
    return imported


def _download() -> Path:
    hub = require_extra("tensorflow_hub", "yamnet", f"YAMNet's weights are fetched once from TF Hub ({_HOW}). That")
    try:
        return Path(hub.resolve(HUB_HANDLE))
    except (OSError, ValueError) as error:
        raise InputError(f"YAMNet could not be fetched from {HUB_HANDLE} ({error}). Try again, {_HOW}.") from None


def _checkpoint_in(folder: Path) -> Path:
    for index in (folder / "variables" / "variables.index", folder / "variables.index"):
        if index.is_file():
            return index.with_suffix("")
    raise InputError(f"{folder}: holds neither weights.safetensors nor variables/variables.index, so it is not YAMNet.")


def _import_checkpoint(checkpoint: Path, target: Path) -> None:
    tensorflow = require_extra("tensorflow", "yamnet", "Reading a TensorFlow checkpoint")
    reader = tensorflow.train.load_checkpoint(str(checkpoint))
    keys = filter(None, map(_CHECKPOINT_KEY.fullmatch, reader.get_variable_to_shape_map()))
    tensors = {f"{_LAYERS[int(key[1])]}/{key[2]}": reader.get_tensor(key[0]) for key in keys}
    if len(tensors) != _TENSOR_COUNT:
        raise InputError(f"{checkpoint}: has {len(tensors)} of YAMNet's {_TENSOR_COUNT} tensors, so it is not YAMNet.")
    with atomic(target) as draft:
        save_file(tensors, draft)


def _checked(file: Path) -> Path:
    try:
        with safe_open(file, "numpy") as stored:
            names = list(stored.keys())
    except SafetensorError as error:
        raise InputError(f"{file}: not a safetensors file ({error}).") from None
    if len(names) != _TENSOR_COUNT or {name.rpartition("/")[0] for name in names} != set(_LAYERS):
        raise InputError(f"{file}: these are not YAMNet's {_TENSOR_COUNT} tensors.")
    return file
