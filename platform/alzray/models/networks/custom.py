"""A user's own `torch.nn.Module` as a family."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from pydantic import Field
from torch import nn
from torch.utils.module_tracker import ModuleTracker

from alzray.basics.device import default_device, is_from_a_device
from alzray.basics.errors import InputError
from alzray.cohort.visits import Form
from alzray.models.imported import FromImportPath
from alzray.models.networks.net import Batch, Net
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings

_TRACKER = ModuleTracker()  # it tells whether a backward pass is running


class OwnSettings(TrainingSettings):
    options: dict[str, Any] = Field(default_factory=dict)  # passed to the module's constructor


class _Wrapped(Net):
    def __init__(self, module: nn.Module, outputs: int) -> None:
        super().__init__()
        self.module = module
        self.outputs = outputs
        self._is_recurrent = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
        for layer in module.modules():
            if not isinstance(layer, torch.jit.ScriptModule):  # it takes no hooks
                layer.register_forward_pre_hook(_refuse_recomputing)

    def forward(self, batch: Batch) -> torch.Tensor:
        is_explained = torch.is_grad_enabled() and not self.training
        with _without_cudnn() if is_explained and self._is_recurrent else nullcontext():
            logits: torch.Tensor = self.module(batch.arrays[0].clone())  # it may work in place
        if logits.shape != (len(batch.arrays[0]), self.outputs):
            name = type(self.module).__name__
            raise InputError(f"{name} should return (batch, {self.outputs}) logits, but gave {tuple(logits.shape)}.")
        return logits


def _refuse_recomputing(layer: nn.Module, given: Any) -> None:
    """A layer that is run again on the way back would draw another dropout, and give wrong gradients."""
    if _TRACKER.is_bw:
        raise InputError(
            "your network uses torch.utils.checkpoint, which alzray's training cannot follow. "
            "Remove it, and set `micro_batch_size` to save memory."
        )


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """Its recurrent layers have no gradient outside training."""
    was_enabled = torch.backends.cudnn.enabled
    torch.backends.cudnn.enabled = False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled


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
            self._try_a_blank(net.eval())
        return net.train()

    @torch.no_grad()
    def _try_a_blank(self, net: Net) -> None:
        try:
            net(Batch([torch.zeros(1, *self.shapes[0], device=default_device())]))
        except RuntimeError as error:
            if is_from_a_device(error):
                raise
            raise InputError(f"{type(self).__name__} cannot take a sample of {self.shapes[0]}: {error}") from None
