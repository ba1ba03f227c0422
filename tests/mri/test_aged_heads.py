"""Real heads of old people, as scanners and couches really give them."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from alzray.basics.errors import BadFile
from alzray.mri.head import skull_box
from alzray.mri.hippocampus.segment import probabilities, volumes
from alzray.mri.preprocess import preprocess
from alzray.mri.read import read_scan, to_ras
from alzray.mri.resample import resample, shrink
from alzray.mri.scan import Scan, axis_aligned, dice
from alzray.mri.steps import Steps
from alzray.mri.temporal import temporal_crops
from alzray.mri.verdict import judge

COARSE = Steps(spacing_mm=4)


def hippocampi_ml(result):
    found = probabilities(temporal_crops(result.brain, result.to_scan))
    return volumes(found, result.to_scan, result.quality["icv_ml"])["total_ml"]


@pytest.fixture(scope="module")
def patient(data):
    """Aged 87, with dementia. Her eTIV is 1,250 mL, and FreeSurfer gives her hippocampi 4.6 mL."""
    head = to_ras(read_scan(data / "oasis1-heads/scans/OAS1_0179_MR1_mpr-1_anon.nii.gz"))
    return head, preprocess(head, COARSE)


def padded(head, before, after, **how):
    voxels = np.pad(head.data, list(zip(before, after, strict=True)), **how)
    return Scan(voxels, head.affine @ axis_aligned(np.ones(3), -np.array(before)))


def test_a_patients_head_passes_with_her_own_volumes(patient):
    _, result = patient
    assert judge(result.quality)[0] > 0.8
    assert result.quality["icv_ml"] == pytest.approx(1250, rel=0.05)
    assert hippocampi_ml(result) == pytest.approx(4.6, rel=0.12)


@pytest.mark.long
@pytest.mark.parametrize("change", ["350 mm field", "long neck", "chin up", "on the ear", "pad on the head"])
def test_the_field_of_view_and_the_pose_change_nothing(patient, change):
    head, expected = patient
    pose = np.eye(4)
    if change == "350 mm field":
        changed = padded(head, (76, 47, 94), (76, 47, 0))
    elif change == "long neck":
        neck = head.cropped((slice(0, 128), slice(0, 256), slice(0, 40)))
        longer = padded(neck, (0, 0, 120), (0, 0, 0), mode="reflect")
        changed = Scan(np.dstack([longer.data, head.data[:, :, 40:]]), longer.affine)
    elif change == "pad on the head":  # it lifts the box, whose floor then cuts the brain
        changed = padded(head, (0, 0, 0), (0, 0, 30))
        crown = skull_box(head)[2].stop - 12
        changed.data[50:78, 110:150, crown - 4 : crown + 45] = np.percentile(head.data, 90)
    else:
        turn = Rotation.from_euler("x" if change == "chin up" else "y", -35, degrees=True).as_matrix()
        centre = (head.affine @ [64, 128, 128, 1])[:3]
        pose[:3] = np.c_[turn, centre - turn @ centre]
        grid = padded(head, (30, 0, 0), (30, 0, 0)).grid
        changed = Scan(resample(head, grid, pose), grid.affine)
    found = preprocess(changed, COARSE)
    assert judge(found.quality)[0] > 0.8
    assert dice(found.native_mask.data, resample(expected.native_mask, changed.grid, pose) > 0.5) > 0.975
    assert found.quality["icv_ml"] == pytest.approx(expected.quality["icv_ml"], rel=0.02)
    assert hippocampi_ml(found) == pytest.approx(hippocampi_ml(expected), rel=0.05)


def test_a_stripped_scan_has_the_intracranial_volume_of_its_head(patient):
    head, whole = patient
    stripped = preprocess(Scan(head.data * whole.native_mask.data, head.affine), COARSE)
    assert stripped.quality["icv_ml"] == pytest.approx(whole.quality["icv_ml"], rel=0.02)


def test_the_oldest_labelled_brain_has_the_hippocampi_that_were_drawn(data):
    row = pd.read_csv(data / "oasis1-labelled/scans.csv").query("Age == 90").iloc[0]
    scan, labels = (read_scan(data / "oasis1-labelled" / row[column]) for column in ("t1", "labels"))
    result = preprocess(scan, COARSE)
    assert judge(result.quality)[0] > 0.8 and result.quality["icv_ml"] == pytest.approx(row["eTIV"], rel=0.05)
    assert hippocampi_ml(result) == pytest.approx(np.isin(labels.data, [47, 48]).sum() / 1000, rel=0.12)


def test_the_box_holds_the_brain_in_any_voxel_size_and_an_empty_scan_has_none(patient):
    head, result = patient
    for spacing_mm in (2, 5):
        coarse, mask = shrink(head, spacing_mm), shrink(result.native_mask, spacing_mm).data > 0.5
        assert mask[skull_box(coarse)].sum() == mask.sum() and coarse.data[skull_box(coarse)].size < coarse.data.size
    with pytest.raises(BadFile, match="no head stands out"):
        skull_box(Scan(np.pad(np.ones((2, 2, 2), np.float32), 40), np.eye(4)))
