"""Importing a user's own network from beside the study, or from inside a registered model.

Such a family is written `my.module:Class in /its/folder`, so that every process finds the same code.
"""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_IN = " in "


def located(family: str, folder: Path | None) -> str:
    """`family` with `folder`, if that holds its module."""
    name = without_folder(family)
    if folder is None or ":" not in name or _source_in(folder, _top_name(name)) is None:
        return family
    return f"{name}{_IN}{folder}"


def without_folder(family: str) -> str:
    return family.partition(_IN)[0]


def folder_of(family: str) -> Path | None:
    folder = family.partition(_IN)[2]
    return Path(folder) if folder else None


def last_change(family: str) -> list[int]:
    """Changes when its module beside the study is edited."""
    folder = folder_of(family)
    source = folder and _source_in(folder, _top_name(family))
    return [file.stat().st_mtime_ns for file in source_files([source])] if source else []


def source_files(sources: list[Path]) -> list[Path]:
    return [file for source in sources for file in (source.rglob("*.py") if source.is_dir() else [source])]


def import_own(family: str) -> tuple[Any, list[Path]]:
    """The class, and the files and package folders that it needs and that no installed library brings."""
    name, top = without_folder(family), _top_name(family)
    usual = importlib.util.find_spec(top)
    usual_source = _source_of(Path(usual.origin)) if usual and usual.origin else None
    folder = folder_of(family)
    if usual_source and _is_installed(usual_source):  # it may not survive being imported twice
        return pkgutil.resolve_name(name), [usual_source]
    if usual_source and folder in (None, usual_source.parent):
        found = pkgutil.resolve_name(name)
        if usual_source.is_dir():
            return found, [usual_source]
        with _importing_from(usual_source.parent) as sources:  # once more, only to see which neighbours it needs
            pkgutil.resolve_name(name)
        return found, sources
    if folder is None:
        raise ModuleNotFoundError(f"No module named '{top}'")
    with _importing_from(folder) as sources:
        return pkgutil.resolve_name(name), sources


@contextmanager
def _importing_from(folder: Path) -> Iterator[list[Path]]:
    """Leaves no module of `folder` behind, since another study or version may have one of the same name.

    The list then has the sources that were imported from it.
    """
    tops = {module.name for module in pkgutil.iter_modules([str(folder)])} - {"alzray", *sys.stdlib_module_names}
    tops = {top for top in tops if not _is_installed(Path(getattr(sys.modules.get(top), "__file__", None) or folder))}

    def taken_out() -> dict[str, Any]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}

    sources: list[Path] = []
    others = taken_out()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield sources
    finally:
        sys.path.remove(str(folder))
        sources += filter(None, (_source_in(folder, name) for name in sorted(taken_out()) if "." not in name))
        sys.modules.update(others)


def _top_name(family: str) -> str:
    return family.partition(":")[0].partition(".")[0]


def _source_in(folder: Path, top: str) -> Path | None:
    if (folder / top / "__init__.py").is_file():
        return folder / top
    return folder / f"{top}.py" if (folder / f"{top}.py").is_file() else None


def _source_of(file: Path) -> Path:
    return file.parent if file.name == "__init__.py" else file


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib"))
