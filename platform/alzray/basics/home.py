"""alzray's own folders. They hold participants' data, so other users of the machine are kept out."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

import platformdirs

from alzray.basics.errors import InputError


def home() -> Path:
    """The folder of the embedded MLflow store and, by default, of the input cache."""
    given = os.environ.get("ALZRAY_HOME") or platformdirs.user_data_dir("alzray")
    if is_address(given):
        raise InputError(f"ALZRAY_HOME is {given}, but must be a folder. The cache can be on S3: set ALZRAY_CACHE.")
    return Path(given).expanduser().absolute()


def is_address(given: str | Path) -> bool:
    return bool(re.match(r"[A-Za-z]\w+:/", str(given)))


def private_home() -> Path:
    """`home`, made if need be. One that exists may be used for other things too, so only our parts of it are closed."""
    for part in ("artifacts", "cache", "models"):
        private_folder(home() / part)
    return home()


def private_folder(path: Path) -> Path:
    """Makes a folder of ours for its owner alone, or closes one that exists."""
    if not path.parent.is_dir():
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    close_to_others(path)
    return path


def close_to_others(path: Path) -> None:
    """A group keeps its access under a folder with the setgid bit, which is how a lab shares one on purpose."""
    found = path.stat()
    if found.st_uid != os.geteuid():
        return
    mode = stat.S_IMODE(found.st_mode) & ~(stat.S_IRWXG | stat.S_IRWXO)
    parent_mode = path.parent.stat().st_mode
    if parent_mode & stat.S_ISGID:
        owners_rights_for_group = mode >> 3
        mode |= owners_rights_for_group & parent_mode & stat.S_IRWXG
    if mode != stat.S_IMODE(found.st_mode):
        path.chmod(mode)
