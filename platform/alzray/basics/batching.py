"""One batch from several visits, although the code for each is written as if it were alone.

Each visit has a thread, and only one of them runs at a time. A visit that comes to a network waits there until all
the others have come to one or have ended. The network then takes their inputs together.
"""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

_MOST_VALUES = 256**3  # of a batch. It is one head at deepbet's finest, for which a worker's memory is allowed.

_thread = threading.local()


def in_step[T](works: Sequence[Callable[[], T]]) -> list[T]:
    """The results of `works`, whose calls of `batched` are joined."""
    if len(works) == 1:
        return [works[0]()]
    group = _Group(len(works))
    results: list[Future[T]] = [Future() for _ in works]
    for work, result in zip(works, results, strict=True):  # a pool might start fewer threads, and all must run
        threading.Thread(target=group.run, args=(work, result), daemon=True).start()
    group.answer_until_finished()  # in this thread, since cuDNN keeps its plans by thread
    return [result.result() for result in results]


def batched[T: (torch.Tensor, list[torch.Tensor])](network: Callable[[torch.Tensor], T], given: torch.Tensor) -> T:
    """`network(given)`, for a network that treats each row of the first axis by itself and needs no gradient."""
    group: _Group | None = getattr(_thread, "group", None)
    return network(given) if group is None else group.answer_to(_Call(network, given))


@dataclass(frozen=True)
class _Call:
    network: Callable[[torch.Tensor], Any]
    given: torch.Tensor
    answer: Future[Any] = field(default_factory=Future)


class _Group:
    def __init__(self, size: int) -> None:
        self._unfinished = size
        self._waiting: list[_Call] = []
        self._turn = threading.Condition()  # held by the one visit that runs

    def run[T](self, work: Callable[[], T], result: Future[T]) -> None:
        _thread.group = self
        with self._turn:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)
            self._unfinished -= 1
            self._turn.notify_all()

    def answer_to(self, call: _Call) -> Any:
        self._waiting.append(call)
        self._turn.notify_all()
        self._turn.wait_for(call.answer.done)
        return call.answer.result()

    def answer_until_finished(self) -> None:
        with self._turn:
            while self._unfinished:
                self._turn.wait_for(lambda: len(self._waiting) == self._unfinished)
                self._answer_all()

    def _answer_all(self) -> None:
        alike = defaultdict(list)
        for call in self._waiting:
            alike[call.network, call.given.shape].append(call)
        for calls in alike.values():
            for batch in itertools.batched(calls, max(1, _MOST_VALUES // calls[0].given.numel())):
                _answer(batch)
        self._waiting = []
        self._turn.notify_all()


def _answer(calls: Sequence[_Call]) -> None:
    import torch

    try:
        with torch.no_grad():
            found = calls[0].network(torch.cat([call.given for call in calls]))
    except Exception as error:  # each visit raises it, so that none waits for ever
        for call in calls:
            call.answer.set_exception(error)
        return
    rows = len(calls[0].given)
    for place, call in enumerate(calls):
        own = slice(place * rows, (place + 1) * rows)
        call.answer.set_result([tensor[own] for tensor in found] if isinstance(found, list) else found[own])
