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
from alzray.mri.read import from_ras, read_scan, to_ras, write_scan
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


@pytest.fixture
def slices(data, tmp_path):
    shutil.copytree(data / "awkward/dicom/plain", tmp_path / "scan", copy_function=shutil.copyfile)
    return sorted((tmp_path / "scan").iterdir())


def copied(files, name, **changes):
    for number, file in enumerate(files):
        other = pydicom.dcmread(file)
        other.update({"SOPInstanceUID": f"1.2.3.{number}", **changes})
        other.save_as(file.with_name(f"{name}{number}.dcm"))


@pytest.mark.parametrize(
    "cause", ["mixes 2 DICOM series", "some are missing", "share a position", "truncated", "is empty"]
)
def test_a_spoiled_dicom_series_is_named_with_its_cause(slices, cause):
    if cause == "some are missing":
        slices[5].unlink()
    elif cause == "truncated":
        slices[-1].write_bytes(slices[-1].read_bytes()[:-5000])
    elif cause == "is empty":
        slices[-1].write_bytes(b"")
    elif cause == "share a position":
        copied(slices[5:6], "again", InstanceNumber=999)
    else:
        copied(slices, "other", SeriesInstanceUID="1.2.3", SeriesNumber=7)
    with pytest.raises(BadFile, match=cause):
        read_scan(slices[0].parent)


def test_what_else_lies_in_a_dicom_folder_changes_nothing(data, slices):
    folder = slices[0].parent
    expected = read_scan(folder)
    copied([slices[3], slices[4], slices[20]], "scout", SeriesInstanceUID="1.2.3", SeriesNumber=1)
    (folder / "._0001.dcm").write_bytes(b"\0\5\26\7")
    (folder / "Thumbs.db").write_text("not a scan")
    slices[7].rename(slices[7].with_suffix(".IMA"))
    for other in (folder, *(data / "awkward/dicom" / name for name in ("duplicate_file", "with_raw_object"))):
        np.testing.assert_array_equal(read_scan(other).data, expected.data)
    enhanced = read_scan(data / "awkward/dicom/enhanced_interleaved")
    np.testing.assert_allclose(enhanced.affine, expected.affine, atol=1e-3)
    assert np.corrcoef(enhanced.data.ravel(), expected.data.ravel())[0, 1] > 0.9999
    for name, cause in (("IM_0027_fMAP.dcm", "2 volumes"), ("small.mnc", "Convert it to NIfTI")):
        with pytest.raises(BadFile, match=cause):
            read_scan(data / "awkward/scans" / name)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.diag([-1.0, 1, 1, 1]), "directions of the axes .RAS and LAS"),
        (np.diag([-1.0, -1, 1, 1]), "directions of the axes"),
        (np.diag([1.1, 1.1, 1.1, 1]), "size of a voxel"),
        (np.array([[1, 0, 0, 9], [0, 0.96, -0.28, 0], [0, 0.28, 0.96, 0], [0, 0, 0, 1]]), ""),
    ],
)
def test_a_qform_and_an_sform_must_agree_but_for_an_alignment(tmp_path, change, cause):
    write_scan(Scan(VOXELS, AFFINE), tmp_path / "ours.nii")
    image = nib.load(tmp_path / "ours.nii")
    assert image.header["qform_code"] and read_scan(tmp_path / "ours.nii").affine == pytest.approx(AFFINE)
    image.set_sform(change @ AFFINE)
    nib.save(image, file := tmp_path / "changed.nii")
    if not cause:
        assert read_scan(file).affine == pytest.approx(change @ AFFINE, abs=1e-5)
        return
    with pytest.raises(BadFile, match=f"qform and sform disagree on the {cause}"):
        read_scan(file)
    assert read_scan(file, "RAS", overrule_header=True).grid.spacing_mm == pytest.approx([2, 1.53, 3], abs=0.01)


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


def test_an_orientation_that_agrees_with_an_analyze_file_keeps_its_origin(tmp_path):
    image = nib.Spm99AnalyzeImage(np.arange(1000, dtype=np.float32).reshape(10, 10, 10), None)
    image.header["origin"][:3] = 3, 8, 2
    nib.save(image, tmp_path / "map.hdr")
    (tmp_path / "map.mat").unlink(missing_ok=True)
    affine = read_scan(tmp_path / "map.hdr", "LAS").affine
    assert (affine @ [2, 7, 1, 1]).tolist() == [0, 0, 0, 1]


def test_an_odd_unit_of_time_does_not_matter_and_complex_voxels_are_refused(tmp_path):
    voxels = np.arange(1000, dtype=np.float32).reshape(10, 10, 10)
    image = nib.Nifti1Image(voxels, np.eye(4))
    image.header["xyzt_units"] = 58
    nib.save(image, tmp_path / "odd.nii")
    assert read_scan(tmp_path / "odd.nii").grid.spacing_mm.tolist() == [1, 1, 1]
    nib.save(nib.Nifti1Image(voxels * np.complex64(1j), np.eye(4)), tmp_path / "complex.nii")
    with pytest.raises(BadFile, match="complex numbers"):
        read_scan(tmp_path / "complex.nii")
