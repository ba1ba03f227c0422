"""`alzray predict`: a registered model on raw cohort rows."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from alzray.cohort.table import Table
from alzray.engine.work import Engine
from alzray.inputs.cache import default_cache
from alzray.predictor.predictor import Predictor
from alzray.registry.versions import bundle_of


def load_model(uri: str) -> Predictor:
    """Loads `models:/NAME/VERSION` or `models:/NAME@champion`. Its `predict` takes a cohort file or a data frame."""
    return Predictor(bundle_of(uri))


def predict(uri: str, cohort: str | Path | pd.DataFrame) -> pd.DataFrame:
    """Like `load_model(uri).predict(cohort)`, but through the cache, and on Ray Data if there is much to do."""
    predictor = load_model(uri)
    return predict_table(predictor, predictor.table_of(cohort))


def predict_table(predictor: Predictor, table: Table) -> pd.DataFrame:
    with Engine(default_cache()) as engine:
        return predictor.predict_table(table, default_cache(), engine.run_jobs_if_long)
