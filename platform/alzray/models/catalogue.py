"""The families by name, and fitted models on disk."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path

from alzray.basics.errors import InputError, did_you_mean
from alzray.basics.files import read_json, write_json
from alzray.models import families
from alzray.models.contract import Model, Recipe
from alzray.models.own_code import located

# The order in which `auto` tries them: the simplest first, then those most likely to win.
THIRTEEN = (
    "logistic",
    "svm",
    "lightgbm",
    "extra_trees",
    "naive_bayes",
    "random_forest",
    "xgboost",
    "knn",
    "gradient_boosting",
    "mlp",
    "decision_tree",
    "adaboost",
    "voting",
)


def family_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(families.__path__))


def family(name: str) -> type[Model]:
    """A built-in family, or the user's own `torch.nn.Module` by its `package.module:Class` path."""
    if ":" in name:
        from alzray.models.networks.custom import custom_family

        return custom_family(name)
    if name not in family_names():
        raise InputError(f"there is no family '{name}'. {did_you_mean(name, [*family_names(), 'auto', 'stack'])}")
    found: type[Model] = importlib.import_module(f"{families.__name__}.{name}").FAMILY
    return found


def new_model(recipe: Recipe) -> Model:
    return family(recipe.family)(recipe)


def save_model(model: Model, folder: Path) -> None:
    write_json(folder / "recipe.json", model.recipe.as_stored())
    model.save(folder)


def load_model(folder: Path, code: Path | None = None) -> Model:
    """`code` is where to look first for a user's own network."""
    stored = read_json(folder / "recipe.json")
    model = new_model(Recipe(**stored | {"family": located(stored["family"], code), "inputs": tuple(stored["inputs"])}))
    model.load(folder)
    return model
