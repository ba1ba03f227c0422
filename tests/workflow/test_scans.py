import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.mri.read import write_scan
from alzray.mri.resample import shrink
from alzray.mri.scan import Scan
from alzray.mri.template import template
from helpers import people, study_of


@pytest.mark.long
def test_the_mask_control_catches_a_dented_outline_and_a_new_scan_gets_its_maps(engine, tmp_path):
    frame, brain, rng = people(24, visits=1), shrink(template(), 5), np.random.default_rng(0)
    for row, label in enumerate(frame["dx"]):
        voxels = brain.data * (brain.data > 0.3) * rng.uniform(0.9, 1.1, brain.data.shape)
        voxels[:9] *= label == "CN"  # as if one site's scans had been stripped more tightly
        write_scan(Scan(voxels.astype(np.float32), brain.affine), tmp_path / f"{row}.nii")
    study = study_of(frame.assign(t1=[f"{row}.nii" for row in frame.index]), tmp_path, name="dented")
    study["inputs"]["t1"] = {"kind": "mri", "column": "t1", "done_by": "cat12", "spacing_mm": 8}
    small = {"widths": [4, 4], "blocks": [1, 1], "epochs": 2}
    study["models"] = {"dual": {"family": "dsc_cnn", "inputs": ["t1", "clinical"], "params": small}}
    result = alzray.run(study, tmp_path / "out", {"evaluation.test.fraction": 0.5, "resources.workers": 1})
    assert result.metrics["controls"]["mask"]["auc"]["value"] == 1
    assert all(
        title in result.report.read_text() for title in ("outline alone", "Attention of dual", "Nearest prototypes")
    )
    alzray.predict(result.models["best"], tmp_path / "cohort.csv", maps=tmp_path / "maps")
    assert alzray.read_scan(tmp_path / "maps/3-best-saliency.nii.gz").data.shape == (24, 28, 24)
    assert (
        len(pd.read_csv(tmp_path / "maps/prototypes.csv")) == len(list((tmp_path / "maps").glob("*attention*"))) == 24
    )
