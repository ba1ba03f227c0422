"""The table studies that the search benchmarks share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from real_data import data
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TASKS = ("oasis2", "csf", "trees")


def frame_of(task: str) -> pd.DataFrame:
    """The inputs, with `subject` and `label`."""
    if task == "oasis2":
        table = pd.read_csv(data() / "oasis-tables/oasis_longitudinal.csv")
        inputs = table[["M/F", "Age", "EDUC", "SES", "eTIV", "nWBV"]]
        return inputs.assign(subject=table["Subject ID"], label=(table["CDR"] > 0).astype(int))
    if task == "csf":
        table = pd.read_csv(data() / "csf-craig-schapiro/ad_data.csv")
        inputs, label = table.drop(columns="Class"), table["Class"] == "Impaired"
    else:  # synthetic: a band, an interaction and a threshold, among seven columns of noise
        draw = np.random.default_rng(0)
        x = draw.normal(size=(1000, 12))
        odds = 2.5 * (np.abs(x[:, 0]) < 0.6) + 3 * (x[:, 1] * x[:, 2] > 0) + 3 * ((x[:, 3] > 0.5) & (x[:, 4] < 0))
        inputs, label = pd.DataFrame(x.round(4)).add_prefix("x"), odds + draw.logistic(size=len(x)) > 3
    return inputs.copy().assign(subject=[f"p{row}" for row in range(len(inputs))], label=label.astype(int))


def inputs_of(frame: pd.DataFrame) -> list[str]:
    return [column for column in frame if column not in ("subject", "label", "fold")]


def study_of(frame: pd.DataFrame, folder: Path, seed: int, **search: Any) -> dict[str, Any]:
    frame.to_csv(folder / "cohort.csv", index=False)
    return {
        "name": "benchmark",
        "cohort": str(folder / "cohort.csv"),
        "subject": "subject",
        "label": {"column": "label", "classes": [0, 1]},
        "inputs": {"table": {"kind": "table", "columns": inputs_of(frame)}},
        "models": {"auto": {"family": "auto", "inputs": ["table"], **search}},
        "evaluation": {"test": {"folds": 5}, "inner_folds": 5, "seed": seed},
    }


def pipeline(frame: pd.DataFrame, estimator: Any) -> Pipeline:
    """The peers' preprocessing, as a scikit-learn user writes it."""
    numbers = list(frame[inputs_of(frame)].select_dtypes("number"))
    words = [column for column in inputs_of(frame) if column not in numbers]
    steps = [
        ("numbers", make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        ("words", OneHotEncoder(handle_unknown="ignore", sparse_output=False), words),
    ]
    return make_pipeline(ColumnTransformer(steps), estimator)
