"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from alzray.errors import InputError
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
        # Whether a person was in a dementia study is not for whoever can reach the server.
        return result.assign(trained_on="unknown") if is_served else result


def _load_pyfunc(data_path: str) -> _Model:
    return _Model(Path(data_path))
