import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.basics.errors import BadFile, InputError
from alzray.inputs.catalogue import parse_input
from alzray.inputs.contract import MAIN, Output, Raw, Source
from alzray.inputs.kinds.volume import VolumeInput
from alzray.mri.read import write_scan
from alzray.mri.resample import resample
from alzray.mri.scan import Scan, axis_aligned
from alzray.mri.slices import by_pixel_count
from alzray.mri.template import mni_grid
from helpers import people, study_of

AFFINE = axis_aligned(np.array([2.0, 3.0, 2.0]), np.array([-12.0, -6.0, -10.0]))
VOXELS = np.pad(np.random.default_rng(0).uniform(1, 3, (8, 4, 6)), [(2, 2), (0, 0), (2, 2)]).astype(np.float32)


def computed(file, **settings):
    return VolumeInput(kind="volume", column="pet", **settings).compute(Raw([file])).arrays[MAIN][0]


@given(order=st.permutations([0, 1, 2]), flips=st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_a_volume_is_taken_as_it_is_in_whatever_order_it_was_stored(tmp_path_factory, order, flips):
    plain, turned = (tmp_path_factory.mktemp("volume") / "pet.nii" for _ in range(2))
    nib.save(image := nib.Nifti1Image(VOXELS, AFFINE), plain)
    nib.save(image.as_reoriented(np.c_[order, flips]), turned)
    assert np.array_equal(computed(turned), VOXELS)
    assert VolumeInput(kind="volume", column="pet").settled([turned, plain]).grid.shape == VOXELS.shape


def test_scaling_leaves_the_background_and_resampling_averages(tmp_path):
    write_scan(Scan(VOXELS, AFFINE), file := tmp_path / "pet.nii")
    scaled = computed(file, scaling="zscore")
    assert not scaled[VOXELS == 0].any() and scaled[VOXELS > 0].std() == pytest.approx(1, abs=1e-4)
    halved = VOXELS.reshape(6, 2, 2, 2, 5, 2).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(computed(file, shape=(6, 2, 5)), halved, atol=1e-5)
    assert computed(file, spacing_mm=4).shape == (6, 3, 5)
    assert set(computed(file, spacing_mm=1, interpolation="nearest").ravel()) == set(VOXELS.ravel())


@pytest.fixture
def study(tmp_path):
    frame, rng = people(40, visits=1), np.random.default_rng(0)
    for row, label in enumerate(frame["dx"]):
        voxels = VOXELS * rng.uniform(0.7, 1.3, VOXELS.shape).astype(np.float32)
        voxels[2:5] *= 0.5 if label == "AD" else 1
        write_scan(Scan(voxels, AFFINE), tmp_path / f"{row}.nii.gz")
    network = {"widths": [4], "pooling": "none", "dense": 8, "epochs": 10, "learning_rate": 0.01}
    return study_of(
        frame.assign(pet=[f"{row}.nii.gz" for row in frame.index]),
        tmp_path,
        name="pet",
        inputs={"pet": {"kind": "volume", "column": "pet"}},
        models={"network": {"family": "cnn3d", "inputs": ["pet"], "params": network}},
        evaluation={"test": {"fraction": 0.3}, "inner_folds": 2},
    )


@pytest.mark.parametrize("odd", [Scan(VOXELS[1:], AFFINE), Scan(VOXELS, AFFINE + np.eye(4, k=3))])
def test_a_grid_that_differs_is_refused_by_name(study, tmp_path, odd):
    write_scan(odd, tmp_path / "0.nii.gz")
    with pytest.raises(InputError, match=r"different grids. 39 of them.*but \S+/0.nii.gz has"):
        alzray.check(study)


@pytest.mark.long
def test_a_study_of_volumes_counts_its_losses_by_class_and_holds_new_volumes_to_its_grid(study, tmp_path):
    for row in (1, 3, 5):
        (tmp_path / f"{row}.nii.gz").write_text(f"damaged {row}")
    result = alzray.run(study, tmp_path / "out")
    assert result.metrics["models"]["network"]["auc"]["value"] > 0.9
    assert result.metrics["exclusions"] == {"pet": {"CN": {"excluded": 0, "of": 20}, "AD": {"excluded": 3, "of": 20}}}
    assert "0 of 20 CN (0%), 3 of 20 AD (15%). The classes lost unequal shares" in result.report.read_text()
    assert pd.read_csv(result.folder / "tables/exclusions-by-class.csv").loc[0, ["AD", "AD, of"]].tolist() == [3, 20]
    np.testing.assert_allclose(nib.load(result.folder / "maps/network-saliency.nii.gz").affine, AFFINE)
    write_scan(Scan(VOXELS, AFFINE + np.eye(4, k=3)), tmp_path / "0.nii.gz")
    predicted = alzray.predict(result.models["best"], tmp_path / "cohort.csv", maps=tmp_path / "maps")
    assert "Register it to that grid" in predicted["problem"][0] and predicted["p_AD"].count() == 36
    assert nib.load(tmp_path / "maps/2-best-saliency.nii.gz").shape == VOXELS.shape


def slices_from(volume, grid, **settings):
    source = Source(Output({"main": volume[None]}, {"affine": grid.affine.tolist()}))
    spec = parse_input({"kind": "slices", "source": "t1", "planes": "coronal", **settings}, "slices")
    return spec, lambda spec: spec.compute(Raw([], [source]))


def test_a_ball_is_round_in_a_slice_of_long_voxels():
    grid = mni_grid(1.0, (128, 128, 64))
    places_mm = np.tensordot(grid.affine[:3, :3], np.indices(grid.shape), 1) + grid.affine[:3, 3, None, None, None]
    spec, computed = slices_from(
        np.float32(np.linalg.norm(places_mm, axis=0) < 50), grid, select="pixel_count", count=1
    )

    def height_over_width(own):
        is_inside = computed(own).arrays["main"][0] > 0.5
        return is_inside.any(axis=1).sum() / is_inside.any(axis=0).sum()

    assert height_over_width(spec) == pytest.approx(1, abs=0.05)
    assert height_over_width(spec.as_of("1")) == pytest.approx(0.5, abs=0.05)


def test_slices_chosen_by_the_hippocampus_all_show_it_in_a_manual_atlas(data):
    grid = mni_grid(1.0, (128, 128, 64))
    atlas = alzray.read_scan(data / "mni-atlas/bigbrain.nii.gz")
    hippocampi = resample(Scan(np.isin(atlas.data, [17, 18]), atlas.affine), grid)
    spec, computed = slices_from(hippocampi, grid, select="structure", count=18)
    assert (computed(spec).arrays["main"].max(axis=(1, 2)) > 0.5).all()
    with pytest.raises(InputError, match=r"only 2\d coronal slices show the hippocampus"):
        computed(spec.model_copy(update={"count": 60}))


def test_slices_of_a_volume_without_a_background_are_not_chosen_by_their_size():
    with pytest.raises(BadFile, match="equally full"):
        by_pixel_count(np.random.default_rng(0).random((9, 4, 4)), 3)


@pytest.mark.parametrize("padding", [((45, 45), (0, 0), (0, 0)), ((0, 0), (1, 1), (1, 1))])
def test_neither_are_those_of_a_slab_or_of_a_round_field_of_view(padding):
    with pytest.raises(BadFile, match="equally full"):
        by_pixel_count(np.pad(np.ones((10, 4, 4)), padding), 3)
