"""A lock on S3, which has none: an object that its holder keeps rewriting."""

from __future__ import annotations

import _thread
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alzray import s3
from alzray.progress import say

_RENEW_EVERY_S = 3
_ABANDONED_AFTER_S = 20


class Taken(Exception):
    """Another run holds the lease."""


@contextmanager
def leased(path: Path) -> Iterator[None]:
    tag, released = _acquire(path), threading.Event()

    def renew(tag: str) -> None:
        while not released.wait(_RENEW_EVERY_S):
            try:
                with suppress(OSError):  # an outage; the study's own writes will say so if it lasts
                    tag = _write(path, IfMatch=tag)
            except Taken:
                say(f"Another run has taken over {path.parent}, so this one stops.")
                released.set()
                lost.set()
                _thread.interrupt_main()

    lost, renewer = threading.Event(), threading.Thread(target=renew, args=(tag,), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        if not lost.is_set():
            s3.delete(path)


def _acquire(path: Path) -> str:
    """Whether a holder is alive shows in its renewals, so no two clocks need agree."""
    with suppress(Taken):
        return _write(path, IfNoneMatch="*")
    seen = _tag(path)
    for _ in range(_ABANDONED_AFTER_S):
        time.sleep(1)
        if _tag(path) != seen:
            return _write(path, IfNoneMatch="*")
    return _write(path, IfMatch=seen)


def _tag(path: Path) -> str:
    with suppress(FileNotFoundError), s3.connected(path) as (client, bucket, key):
        return str(client.head_object(Bucket=bucket, Key=key)["ETag"])
    return ""


def _write(path: Path, **condition: str) -> str:
    with s3.connected(path) as (client, bucket, key):
        try:
            return str(client.put_object(Bucket=bucket, Key=key, Body=uuid.uuid4().bytes, **condition)["ETag"])
        except client.exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] in (409, 412):
                raise Taken from None
            raise
