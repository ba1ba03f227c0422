"""With the fold table fixed, nothing about a fold's test subjects reaches what is chosen or learnt for that fold."""

import json

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.digests import content_digest
from helpers import EVENT_LABEL, people, study_of, with_pictures

MODELS = {
    "table": {"family": "auto", "inputs": ["clinical"], "trials": 6, "harmonise": True},
    "cascade": {"family": "hlm2", "inputs": ["numbers"]},
    "pixels": {"family": "svm", "inputs": ["picture"]},
    "network": {
        "family": "shallow2d",
        "inputs": ["picture"],
        "params": {"side": 8, "widths": [2], "dense": 4, "epochs": 3, "patience": 2, "rotate_degrees": 5},
    },
    "fused": {"family": "stack", "members": ["table", "pixels", "network"]},
}
INPUTS = {
    "clinical": {"kind": "table", "columns": ["marker", "noise", "sex"]},
    "numbers": {"kind": "table", "columns": ["marker"]},
    "picture": {"kind": "image", "column": "picture"},
}


LABELS = {
    "classes": {"column": "dx", "classes": ["CN", "AD"]},
    "number": {"kind": "number", "column": "years", "gap": True},
    "time_to_event": EVENT_LABEL,
}


KINDS = ["number", *(pytest.param(kind, marks=pytest.mark.long) for kind in ("classes", "time_to_event"))]


@pytest.fixture(scope="module", params=KINDS)
def runs(request, tmp_path_factory):
    """The study, and the same study after half of fold 0's test subjects had their labels and data changed."""
    folder = tmp_path_factory.mktemp("leakage")
    frame = with_pictures(people(48), folder)
    frame.loc[::5, "noise"] = np.nan
    frame["years"] = np.exp(1.3 - frame["marker"] / 3 + np.random.default_rng(0).normal(0, 0.6, len(frame)))
    frame["status"] = np.repeat(np.resize([0, 2, 1, 1, 1], 48), 2)
    models = dict(MODELS)
    if request.param != "classes":
        del models["cascade"], models["network"]
        models["fused"] = {"family": "stack", "members": ["table", "pixels"]}
        models["pixels"] = {
            "family": "extra_trees",
            "inputs": ["picture"],
            "params": {"keep_features": 30, "min_samples_leaf": 3},
        }
    settings = {"name": "leakage", "label": LABELS[request.param], "inputs": INPUTS, "models": models}
    settings |= {"covariates": {"site": "site"}, "evaluation": {"test": {"folds": 2}, "inner_folds": 2}}
    before = alzray.run(study_of(frame, folder, **settings), folder / "before").folder

    changed = pd.read_csv(before / "folds.csv").query("fold == 0")["subject"].iloc[::2]
    rows = frame["id"].isin(changed)
    other = with_pictures(frame, folder / "other", seed=5)
    frame.loc[rows, "dx"] = frame.loc[rows, "dx"].map({"CN": "AD", "AD": "CN"})
    frame.loc[rows, "years"] = 1 / frame.loc[rows, "years"] + 1
    frame.loc[rows, "status"] = frame.loc[rows, "status"].map({0: 2, 1: 1, 2: 0})
    frame.loc[rows, ["marker", "noise", "sex", "site"]] = [40.0, -8.5, "unseen", "south"]
    frame.loc[rows, "picture"] = "other/" + other.loc[rows, "picture"]
    study = study_of(frame, folder, **settings)
    after = alzray.run(study, folder / "after", {"evaluation.fold_table": str(before / "folds.csv")}).folder
    return before, after, changed


def test_no_choice_or_stack_weight_changes(runs):
    before, after = (json.loads((folder / "choices.json").read_text()) for folder in runs[:2])
    assert set(before) | {"cascade", "network"} == {*MODELS, "best"}
    for model in before:
        assert before[model]["0"] == after[model]["0"]
        assert before[model]["1"] != after[model]["1"]  # there they are training subjects, so the comparison can fail


@pytest.mark.long
@pytest.mark.parametrize("runs", ["classes"], indirect=True)
def test_no_network_weight_changes(runs):
    before, after = ({content_digest(file) for file in folder.rglob("weights.safetensors")} for folder in runs[:2])
    assert len(before) == len(after) == 3 and len(before & after) == 1


@pytest.mark.parametrize("file", ["oof.csv", "predictions.csv", "controls.csv"])
def test_nobody_elses_prediction_changes(runs, file):
    before, after = (pd.read_csv(folder / file, dtype={"fold": str}) for folder in runs[:2])
    untouched = [table[(table["fold"] == "0") & ~table["subject"].isin(runs[2])] for table in (before, after)]
    assert len(untouched[0]) > 20
    pd.testing.assert_frame_equal(*untouched, atol=1e-6, rtol=0)


def test_each_visit_is_tested_once_and_never_out_of_fold_in_its_own_fold(runs):
    tested, oof = (pd.read_csv(runs[0] / file, dtype={"fold": str}) for file in ("predictions.csv", "oof.csv"))
    assert all(sorted(rows) == list(range(96)) for _, rows in tested.groupby("model")["row"])
    assert tested.merge(oof, on=["subject", "fold"]).empty
