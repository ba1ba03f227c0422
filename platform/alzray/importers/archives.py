"""Zip and tar files as they were downloaded. They are unpacked once, beside the cohort file."""

from __future__ import annotations

import gzip
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.basics.home import private_folder
from alzray.basics.progress import say

_ENDINGS = (".zip", ".tar.gz", ".tgz", ".tar")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(_ENDINGS) and file.is_file()


def unpacked(archive: Path, into: Path) -> Path:
    """The folder with the archive's files. If they all lie in one folder, it is that one."""
    with _opened(archive) as opened:
        members = list(_members(opened))
        content = digest([(member.name, member.checksum) for member in members])
        folder = private_folder(into) / f"{_stem(archive)}-{content[:8]}"
        if not folder.is_dir():
            _require_room(archive, sum(member.size for member in members), into)
            say(f"Unpacking {archive.name}")
            with atomic(folder) as draft:
                draft.mkdir()
                _extract(opened, draft)
    visible = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return visible[0] if len(visible) == 1 and visible[0].is_dir() else folder


def is_unpacked_beside(archive: Path) -> bool:
    """Whether the user has unpacked all of it, where it lies or in a folder of its name."""
    with _opened(archive) as opened:
        for folder in (archive.parent, archive.with_name(_stem(archive))):
            names = (member.name for member in _members(opened) if not member.name.startswith("__MACOSX"))
            if all((folder / name).exists() for name in names):
                return True
    return False


class _Member(NamedTuple):
    name: str
    size: int
    checksum: int  # a tar file's is of the name, the size and the time


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    try:
        with zipfile.ZipFile(archive) if archive.suffix.lower() == ".zip" else tarfile.open(archive) as opened:
            yield opened
    except _DAMAGE as error:
        raise InputError(f"{archive} cannot be unpacked ({error}). Download it again, or unpack it yourself.") from None


def _members(opened: zipfile.ZipFile | tarfile.TarFile) -> Iterator[_Member]:
    """A tar file has no index, so it is read only as far as the caller asks."""
    if isinstance(opened, zipfile.ZipFile):
        return (_Member(member.filename, member.file_size, member.CRC) for member in opened.infolist())
    return (_Member(member.name, member.size, member.chksum) for member in opened if member.isfile())


def _extract(opened: zipfile.ZipFile | tarfile.TarFile, folder: Path) -> None:
    """Both kinds keep every member inside the folder. A tar file's links, such as FreeSurfer's, are left out."""
    if isinstance(opened, zipfile.ZipFile):
        opened.extractall(folder)
    else:
        opened.extractall(folder, [member for member in opened if member.isfile()], filter="data")


def _stem(archive: Path) -> str:
    return archive.stem.removesuffix(".tar")


def _require_room(archive: Path, size: int, into: Path) -> None:
    free = shutil.disk_usage(into).free
    if size > free:
        raise InputError(
            f"{archive} unpacks to {size / 1e9:.1f} GB, and {into} has {free / 1e9:.1f}. Choose another --out."
        )
