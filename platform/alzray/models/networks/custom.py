"""A user's own `torch.nn.Module` as a family."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import nn

from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError
from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings
from alzray.models.own_code import import_own, last_change, source_files, without_folder


class CustomSettings(TrainingSettings):
    options: dict[str, Any] = Field(default_factory=dict)  # passed to the module's constructor


class _Wrapped(Net):
    def __init__(self, module: nn.Module, n_classes: int) -> None:
        super().__init__()
        self.module, self.n_classes = module, n_classes

    def forward(self, batch: Batch) -> torch.Tensor:
        logits: torch.Tensor = self.module(batch.arrays[0])
        if logits.shape != (len(batch.arrays[0]), self.n_classes):
            name = type(self.module).__name__
            raise InputError(f"{name} should return (batch, {self.n_classes}) logits, but gave {tuple(logits.shape)}.")
        return logits


def custom_family(path: str) -> type[Network]:
    """The class at `path` is built as `Class(shape, n_classes, **options)` and maps (batch, *shape) to logits."""
    return _family(path, *last_change(path))


@functools.cache
def _family(path: str, *changes: int) -> type[Network]:
    name = without_folder(path)
    try:
        module_class, sources = import_own(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"'{name}' cannot be imported ({error}). Put its file beside the study, or its folder on PYTHONPATH."
        ) from None
    if not (isinstance(module_class, type) and issubclass(module_class, nn.Module)):
        raise InputError(f"'{name}' is not a subclass of torch.nn.Module.")
    fingerprint = content_digest(*source_files(sources))

    class Custom(Network):
        Settings = CustomSettings
        takes = Form.VOLUME

        @classmethod
        def outside_code(cls) -> list[Path]:
            return sources

        @classmethod
        def outside_fingerprint(cls, params: Mapping[str, Any]) -> str:
            return fingerprint

        @classmethod
        def input_problem(cls, forms: Sequence[Form]) -> str:
            return "" if len(forms) == 1 and forms[0] is not Form.TABLE else "one input that is not a table"

        def build(self, fresh: bool) -> Net:
            n_classes = self.recipe.n_classes
            return _Wrapped(module_class(tuple(self.shapes[0]), n_classes, **self.settings.options), n_classes)

    return Custom
