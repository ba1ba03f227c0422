import gzip
import itertools
import shutil

import nibabel as nib
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzray.basics.errors import BadFile
from alzray.mri.read import from_ras, read_scan, to_ras
from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan

VOXELS = np.random.default_rng(0).integers(1, 200, (10, 12, 14)).astype(np.float32)
AFFINE = np.array([[2, 0.3, 0, -9], [0, 1.5, 0, 4], [0, 0, 3, 7], [0, 0, 0, 1]])


@given(
    st.sampled_from(list(itertools.permutations(range(3)))),
    st.tuples(*[st.sampled_from([1, -1])] * 3),
    st.sampled_from(
        [(nib.Nifti1Image, ".nii.gz"), (nib.Nifti2Image, ".nii"), (nib.Nifti1Pair, ".hdr"), (nib.MGHImage, ".mgz")]
    ),
)
def test_any_storage_gives_the_same_head(tmp_path_factory, axes, signs, kind):
    turned = nib.Nifti1Image(VOXELS, AFFINE).as_reoriented(np.c_[axes, signs])
    path = tmp_path_factory.mktemp("scan") / f"s{kind[1]}"
    nib.save(kind[0](np.asarray(turned.dataobj), turned.affine), path)
    stored = read_scan(path)
    np.testing.assert_array_equal(to_ras(stored).data, VOXELS)
    np.testing.assert_allclose(to_ras(stored).affine, AFFINE, atol=1e-4)
    np.testing.assert_array_equal(from_ras(VOXELS, stored.grid).data, stored.data)


def test_scale_factor_trailing_axis_nan_and_metres(tmp_path):
    image = nib.Nifti1Image(
        np.where(VOXELS == 7, np.nan, (VOXELS - 3) / 2)[..., None], np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE
    )
    image.header.set_slope_inter(2, 3)
    image.header.set_xyzt_units("meter")
    nib.save(image, tmp_path / "s.nii")
    scan = read_scan(tmp_path / "s.nii")
    np.testing.assert_array_equal(scan.data, np.where(VOXELS == 7, 0, VOXELS))
    np.testing.assert_allclose(scan.affine, AFFINE, atol=1e-4)


def test_resampling_follows_a_sheared_affine():
    world_x = np.tensordot(AFFINE[0, :3], np.indices(VOXELS.shape), 1) + AFFINE[0, 3]
    target = Grid((5, 4, 4), np.array([[1.0, 0, 0, -2], [0, 1, 0, 10], [0, 0, 1, 20], [0, 0, 0, 1]]))
    np.testing.assert_allclose(resample(Scan(world_x, AFFINE), target)[:, 2, 2], [-2, -1, 0, 1, 2], atol=1e-4)


def absurd():
    header = nib.Nifti1Image(VOXELS, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    return header.binaryblock + bytes(100)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("s.nii", nib.Nifti1Image(VOXELS, AFFINE).to_bytes()[:2000], "truncated"),
        ("s.nii.gz", gzip.compress(nib.Nifti1Image(VOXELS, AFFINE).to_bytes())[:1500], "truncated"),
        ("s.nii", nib.Nifti1Image(np.stack([VOXELS] * 3, -1), AFFINE).to_bytes(), "a series of 3 volumes"),
        ("s.nii", nib.Nifti1Image(VOXELS * 0, AFFINE).to_bytes(), "empty"),
        ("s.nii", nib.Nifti1Image(VOXELS[..., :1], AFFINE).to_bytes(), "not a 3D scan"),
        ("s.nii", nib.Nifti1Image(VOXELS, np.diag([500, 1, 1, 1])).to_bytes(), "A head scan has voxels of"),
        ("s.nii", nib.Nifti1Image(VOXELS, None).to_bytes(), "left could become right"),
        ("s.nii", absurd(), "claims 30000 x 30000 x 30000"),
        ("s.nii", b"hello", "not a NIfTI"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_scan_is_named_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadFile, match=f"{name}: .*{cause}"):
        read_scan(tmp_path / name)


def test_real_conversions_agree(data):
    original = to_ras(read_scan(data / "ixi-2mm/t1/IXI012-HH-1211_T1.nii.gz"))
    for name in ("IXI012.mgz", "IXI012.hdr", "IXI012.img"):
        np.testing.assert_allclose(
            to_ras(read_scan(data / "t1-misc/converted-ixi" / name)).data, original.data, atol=0.51
        )
    series, converted = (
        to_ras(read_scan(data / "dicom-t1/philips-mprage" / name)) for name in ("dicom", "ref_dcm2niix.nii.gz")
    )
    np.testing.assert_allclose(series.affine, converted.affine, atol=1e-3)
    assert np.corrcoef(series.data.ravel(), converted.data.ravel())[0, 1] > 0.9999


@pytest.mark.parametrize("cause", ["mixes 2 DICOM series", "some are missing", "share a position", "truncated"])
def test_a_spoiled_dicom_series_is_named_with_its_cause(data, tmp_path, cause):
    for file in sorted((data / "dicom-t1/philips-mprage/dicom").iterdir())[:12]:
        shutil.copyfile(file, tmp_path / file.name)
    middle = sorted(tmp_path.iterdir())[5]
    other = pydicom.dcmread(middle)
    if cause == "some are missing":
        middle.unlink()
    elif cause == "truncated":
        middle.write_bytes(middle.read_bytes()[:-5000])
    else:
        other.SOPInstanceUID = "1.2.3.4"
        other.SeriesInstanceUID = "1.2.3" if "mixes" in cause else other.SeriesInstanceUID
        other.save_as(tmp_path / "extra.dcm")
    with pytest.raises(BadFile, match=cause):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("kind", "overrule", "expected"),
    [("stated", False, "LAS"), ("stated", True, "RAS"), ("unstated", False, "RAS"), ("analyze", False, "RAS")],
)
def test_orientation_is_for_files_that_state_none_unless_it_is_to_overrule(tmp_path, kind, overrule, expected):
    voxels = np.random.default_rng(0).random((9, 10, 11), dtype=np.float32)
    affine = None if kind == "unstated" else np.diag([-1.0, 1, 1, 1])
    file = tmp_path / ("scan.hdr" if kind == "analyze" else "scan.nii")
    nib.save((nib.AnalyzeImage if kind == "analyze" else nib.Nifti1Image)(voxels, affine), file)
    assert "".join(nib.aff2axcodes(read_scan(file, "RAS", overrule).affine)) == expected
