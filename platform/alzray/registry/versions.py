"""Registering a model, and fetching one."""

from __future__ import annotations

import re
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.basics.home import private_home
from alzray.basics.installed import PACKAGE, library_version
from alzray.predictor.abnormal import ABNORMAL
from alzray.predictor.bundle import BUNDLE_IN_MODEL, CODE_IN_MODEL, REQUIREMENTS_IN_MODEL
from alzray.predictor.predictor import Predictor
from alzray.registry.store import explained, open_client, shown_uri
from alzray.tables.table import Table

CHALLENGER, CHAMPION = "challenger", "champion"
FINGERPRINT = "alzray.fingerprint"
_CORE = (
    *("mlflow", "numpy", "pandas", "scipy", "scikit-learn", "skops", "safetensors", "pydantic", "ruamel.yaml"),
    *("beautifulsoup4", "platformdirs", "rich"),
)
_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:/(?P<version>[^/]+)|(?P<alias>@[^/]+))")
_ABOUT = """Each version's page says what it is, how good it is, and which columns it needs.

```
alzray predict models:/{name}/latest new.csv --out predicted.csv
alzray promote {name} VERSION
```

Once a version is promoted, it is `models:/{name}@champion`.
"""
_MOST_DESCRIPTION_CHARACTERS = 5000
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


@dataclass(frozen=True)
class Packed:
    """A model that is ready to be registered."""

    bundle: Path
    predictor: Predictor
    libraries: list[str]  # beyond the package's core
    own_code: list[Path]
    card: str


def find_version(client: MlflowClient, name: str, fingerprint: str) -> str | None:
    found = client.search_model_versions(f"name = '{name}' and tags.`{FINGERPRINT}` = '{fingerprint}'")
    return str(found[0].version) if found else None


def any_version(client: MlflowClient, name: str) -> ModelVersion | None:
    return next(iter(client.search_model_versions(f"name = '{name}'", max_results=1)), None)


def register(client: MlflowClient, run: str, name: str, packed: Packed, tags: Mapping[str, str]) -> str:
    """Registers a model with the package's code. Returns its version."""
    requirements = [f"{library}=={library_version(library)}" for library in dict.fromkeys([*_CORE, *packed.libraries])]
    artifact = f"model-{tags[FINGERPRINT][:12]}"
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example")  # an example would be a participant's row
        folder = Path(scratch) / "model"
        package = Path(scratch) / PACKAGE.name
        shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="alzray.registry.flavor",
            data_path=str(packed.bundle),
            code_paths=[str(path) for path in (package, *packed.own_code)],
            signature=_signature(packed.predictor),
            pip_requirements=requirements,
        )
        (folder / "model-card.md").write_text(packed.card, encoding="utf-8")
        client.log_artifacts(run, str(folder), artifact)
    try:
        client.create_registered_model(name, description=_ABOUT.format(name=name))
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run).info.artifact_uri}/{artifact}"
    return str(client.create_model_version(name, source, run, dict(tags), description=_fitting(packed.card)).version)


def _fitting(card: str) -> str:
    """MLflow limits a description's length."""
    if len(card) <= _MOST_DESCRIPTION_CHARACTERS:
        return card
    ending = "\n\nThe rest is in model-card.md, among this version's files."
    return card[: _MOST_DESCRIPTION_CHARACTERS - len(ending)].rpartition("\n\n")[0] + ending


def get_version(client: MlflowClient, name: str, version: str) -> ModelVersion | None:
    """`version` is a number, `latest`, or `@alias`."""
    try:
        if version.startswith("@"):
            return client.get_model_version_by_alias(name, version[1:])
        if version == "latest":
            return max(client.get_registered_model(name).latest_versions, key=lambda v: int(v.version), default=None)
        return client.get_model_version(name, version)
    except MlflowException as error:
        if error.error_code in _NOT_FOUND:
            return None
        raise


def require_version(client: MlflowClient, name: str, version: str) -> ModelVersion:
    found = get_version(client, name, version)
    if found:
        return found
    if version == f"@{CHAMPION}" and any_version(client, name):
        raise InputError(
            f"no version of '{name}' has been promoted yet. Use models:/{name}@{CHALLENGER} for the latest study's "
            f"best model, or first run: alzray promote {name} VERSION"
        )
    raise InputError(
        f"the store at {shown_uri()} has no model '{name}' with version {version}. `alzray ui` lists what it has."
    )


def bundle_of(uri: str) -> Path:
    """The local folder of `models:/name/version`, `models:/name@alias`, or a saved MLflow model's folder."""
    if not _URI.fullmatch(uri):
        if (Path(uri) / "MLmodel").is_file():
            return Path(uri) / BUNDLE_IN_MODEL
        raise InputError(f"'{uri}' is neither models:/NAME/VERSION, nor models:/NAME@ALIAS, nor a model's folder.")
    with explained("Check MLFLOW_TRACKING_URI."):
        client = open_client()
        return downloaded(client, named_version(client, uri))


def named_version(client: MlflowClient, uri: str) -> ModelVersion:
    named = _URI.fullmatch(uri)
    if not named:
        raise InputError(f"'{uri}' is neither models:/NAME/VERSION nor models:/NAME@ALIAS.")
    return require_version(client, named["name"], named["version"] or named["alias"])


def download_whole(client: MlflowClient, version: ModelVersion, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        found = mlflow.artifacts.download_artifacts(version.source, dst_path=scratch, tracking_uri=client.tracking_uri)
        # Loading a model from the store leaves compiled code there, which holds this machine's paths.
        shutil.copytree(found, folder, ignore=shutil.ignore_patterns("__pycache__", "registered_model_meta"))


def downloaded(client: MlflowClient, version: ModelVersion) -> Path:
    """Its bundle, with its code and requirements beside it as MLflow lays them out."""
    parts = (BUNDLE_IN_MODEL.partition("/")[0], CODE_IN_MODEL, REQUIREMENTS_IN_MODEL)
    folder = private_home() / "models" / digest(parts, version.source, version.tags.get(FINGERPRINT))
    if not folder.is_dir():
        with atomic(folder) as draft:
            for part in parts:
                mlflow.artifacts.download_artifacts(
                    f"{version.source}/{part}", dst_path=str(draft), tracking_uri=client.tracking_uri
                )
    return folder / BUNDLE_IN_MODEL


def _signature(predictor: Predictor) -> ModelSignature:
    needed = predictor.columns
    if predictor.follows_people and predictor.bundle.subject:
        needed = [*needed, predictor.bundle.subject]
    others = [name for name in (predictor.bundle.subject, predictor.target.gap_column) if name and name not in needed]
    # Cells may be numbers, text or missing, and alzray reads them as it read the cohort. Any narrower type would
    # make MLflow refuse an integer column as soon as it has a gap.
    inputs = [ColSpec(AnyType(), name, required=name in needed) for name in (*needed, *others)]
    no_table = Table.of_columns("", [], [], [""], Path())
    outputs = [ColSpec("long", "row"), ColSpec("string", "subject")]
    for name, cells in predictor.result_columns(np.full((1, predictor.target.outputs), np.nan), no_table).items():
        outputs.append(ColSpec("double" if cells.dtype.kind == "f" else "string", name))
    if predictor.takes_deviations:
        outputs.append(ColSpec("string", ABNORMAL))
    outputs += [ColSpec("string", name) for name in ("problem", "filled", "far_from_training", "trained_on")]
    return ModelSignature(Schema(inputs), Schema(outputs))
