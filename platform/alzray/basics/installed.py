"""What is installed: this package, the libraries behind its results, and plugins."""

from __future__ import annotations

import functools
import importlib.metadata
from collections.abc import Iterable
from pathlib import Path

from alzray.basics.errors import InputError

PACKAGE = Path(__file__).resolve().parents[1]


@functools.cache
def library_version(library: str) -> str:
    """A distribution's release. Its build, such as the `+cpu` of torch, is left off."""
    try:
        return importlib.metadata.version(library).partition("+")[0]
    except importlib.metadata.PackageNotFoundError:
        raise InputError(f"the library {library} is needed here, but is not installed.") from None


def library_versions(libraries: Iterable[str]) -> dict[str, str]:
    return {library: library_version(library) for library in libraries}


@functools.cache
def plugins(group: str) -> dict[str, list[importlib.metadata.EntryPoint]]:
    """The entry points of `group` by name. Nothing is imported, so a broken plugin harms only those who use it."""
    by_name: dict[str, list[importlib.metadata.EntryPoint]] = {}
    for entry_point in importlib.metadata.entry_points(group=group):
        by_name.setdefault(entry_point.name, []).append(entry_point)
    return by_name


def plugin_libraries(group: str, name: str) -> list[str]:
    """The distributions that offer `name` in `group`."""
    return [entry_point.dist.name for entry_point in plugins(group).get(name, []) if entry_point.dist]


def require_no_plugin(group: str, name: str) -> None:
    """For a built-in name. A study must never mean one thing here and another on a colleague's machine."""
    libraries = plugin_libraries(group, name)
    if libraries:
        raise InputError(f"the package {libraries[0]} adds '{name}', which is one of alzray's own names. Uninstall it.")


def load_plugin[T](group: str, name: str, base: type[T]) -> type[T]:
    """The subclass of `base` that an installed package offers as `name`."""
    libraries = plugin_libraries(group, name)
    if len(libraries) > 1:
        raise InputError(f"the packages {' and '.join(libraries)} both add '{name}'. Uninstall one of them.")
    entry_point = plugins(group)[name][0]
    try:
        found = entry_point.load()
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(f"'{name}' comes from the package {libraries[0]}, which fails to import: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"'{name}' of the package {libraries[0]} is not a subclass of alzray's {base.__name__}.")
    lacking = sorted(getattr(found, "__abstractmethods__", ()))
    if lacking:
        raise InputError(f"'{name}' of the package {libraries[0]} must define `{'`, `'.join(lacking)}`.")
    return found
