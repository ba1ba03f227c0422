import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from alzray.basics.errors import BadFile
from alzray.mri.bias import correct_bias
from alzray.mri.hippocampus.segment import label_map, probabilities, volumes
from alzray.mri.preprocess import preprocess
from alzray.mri.read import read_scan, to_ras
from alzray.mri.register import register_affine
from alzray.mri.resample import resample, shrink
from alzray.mri.scan import Scan, dice
from alzray.mri.slices import by_entropy, by_pixel_count, slices_of
from alzray.mri.steps import Steps
from alzray.mri.template import mni_grid, template
from alzray.mri.temporal import temporal_crops
from alzray.mri.verdict import judge

COARSE = Steps(spacing_mm=3)


@pytest.mark.parametrize("unknown", ["overlap", "correlation", "coverage", "distortion", "icv_ml", "enhanced_ml"])
def test_a_scan_fails_if_a_measure_is_not_a_number(unknown):
    good = {"overlap": 0.97, "correlation": 0.7, "coverage": 1.0, "distortion": 1.05, "icv_ml": 1500.0}
    good |= {"tissue_contrast": 0.2, "enhanced_ml": 0.0}
    score, reason = judge(good | {unknown: np.nan})
    assert judge(good) == (1.0, "") and score == 0 and unknown in reason


@pytest.fixture(scope="module")
def head(data):
    """The last IXI head, which the hippocampus network never trained on, and its labels."""
    return tuple(to_ras(read_scan(sorted((data / "ixi-2mm" / part).iterdir())[-1])) for part in ("t1", "dlmuse"))


@pytest.fixture(scope="module")
def result(head):
    return preprocess(head[0], COARSE)


def test_registration_recovers_a_known_pose():
    pose = np.eye(4)
    pose[:3] = np.c_[
        Rotation.from_euler("xyz", [28, 6, -8], degrees=True).as_matrix() * [0.85, 0.95, 0.9], [40, -25, 60]
    ]
    brain = shrink(template(), 2)
    np.testing.assert_allclose(
        (register_affine(Scan(brain.data, pose @ brain.affine)) - pose) @ [[60] * 2, [60, -60], [40] * 2, [1] * 2],
        0,
        atol=1,
    )


def test_n4_removes_a_planted_field():
    brain = shrink(template(), 2)
    inside, field = brain.data > 0.2, np.exp(np.linspace(-0.3, 0.3, len(brain.data)))[:, None, None]
    plain, biased = (correct_bias(Scan(brain.data * gain, brain.affine), inside).data[inside] for gain in (1, field))
    assert np.log(biased / plain).std() < 0.25 * np.log(np.broadcast_to(field, inside.shape)[inside]).std()


def test_a_real_head_is_stripped_registered_and_scaled(head, result):
    assert dice(result.native_mask.data, head[1].data > 0) > 0.97
    assert result.quality["overlap"] > 0.94 and judge(result.quality)[1] == ""
    brain = result.volume.data[result.mask.data]
    assert abs(brain.mean()) < 1e-4 and abs(brain.std() - 1) < 1e-4 and not result.volume.data[~result.mask.data].any()


