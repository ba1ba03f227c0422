"""One visit's bad file costs no other its result, and the visit itself none if it has a spare."""

import errno

import av
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import alzray
from alzray.basics.errors import BadFile
from alzray.inputs.cache import Cache
from alzray.inputs.catalogue import parse_input
from alzray.inputs.kinds.image import ImageInput
from alzray.inputs.kinds.mri_review import ScanReview
from alzray.inputs.prepare import prepare
from alzray.mri.pictures import read_picture
from alzray.mri.read import write_scan
from alzray.mri.resample import shrink
from alzray.mri.scan import Scan
from alzray.mri.template import template
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.tables.table import Table


def prepared(given, folder, verdicts=None, **columns):
    table = Table.of_frame(pd.DataFrame(columns), "cohort", folder)
    spec = parse_input(given, "input")
    return spec, prepare({"input": spec}, table, Cache(Place(folder / "cache")), verdicts=verdicts).items


@pytest.mark.parametrize(
    "error",
    [
        KeyError("odd"),
        MemoryError(),
        OSError(errno.ENOSPC, "full"),
        RuntimeError("CUDA error"),
        RuntimeError("cuFFT error: CUFFT_ALLOC_FAILED"),
        RuntimeError("Library libcublas.so.12 is not found or cannot be loaded"),
    ],
)
def test_any_error_excludes_its_file_unless_the_machine_is_at_fault(tmp_path, monkeypatch, error):
    for name in "ab":
        Image.effect_noise((9, 9), 50).save(tmp_path / f"{name}.png")
    compute = ImageInput.compute

    def failing(self, raw):
        if raw.files[0].stem == "a":
            raise error
        return compute(self, raw)

    monkeypatch.setattr(ImageInput, "compute", failing)
    if not isinstance(error, KeyError):
        with pytest.raises(type(error)):
            prepared({"kind": "image", "column": "file"}, tmp_path, file=["a.png", "b.png"])
        return
    first, second = prepared({"kind": "image", "column": "file"}, tmp_path, file=["a.png", "b.png"])[1]["input"]
    assert "a.png: the image input failed on it with KeyError('odd')" in first.problem and second.usable_entry


def test_a_jpeg_with_a_preview_gives_its_first_image(tmp_path):
    picture, preview = Image.linear_gradient("L").convert("RGB"), Image.new("RGB", (8, 8))
    picture.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview])
    np.testing.assert_allclose(alzray.read_picture(tmp_path / "a.jpg")[:, 0], np.linspace(0, 1, 256), atol=0.02)


def test_a_scan_of_another_contrast_fails_and_its_spare_is_used(tmp_path):
    brain = shrink(template(), 4)
    t1 = brain.data / brain.data.max() * (brain.data > 0.2 * brain.data.max())
    proton_density = np.interp(t1, [0, 0.2, 0.45, 0.7, 0.9], [0, 0.45, 0.7, 1, 0.96])
    for name, voxels in (("t1", t1), ("pd", proton_density)):
        write_scan(Scan(voxels.astype(np.float32), brain.affine), tmp_path / f"{name}.nii")
    given = {"kind": "mri", "column": "first", "spare": "second", "spacing_mm": 8}
    columns = {"first": ["pd.nii", "pd.nii", "t1.nii"], "second": ["t1.nii", "", "unread.nii"]}
    spec, items = prepared(given, tmp_path, **columns)
    spared, failed, sound = items["input"]
    assert "white matter is not brighter than the cortex" in failed.problem
    assert spared.usable_entry == sound.usable_entry is not None and spared.passed_over == failed

    with Outputs(Place(tmp_path / "out"), "run") as outputs:
        ScanReview({"input": spec}, outputs).write({"input": [spared]})
    assert list(pd.read_csv(tmp_path / "out/qc.csv")["used"]) == [False, True]
    assert prepared(given, tmp_path, first=["pd.nii"], second=["unread.nii"])[1]["input"][0].passed_over.problem
    passed_by_the_user = prepared(given, tmp_path, {failed.content: True}, **columns)[1]["input"][0]
    assert passed_by_the_user.files == failed.files and not passed_by_the_user.problem


