"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from alzray.basics.errors import InputError
from alzray.predictor.predictor import Predictor
from alzray.predictor.requests import with_safe_files


class _Model:
    def __init__(self, folder: Path) -> None:
        self._predictor = Predictor(folder)

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        is_served = os.environ.get("_MLFLOW_IS_IN_SERVING_ENVIRONMENT") == "true"
        try:
            table = self._predictor.table_of(model_input)
            with tempfile.TemporaryDirectory() as uploads:
                table = with_safe_files(table, self._predictor.file_columns, Path(uploads), is_served)
                result = self._predictor.predict_table(table)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        if not is_served:
            return result
        # Whether a person was in a dementia study is not for whoever can reach the server. And JSON has no NaN.
        return result.assign(trained_on="unknown").astype(object).where(result.notna(), None)


def _load_pyfunc(data_path: str) -> _Model:
    if "mlflow.pyfunc.scoring_server.app" in sys.modules:  # the server loads its model before it says that it is one
        from mlflow.pyfunc import scoring_server

        scoring_server.parse_csv_input = _csv_as_text
    return _Model(Path(data_path))


def _csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    """MLflow guesses a CSV's types, which turns the id 007 into 7. A signature of strings would stop that, but would
    refuse every data frame with numbers for ids.
    """
    try:
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"the request is not a CSV table: {error}") from None
