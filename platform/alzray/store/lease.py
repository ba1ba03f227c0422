"""One writer at a time in a folder. S3 has no locks, so there the holder keeps rewriting an object."""

from __future__ import annotations

import _thread
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import filelock

from alzray.basics.errors import InputError
from alzray.basics.progress import say
from alzray.store import s3
from alzray.store.place import Place

_RENEW_EVERY_S = 3
_ABANDONED_AFTER_S = 20


@contextmanager
def only_writer(folder: Place) -> Iterator[None]:
    """Holds `folder` for this run, or refuses if another run holds it."""
    with ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(folder.path / ".lock", timeout=0))
            if folder.is_remote:
                held.enter_context(leased(folder / ".lease"))
        except (filelock.Timeout, s3.Conflict):
            raise InputError(f"another run is writing to {folder}. Wait for it, or choose another --out.") from None
        yield


@contextmanager
def leased(place: Place) -> Iterator[None]:
    lease = _Lease(place.key, holder=uuid.uuid4().bytes)
    released = threading.Event()
    folder = place.parent.key

    def renew(tag: str) -> None:
        while not released.wait(_RENEW_EVERY_S):
            try:
                with suppress(OSError):  # an outage; the study's own writes will say so if it lasts
                    tag = lease.write(tag)
            except s3.Conflict:
                say(f"Another run has taken over {place.parent}, so this one stops.")
                s3.taken_over.add(folder)
                _thread.interrupt_main()  # a background job ignores this, and stops at its next write
                return

    first_tag = lease.acquire()
    renewer = threading.Thread(target=renew, args=(first_tag,), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        if folder in s3.taken_over:
            s3.taken_over.remove(folder)
        else:
            place.remove()


@dataclass(frozen=True)
class _Lease:
    key: str
    holder: bytes

    def acquire(self) -> str:
        """Returns the object's tag. Whether a holder is alive shows in its renewals, so no two clocks need agree."""
        with suppress(s3.Conflict):
            return self.write(None)
        seen_tag = self._tag()
        for _ in range(_ABANDONED_AFTER_S):
            time.sleep(1)
            if self._tag() != seen_tag:
                return self.write(None)  # this succeeds only if the holder has just let go
        return self.write(seen_tag)

    def write(self, expected_tag: str | None) -> str:
        """Returns the object's new tag."""
        with suppress(s3.Conflict):
            return s3.write_if_unchanged(self.key, self.holder + uuid.uuid4().bytes, expected_tag)
        # If the object is ours after all, an earlier write arrived and only its answer was lost.
        content, tag = s3.read_with_tag(self.key)
        if tag is None or not content.startswith(self.holder):
            raise s3.Conflict
        return tag

    def _tag(self) -> str | None:
        return s3.read_with_tag(self.key)[1]