def test_a_disk_that_fails_for_a_moment_excludes_no_file(tmp_path, monkeypatch):
    def stale(*args, **keys):
        raise OSError(errno.ESTALE, "Stale file handle")

    write_scan(shrink(template(), 8), tmp_path / "a.nii")
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    monkeypatch.setattr("nibabel.load", stale)
    monkeypatch.setattr(Image, "open", stale)
    for read, name in ((alzray.read_scan, "a.nii"), (alzray.read_picture, "a.png")):
        with pytest.raises(OSError, match="Stale"):
            read(tmp_path / name)


def test_a_picture_of_another_size_is_not_sonified(tmp_path):
    files = [tmp_path / f"{number}.png" for number in range(3)]
    for file, side in zip(files, (40, 64, 40), strict=True):
        Image.effect_noise((side, side), 50).save(file)
    inputs = {
        "picture": parse_input({"kind": "image", "column": "file"}, "picture").settled(files),
        "sound": parse_input({"kind": "sonified", "source": "picture", "embedding": "bands"}, "sound"),
    }
    table = Table.of_frame(pd.DataFrame({"file": files}), "cohort", tmp_path)
    items = prepare(inputs, table, Cache(Place(tmp_path / "cache"))).items
    assert not any(item.problem for item in [*items["picture"], *items["sound"][::2]])
    assert "64 x 64 pixels, where the study's pictures have 40 x 40" in items["sound"][1].problem


def test_a_background_that_scaled_integers_have_moved_is_still_no_tissue(tmp_path):
    image = nib.Nifti1Image(np.pad(np.random.default_rng(0).normal(1, 0.7, (8, 8, 8)), 4), np.eye(4), dtype=np.int16)
    nib.save(image, tmp_path / "map.nii")
    assert nib.load(tmp_path / "map.nii").dataobj[0, 0, 0] != 0
    _, items = prepared({"kind": "volume", "column": "file", "scaling": "zscore"}, tmp_path, file=["map.nii"])
    volume = items["input"][0].entry.read().arrays["main"][0]
    assert volume[0, 0, 0] == 0 and volume[4:-4, 4:-4, 4:-4].mean() == pytest.approx(0, abs=1e-3)


def test_pictures_of_over_8_bits_are_read_as_they_look_or_refused(tmp_path):
    ramp = np.arange(0, 4096, 16, dtype=np.uint16).reshape(16, 16)
    Image.fromarray(4080 - ramp).save(tmp_path / "white-at-0.tif", tiffinfo={262: 0})
    np.testing.assert_allclose(read_picture(tmp_path / "white-at-0.tif"), ramp / 4080, atol=1e-6)
    np.testing.assert_allclose(read_picture(tmp_path / "white-at-0.tif", as_version_1=True), 1 - ramp / 4080, atol=1e-6)

    for name, background in (("nan.tif", np.nan), ("zero.tif", 0)):
        Image.fromarray(np.where(ramp % 64, ramp, background).astype(np.float32)).save(tmp_path / name)
    np.testing.assert_array_equal(read_picture(tmp_path / "nan.tif", 8), read_picture(tmp_path / "zero.tif", 8))

    for name, gain in (("dark.png", 1), ("bright.png", 16)):
        encoder = av.CodecContext.create("png", "w")
        encoder.width, encoder.height, encoder.pix_fmt = 16, 16, "rgb48be"
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(np.dstack([ramp * gain] * 3), "rgb48be"))
        (tmp_path / name).write_bytes(bytes(packet))
    np.testing.assert_allclose(read_picture(tmp_path / "bright.png"), ramp / 4080, atol=0.005)
    with pytest.raises(BadFile, match="Save it as grey"):
        read_picture(tmp_path / "dark.png")
