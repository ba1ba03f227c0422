"""Registering a model, and fetching one."""

from __future__ import annotations

import importlib.metadata
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from alzray.basics.digests import PACKAGE, digest
from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.basics.home import private_home
from alzray.predictor.predictor import Predictor
from alzray.registry.store import explained, open_client, shown_uri

CHALLENGER, CHAMPION = "challenger", "champion"
FINGERPRINT = "alzray.fingerprint"
BUNDLE = "bundle"
_CORE = (
    *("mlflow", "numpy", "pandas", "scipy", "scikit-learn", "skops", "safetensors", "pydantic", "ruamel.yaml"),
    *("beautifulsoup4", "platformdirs"),
)
_NOT_FOUND = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def find_version(client: MlflowClient, name: str, fingerprint: str) -> str | None:
    found = client.search_model_versions(f"name = '{name}' and tags.`{FINGERPRINT}` = '{fingerprint}'")
    return str(found[0].version) if found else None


def any_version(client: MlflowClient, name: str) -> ModelVersion | None:
    return next(iter(client.search_model_versions(f"name = '{name}'", max_results=1)), None)


def register(
    client: MlflowClient,
    run: str,
    name: str,
    bundle: Path,
    predictor: Predictor,
    libraries: Iterable[str],
    code: Iterable[Path],
    card: str,
    tags: Mapping[str, str],
) -> str:
    """Registers the model in `bundle`, a folder named `BUNDLE`, with the package's code. Returns its version."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example")  # an example would be a participant's row
        folder, package = Path(scratch) / "model", Path(scratch) / PACKAGE.name
        shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module="alzray.registry.flavor",
            data_path=str(bundle),
            code_paths=[str(path) for path in (package, *code)],
            signature=_signature(predictor),
            pip_requirements=[_pinned(library) for library in dict.fromkeys([*_CORE, *libraries])],
        )
        (folder / "model-card.md").write_text(card, encoding="utf-8")
        artifact = f"model-{tags[FINGERPRINT][:12]}"
        client.log_artifacts(run, str(folder), artifact)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run).info.artifact_uri}/{artifact}"
    return str(client.create_model_version(name, source, run, dict(tags), description=card[:5000]).version)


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
    if found := get_version(client, name, version):
        return found
    raise InputError(
        f"the store at {shown_uri()} has no model '{name}' with version {version}. `alzray ui` lists what it has."
    )


def bundle_of(uri: str) -> Path:
    """The local folder of `models:/name/version`, `models:/name@alias`, or a saved MLflow model's folder."""
    if not (named := re.fullmatch(r"models:/([^/@]+)(?:/([^/]+)|(@[^/]+))", uri)):
        if (Path(uri) / "MLmodel").is_file():
            return Path(uri) / "data" / BUNDLE
        raise InputError(f"'{uri}' is neither models:/NAME/VERSION, nor models:/NAME@ALIAS, nor a model's folder.")
    with explained("Check MLFLOW_TRACKING_URI."):
        client = open_client()
        return downloaded(client, require_version(client, named[1], named[2] or named[3]))


def downloaded(client: MlflowClient, version: ModelVersion) -> Path:
    """Its bundle, with its code beside it as MLflow lays them out."""
    folder = private_home() / "models" / digest("whole", version.source, version.tags.get(FINGERPRINT))
    if not folder.is_dir():
        with atomic(folder) as draft:
            for part in ("data", "code"):
                mlflow.artifacts.download_artifacts(
                    f"{version.source}/{part}", dst_path=str(draft), tracking_uri=client.tracking_uri
                )
    return folder / "data" / BUNDLE


def _signature(predictor: Predictor) -> ModelSignature:
    # Cells may be numbers, text or missing, and alzray reads them as it read the cohort. Any narrower type would
    # make MLflow refuse an integer column as soon as it has a gap.
    def cell(name: str, required: bool) -> Any:
        return ColSpec(AnyType(), name, required=required)

    subject = [cell(predictor.bundle.subject, False)] if predictor.bundle.subject else []
    outputs = [
        ColSpec("long", "row"),
        *(ColSpec("string", name) for name in ("subject", "predicted")),
        *(ColSpec("double", f"p_{name}") for name in predictor.classes),
        *(ColSpec("double", name) for name in predictor.thresholds),
        *(ColSpec("string", name) for name in ("problem", "filled", "far_from_training", "trained_on")),
    ]
    return ModelSignature(Schema([*(cell(name, False) for name in predictor.columns), *subject]), Schema(outputs))


def _pinned(library: str) -> str:
    return f"{library}=={importlib.metadata.version(library).partition('+')[0]}"
