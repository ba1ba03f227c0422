"""A stand-in for CUDA graphs on a CPU, with their rules.

Recording changes nothing and may not read a value. A replay runs the same kernels on the same memory, and no Python.
"""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gpu_stand_in import tensors_in

WAITING = ("_local_scalar_dense", "nonzero", "lift_fresh")  # the last sends numbers from the host


def memory_of(tensor):
    return tensor.untyped_storage().data_ptr()


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.kernels, self.generators, self.before = [], [], {}
        self.register_generator_state(torch.default_generator)

    def register_generator_state(self, generator):
        self.generators.append((generator, generator.get_state()))

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        assert func.overloadpacket.__name__ not in WAITING, f"{func} cannot be recorded"
        if (kwargs or {}).get("generator") and torch.__version__ >= "2.15":
            self.register_generator_state(kwargs["generator"])
        given = tensors_in((args, kwargs))
        for tensor in given:
            if memory_of(tensor) not in self.before:
                self.before[memory_of(tensor)] = tensor.untyped_storage(), tensor.untyped_storage().clone()
        result = func(*args, **(kwargs or {}))
        is_fresh = [memory_of(tensor) not in map(memory_of, given) for tensor in tensors_in(result)]
        if any(is_fresh) or (func._schema.is_mutable and torch.Tag.inplace_view not in func.tags):
            self.kernels.append((func, args, kwargs or {}, tensors_in(result), is_fresh))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, places, is_fresh in self.kernels:
            for place, result, fresh in zip(places, tensors_in(func(*args, **kwargs)), is_fresh, strict=True):
                if fresh:
                    place.copy_(result)


@contextmanager
def recording(graph, pool, capture_error_mode):
    with graph:
        yield
    for generator, state in reversed(graph.generators):
        generator.set_state(state)
    for storage, content in graph.before.values():
        storage.copy_(content)


def stand_in(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", recording)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
