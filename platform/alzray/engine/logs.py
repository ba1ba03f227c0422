"""How much Ray may say, and keeping its logs after a failure."""

from __future__ import annotations

import datetime
import logging
import shutil
from pathlib import Path
from typing import Any

from alzray.basics.home import private_folder
from alzray.basics.progress import is_verbose, say
from alzray.store.place import Place


def init_options() -> dict[str, Any]:
    """For `ray.init`."""
    return {"logging_level": logging.INFO if is_verbose() else logging.ERROR, "log_to_driver": is_verbose()}


def quieten(logger: str, level: int) -> None:
    logging.getLogger(logger).setLevel(logging.INFO if is_verbose() else level)


def keep_logs(logs: Path, folder: Place) -> None:
    """Copies a Ray session's logs into `folder`. They can quote participants' data, so they are closed to others."""
    name = f"logs-{datetime.datetime.now():%Y-%m-%dT%H-%M-%S}"
    kept = folder / name
    try:
        shutil.copytree(logs, private_folder(kept.path) / "ray", ignore_dangling_symlinks=True, dirs_exist_ok=True)
        if kept.is_remote:
            kept = folder / f"{name}.zip"
            kept.send_packed(logs)
    except OSError as error:  # the failure itself matters more, and may be a full disk
        say(f"Ray's logs could not be kept: {error!s:.200}")
    else:
        say(f"Ray's logs are kept in {kept}")
