"""Where results may be written."""

from __future__ import annotations

import os
from pathlib import Path

from alzray.errors import InputError
from alzray.storage import writable


def lasting_folder(path: str | Path) -> Path:
    """Makes an output folder, unless it would vanish with the job."""
    path = writable(path)
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "runtime_resources" in path.parts:
        raise InputError(
            f"{path} is inside the job's temporary copy of your working folder, which Ray deletes. "
            "Give an absolute path on storage that lasts."
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be used as a folder: {error.strerror}.") from None
    return path
