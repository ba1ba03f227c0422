"""Naming places. What needs a server is in tests/cluster/test_s3.py."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzray.basics.errors import InputError
from alzray.store.place import Place, with_addresses


def test_an_address_keeps_its_meaning_through_a_path_and_relative_names():
    cohort = Place.of(Path("S3://lab/data/cohort.csv"))
    assert str(Place.of("../scans/a.nii", cohort.parent)) == "s3://lab/scans/a.nii"
    assert Place.of("/mnt/a.nii", cohort.parent) == Place(Path("/mnt/a.nii"))
    assert with_addresses(f"{cohort.path}: damaged") == "s3://lab/data/cohort.csv: damaged"


def test_the_path_of_a_copy_is_only_a_local_file():
    copy = Place.of("s3://lab/data/cohort.csv").path
    assert not Place.of(copy).is_remote and not Place.of(copy).exists()


@given(st.lists(st.sampled_from(["..", ".", "", "a", "b c"]), min_size=1, max_size=8))
def test_no_name_leads_out_of_the_folder_of_copies(parts):
    """A copy is deleted when its object is gone, so one that lay outside could take the user's files with it."""
    folder = Place.of("s3://lab/data")
    copies = folder.path.parents[1]
    try:
        place = folder / "/".join(parts)
    except InputError as error:
        assert "names no bucket" in str(error)
    else:
        assert copies in place.path.resolve().parents and (place / "x").path == place.path / "x"


def test_other_storage_is_not_taken_for_a_folder():
    with pytest.raises(InputError, match="Other storage must be mounted"):
        Place.to_write("gs://lab/runs")


def test_a_file_that_another_node_wrote_is_seen_though_its_absence_is_remembered(tmp_path, monkeypatch):
    """As on NFS, where opening a folder makes a client forget which names it lacked."""
    exists, scandir, absent = os.path.exists, os.scandir, set()

    def remembering(path):
        if not exists(path):
            absent.add(path)
        return not absent & {path, *path.parents}

    def forgetting(folder):
        absent.difference_update([path for path in absent if path.parent == folder])
        return scandir(folder)

    record = Place(tmp_path / "trials" / "a")
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "exists", remembering)
        patch.setattr(os, "scandir", forgetting)
        assert not record.exists()
        record.path.mkdir(parents=True)
        assert record.exists()
