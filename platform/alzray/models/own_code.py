"""Importing a class by its path: from a library, from beside the study, or from inside a registered model.

A class that lies in a known folder is written `my.module:Class in /its/folder`, so that every process finds the
same code.
"""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import importlib.util
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from alzray.basics.digests import content_digest
from alzray.basics.files import copy

_IN = " in "


@dataclass
class ImportedClass:
    found: Any
    sources: list[Path]  # its top-level module or package, and the neighbours that this imports
    modules: dict[str, ModuleType] = field(default_factory=dict)  # those of them that are kept out of `sys.modules`

    def __post_init__(self) -> None:
        own_files = [] if _is_installed(self.sources[0]) else _python_files(self.sources)
        self._changed_at = {file: _last_change(file) for file in own_files}

    @property
    def was_edited(self) -> bool:
        return any(_last_change(file) != then for file, then in self._changed_at.items())

    @functools.cached_property
    def libraries(self) -> tuple[str, ...]:
        """The distribution that brings it from a package index, if one does. A model then pins that."""
        if not _is_installed(self.sources[0]):
            return ()
        names = _distributions().get(self.sources[0].stem, [])
        # Only a distribution from a folder or a URL has this file, and pip could not find one by its name.
        return tuple(name for name in names if not importlib.metadata.distribution(name).read_text("direct_url.json"))

    @property
    def carried_sources(self) -> list[Path]:
        return [] if self.libraries else self.sources

    @functools.cached_property
    def fingerprint(self) -> str:
        return content_digest(*_python_files(self.carried_sources))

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
    if folder is None or not is_import_path(name) or _source_in(folder, _top_name(name)) is None:
        return family
    return f"{name}{_IN}{folder}"


def without_folder(family: str) -> str:
    return family.partition(_IN)[0]


def folder_of(family: str) -> Path | None:
    folder = family.partition(_IN)[2]
    return Path(folder) if folder else None


def import_class(family: str, was_edited: bool = False) -> ImportedClass:
    """A user's file is read anew, since `sys.modules` may hold it as it was before an edit."""
    name = without_folder(family)
    folder = folder_of(family)
    usual = _usual_source(_top_name(family))
    if usual and _is_installed(usual):  # a library may not survive being imported twice
        return ImportedClass(pkgutil.resolve_name(name), [usual])
    if folder:
        return _imported_from(folder, name)
    if usual is None:
        raise ModuleNotFoundError(f"No module named '{_top_name(family)}'")
    if usual.is_file():
        return _imported_from(usual.parent, name)
    if was_edited:
        return replace(_imported_from(usual.parent, name), sources=[usual])
    return ImportedClass(pkgutil.resolve_name(name), [usual])  # nor may a package that is being worked on


def _imported_from(folder: Path, name: str) -> ImportedClass:
    """Leaves no module of `folder` in `sys.modules`, since another study or version may have one of the same name."""
    top_names = _own_top_names(folder)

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
    sources = [_source_in(folder, module) for module in sorted(modules) if "." not in module]
    return ImportedClass(found, [source for source in sources if source], modules)


def _own_top_names(folder: Path) -> set[str]:
    """The modules and packages in `folder`, without those whose name is taken by a library that is in use."""
    names = set()
    for module in pkgutil.iter_modules([str(folder)]):
        file_in_use = getattr(sys.modules.get(module.name), "__file__", None)
        if not (file_in_use and _is_installed(Path(file_in_use))):
            names.add(module.name)
    return names - {"alzray", *sys.stdlib_module_names}


def _top_name(family: str) -> str:
    return family.partition(":")[0].partition(".")[0]


def _usual_source(top_name: str) -> Path | None:
    """The file or folder that a plain `import` would find."""
    spec = importlib.util.find_spec(top_name)
    if spec is None or spec.origin is None:
        return None
    file = Path(spec.origin)
    return file.parent if file.name == "__init__.py" else file


def _source_in(folder: Path, top_name: str) -> Path | None:
    if (folder / top_name / "__init__.py").is_file():
        return folder / top_name
    file = folder / f"{top_name}.py"
    return file if file.is_file() else None


def copy_code(source: Path, into: Path) -> Path:
    """Copies a module or a package without its other files, which could be a cohort or a notebook."""
    compiled = [file for ending in EXTENSION_SUFFIXES for file in source.rglob(f"*{ending}")]
    for file in [*_python_files([source]), *compiled]:
        copy(file, into / file.relative_to(source.parent))
    return into / source.name


def _python_files(sources: list[Path]) -> list[Path]:
    files = []
    for source in sources:
        files += list(source.rglob("*.py")) if source.is_dir() else [source]
    return files


def _last_change(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.is_file() else None


def _is_installed(path: Path) -> bool:
    return "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib"))


@functools.cache
def _distributions() -> dict[str, list[str]]:
    """By top-level module."""
    return dict(importlib.metadata.packages_distributions())
