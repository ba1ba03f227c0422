"""`alzray export`: a registered model as a folder to hand over."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from alzray.basics.errors import InputError
from alzray.basics.home import is_address
from alzray.registry.store import explained, open_client
from alzray.registry.versions import download_whole, named_version
from alzray.store.outputs import lasting_folder


def export(uri: str, out: str | Path, with_training_rows: bool = False) -> Path:
    """Writes a model with its code, requirements and card. `predict` and `evaluate` take the folder for its URI.

    Args:
        uri: `models:/NAME/VERSION` or `models:/NAME@ALIAS`.
        out: A folder that is empty or does not exist yet.
        with_training_rows: Whether to export a model that holds participants' rows, as `knn` and `svm` do.

    Returns:
        The folder.

    Raises:
        InputError: If there is no such model, `out` holds files, or the model holds rows that were not asked for.

    Example:
        >>> alzray.export("models:/oasis1@champion", "oasis1-model")
    """
    if is_address(out):
        raise InputError("export writes a local folder. Copy that to S3 afterwards.")
    folder = Path(out).expanduser().absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is not an empty folder. Choose another --out.")
    with explained("Check MLFLOW_TRACKING_URI."):
        client = open_client()
        version = named_version(client, uri)
        if "holds_training_rows" not in version.tags:
            raise InputError(f"{uri} was not registered by alzray.")
        if json.loads(version.tags["holds_training_rows"]) and not with_training_rows:
            raise InputError(
                f"{uri} holds participants' training rows by its nature; see docs/registry.md. Export another model "
                "or, if the colleague may have that data, pass --with-training-rows."
            )
        lasting_folder(folder)
        # The folder itself must stay, since it may be a link, a mounted disk or the shell's own.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            draft = Path(scratch) / "model"
            download_whole(client, version, draft)
            for part in list(draft.iterdir()):
                part.rename(folder / part.name)
    return folder
