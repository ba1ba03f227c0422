"""A Whisper model as CTranslate2 runs it. It is converted once, to 8-bit weights."""

from __future__ import annotations

from pathlib import Path

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError, require_extra, some
from alzray.basics.files import atomic, read_json
from alzray.basics.home import private_folder, private_home
from alzray.basics.progress import say
from alzray.store.hub import TOKENIZER_FILES, model_folder

_PRECISION = "int8_float32"  # of the weights, and of the rest; with half precision, a GPU could hear other words
_COPIED = ["tokenizer.json", "preprocessor_config.json"]  # without the first, faster-whisper would ask the hub


def recogniser_folder(model: str) -> Path:
    """`model` is a Whisper model as transformers saves it: a folder, or a name on the hub."""
    ctranslate2 = require_extra("ctranslate2", "speech-models", "Speech recognition")
    source = model_folder(model, TOKENIZER_FILES)
    if read_json(source / "config.json").get("model_type") != "whisper":
        raise InputError(f"'{model}' is not a Whisper model. Name one such as openai/whisper-small.")
    missing = [name for name in _COPIED if not (source / name).is_file()]
    if missing:
        raise InputError(f"'{model}' lacks {some(missing)}. Save its tokenizer and feature extractor beside it.")
    key = digest(content_digest(source), ctranslate2.__version__, _PRECISION)
    folder = private_folder(private_home() / "recognisers") / key
    if not folder.is_dir():
        say(f"Converting {model}, which is done once")
        with atomic(folder) as draft:
            converter = ctranslate2.converters.TransformersConverter(str(source), copy_files=_COPIED)
            converter.convert(str(draft), quantization=_PRECISION)
    return folder
