"""A user's own `torch.nn.Module` as a family."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from pydantic import Field
from torch import nn

from alzray.basics.device import default_device
from alzray.basics.errors import InputError
from alzray.cohort.visits import Form
from alzray.models.imported import FromImportPath
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings


class OwnSettings(TrainingSettings):
    options: dict[str, Any] = Field(default_factory=dict)  # passed to the module's constructor


class _Wrapped(Net):
    def __init__(self, module: nn.Module, outputs: int) -> None:
        super().__init__()
        self.module = module
        self.outputs = outputs

    def forward(self, batch: Batch) -> torch.Tensor:
        logits: torch.Tensor = self.module(batch.arrays[0].clone())  # it may work in place
        if logits.shape != (len(batch.arrays[0]), self.outputs):
            name = type(self.module).__name__
            raise InputError(f"{name} should return (batch, {self.outputs}) logits, but gave {tuple(logits.shape)}.")
        return logits


class OwnNetwork(FromImportPath, Network):
    """The class is built as `Class(shape, outputs, **options)`, and maps (batch, *shape) to (batch, outputs)."""

    version = 1
    Settings = OwnSettings
    takes = Form.VOLUME

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        is_one_array = len(forms) == 1 and forms[0] not in (Form.TABLE, Form.WORDS)
        return "" if is_one_array else "one input that is not a table or words"

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        resolved = super().resolve(params, where)
        try:
            inspect.signature(cls.imported.found).bind_partial("shape", "outputs", **resolved["options"])
        except TypeError as error:
            raise InputError(
                f"{where}.options: {cls.__name__} cannot be built as `{cls.__name__}(shape, outputs, **options)`: "
                f"{error}."
            ) from None
        return resolved

    def build(self, fresh: bool) -> Net:
        module = self.imported.found(tuple(self.shapes[0]), self.outputs, **self.settings.options)
        net = _Wrapped(module, self.outputs).to(default_device())
        if fresh:  # one blank sample sizes any lazy layers, and shows now what would fail on one visit after training
            with torch.no_grad():
                net.eval()(Batch([torch.zeros(1, *self.shapes[0], device=default_device())]))
        return net.train()
