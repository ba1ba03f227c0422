"""A lock on S3, which has none: an object that its holder keeps rewriting."""

from __future__ import annotations

import _thread
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.progress import say
from alzray.store import s3

_RENEW_EVERY_S = 3
_ABANDONED_AFTER_S = 20


class Taken(Exception):
    """Another run holds the lease."""


@contextmanager
def leased(path: Path) -> Iterator[None]:
    lease, released, lost = _Lease(path, uuid.uuid4().bytes), threading.Event(), threading.Event()

    def renew(tag: str) -> None:
        while not lost.is_set() and not released.wait(_RENEW_EVERY_S):
            try:
                with suppress(OSError):  # an outage; the study's own writes will say so if it lasts
                    tag = lease.write(IfMatch=tag)
            except Taken:
                say(f"Another run has taken over {path.parent}, so this one stops.")
                lost.set()
                _thread.interrupt_main()

    renewer = threading.Thread(target=renew, args=(lease.acquire(),), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        if not lost.is_set():
            s3.delete(path)


@dataclass(frozen=True)
class _Lease:
    path: Path
    holder: bytes

    def acquire(self) -> str:
        """Whether a holder is alive shows in its renewals, so no two clocks need agree."""
        with suppress(Taken):
            return self.write(IfNoneMatch="*")
        seen = self._read()
        for _ in range(_ABANDONED_AFTER_S):
            time.sleep(1)
            if self._read() != seen:
                return self.write(IfNoneMatch="*")
        return self.write(IfMatch=seen[0]) if seen[0] else self.write(IfNoneMatch="*")

    def write(self, **condition: str) -> str:
        """Returns the object's new tag."""
        with s3.connected(self.path) as (client, bucket, key):
            try:
                body = self.holder + uuid.uuid4().bytes
                return str(client.put_object(Bucket=bucket, Key=key, Body=body, **condition)["ETag"])
            except client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] not in (409, 412):
                    raise
        tag, body = self._read()
        if not body.startswith(self.holder):  # if it does, an earlier write arrived and only its answer was lost
            raise Taken
        return tag

    def _read(self) -> tuple[str, bytes]:
        with s3.connected(self.path) as (client, bucket, key), suppress(client.exceptions.NoSuchKey):
            found = client.get_object(Bucket=bucket, Key=key)
            return found["ETag"], found["Body"].read()
        return "", b""
