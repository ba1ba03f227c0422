"""What `mlflow.pyfunc.load_model` and `mlflow models serve` run. Registered models name this module."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.exceptions import MlflowException

from alzray.basics.errors import InputError
from alzray.basics.progress import say
from alzray.predictor.predictor import Predictor
from alzray.predictor.requests import with_safe_files
from alzray.registry.serving import TESTED_MLFLOW, is_tested_mlflow, may_be_served, read_csv_requests_as_text


class _Model:
    def __init__(self, folder: Path) -> None:
        self._predictor = Predictor(folder)

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        is_served = may_be_served()
        try:
            table = self._predictor.table_of(model_input)
            with tempfile.TemporaryDirectory() as uploads:
                table = with_safe_files(table, self._predictor.file_columns, Path(uploads), is_served)
                result = self._predictor.predict_table(table)
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        if not is_served:
            return result
        # Whether a person was in a dementia study is not for whoever can reach the server.
        result["trained_on"] = "unknown"
        return result.astype(object).where(result.notna(), None)  # JSON has no NaN


def _load_pyfunc(data_path: str) -> _Model:
    if not is_tested_mlflow():
        say(
            f"This model was tested with MLflow {TESTED_MLFLOW}, and this is {mlflow.__version__}. It cannot tell "
            "whether it is being served, so it takes no paths and does not say whom it trained on. "
            "alzray.load_model has no such limits."
        )
    read_csv_requests_as_text()
    return _Model(Path(data_path))
