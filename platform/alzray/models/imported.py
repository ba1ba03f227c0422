"""Families that a study names by an import path, `package.module:Class`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from alzray.basics.errors import InputError
from alzray.models.contract import Model
from alzray.models.own_code import ImportedClass, import_class, without_folder


class FromImportPath(Model):
    """What the families around an estimator and around a torch module share."""

    imported: ClassVar[ImportedClass]

    @classmethod
    def libraries_for(cls, params: Mapping[str, Any]) -> tuple[str, ...]:
        return (*cls.libraries, *cls.imported.libraries)

    @classmethod
    def outside_code(cls) -> list[Path]:
        return cls.imported.carried_sources

    @classmethod
    def outside_fingerprint(cls, params: Mapping[str, Any]) -> str:
        return cls.imported.fingerprint


_families: dict[str, type[FromImportPath]] = {}  # by path


def imported_family(path: str) -> type[Model]:
    if path not in _families or _families[path].imported.was_edited:
        _families[path] = _family(path)
    return _families[path]


def _family(path: str) -> type[FromImportPath]:
    name = without_folder(path)
    try:
        imported = import_class(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"'{name}' cannot be imported ({error}). Put its file beside the study, unless that is on S3, "
            "or its folder on PYTHONPATH."
        ) from None
    base: type[FromImportPath]
    if _is_torch_module(imported.found):
        from alzray.models.networks.custom import OwnNetwork as base
    elif _is_regressor(imported.found):
        from alzray.models.own_estimator import OwnRegressor as base
    elif _is_estimator(imported.found):
        from alzray.models.own_estimator import OwnEstimator as base
    else:
        raise InputError(f"'{name}' is neither a scikit-learn estimator nor a subclass of torch.nn.Module.")
    return type(imported.found.__name__, (base,), {"imported": imported})


def _is_torch_module(found: Any) -> bool:
    torch = sys.modules.get("torch")  # such a class has imported it, and an estimator must not wait for it
    return torch is not None and isinstance(found, type) and issubclass(found, torch.nn.Module)


def _is_estimator(found: Any) -> bool:
    return isinstance(found, type) and all(hasattr(found, method) for method in ("fit", "get_params", "set_params"))


def _is_regressor(found: Any) -> bool:
    from sklearn.base import RegressorMixin

    return _is_estimator(found) and issubclass(found, RegressorMixin)
