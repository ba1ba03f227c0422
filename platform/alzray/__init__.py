"""Detecting Alzheimer's disease from MRI, speech and clinical data, on Ray. Research software; not a medical device."""

from __future__ import annotations

import importlib
from typing import Any

from alzray.basics.errors import AlzrayError, BadFile, InputError

__version__ = "0.2.0.dev0"

# Imported on first use, so that `import alzray` and `alzray --help` are instant.
_HOMES = {
    "run": "commands.run",
    "check": "commands.check",
    "features": "commands.features",
    "demo": "commands.demo",
    "load_model": "commands.predict",
    "predict": "commands.predict",
    "evaluate": "commands.evaluate",
    "export": "commands.export",
    "promote": "commands.promote",
    "rollback": "commands.promote",
    "compare": "commands.compare",
    "import_cohort": "commands.importing",
    "ui": "commands.ui",
    "preprocess_scans": "commands.scans",
    "segment_scans": "commands.scans",
    "sonify_files": "commands.sonify",
    "transcribe": "commands.transcribe",
    "read_scan": "mri.read",
    "preprocess": "mri.preprocess",
    "Steps": "mri.steps",
    "read_picture": "mri.pictures",
    "sonify": "audio.sonify",
    "bands": "audio.sonify",
    "Sonification": "audio.sonification_settings",
    "read_recording": "audio.read",
    "write_wav": "audio.read",
    "mfcc": "audio.spectrum",
    "speech_features": "audio.speech",
}
__all__ = ["AlzrayError", "BadFile", "InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'alzray' has no attribute '{name}'")
    return getattr(importlib.import_module(f"alzray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
