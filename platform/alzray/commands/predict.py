"""`alzray predict`: a registered model on raw cohort rows."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.predictor.predictor import Predictor
from alzray.registry.versions import bundle_of
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.tables.table import Table
from alzray.tables.writing import require_name_of_a_csv_file, write_csv


def load_model(uri: str) -> Predictor:
    """Loads a registered model, to predict in this process.

    Args:
        uri: `models:/NAME/VERSION`, `models:/NAME@ALIAS`, or the folder of a saved MLflow model.

    Returns:
        The model. Its `predict` takes a cohort file or a data frame.

    Raises:
        InputError: If there is no such model, or it can no longer be given the inputs that it was trained on.

    Example:
        >>> alzray.load_model("models:/oasis1@champion").predict("new.csv")
    """
    return Predictor(bundle_of(uri))


def predict(uri: str, cohort: str | Path | pd.DataFrame, maps: str | Path | None = None) -> pd.DataFrame:
    """Like `load_model(uri).predict(cohort)`, but through the cache, and on Ray Data if there is much to do.

    Args:
        uri: As for `load_model`.
        cohort: A table with the model's columns. It needs no label.
        maps: A folder for the saliency and attention of networks on whole scans.

    Returns:
        A row for each row of `cohort`, with its result or its `problem`.

    Raises:
        InputError: As for `load_model`, and if the table lacks a column that the model reads.

    Example:
        >>> alzray.predict("models:/oasis1/1", "new.csv", maps="new-maps")
    """
    predictor = load_model(uri)
    return _predicted(predictor, predictor.table_of(cohort), maps)


def predict_to_file(predictor: Predictor, cohort: Path, out: Path, maps: Path | None = None) -> pd.DataFrame:
    require_name_of_a_csv_file(out)
    file = Place.to_write(out)
    table = predictor.table_of(cohort)
    inputs = [Place.of(cohort), *predictor.files_named(table)]
    with Outputs(lasting_folder(file.parent), "predict", inputs, is_from_format_1=_is_earlier_result) as outputs:
        path = outputs.path(file.name)
        predicted = _predicted(predictor, table, maps)
        write_csv(predicted, path)
    return predicted


def predict_table(predictor: Predictor, table: Table) -> pd.DataFrame:
    cache = Cache.default()
    with Engine(cache.place) as engine:
        return predictor.predict_table(table, cache, engine.run_jobs_if_long)


def _predicted(predictor: Predictor, table: Table, maps: str | Path | None) -> pd.DataFrame:
    if not maps:
        return predict_table(predictor, table)
    from alzray.predictor.maps import networks_with_maps, write_maps

    networks = networks_with_maps(predictor)  # a model without any is refused before its scans are processed
    predicted = predict_table(predictor, table)
    with Outputs(lasting_folder(maps), "predict", predictor.files_named(table)) as outputs:
        write_maps(predictor, networks, table, outputs)
    return predicted


def _is_earlier_result(file: Path) -> bool:
    with file.open("rb") as stream:
        header = stream.readline(10_000)
    return header.startswith(b"row,subject,predicted,") and header.endswith(b",problem,far_from_training,trained_on\n")
