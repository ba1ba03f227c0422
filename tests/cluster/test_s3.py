"""Places, records, outputs and the lease, against a real S3 server."""

import shutil
import signal
import threading

import numpy as np
import pandas as pd
import pytest
import soundfile

import alzray
from alzray.basics.errors import AlzrayError, InputError
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.inputs.cache import entry_in
from alzray.inputs.contract import Output
from alzray.inputs.files import locate
from alzray.inputs.kinds.mri import MriInput
from alzray.mri.read import write_scan
from alzray.mri.resample import shrink
from alzray.mri.template import template
from alzray.store import lease, s3
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from alzray.store.record import Record
from helpers import people, wait_until, with_pictures


def keys(bucket, prefix):
    return [found["Key"] for found in bucket.list_objects_v2(Bucket="lab", Prefix=prefix).get("Contents", [])]


def test_a_copy_follows_its_object_even_within_one_second(bucket):
    place = Place.of("s3://lab/copies/table [é] +1.csv")
    for body in (b"one", b"two"):
        bucket.put_object(Bucket="lab", Key="copies/table [é] +1.csv", Body=body)
        assert place.fetch().read_bytes() == body
    bucket.delete_object(Bucket="lab", Key="copies/table [é] +1.csv")
    assert not place.fetch().exists()


def test_a_folder_lists_what_it_would_on_a_disk(bucket, tmp_path):
    for folder in (Place.of("s3://lab/listed"), Place.of(tmp_path)):
        for name in ("work/a.json", "work/fits/b.json", "work/fits/c.json", "work-old/d.json"):
            (folder / name).write_json(1)
        assert sorted((folder / "work").names()) == ["a.json", "fits"]
        assert (folder / "absent").names() == (folder / "work/a.json").names() == []


def test_folders_and_analyze_pairs_come_whole_and_without_their_neighbours(bucket):
    for key in ("s1/a.dcm", "s1/deep/b.dcm", "s1-old/c.dcm", "s10/d.dcm", "head.hdr", "head.img"):
        bucket.put_object(Bucket="lab", Key=f"scans/{key}", Body=key.encode())
    scans = Place.of("s3://lab/scans")
    found = locate(
        MriInput(kind="mri", column="file"), table_of_files([scans / name for name in ("s1", "head.hdr", "absent.nii")])
    )
    assert [visit.problem for visit in found] == ["", "", "s3://lab/scans/absent.nii: there is no such file"]
    copies = {file: file.stat().st_ino for file in scans.path.rglob("*.*")}
    assert {file.name for file in copies} == {"a.dcm", "b.dcm", "head.hdr", "head.img"}
    scans.fetch()  # an unchanged file is not downloaded again, whether it is asked for alone or with its folder
    assert copies == {file: file.stat().st_ino for file in copies}


def test_patterns_and_clashing_names_go_by_the_bucket_and_not_by_the_copies(bucket):
    for key in ("p1/T1.nii", "p2/T1.nii", "p2/T2.nii"):
        bucket.put_object(Bucket="lab", Key=f"batch/{key}", Body=key.encode())
    assert list(named_files(["s3://lab/batch/*/T1.nii"])) == ["p1_T1", "p2_T1"]
    out = Place.of("s3://lab/batch/out")
    Ledger(out, "preprocess", named_files(["s3://lab/batch/p1/T1.nii"])).note("key", {"T1": "made"})
    shutil.rmtree(out.parent.path)
    with pytest.raises(InputError, match="would replace"):
        Ledger(out, "preprocess", named_files(["s3://lab/batch/p2/T1.nii"]))


def test_outputs_are_stored_even_after_a_failure_and_a_users_object_is_spared(bucket):
    folder = Place.of("s3://lab/outputs")
    with pytest.raises(ZeroDivisionError), Outputs(folder, "test") as outputs:
        outputs.path("result.csv").write_text("ours")
        raise ZeroDivisionError
    assert keys(bucket, "outputs/") == ["outputs/.alzray-files.json", "outputs/result.csv"]
    shutil.rmtree(folder.path)
    Outputs(folder, "test").require_replaceable(["result.csv"])
    bucket.put_object(Bucket="lab", Key="outputs/result.csv", Body=b"edited")
    with pytest.raises(InputError, match=r"s3://lab/outputs/result\.csv has been changed"):
        Outputs(folder, "test").claim(["result.csv"])


