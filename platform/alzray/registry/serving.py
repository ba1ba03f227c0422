"""What alzray must know of MLflow's scoring server, which has no public way to tell it.

pyproject.toml pins MLflow's minor version for this, and tests/workflow/test_registry.py tries a real server. Where
anything is not as expected, a model takes itself for served, which is the safe side.
"""

from __future__ import annotations

import sys
from typing import Any

import mlflow
import pandas as pd
from mlflow import environment_variables
from mlflow.exceptions import MlflowException

from alzray.basics.errors import InputError
from alzray.tables.reading import cells_of_csv

TESTED_MLFLOW = "3.19"
_SERVING_VARIABLE = "_MLFLOW_IS_IN_SERVING_ENVIRONMENT"
_SCORING_SERVER = "mlflow.pyfunc.scoring_server"
_OTHER_SERVER = "mlserver"


def is_tested_mlflow() -> bool:
    return bool(mlflow.__version__.startswith(f"{TESTED_MLFLOW}."))


def may_be_served() -> bool:
    """False only when every sign says that the caller is the user's own program."""
    variable = getattr(environment_variables, _SERVING_VARIABLE, None)
    if not is_tested_mlflow() or variable is None:
        return True
    return bool(variable.get()) or _SCORING_SERVER in sys.modules or _OTHER_SERVER in sys.modules


def read_csv_requests_as_text() -> None:
    """MLflow guesses a CSV's types, which turns the id 007 into 7.

    A signature of strings would stop that, but would refuse every data frame with numbers for ids.
    """
    server: Any = sys.modules.get(_SCORING_SERVER)
    if server is None:
        return
    if not hasattr(server, "parse_csv_input"):
        raise MlflowException(
            f"with MLflow {mlflow.__version__}, alzray cannot keep the ids in CSV requests as they were sent. "
            f"Serve this model with mlflow=={TESTED_MLFLOW}.*."
        )
    server.parse_csv_input = _csv_as_text


def _csv_as_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
    try:
        header, rows = cells_of_csv(csv_input.read(), "the request")
    except InputError as error:
        raise MlflowException.invalid_parameter_value(str(error)) from None
    return pd.DataFrame(rows, columns=header, dtype=str).drop(columns="", errors="ignore")
