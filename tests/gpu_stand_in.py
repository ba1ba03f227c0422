"""A stand-in for a GPU. Everything is computed on the CPU, under a GPU's rules for where tensors may meet."""

from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
import torch._dynamo  # as it is imported, it looks for the real `Generator`
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from alzray.basics import device
from alzray.models.networks.replay import Replayer

GPU = torch.device("cuda", 0)
MAY_MIX = ("copy_", "__set__", "_has_compatible_shallow_copy_type", "expand_as", "view_as")
INDEXING = ("__getitem__", "__setitem__")
PRODUCTS = ("matmul", "__matmul__", "mm", "bmm", "einsum", "linear")


def tensors_in(nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


def is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def placed(result, on_gpu):
    for tensor in tensors_in(result):
        tensor.untyped_storage().is_on_gpu = on_gpu
    return result


def is_gpu(place):
    return place is not None and torch.device(place).type == "cuda"


def require(rule, otherwise):
    if not rule:
        raise RuntimeError(f"CUDA stand-in: {otherwise}")


class Generator(torch.Generator):
    def __new__(cls, place="cpu"):
        generator = super().__new__(cls)
        generator.is_on_gpu = is_gpu(place)
        return generator

    def __init__(self, place="cpu"):
        pass


class GpuRules(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        given = tensors_in((args, kwargs))
        on_gpu = any(map(is_on_gpu, given))
        if name == "__get__":
            return self._attribute(func, args[0], on_gpu)
        if name in ("to", "cpu"):
            return self._moved(name, args, kwargs)
        if name == "tensor" and isinstance(args[0], list):  # it reads each number back
            on_gpu = False
        if on_gpu:
            self._check(name, args, given)
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            on_gpu, kwargs["device"] = is_gpu(kwargs["device"]), "cpu"
        if kwargs.get("generator") is not None:
            require(getattr(kwargs["generator"], "is_on_gpu", False) == on_gpu, f"{name}: the generator is elsewhere")
        result = func(*args, **kwargs)
        if name in MAY_MIX:
            return result
        if name in ("as_tensor", "asarray") and on_gpu:  # the host's own memory must stay the host's
            result = result.clone()
        return placed(result, on_gpu) if on_gpu else result

    def _check(self, name, args, given):
        require(name not in ("numpy", "__array__"), "a GPU's tensor has no NumPy array")
        require(
            name not in PRODUCTS or all(tensor.is_floating_point() or tensor.is_complex() for tensor in given),
            "no GPU multiplies matrices of integers",
        )
        if name in INDEXING:
            require(is_on_gpu(args[0]), "the host's tensor is indexed by a GPU's")
        elif name not in MAY_MIX:
            require(all(is_on_gpu(tensor) or tensor.ndim == 0 for tensor in given), f"{name} mixes two devices")

    def _attribute(self, getter, tensor, on_gpu):
        if not on_gpu:
            return getter(tensor)
        pretended = {"device": GPU, "is_cuda": True, "is_cpu": False}
        name = getter.__self__.__name__
        return pretended[name] if name in pretended else placed(getter(tensor), True)

    def _moved(self, name, args, kwargs):
        tensor, *rest = args
        layout = kwargs.pop("memory_format", torch.preserve_format)
        if name == "cpu":
            on_gpu, dtype = False, None
        elif rest and isinstance(rest[0], torch.Tensor):
            on_gpu, dtype = is_on_gpu(rest[0]), rest[0].dtype
        else:
            place, dtype, *_ = torch._C._nn._parse_to(*rest, **kwargs)
            on_gpu = is_on_gpu(tensor) if place is None else is_gpu(place)
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=on_gpu != is_on_gpu(tensor), memory_format=layout)
        return placed(moved, on_gpu)


@contextmanager
def on_a_stand_in_gpu():
    """Tensors that are cached meanwhile stay on it, so use it in a process of its own."""
    answers = {
        "current_device": 0,
        "set_device": None,
        "is_bf16_supported": False,
        "reset_peak_memory_stats": None,
        "max_memory_allocated": 0,
        "get_device_properties": SimpleNamespace(total_memory=1e9),
    }
    with ExitStack() as patches:
        for name, answer in answers.items():
            patches.enter_context(mock.patch.object(torch.cuda, name, return_value=answer))
        patches.enter_context(mock.patch.object(device, "gpu_problem", return_value=""))
        patches.enter_context(mock.patch.object(Replayer, "is_on", False))  # graph_stand_in.py is for that
        patches.enter_context(mock.patch.object(torch, "Generator", Generator))
        patches.enter_context(mock.patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor))
        patches.enter_context(GpuRules())
        yield
