"""The report and the page of quality control, in a real browser."""

import re
import shutil
import time

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import alzray
from alzray.inputs.catalogue import parse_input
from alzray.inputs.kinds.mri_page import Card, write_qc_page
from alzray.inputs.kinds.mri_review import ScanReview
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.tables.writing import write_rows
from helpers import EVENT_LABEL, followed, people, study_of

A4_PIXELS = 680  # between the margins


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1280, "height": 800})
        errors = []
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
        assert not errors


def three_classes(folder):
    """With exclusions, repeat visits, sites, a grid, and a column that is mostly blank in the ill."""
    frame = people(90, classes=("CN", "MCI", "AD"))
    frame.loc[:3, "dx"] = "other"
    frame.loc[(frame["dx"] == "AD") & (frame.index % 12 < 6), "noise"] = np.nan
    study = study_of(frame, folder, name="three", label={"column": "dx", "classes": ["CN", "MCI", "AD"]})
    study |= {"covariates": {"age": "age", "site": "site"}, "filter": {"age": {"min": 60}}}
    study["models"]["searched"] = {"family": "auto", "inputs": ["clinical"], "trials": 2}
    return study | {"grid": {"models.table.params.C": [0.1, 1]}}


def a_number(folder):
    study = study_of(people(), folder, name="number", label={"kind": "number", "column": "marker"})
    return study | {"inputs": {"clinical": {"kind": "table", "columns": ["dx", "noise"]}}} | _with("ridge")


def an_event(folder):
    return study_of(followed(), folder, name="event", label=EVENT_LABEL) | _with("cox")


def _with(family):
    return {"models": {"table": {"family": family, "inputs": ["clinical"]}}}


@pytest.mark.parametrize(
    ("study", "expected", "absent"),
    [
        (
            three_classes,
            [
                "tell CN, MCI and AD apart",
                r"right for \d+ of \d+ AD",
                r"The column noise is blank for 1\d of \d+ AD, 0 of",
                "age was 60 or more",
                "All were at fixed starting values",
                "Values were missing in noise",
            ],
            ["Parzen", "control"],
        ),
        (a_number, ["predict marker", "It was off by"], ["class", "AUC", "one-hot encoded. Values"]),
        (an_event, ["the risk of the event in status", "visits that it gave a high risk"], ["optuna", "site"]),
    ],
)
def test_a_report_is_true_and_readable_on_a_screen_a_phone_and_paper(page, tmp_path, study, expected, absent):
    result = alzray.run(study(tmp_path), tmp_path / "out")
    page.goto(result.report.as_uri())
    text = page.inner_text("body")
    assert [pattern for pattern in expected if not re.search(pattern, text)] == []
    assert [words for words in absent if words in text] == []
    for first in (page.locator("#verdict"), page.get_by_alt_text("Models and shortcuts")):
        assert first.bounding_box()["y"] + first.bounding_box()["height"] < 800

    assert page.locator(".block.table, .block.figure").count() == page.locator(".block:has(a.file)").count()
    for link in page.locator("a.file").all_inner_texts():
        assert (result.folder / link).is_file()
    for file in (result.folder / "tables").iterdir():
        assert not re.search(r"\d \([-+\d]", file.read_text()), file
    models = pd.read_csv(result.folder / "tables/models.csv")
    (key, title), *_ = alzray.check(study(tmp_path))[0].target.metric_titles.items()
    assert models.loc[0, f"{title}, low"] == pytest.approx(result.metrics["models"]["best"][key]["low"])

    for media, width in (("screen", 360), ("print", A4_PIXELS)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_shortcut_that_ranks_nobody_has_no_interval(tmp_path):
    metrics = alzray.run(study_of(people(effect=2.5), tmp_path), tmp_path / "out").metrics
    assert metrics["controls"]["missingness"]["auc"] == {"value": 0.5, "low": 0.5, "high": 0.5}
    assert 0.4 < metrics["comparisons"]["best"]["controls"]["missingness"]["high"] <= 0.5


def test_verdicts_set_among_3500_scans_are_read_by_the_next_run(page, tmp_path):
    np.save(tmp_path / "preview.npy", np.zeros((10, 30, 3), np.uint8))
    rows = [
        {"scan": f'=a,"{number}"</script>.nii', "score": 0.7, "used": True, "verdict": "", "reason": ""}
        | {"overlap": 0.9 if number == 3400 else 0.97, "content": f"scan-{number:x}", "subject": f"<i>p{number}"}
        for number in range(3500)
    ]
    with Outputs(Place(tmp_path), "run") as outputs:
        write_rows(rows, outputs.path("qc.csv"))
        write_qc_page([Card(row, [str(tmp_path / "preview.npy")], False) for row in rows], True, outputs)
    page.goto((tmp_path / "qc.html").as_uri())
    page.fill("#search", "P3400")
    card = page.locator(".scan:visible")
    assert "<i>p3400" in card.text_content()
    assert card.locator("tr.beyond td").all_text_contents() == ["overlap", "0.900", "≥ 0.92"]
    deadline = time.monotonic() + 20
    while not card.locator("img").evaluate("image => image.naturalWidth"):
        assert time.monotonic() < deadline
    card.locator("select").select_option("fail")
    with page.expect_download() as download:
        page.click("#save")
    before = pd.read_csv(tmp_path / "qc.csv").drop(columns="verdict")
    download.value.save_as(tmp_path / "qc.csv")
    assert pd.read_csv(tmp_path / "qc.csv").drop(columns="verdict").equals(before)
    with Outputs(Place(tmp_path), "run") as outputs:
        review = ScanReview({"t1": parse_input({"kind": "mri", "column": "t1"}, "t1")}, outputs)
    assert review.verdicts == {f"{3400:x}": False}
