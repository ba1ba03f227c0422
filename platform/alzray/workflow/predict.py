"""`alzray predict`: a registered model on raw cohort rows."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from alzray.cohort.table import Table
from alzray.engine.work import Engine
from alzray.inputs.cache import default_cache
from alzray.predictor.predictor import Predictor
from alzray.registry.versions import bundle_of
from alzray.workflow.outputs import lasting_folder


def load_model(uri: str) -> Predictor:
    """Loads `models:/NAME/VERSION` or `models:/NAME@champion`. Its `predict` takes a cohort file or a data frame."""
    return Predictor(bundle_of(uri))


def predict(uri: str, cohort: str | Path | pd.DataFrame, maps: str | Path | None = None) -> pd.DataFrame:
    """Like `load_model(uri).predict(cohort)`, but through the cache, and on Ray Data if there is much to do.

    `maps` is a folder for the saliency and attention of networks on whole scans.
    """
    predictor = load_model(uri)
    table = predictor.table_of(cohort)
    predicted = predict_table(predictor, table)
    if maps:
        from alzray.workflow.explain import write_maps

        write_maps(predictor, table, lasting_folder(maps))
    return predicted


def predict_table(predictor: Predictor, table: Table) -> pd.DataFrame:
    with Engine(default_cache()) as engine:
        return predictor.predict_table(table, default_cache(), engine.run_jobs_if_long)
