"""`alzray predict`: a registered model on raw cohort rows."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from alzray.engine.work import Engine
from alzray.inputs.cache import default_cache
from alzray.predictor.predictor import Predictor
from alzray.registry.versions import bundle_of
from alzray.store.addresses import local, writable
from alzray.store.outputs import Outputs, lasting_folder
from alzray.tables.files import write_csv
from alzray.tables.table import Table


def load_model(uri: str) -> Predictor:
    """Loads `models:/NAME/VERSION` or `models:/NAME@champion`. Its `predict` takes a cohort file or a data frame."""
    return Predictor(bundle_of(uri))


def predict(uri: str, cohort: str | Path | pd.DataFrame, maps: str | Path | None = None) -> pd.DataFrame:
    """Like `load_model(uri).predict(cohort)`, but through the cache, and on Ray Data if there is much to do.

    `maps` is a folder for the saliency and attention of networks on whole scans.
    """
    predictor = load_model(uri)
    return _predicted(predictor, predictor.table_of(cohort), maps)


def predict_to_file(uri: str, cohort: Path, out: Path, maps: Path | None = None) -> pd.DataFrame:
    out, predictor = writable(out), load_model(uri)
    table = predictor.table_of(cohort)
    inputs = [local(cohort), *predictor.files_named(table)]
    with Outputs(lasting_folder(out.parent), "predict", inputs, _is_earlier_result) as outputs:
        outputs.claim([out])
        predicted = _predicted(predictor, table, maps)
        write_csv(predicted, out)
    return predicted


def _is_earlier_result(file: Path) -> bool:
    with file.open("rb") as stream:
        header = stream.readline(10_000)
    return header.startswith(b"row,subject,predicted,") and header.endswith(b",problem,far_from_training,trained_on\n")


def _predicted(predictor: Predictor, table: Table, maps: str | Path | None) -> pd.DataFrame:
    predicted = predict_table(predictor, table)
    if maps:
        from alzray.predictor.maps import write_maps

        with Outputs(lasting_folder(maps), "predict", predictor.files_named(table)) as outputs:
            write_maps(predictor, table, outputs)
    return predicted


def predict_table(predictor: Predictor, table: Table) -> pd.DataFrame:
    with Engine(default_cache()) as engine:
        return predictor.predict_table(table, default_cache(), engine.run_jobs_if_long)
