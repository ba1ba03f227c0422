"""A small study that passes through Ray Data, Tune and Train, for the tests that disturb it."""

import pandas as pd

from alzray.basics.text import format_yaml
from helpers import people, study_of, with_pictures


def write_study(folder, name="faults"):
    models = {
        "table": {"family": "logistic", "inputs": ["clinical"], "trials": 12},
        "sound": {"family": "logistic", "inputs": ["sound"]},
        "own": {"family": "own_network:Small", "inputs": ["picture"], "params": {"epochs": 100}},
        "fused": {"family": "stack", "members": ["table", "sound", "own"]},
    }
    frame = with_pictures(people(30, visits=1), folder)
    given = study_of(frame, folder, name=name, models=models, evaluation={"inner_folds": 2})
    given |= {"cohort": "cohort.csv", "resources": {"workers": 2}}
    given["inputs"]["picture"] = {"kind": "image", "column": "picture"}
    given["inputs"]["sound"] = {"kind": "sonified", "source": "picture", "embedding": "bands"}
    (folder / "study.yaml").write_text(format_yaml(given))
    return folder / "study.yaml"


def assert_same_predictions(found, expected):
    pd.testing.assert_frame_equal(pd.read_csv(found), pd.read_csv(expected), atol=1e-5)


def finished_records(out):
    return {
        record: record.stat().st_mtime_ns for kind in ("fits", "trials") for record in out.glob(f"work/{kind}/[!.]*")
    }


def versions_in(uri, name):
    from mlflow import MlflowClient

    return sorted(
        (v.name, int(v.version)) for v in MlflowClient(uri, uri).search_model_versions(f"name LIKE '{name}%'")
    )


def each_model_once(name):
    return sorted((name + model, 1) for model in ("", "-table", "-sound", "-own", "-fused"))
