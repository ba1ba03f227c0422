"""Which files make up a user's own code, and which libraries they import."""

from __future__ import annotations

import ast
import functools
import importlib.metadata
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from alzray.basics.digests import content_digest
from alzray.basics.files import copy

_NEVER_OWN = {"alzray", *sys.stdlib_module_names}


def usual_source(top_name: str) -> Path | None:
    """The file or folder that a plain `import` would find."""
    spec = importlib.util.find_spec(top_name)
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec.origin and spec.has_location else None


def source_in(folder: Path, top_name: str) -> Path | None:
    """The module or package of this name in `folder`."""
    package, file = folder / top_name, folder / f"{top_name}.py"
    if (package / "__init__.py").is_file():
        return package
    if file.is_file():
        return file
    if not (top_name.isidentifier() and package.is_dir() and python_files([package])):
        return None
    # A folder without `__init__.py` is a package too, but any other of its name wins, as over a checkout's root.
    usual = usual_source(top_name)
    if usual and (usual.is_file() or (usual / "__init__.py").is_file() or is_installed(usual)):
        return None
    return package


def is_own_name(top_name: str) -> bool:
    """Whether a neighbour may have this name. That of a library in use is taken."""
    if top_name in _NEVER_OWN:
        return False
    file_in_use = getattr(sys.modules.get(top_name), "__file__", None)
    return not (file_in_use and is_installed(Path(file_in_use)))


def with_neighbours(source: Path) -> list[Path]:
    """`source`, and what it imports from its own folder, directly or not."""
    sources = [source]
    for own in sources:  # it grows meanwhile
        on_import = (top for tree in _trees([own]) for top in tree.body if not _runs_only_as_a_script(top))
        statements = (node for top in on_import for node in ast.walk(top))
        for name in filter(is_own_name, _imported_names(statements)):
            neighbour = source_in(source.parent, name)
            if neighbour and neighbour not in sources:
                sources.append(neighbour)
    return sources


def imported_libraries(sources: list[Path]) -> list[str]:
    """The distributions that `sources` import at the top of a file."""
    statements = (node for tree in _trees(sources) for node in tree.body)
    others = set(_imported_names(statements)) - _NEVER_OWN - {source.stem for source in sources}
    return sorted({library for name in others for library in libraries_of(name)})


def libraries_of(top_name: str) -> list[str]:
    """The distributions that bring this module from a package index, so that a model can pin them."""
    found = []
    for name in _distributions().get(top_name, []):
        distribution = importlib.metadata.distribution(name)
        # This file marks one from a folder or a URL, which pip could not find by name. conda's builds have it too.
        is_from_conda = (distribution.read_text("INSTALLER") or "").strip() == "conda"
        if is_from_conda or not distribution.read_text("direct_url.json"):
            found.append(name)
    return found


def is_installed(path: Path) -> bool:
    if "site-packages" in path.parts or path.is_relative_to(sysconfig.get_path("purelib")):
        return True
    folder = path.parents[1] if path.name == "__init__.py" else path.parent
    return any(folder.glob("*.dist-info"))  # as `pip install --target` leaves it


def fingerprint(sources: list[Path]) -> str:
    return content_digest(*python_files(sources))


def copy_code(source: Path, into: Path) -> Path:
    """Copies a module or a package without its other files, which could be a cohort or a notebook."""
    compiled = [file for ending in EXTENSION_SUFFIXES for file in source.rglob(f"*{ending}")]
    for file in [*python_files([source]), *compiled]:
        copy(file, into / file.relative_to(source.parent))
    return into / source.name


def python_files(sources: list[Path]) -> list[Path]:
    files = []
    for source in sources:
        files += sorted(source.rglob("*.py")) if source.is_dir() else [source]
    return files


def _trees(sources: list[Path]) -> list[ast.Module]:
    trees = []
    for file in python_files(sources):
        try:
            trees.append(ast.parse(file.read_bytes()))
        except SyntaxError:
            continue  # such a file cannot be imported, so it imports nothing
    return trees


def _runs_only_as_a_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _imported_names(statements: Iterable[ast.AST]) -> list[str]:
    """The top-level names in the absolute imports among `statements`."""
    modules = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            modules.append(statement.module)
    return sorted({module.partition(".")[0] for module in modules})


@functools.cache
def _distributions() -> dict[str, list[str]]:
    """By top-level module."""
    return dict(importlib.metadata.packages_distributions())