def test_the_same_head_stored_another_way_gives_the_same_volume(head, result):
    turn = np.array([[0, 0, -1, len(head[0].data) - 1], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    other = preprocess(
        Scan(np.ascontiguousarray(37 * head[0].data[::-1].transpose(1, 2, 0)), head[0].affine @ turn), COARSE
    )
    assert np.corrcoef(other.volume.data.ravel(), result.volume.data.ravel())[0, 1] > 0.995
    assert dice(to_ras(other.native_mask).data, result.native_mask.data) > 0.999


@pytest.mark.long
@pytest.mark.parametrize("fault", ["front to back", "upside down", "half a head", "noise"])
def test_spoiled_scans_fail_quality_control(head, fault):
    voxels = head[0].data
    noise = np.random.default_rng(0).random(voxels.shape, dtype=np.float32)
    spoiled = {
        "front to back": voxels[:, ::-1],
        "upside down": voxels[:, :, ::-1],
        "half a head": voxels[:45],
        "noise": noise,
    }[fault]
    try:
        score, reason = judge(preprocess(Scan(spoiled.copy(), head[0].affine), COARSE).quality)
    except BadFile as error:  # some do not get as far as being scored
        score, reason = 0, str(error)
    assert score < 0.5 and reason


@pytest.mark.parametrize(("study", "reason"), [pytest.param(1, "", marks=pytest.mark.long), (2, "a contrast agent")])
def test_one_patient_passes_without_a_contrast_agent_and_fails_with_one(data, study, reason):
    scan = read_scan(data / f"t1-misc/ms-ljubljana/patient01_study{study}_T1W.nii.gz")
    found = judge(preprocess(scan, COARSE).quality)[1]
    assert reason in found and bool(found) == bool(reason)


def test_enlarged_ventricles_pass_quality_control(head):
    scan, labels = head
    ventricles = np.isin(labels.data, [49, 50, 51, 52])
    enlarged = ndimage.binary_dilation(ventricles, iterations=5) & (labels.data > 0)
    assert enlarged.sum() * scan.grid.voxel_ml > 90
    atrophied = Scan(np.where(enlarged, np.median(scan.data[ventricles]), scan.data), scan.affine)
    assert judge(preprocess(atrophied, COARSE).quality)[1] == ""


@pytest.mark.long
def test_the_warp_fits_better_and_normalised_scans_skip_what_is_done(result):
    warped = preprocess(result.brain, Steps(preset="shallow_cnn"))
    assert warped.volume.data.shape == (121, 145, 121) and warped.volume.data.max() == 1
    affine_only = preprocess(result.brain, Steps(preset="shallow_cnn", registration="affine"))
    target = resample(template(), mni_grid(1.5))
    fits = [np.corrcoef(found.volume.data[target > 0.2], target[target > 0.2])[0, 1] for found in (warped, affine_only)]
    assert fits[0] > fits[1] + 0.03
    again = preprocess(warped.volume, Steps(done_by="cat12", spacing_mm=1.5, scaling="none"))
    np.testing.assert_allclose(again.volume.data[warped.mask.data], warped.volume.data[warped.mask.data], atol=1e-3)


def test_hippocampi_are_found_on_the_right_sides(head, result):
    found = probabilities(temporal_crops(result.brain, result.to_scan))
    ours = label_map(found, result.to_scan, head[0].grid).data
    measured = volumes(found, result.to_scan, result.quality["icv_ml"])
    for value, muse, side in ((1, 48, "left"), (2, 47, "right")):
        assert dice(ours == value, head[1].data == muse) > 0.8
        assert measured[f"{side}_ml"] == pytest.approx((ours == value).sum() * head[0].grid.voxel_ml, rel=0.05)
    assert 1100 < measured["icv_ml"] < 1900
    assert volumes(found * np.array([1, 0])[:, None, None, None], result.to_scan, 1500)["right_ml"] == 0  # a finding


def test_slice_selection():
    volume = np.zeros((34, 20, 20))
    volume[2:32, 5:15, 5:15] = 1
    volume[9, 5:15, 5:15] = np.random.default_rng(0).uniform(0.1, 1, (10, 10))
    volume[[25, 4], 2:18, 2:18] = 1
    slices = slices_of(volume, "sagittal")
    assert list(by_entropy(slices, [4, 5])) == [9, 10]
    assert list(by_pixel_count(slices, 2)) == [4, 25]


def test_zeros_above_a_head_do_not_hide_that_it_is_cut_off(head, result):
    top = np.flatnonzero(result.native_mask.data.any(axis=(0, 1)))[-1]
    voxels = head[0].data.copy()
    voxels[:, :, top - 16 :] = 0
    assert preprocess(Scan(voxels, head[0].affine), COARSE).quality["coverage"] < 0.95