def test_the_file_commands_read_and_write_s3(bucket, tmp_path):
    with_pictures(people(2, visits=1), tmp_path)
    write_scan(shrink(template(), 5), tmp_path / "head.nii")
    for file in (tmp_path / "head.nii", *(tmp_path / "pictures").iterdir()):
        bucket.upload_file(str(file), "lab", f"files/{file.relative_to(tmp_path)}")
    bucket.put_object(Bucket="lab", Key="files/broken.nii", Body=b"no scan")
    settings = {"done_by": "cat12", "spacing_mm": 8}
    problems = alzray.preprocess_scans(["s3://lab/files/*.nii"], "s3://lab/files/out", settings)
    assert problems["head"] == "" and problems["broken"].startswith("s3://lab/files/broken.nii: ")
    assert alzray.sonify_files(["s3://lab/files/pictures"], "s3://lab/files/out") == {"0": "", "1": ""}
    out = Place.of("s3://lab/files/out")
    shutil.rmtree(out.path)
    assert np.ptp(alzray.read_scan((out / "head_mni.nii.gz").fetch()).data) > 0
    assert soundfile.info((out / "1.wav").fetch()).duration == 5
    table = pd.read_csv((out / "qc.csv").fetch())
    assert list(table["scan"]) == ["s3://lab/files/broken.nii", "s3://lab/files/head.nii"]
    bucket.put_object(Bucket="lab", Key="files/out/qc.csv", Body=table.assign(verdict=["", "fail"]).to_csv(index=False))
    assert "verdict" in alzray.preprocess_scans(["s3://lab/files/head.nii"], "s3://lab/files/out", settings)["head"]
    assert not keys(bucket, "files/out/head")


def test_a_renewal_whose_answer_was_lost_keeps_the_lease(bucket):
    held = lease._Lease("lab/leases/.lost", b"one run")
    first = held.acquire()
    second = held.write(first)
    assert held.write(first) == second != first


def test_a_record_counts_only_while_s3_has_it_whole(bucket):
    record = Record(Place.of("s3://lab/records/abc"))
    with record.writing() as draft:
        (draft / "part").write_text("value" * 100)
    assert keys(bucket, "records") == ["records/abc.zip"]
    shutil.rmtree(record.place.path)
    assert (record.fetch() / "part").read_text() == "value" * 100
    packed = bucket.get_object(Bucket="lab", Key="records/abc.zip")["Body"].read()
    bucket.delete_object(Bucket="lab", Key="records/abc.zip")
    assert not record.exists()
    shutil.rmtree(record.place.path)
    bucket.put_object(Bucket="lab", Key="records/abc.zip", Body=packed.replace(b"value", b"VALUE", 1))
    assert not record.exists() and not record.place.path.exists()


def test_a_wrong_bucket_is_the_users_error(bucket):
    with pytest.raises(PermissionError, match=r"Check the bucket's name.*s3://absent/cohort\.csv"):
        Place.of("s3://absent/cohort.csv").fetch()


def test_of_two_runs_that_find_an_abandoned_lease_one_takes_it(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_ABANDONED_AFTER_S", 2)
    bucket.put_object(Bucket="lab", Key="leases/.lease", Body=b"of a killed run")
    place, outcomes, both_tried = Place.of("s3://lab/leases/.lease"), [], threading.Barrier(2, timeout=30)

    def contend():
        try:
            with lease.leased(place):
                outcomes.append("held")
                both_tried.wait()
        except s3.Conflict:
            outcomes.append("refused")
            both_tried.wait()

    for thread in (threads := [threading.Thread(target=contend) for _ in range(2)]):
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(outcomes) == ["held", "refused"] and not place.exists()


def test_a_background_run_that_lost_its_lease_writes_no_more(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_RENEW_EVERY_S", 0.1)
    folder = Place.of("s3://lab/taken")
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a shell leaves it after `&`
    try:
        with pytest.raises(AlzrayError, match="taken over s3://lab/taken"), lease.only_writer(folder):
            bucket.put_object(Bucket="lab", Key="taken/.lease", Body=b"another run")
            wait_until(lambda: s3.taken_over, 10)
            (folder / "state.json").write_json({})
    finally:
        signal.signal(signal.SIGINT, on_ctrl_c)
    assert keys(bucket, "taken/") == ["taken/.lease"] and not s3.taken_over


def test_a_damaged_copy_does_not_cost_the_shared_entry(bucket):
    entry = entry_in(Place.of("s3://lab/purged"), "abcdef")
    entry.write(Output({"main": np.ones(3)}))
    entry.file("main").unlink()
    assert entry.is_sound() and list(entry.read().arrays["main"]) == [1, 1, 1]
