"""Several batches of `segment` in one folder. The images' computation is stood in for, and all else is real."""

import numpy as np
import pandas as pd
import pytest

from alzray import InputError, segment_scans
from alzray.commands.scan_files import Segmented
from alzray.inputs import jobs
from alzray.inputs.contract import MAIN, OVERLAY, Output
from alzray.inputs.kinds.grey_matter import GreyMatterInput
from alzray.inputs.kinds.hippocampus import HippocampusInput
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.kinds.regions import RegionsInput

PICTURE = np.zeros((8, 8, 3), np.uint8)


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Makes a file that stands for a scan. The network is unsure of one that is named blurred."""

    def preprocessed(spec, raw):
        grid = {"orientation": "RAS", "native_shape": [8, 8, 8], "native_affine": np.diag([1, 1, 3, 1]).tolist()}
        return Output({"preview": PICTURE}, {"quality": {}, "name": raw.files[0].stem, **grid})

    def labelled(spec, raw):
        certainty = 0.5 if raw.sources[0].output.facts["name"] == "blurred" else 0.95
        measures = {"contrast": 0.2, "balance": 1, "cut_mm2": 0, "certainty": certainty}
        return Output({OVERLAY: PICTURE}, {"segmentation": measures})

    def write(name):
        file = tmp_path / f"{name}.nii"
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(file))
        return file

    monkeypatch.setenv("ALZRAY_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("alzray.engine.work.Engine.run_jobs_if_long", staticmethod(jobs.run_here))
    monkeypatch.setattr(jobs, "checked_output", lambda spec, output: output)
    monkeypatch.setattr(MriInput, "compute", preprocessed)
    monkeypatch.setattr(MriInput, "judged", lambda spec, facts: (0.9, ""))
    monkeypatch.setattr(RegionsInput, "compute", labelled)
    for kind in (GreyMatterInput, HippocampusInput):
        monkeypatch.setattr(kind, "compute", lambda spec, raw: Output({MAIN: np.zeros((1, 1))}))
    monkeypatch.setattr(Segmented, "measures", lambda entries: {key: {"icv_ml": 1500} for key in Segmented.TABLES})
    monkeypatch.setattr(Segmented, "run", lambda job: [file.path.touch() for file in job.files])
    return write


def test_a_batch_that_ends_while_another_runs_keeps_its_rows(scan, tmp_path, monkeypatch):
    out, usual = tmp_path / "out", MriInput.compute

    def with_another_batch_meanwhile(spec, raw):
        if raw.files[0].stem == "slow":
            segment_scans([scan("quick")], out)
        return usual(spec, raw)

    monkeypatch.setattr(MriInput, "compute", with_another_batch_meanwhile)
    segment_scans([scan("slow")], out)
    segment_scans([scan("later")], out)
    for table in ("regions.csv", "volumes.csv"):
        assert pd.read_csv(out / table)["name"].tolist() == ["quick", "slow", "later"]
    assert pd.read_csv(out / "qc.csv")["slice_mm"].tolist() == [3] * 3


def test_a_scan_whose_name_has_changed_has_one_row(scan, tmp_path):
    segment_scans([scan("a/T1")], tmp_path / "out")
    segment_scans([scan("a/T1"), scan("b/T1")], tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/regions.csv")["name"].tolist() == ["a_T1", "b_T1"]


def test_a_failed_scan_of_an_earlier_batch_loses_its_numbers(scan, tmp_path):
    out = tmp_path / "out"
    segment_scans([scan("first")], out)
    pd.read_csv(out / "qc.csv").assign(verdict="fail").to_csv(out / "qc.csv", index=False)
    segment_scans([scan("second")], out)
    table = pd.read_csv(out / "regions.csv")
    assert table["icv_ml"].isna().tolist() == [True, False] and "the user's verdict" in table["problem"][0]
    assert pd.read_csv(out / "qc.csv")["used"].tolist() == [False, True]


def test_the_page_counts_failed_segmentations(scan, tmp_path):
    problems = segment_scans([scan("sharp"), scan("blurred")], tmp_path / "out")
    assert problems["sharp"] == "" and "unsure of its labels" in problems["blurred"]
    assert "In 1 more, the segmentation failed" in (tmp_path / "out/qc.html").read_text()


def test_of_two_batches_side_by_side_with_one_name_the_later_is_refused(scan, tmp_path, monkeypatch):
    out, usual = tmp_path / "out", MriInput.compute

    def with_another_batch_meanwhile(spec, raw):
        if raw.files[0].parent.name == "slow":
            segment_scans([scan("quick/T1")], out)
        return usual(spec, raw)

    monkeypatch.setattr(MriInput, "compute", with_another_batch_meanwhile)
    with pytest.raises(InputError, match="has results named T1 from"):
        segment_scans([scan("slow/T1")], out)
    assert pd.read_csv(out / "regions.csv")["scan"].tolist() == [str(tmp_path / "quick/T1.nii")]


def test_a_verdict_from_elsewhere_does_not_overrule_the_folders_own(scan, tmp_path):
    files, out = [scan("first"), scan("second")], tmp_path / "out"
    segment_scans(files, out)
    pd.read_csv(out / "qc.csv").assign(verdict="pass").to_csv(tmp_path / "earlier.csv", index=False)
    pd.read_csv(out / "qc.csv").assign(verdict=["fail", ""]).to_csv(out / "qc.csv", index=False)
    with pytest.raises(InputError, match="have opposite verdicts on scan-"):
        segment_scans(files, out, {"verdicts": str(tmp_path / "earlier.csv")})
    assert pd.read_csv(out / "qc.csv")["verdict"][0] == "fail"


def test_a_verdict_that_is_changed_at_its_source_is_taken_over(scan, tmp_path):
    files, out = [scan("first")], tmp_path / "out"
    segment_scans(files, out)
    for verdict in ("pass", "fail"):
        pd.read_csv(out / "qc.csv").assign(verdict=verdict).to_csv(tmp_path / "earlier.csv", index=False)
        segment_scans(files, out, {"verdicts": str(tmp_path / "earlier.csv")})
        assert pd.read_csv(out / "qc.csv")["verdict"][0] == verdict
