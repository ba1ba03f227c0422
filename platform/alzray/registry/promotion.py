"""Moving the `champion` alias, with a record of every move that MLflow's UI shows."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.registry.versions import CHAMPION, get_version
from alzray.store.place import Place

EVIDENCE, STUDY_FOLDER, CAUTIONS = "alzray.evidence", "alzray.study_folder", "alzray.cautions"
_HISTORY, _CROWNED = "alzray.earlier_champions", "alzray.crowned"


def held_out_file(study_folder: Place, name: str) -> Place:
    """The copy of a study's predictions.csv that a version's evidence names."""
    return study_folder / f"work/held-out/{name}.csv"


def name_of_test_set(subjects: Iterable[str]) -> str:
    return digest(sorted(set(subjects)))[:12]


def count_use(client: MlflowClient, name: str, test_set: str) -> int:
    """A test set that has judged many candidates has begun to choose among them, so each use is counted."""
    key = f"test_set_uses.{test_set}"
    uses = int(client.get_registered_model(name).tags.get(key, 0)) + 1
    client.set_registered_model_tag(name, key, str(uses))
    return uses


def record(client: MlflowClient, name: str, version: str, decision: str) -> None:
    moment = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H-%M-%S.%f")[:-3]
    client.set_model_version_tag(name, version, f"promotion.{moment}", decision[:4000])


def crown(client: MlflowClient, name: str, version: str) -> None:
    present = get_version(client, name, f"@{CHAMPION}")
    history = [*_before(client, name, present), str(present.version) if present else None]
    _move_alias(client, name, version, history)


def roll_back(client: MlflowClient, name: str) -> str | None:
    """Undoes the last promotion. Returns the version that is champion again, or None if there was none."""
    present = get_version(client, name, f"@{CHAMPION}")
    history = _before(client, name, present) if present else []
    if present is None or not history:
        raise InputError(f"'{name}' has no promotion to undo.")
    earlier = history.pop()
    _move_alias(client, name, earlier, history)
    record(client, name, present.version, "rolled back")
    return earlier


def _move_alias(client: MlflowClient, name: str, version: str | None, history: list[str | None]) -> None:
    if version is None:
        client.delete_registered_model_alias(name, CHAMPION)
    else:
        client.set_registered_model_alias(name, CHAMPION, version)
    client.set_registered_model_tag(name, _HISTORY, json.dumps(history))
    client.set_registered_model_tag(name, _CROWNED, json.dumps(version and str(version)))


def _before(client: MlflowClient, name: str, present: ModelVersion | None) -> list[str | None]:
    """The champions before `present`. If that was set by hand, as in MLflow's UI, ours was the last of them."""
    tags = client.get_registered_model(name).tags
    history = list(json.loads(tags.get(_HISTORY, "[]")))
    crowned = json.loads(tags.get(_CROWNED, "null"))
    if crowned is not None and (present is None or crowned != str(present.version)):
        history.append(crowned)
    return history
