"""Against a real MLflow server, with new processes as users start them."""

import base64
import io
import json
import os
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from PIL import Image
from playwright.sync_api import sync_playwright

import alzray
from alzray.basics.errors import InputError
from alzray.registry.serving import _csv_as_text
from alzray.registry.store import open_client
from helpers import answers, command, free_port, people, study_of, wait_until, with_pictures
from processes import Server

CLASSES = ("CN", "<b>AD</b> $x$")
P = [f"p_{name}" for name in CLASSES]


@contextmanager
def serving(arguments, health, **environment):
    with Server([sys.executable, "-m", *arguments], env=os.environ | environment) as server:
        wait_until(lambda: server.process.poll() is not None or answers(health))
        assert server.process.poll() is None
        yield


@pytest.fixture(scope="module")
def store(home):
    """`alzray ui` is an `mlflow server`, so here it also stands for the user's own."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    with serving(["alzray", "ui", "--port", str(port)], f"{url}/health"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", url)
        yield open_client()


@pytest.fixture(scope="module")
def finished(engine, store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    frame = with_pictures(people(150, visits=1, effect=2.5), folder).replace({"dx": {"AD": CLASSES[1]}})
    frame.loc[::9, "age"] = np.nan
    study = study_of(
        frame,
        folder,
        name="served",
        label={"column": "dx", "classes": list(CLASSES)},
        covariates={"age": "age", "sex": "sex"},
        inputs={
            "clinical": {"kind": "table", "columns": ["marker", "age", "sex"]},
            "picture": {"kind": "image", "column": "picture"},
            "sound": {"kind": "sonified", "source": "picture", "embedding": "bands"},
        },
        models={
            "table": {"family": "knn", "inputs": ["clinical"]},
            "own": {"family": "own_network:Small", "inputs": ["picture"], "params": {"epochs": 3}},
            "audio": {"family": "random_forest", "inputs": ["sound"], "params": {"n_estimators": 10}},
            "fused": {"family": "stack", "members": ["table", "own", "audio"]},
        },
        evaluation={"test": {"fraction": 0.4}, "inner_folds": 2},
    )
    return folder, study, alzray.run(study, folder / "out")


def expected(result, model):
    return pd.read_csv(result.folder / "predictions.csv").query("model == @model").set_index("row")[P]


def test_predict_gives_the_studys_own_probabilities_from_raw_files(finished, tmp_path):
    folder, _, result = finished
    command(
        "predict",
        result.models["fused"],
        folder / "cohort.csv",
        "--out",
        tmp_path / "p.csv",
        env=os.environ | {"ALZRAY_HOME": str(tmp_path), "PYTHONPATH": ""},
    )
    locked = expected(result, "fused")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").loc[locked.index, P], locked, atol=1e-5)


def test_mlflow_alone_loads_a_model_with_its_own_code_and_no_ray(finished, tmp_path):
    folder, _, result = finished
    script = f"""
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model("{result.models["fused"]}")
model.predict(pandas.read_csv("cohort.csv")).to_csv(r"{tmp_path / "p.csv"}")
assert "/code/" in sys.modules["alzray"].__file__ and "ray" not in sys.modules
from alzray.models.imported import _families
assert ["/code/" in str(own.imported.sources[0]) for own in _families.values()] == [True]
"""
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env=os.environ | {"ALZRAY_HOME": str(tmp_path), "PYTHONPATH": ""},
        check=True,
    )
    locked = expected(result, "fused")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").loc[locked.index, P], locked, atol=1e-5)


def test_rows_fail_alone_and_odd_or_known_ones_are_marked(finished, monkeypatch):
    folder, _, result = finished
    monkeypatch.chdir(folder)
    rows = pd.read_csv("cohort.csv").astype({"marker": object})
    rows.loc[0, "marker"], rows.loc[1, "picture"], rows.loc[2, "age"], rows.loc[3, "sex"] = "high", "gone.png", 700, "X"
    Image.open("pictures/5.png").resize((30, 30)).save("large.png")
    rows.loc[5, "picture"] = "large.png"
    predicted = alzray.load_model(result.models["fused"]).predict(rows)
    assert list(predicted[P[0]].isna()[:3]) == [True, False, False]
    assert (
        "should hold a number, but has 'high'" in predicted["problem"][0] and "no such file" in predicted["problem"][1]
    )
    assert "Resize it" in predicted["problem"][5] and not any(predicted["problem"][6:])
    assert list(predicted["far_from_training"][2:5]) == ["age", "sex", ""]
    assert list(predicted.index[predicted["trained_on"] == "no"]) == list(expected(result, "fused").index)


def test_no_participants_id_reaches_mlflow_and_models_with_rows_are_tagged(finished, store, home):
    stored = [home / "mlflow.db", *(file for file in (home / "artifacts").rglob("*") if file.is_file())]
    assert len(stored) > 100
    assert not any(b"person0" in file.read_bytes() for file in stored)
    tags = {
        name: store.get_model_version(f"served-{name}", "1").tags["holds_training_rows"]
        for name in ("table", "audio", "fused")
    }
    assert tags == {"table": "true", "audio": "false", "fused": "true"}


def test_a_served_model_takes_content_and_only_allowed_paths(finished):
    folder, _, result = finished
    url, locked = f"http://127.0.0.1:{(port := free_port())}", expected(result, "audio")
    row = locked.index[0]

    def ask(picture):
        body = json.dumps({"dataframe_records": [{"picture": picture}]}).encode()
        request = urllib.request.Request(f"{url}/invocations", body, {"Content-Type": "application/json"})
        return json.load(urllib.request.urlopen(request))["predictions"][0][P[1]]

    serve = ["mlflow", "models", "serve", "-m", result.models["audio"], "--env-manager", "local", "--port", str(port)]
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    with serving(serve, f"{url}/ping", ALZRAY_ALLOWED_FOLDER=str(folder / "pictures"), PATH=path):
        content = base64.b64encode((folder / f"pictures/{row}.png").read_bytes()).decode()
        assert ask(f"data:.png;base64,{content}") == ask(f"{row}.png") == pytest.approx(locked[P[1]][row])
        for outside in ("../cohort.csv", str(folder / "cohort.csv")):
            with pytest.raises(urllib.error.HTTPError) as refused:
                ask(outside)
            assert refused.value.code == 400 and b"outside the folder" in refused.value.read()
        table = f"id,picture\n007,{row}.png\n008,s3://bucket/key.png\n".encode()
        answer = urllib.request.urlopen(
            urllib.request.Request(f"{url}/invocations", table, {"Content-Type": "text/csv"})
        )
        found, failed = json.load(answer, parse_constant=pytest.fail)["predictions"]
        assert found["subject"] == "007" and found[P[1]] == pytest.approx(locked[P[1]][row])
        assert failed[P[1]] is None and "pictures/s3:/bucket/key.png: there is no such file" in failed["problem"]


def test_promotion_goes_through_the_gate_and_can_be_undone(finished, store):
    folder, study, result = finished

    def champion():
        return store.get_registered_model("served").aliases.get("champion")

    assert alzray.promote("served", "@challenger").promoted and champion() == "1"
    weaker = study | {
        "models": {"table": {"family": "decision_tree", "inputs": ["clinical"], "params": {"max_depth": 1}}}
    }
    alzray.run(weaker, folder / "weaker")
    refusal = alzray.promote("served", 2)
    assert not refusal.promoted and champion() == "1" and "FAILS: AUC over version 1" in refusal.findings[-1]
    assert "use 3 of this test set" in refusal.findings[-1]
    assert alzray.compare([result.folder, folder / "weaker"])["Difference"].iloc[-1].startswith("-0.")
    assert alzray.promote("served", 2, override="simpler").promoted and champion() == "2"
    assert any("override (simpler)" in value for value in store.get_model_version("served", "2").tags.values())
    assert alzray.rollback("served") == champion() == "1"
    alzray.run(weaker, folder / "reseeded", {"evaluation.test_seed": 1})
    assert "cannot be compared" in alzray.promote("served", 3).findings[-1]
    with pytest.raises(InputError, match="trained on person"):
        alzray.promote("served", 3, cohort=folder / "cohort.csv")
    fresh = with_pictures(people(40, visits=1, effect=2.5, seed=7), folder / "new", seed=7).replace(
        {"dx": {"AD": CLASSES[1]}}
    )
    fresh.assign(id="new" + fresh["id"]).to_csv(folder / "new/cohort.csv", index=False)
    assert alzray.promote("served", 3, margin=-0.5, cohort=folder / "new/cohort.csv").promoted and champion() == "3"


def test_the_report_works_offline_in_a_browser_and_users_text_stays_text(finished):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    report, requests = finished[2].report, []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert page.inner_text("#verdict").count("whom it had not seen, it reached AUC") == 1
        assert CLASSES[1] in page.inner_text("table") and page.locator("b").count() == 0
        assert page.evaluate(
            "document.images.length > 5 && [...document.images].every(image => image.naturalWidth > 0)"
        )
        page.wait_for_function("() => document.querySelector('audio').duration === 5")
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert "&lt;b&gt;AD&lt;/b&gt; $x$" in (report.parent / "figures/confusion-matrices.svg").read_text()


@pytest.mark.parametrize(
    ("sent", "rows"),
    [
        ("\nid,age\n007,71,\n \n008,72,\n", [["007", "71"], ["008", "72"]]),
        ("\ufeffid,age,\r\n007,,\r\n", [["007", ""]]),
        ("age\n71\n\n72\n", [["71"], [""], ["72"]]),
        ("id,age,mmse\n007,71\n", "has 2 cells and the header has 3"),
        ("id,age,age\n007,71,72\n", "repeats age"),
    ],
)
def test_a_csv_request_keeps_each_cell_in_its_column_and_row(sent, rows):
    if isinstance(rows, str):
        with pytest.raises(MlflowException, match=rows):
            _csv_as_text(io.StringIO(sent))
    else:
        frame = _csv_as_text(io.StringIO(sent))
        assert frame.to_numpy().tolist() == rows and set(frame) <= {"id", "age"}


def test_a_csv_request_may_have_a_whole_file_in_a_cell():
    upload = "x" * 200_000
    assert _csv_as_text(io.StringIO(f"id,scan\na,{upload}"))["scan"][0] == upload
