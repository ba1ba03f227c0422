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
_OTHER_WAY = "or set the input's `weights` to a downloaded YAMNet folder or a .safetensors file"
_CHECKPOINT_KEY = re.compile(r"_yamnet/layer_with_weights-(\d+)/(\w+)/\.ATTRIBUTES/VARIABLE_VALUE")
_TENSOR_COUNT = 110


def yamnet_weights(source: Path | None = None) -> Path:
    """Returns a safetensors file of YAMNet's weights, and imports them from TensorFlow first if it has to.

    `source` is a safetensors file, a folder with a weights.safetensors, or a TensorFlow model's folder. Without it,
    the model is fetched from TF Hub.
    """
    if source is None:
        imported = home() / "weights" / "yamnet-tfhub.safetensors"
        if not imported.is_file():
            _import_checkpoint(_checkpoint_in(_download()), imported)
        return imported
    if not source.exists():
        raise InputError(f"{source}: there are no YAMNet weights here. Name a YAMNet folder or a .safetensors file.")
    if source.is_file():
        return _checked(source)
    file_in_folder = source / "weights.safetensors"
    if file_in_folder.is_file():
        return _checked(file_in_folder)
    checkpoint = _checkpoint_in(source)
    imported = home() / "weights" / f"yamnet-{content_digest(checkpoint.parent)}.safetensors"
    if not imported.is_file():
        _import_checkpoint(checkpoint, imported)
    return imported


def _layer_names() -> list[str]:
    """Names the layers that have weights, in the order in which a checkpoint numbers them."""
    convolutions = ["layer1/conv"]
    for layer in range(2, 15):
        convolutions += [f"layer{layer}/depthwise_conv", f"layer{layer}/pointwise_conv"]
    names = []
    for convolution in convolutions:
        names += [convolution, f"{convolution}/bn"]
    return [*names, "dense"]


def _download() -> Path:
    purpose = f"YAMNet's weights are fetched once from TF Hub ({_OTHER_WAY}). That"
    hub = require_extra("tensorflow_hub", "yamnet", purpose)
    try:
        return Path(hub.resolve(HUB_HANDLE))
    except (OSError, ValueError) as error:
        raise InputError(f"YAMNet could not be fetched from {HUB_HANDLE} ({error}). Try again, {_OTHER_WAY}.") from None


def _checkpoint_in(folder: Path) -> Path:
    for index in (folder / "variables" / "variables.index", folder / "variables.index"):
        if index.is_file():
            return index.with_suffix("")
    raise InputError(f"{folder}: holds neither weights.safetensors nor variables/variables.index, so it is not YAMNet.")


def _import_checkpoint(checkpoint: Path, target: Path) -> None:
    tensorflow = require_extra("tensorflow", "yamnet", "Reading a TensorFlow checkpoint")
    reader = tensorflow.train.load_checkpoint(str(checkpoint))
    layer_names = _layer_names()
    tensors = {}
    for key in reader.get_variable_to_shape_map():
        match = _CHECKPOINT_KEY.fullmatch(key)
        if match:
            layer_number, variable = match.groups()
            tensors[f"{layer_names[int(layer_number)]}/{variable}"] = reader.get_tensor(key)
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
    layers = {name.rpartition("/")[0] for name in names}
    if len(names) != _TENSOR_COUNT or layers != set(_layer_names()):
        raise InputError(f"{file}: these are not YAMNet's {_TENSOR_COUNT} tensors.")
    return file
