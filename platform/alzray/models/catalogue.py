"""The families by name, and fitted models on disk."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from pathlib import Path

from alzray.basics.errors import InputError, did_you_mean
from alzray.basics.files import read_json, write_json
from alzray.basics.installed import load_plugin, plugin_libraries, plugins, require_no_plugin
from alzray.basics.versions import Provenance, oldest_version_of, version_of
from alzray.models import families
from alzray.models.contract import Model, Recipe
from alzray.models.own_code import is_import_path, without_folder
from alzray.targets.contract import Target

PLUGIN_GROUP = "alzray.families"
AUTO, STACK, BEST = "auto", "stack", "best"  # a study may name these too, but they are made of other families
# The order in which `auto` tries them: the simplest first, then those most likely to win.
CLASSIC_FAMILIES = (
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
AUTO_FAMILIES = ("ridge", "cox", *CLASSIC_FAMILIES)  # it tries those that take the target
_RECIPE = "recipe.json"


@functools.cache
def built_in_families() -> tuple[str, ...]:
    return tuple(sorted(module.name for module in pkgutil.iter_modules(families.__path__)))


def family(name: str, target: Target | None = None) -> type[Model]:
    """A built-in family, one that an installed package adds, or an estimator or torch module by its import path.

    A built-in one may have `VARIANTS` for other kinds of target, with estimators and defaults of their own.
    """
    if is_import_path(name):
        from alzray.models.imported import imported_family

        return imported_family(name)
    if name in built_in_families():
        require_no_plugin(PLUGIN_GROUP, name)
        module = importlib.import_module(f"{families.__name__}.{name}")
        built_in: type[Model] = module.FAMILY
        for variant in getattr(module, "VARIANTS", ()):
            if target and target.kind in variant.targets:
                built_in = variant
        return built_in
    if name not in plugins(PLUGIN_GROUP):
        known = [*built_in_families(), *plugins(PLUGIN_GROUP), AUTO, STACK]
        raise InputError(f"there is no family '{name}'. {did_you_mean(name, known)}")
    plugin = load_plugin(PLUGIN_GROUP, name, Model)  # type: ignore[type-abstract]
    if "version" not in vars(plugin):
        raise InputError(f"the family '{name}' must declare `version = 1`, by which its stored fits are known.")
    return plugin


def takes_target(name: str, target: Target) -> bool:
    return target.kind in family(name, target).targets


def is_classic(name: str) -> bool:
    """Whether `name` is a family around one scikit-learn style estimator."""
    from alzray.models.classic import Classic

    is_known = is_import_path(name) or name in built_in_families() or name in plugins(PLUGIN_GROUP)
    return is_known and issubclass(family(name), Classic)


def provenance(recipe: Recipe) -> Provenance:
    """The version of a family and the releases of its libraries."""
    versions, libraries = [], []
    for name, maker in _makers(recipe):
        versions.append(version_of(maker))
        libraries += [*plugin_libraries(PLUGIN_GROUP, name), *maker.libraries_for(recipe.params)]
    return Provenance.of("+".join(versions), libraries)


def _makers(recipe: Recipe) -> list[tuple[str, type[Model]]]:
    """The recipe's family, and then those that it is built from."""
    names = [recipe.family, *family(recipe.family).inner_families(recipe.params)]
    return [(name, family(name, recipe.target)) for name in names]


def new_model(recipe: Recipe) -> Model:
    return family(recipe.family, recipe.target)(recipe)


def save_model(model: Model, folder: Path) -> None:
    recipe = model.recipe
    write_json(folder / _RECIPE, recipe.as_stored() | {"made_by": vars(provenance(recipe))})
    model.save(folder)


def made_by(folder: Path) -> Provenance | None:
    """What fitted a stored model. Formats 1 and 2 do not say."""
    stored = read_json(folder / _RECIPE)
    return Provenance(**stored["made_by"]) if "made_by" in stored else None


def load_model(folder: Path, code: Path | None = None) -> Model:
    """`code` is where to look first for the user's own family."""
    recipe = Recipe.from_stored(read_json(folder / _RECIPE), code)
    then = made_by(folder)
    try:
        model = new_model(recipe)
    except InputError as error:
        if then is None:
            raise
        raise InputError(f"{error} If it is from a plugin, install that: {then.pins()}.") from None
    if then:
        _require_same_predictions(recipe, then)
    model.load(folder)
    return model


def _require_same_predictions(recipe: Recipe, then: Provenance) -> None:
    trained = f"this model was trained with version {then.version} of the family {without_folder(recipe.family)}"
    if then.is_newer_than(provenance(recipe)):
        raise InputError(f"{trained}, which is newer than the installed one. Upgrade the package that has it.")
    oldest = Provenance("+".join(oldest_version_of(maker) for _, maker in _makers(recipe)), libraries={})
    if oldest.is_newer_than(then):
        raise InputError(f"{trained}, and the installed one predicts otherwise. {then.remedy()}")


def is_network(name: str) -> bool:
    return name != AUTO and family(name).is_network
