"""Importing a class by its path: from a library, from beside the study, or from inside a registered model.

A class that lies in a known folder is written `my.module:Class in /its/folder`, so that every process finds the
same code.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from alzray.models.own_sources import (
    fingerprint,
    imported_libraries,
    is_installed,
    is_own_name,
    libraries_of,
    python_files,
    source_in,
    usual_source,
    with_neighbours,
)

_IN = " in "


@dataclass
class ImportedClass:
    found: Any
    sources: list[Path]  # its top-level module or package, and the neighbours that this imports
    modules: dict[str, ModuleType] = field(default_factory=dict)  # those of them that are kept out of `sys.modules`

    def __post_init__(self) -> None:
        own_files = [] if is_installed(self.sources[0]) else python_files(self.sources)
        self._changed_at = {file: _last_change(file) for file in own_files}

    @property
    def was_edited(self) -> bool:
        return any(_last_change(file) != then for file, then in self._changed_at.items())

    @functools.cached_property
    def libraries(self) -> list[str]:
        """What a model pins: the distribution that brings the class, or else those that its carried code imports."""
        return _pinned_for(self.sources[0]) or imported_libraries(self.sources)

    @functools.cached_property
    def carried_sources(self) -> list[Path]:
        return [] if _pinned_for(self.sources[0]) else self.sources

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.carried_sources)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """For a library that finds classes by the name of their module."""
        displaced = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        sys.modules.update(self.modules)
        try:
            yield
        finally:
            for name in self.modules:
                del sys.modules[name]
            sys.modules.update(displaced)


def is_import_path(family: str) -> bool:
    return ":" in family


def located(family: str, folder: Path | None) -> str:
    """`family` with `folder`, if that holds its module."""
    name = without_folder(family)
    if folder is None or not is_import_path(name) or source_in(folder, _top_name(name)) is None:
        return family
    return f"{name}{_IN}{folder}"


def without_folder(family: str) -> str:
    return family.partition(_IN)[0]


def folder_of(family: str) -> Path | None:
    folder = family.partition(_IN)[2]
    return Path(folder) if folder else None


def import_class(family: str) -> ImportedClass:
    """A user's file is read anew, since `sys.modules` may hold it as it was before an edit.

    A library, or a large package of the user's, may not survive being imported twice. So that is avoided if it can be.
    """
    name, top_name = without_folder(family), _top_name(family)
    folder = folder_of(family)
    usual = usual_source(top_name)
    in_folder = source_in(folder, top_name) if folder else None
    if usual and is_installed(usual) and not _is_another_copy(in_folder, usual):
        return ImportedClass(pkgutil.resolve_name(name), [usual])
    source = in_folder or usual
    if source is None:
        raise ModuleNotFoundError(f"No module named '{top_name}'")
    sources = with_neighbours(source)
    if in_folder or source.is_file() or _may_be_stale(sources):
        return _imported_anew(sources, name)
    return ImportedClass(pkgutil.resolve_name(name), sources)


def _may_be_stale(sources: list[Path]) -> bool:
    """Whether this process has imported some of them, and they have been edited since it began."""
    import psutil

    imported = [source for source in sources if source.stem in sys.modules]
    began = psutil.Process().create_time()
    return any(file.stat().st_ctime > began for file in python_files(imported))  # a restored file has an old mtime


def _pinned_for(source: Path) -> list[str]:
    return libraries_of(source.stem) if is_installed(source) else []


def _is_another_copy(source: Path | None, installed: Path) -> bool:
    """Whether `source` is another state of the user's installed package, as an older model carries."""
    return source is not None and not _pinned_for(installed) and fingerprint([source]) != fingerprint([installed])


def _imported_anew(sources: list[Path], name: str) -> ImportedClass:
    """Leaves no module of their folder in `sys.modules`, since another study or version may have one of that name."""
    folder = sources[0].parent
    in_folder = (module.name for module in pkgutil.iter_modules([str(folder)]))
    top_names = {*filter(is_own_name, in_folder), *(source.stem for source in sources)}

    def take_out_modules() -> dict[str, ModuleType]:
        own = [module for module in sys.modules if module.partition(".")[0] in top_names]
        return {module: sys.modules.pop(module) for module in own}

    displaced = take_out_modules()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        found = pkgutil.resolve_name(name)
    finally:
        sys.path.remove(str(folder))
        modules = take_out_modules()
        sys.modules.update(displaced)
    # `importlib` may have brought more than the import statements show.
    imported = (source_in(folder, module) for module in sorted(modules) if "." not in module)
    return ImportedClass(found, list(dict.fromkeys([*sources, *filter(None, imported)])), modules)


def _top_name(family: str) -> str:
    return family.partition(":")[0].partition(".")[0]


def _last_change(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.is_file() else None
