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

OWN_TASKS = ("oasis2", "oasis1", "volumes", "thickness", "csf", "paquid", "trees")
OTHER_TASKS = ("tumours", "diabetes", "affairs", "votes")  # these come with scikit-learn and statsmodels
TASKS = OWN_TASKS + OTHER_TASKS


def frame_of(task: str) -> pd.DataFrame:
    """The inputs, with `subject` and `label`."""
    if task == "oasis2":
        table = pd.read_csv(data() / "oasis-tables/oasis_longitudinal.csv")
        inputs = table[["M/F", "Age", "EDUC", "SES", "eTIV", "nWBV"]]
        return inputs.assign(subject=table["Subject ID"], label=(table["CDR"] > 0).astype(int))
    inputs, label = _other_table(task) if task in OTHER_TASKS else _own_table(task)
    frame = inputs.copy().assign(subject=[f"p{row}" for row in range(len(inputs))], label=label.astype(int))
    return frame.reset_index(drop=True)


def _own_table(task: str) -> tuple[pd.DataFrame, Any]:
    if task == "csf":
        table = pd.read_csv(data() / "csf-craig-schapiro/ad_data.csv")
        return table.drop(columns="Class"), table["Class"] == "Impaired"
    if task == "paquid":  # dementia at any later time, from the first visit
        table = pd.read_csv(data() / "paquid/visits.csv").drop_duplicates("ID")
        return table[["MMSE", "BVRT", "IST", "HIER", "CESD", "age", "CEP", "male"]], table["dem"] == 1
    if task == "trees":  # synthetic: a band, an interaction and a threshold, among seven columns of noise
        draw = np.random.default_rng(0)
        x = draw.normal(size=(1000, 12))
        odds = 2.5 * (np.abs(x[:, 0]) < 0.6) + 3 * (x[:, 1] * x[:, 2] > 0) + 3 * ((x[:, 3] > 0.5) & (x[:, 4] < 0))
        return pd.DataFrame(x.round(4)).add_prefix("x"), odds + draw.logistic(size=len(x)) > 3
    people = pd.read_csv(data() / "oasis-tables/oasis_cross-sectional.csv", index_col="ID").query("Age >= 60")
    people = people.dropna(subset="CDR")
    if task == "oasis1":
        return people[["M/F", "Age", "Educ", "SES", "eTIV", "nWBV"]], people["CDR"] > 0
    file = {"volumes": "freesurfer_volumes.csv", "thickness": "ants_thickness.csv"}[task]
    table = pd.read_csv(data() / "oasis1-morphometry" / file, index_col="ID").dropna()
    table = table[table.index.isin(people.index)]
    return table, people.loc[table.index, "CDR"] > 0


def _other_table(task: str) -> tuple[pd.DataFrame, Any]:
    from sklearn import datasets
    from statsmodels.datasets import anes96, fair

    if task == "tumours":
        return datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    if task == "diabetes":
        inputs, progression = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        return inputs, progression > progression.median()
    if task == "affairs":
        table = fair.load_pandas().data
        return table.drop(columns="affairs"), table["affairs"] > 0
    table = anes96.load_pandas().data
    return table.drop(columns=["vote", "PID"]), table["vote"] == 1


def inputs_of(frame: pd.DataFrame) -> list[str]:
    return [column for column in frame if column not in ("subject", "label", "fold")]


def study_of(frame: pd.DataFrame, folder: Path, seed: int, **search: Any) -> dict[str, Any]:
    frame.to_csv(folder / "cohort.csv", index=False)
    return {
        "name": "benchmark",
        "cohort": str(folder / "cohort.csv"),
        "subject": "subject",
        "distinct_people": True,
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
