"""Zip files as they were downloaded. They are unpacked once, beside the cohort file."""

from __future__ import annotations

import shutil
import zipfile
import zlib
from pathlib import Path

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.basics.home import private_folder
from alzray.basics.progress import say


def is_archive(file: Path) -> bool:
    return file.suffix.lower() == ".zip" and file.is_file()


def unpacked(archive: Path, into: Path) -> Path:
    """The folder with the archive's files. If they all lie in one folder, it is that one."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            content = digest([(member.filename, member.CRC) for member in members])
            folder = private_folder(into) / f"{archive.stem}-{content[:8]}"
            if not folder.is_dir():
                _require_room(archive, sum(member.file_size for member in members), into)
                say(f"Unpacking {archive.name}")
                with atomic(folder) as draft:
                    draft.mkdir()
                    opened.extractall(draft)  # it keeps every member inside the folder
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Download it again, or unpack it yourself.") from None
    visible = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return visible[0] if len(visible) == 1 and visible[0].is_dir() else folder


def is_unpacked_beside(archive: Path) -> bool:
    """Whether the user has unpacked all of it, where it lies or in a folder of its name."""
    if not zipfile.is_zipfile(archive):
        return False
    with zipfile.ZipFile(archive) as opened:
        names = [name for name in opened.namelist() if not name.startswith("__MACOSX")]
    return any(all((folder / name).exists() for name in names) for folder in (archive.parent, archive.with_suffix("")))


def _require_room(archive: Path, size: int, into: Path) -> None:
    free = shutil.disk_usage(into).free
    if size > free:
        raise InputError(
            f"{archive} unpacks to {size / 1e9:.1f} GB, and {into} has {free / 1e9:.1f}. Choose another --out."
        )
