import shutil

import numpy as np
import pytest
from PIL import Image

import alzray
from alzray.basics import installed
from alzray.inputs.cache import Cache
from alzray.inputs.contract import Output, Raw, Source
from alzray.inputs.jobs import run_here
from alzray.inputs.kinds.image import ImageInput
from alzray.inputs.kinds.sonified import SonifiedInput
from alzray.inputs.prepare import prepare
from alzray.store.place import Place
from alzray.tables.table import Table
from helpers import people, with_pictures


@pytest.fixture
def prepared(tmp_path):
    frame = with_pictures(people(4, visits=1), tmp_path)

    def run(folder=tmp_path, side=None, order="hilbert"):
        """What was prepared, and how many pictures and sounds had to be computed."""
        counts = {"picture": 0, "sound": 0}

        def counting(title, jobs, uses_torch):
            counts[title] += sum(job.visits for job in jobs)
            return run_here(title, jobs, uses_torch)

        inputs = {
            "picture": ImageInput(kind="image", column="picture", side=side),
            "sound": SonifiedInput(kind="sonified", source="picture", embedding="bands", order=order),
        }
        cache = Cache(Place(tmp_path / "cache"))
        return prepare(inputs, Table.of_frame(frame, "t", folder), cache, counting), tuple(counts.values())

    assert run()[1] == (4, 4)
    return run


def test_the_key_is_content_settings_versions_and_libraries(prepared, tmp_path, monkeypatch):
    shutil.copytree(tmp_path / "pictures", tmp_path / "moved/pictures")
    assert prepared(tmp_path / "moved")[1] == (0, 0)
    assert prepared(order="raster")[1] == (0, 4)
    assert prepared(side=20)[1] == (4, 4)
    with_pictures(people(1, visits=1), tmp_path, seed=9)
    assert prepared()[1] == (1, 1)
    monkeypatch.setattr(SonifiedInput, "version", SonifiedInput.version + 1)
    assert prepared()[1] == (0, 4)
    release = installed.library_version
    for upgraded, expected in (("xgboost", (0, 0)), ("torch", (0, 4)), ("pillow", (4, 4))):
        monkeypatch.setattr(
            installed, "library_version", lambda name, new=upgraded: "99" if name == new else release(name)
        )
        assert prepared()[1] == expected


@pytest.mark.parametrize("damage", [lambda content: content[:-9], lambda content: content[:-1] + b"\x01"])
def test_a_damaged_entry_is_made_again(prepared, damage):
    sounds = prepared()[0].visits.inputs["sound"]
    expected = np.array(sounds[2])
    file = sounds.files[2].path
    file.write_bytes(damage(file.read_bytes()))
    again, counts = prepared()
    assert counts == (0, 1) and np.array_equal(again.visits.inputs["sound"][2], expected)


def test_a_failed_write_leaves_nothing_behind(prepared, tmp_path, monkeypatch):
    before = {path for path in (tmp_path / "cache").rglob("*") if path.is_file()}

    def full_disk(file, array, **options):
        file.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        prepared(side=20)
    assert {path for path in (tmp_path / "cache").rglob("*") if path.is_file()} == before


def test_a_bad_file_is_excluded_once_and_the_rest_go_on(prepared, tmp_path):
    (tmp_path / "pictures/1.png").write_text("not a picture")
    (tmp_path / "pictures/3.png").unlink()
    found = prepared()[0]
    assert list(found.visits.has("sound")) == [True, False, True, False]
    assert [item.problem.partition(": ")[2][:13] for item in found.items["picture"]] == [
        "",
        "not a picture",
        "",
        "there is no s",
    ]
    assert not any(item.problem for item in found.items["sound"])


def test_visits_sonified_together_are_as_alone_and_a_bad_one_costs_no_other(tmp_path):
    pictures = [np.random.default_rng(side).random((2, side, side), np.float32) for side in (24, 32, 24)]
    raws = [Raw([], [Source(Output({"main": own}))]) for own in pictures]
    spec = SonifiedInput(kind="sonified", source="picture", embedding="bands")
    for together, raw, own in zip(spec.compute_many(raws), raws, pictures, strict=True):
        np.testing.assert_array_equal(together.arrays["main"], spec.compute(raw).arrays["main"])
        np.testing.assert_array_equal(together.arrays["main"][1], alzray.bands(own[1]).ravel())

    frame = with_pictures(people(4, visits=1), tmp_path)
    Image.fromarray(np.arange(100, dtype=np.uint8).reshape(10, 10)).save(tmp_path / frame["picture"][2])
    inputs = {"picture": ImageInput(kind="image", column="picture"), "sound": spec}
    items = prepare(inputs, Table.of_frame(frame, "t", tmp_path), Cache(Place(tmp_path / "cache"))).items["sound"]
    assert ["too small" in item.problem for item in items] == [False, False, True, False]
