"""Copies, records and the lease, against a real S3 server."""

import shutil
import threading

import pytest

from alzray.basics.errors import InputError
from alzray.basics.files import atomic, is_stored, write_text
from alzray.commands.batch import Ledger, named_files
from alzray.inputs.files import locate
from alzray.store import lease, s3
from alzray.store.addresses import as_given, local, refreshed


def test_a_copy_follows_its_object_even_within_one_second(bucket):
    path = local("s3://lab/copies/table é.csv")
    for body in (b"one", b"two"):
        bucket.put_object(Bucket="lab", Key="copies/table é.csv", Body=body)
        assert refreshed(path).read_bytes() == body
    assert as_given(local("../x.nii", path.parent)) == "s3://lab/x.nii"
    bucket.delete_object(Bucket="lab", Key="copies/table é.csv")
    assert not refreshed(path).exists()


def test_folders_and_analyze_pairs_come_whole_and_without_their_neighbours(bucket):
    for key in ("s1/a.dcm", "s1/deep/b.dcm", "s1-old/c.dcm", "s10/d.dcm", "head.hdr", "head.img"):
        bucket.put_object(Bucket="lab", Key=f"scans/{key}", Body=key.encode())
    found = locate([(local(f"s3://lab/scans/{name}"),) for name in ("s1", "head.hdr", "absent.nii")])
    assert [bool(visit.digests) for visit in found] == [True, True, False]
    assert {file.name for file in local("s3://lab/scans").rglob("*.*")} == {"a.dcm", "b.dcm", "head.hdr", "head.img"}


def test_patterns_and_clashing_names_go_by_the_bucket_and_not_by_the_copies(bucket):
    for key in ("p1/T1.nii", "p2/T1.nii", "p2/T2.nii"):
        bucket.put_object(Bucket="lab", Key=f"batch/{key}", Body=key.encode())
    assert list(named_files(["s3://lab/batch/*/T1.nii"])) == ["p1_T1", "p2_T1"]
    out = local("s3://lab/batch/out")
    Ledger(out, "preprocess", named_files(["s3://lab/batch/p1/T1.nii"])).note("key", {"T1": "made"})
    shutil.rmtree(out.parent)
    with pytest.raises(InputError, match="would replace"):
        Ledger(out, "preprocess", named_files(["s3://lab/batch/p2/T1.nii"]))
    bucket.delete_object(Bucket="lab", Key="batch/p1/T1.nii")
    assert not refreshed(out.parent / "p1").exists()


def test_a_renewal_whose_answer_was_lost_keeps_the_lease(bucket):
    held = lease._Lease(local("s3://lab/leases/.lost"), b"one run")
    first = held.acquire()
    second = held.write(IfMatch=first)
    assert held.write(IfMatch=first) == second != first


def test_a_record_counts_only_while_s3_has_it_whole(bucket):
    with atomic(record := local("s3://lab/records/abc")) as draft:
        write_text(draft / "part", "value" * 100)
    assert [found["Key"] for found in bucket.list_objects_v2(Bucket="lab", Prefix="records")["Contents"]] == [
        "records/abc.zip"
    ]
    shutil.rmtree(record)
    assert is_stored(record) and (record / "part").read_text() == "value" * 100
    packed = bucket.get_object(Bucket="lab", Key="records/abc.zip")["Body"].read()
    bucket.delete_object(Bucket="lab", Key="records/abc.zip")
    assert not is_stored(record)
    shutil.rmtree(record)
    bucket.put_object(Bucket="lab", Key="records/abc.zip", Body=packed.replace(b"value", b"VALUE", 1))
    assert not is_stored(record) and not record.exists()


def test_a_wrong_bucket_is_the_users_error(bucket):
    with pytest.raises(PermissionError, match=r"Check the bucket's name.*s3://absent/cohort\.csv"):
        refreshed(local("s3://absent/cohort.csv"))


def test_of_two_runs_that_find_an_abandoned_lease_one_takes_it(bucket, monkeypatch):
    monkeypatch.setattr(lease, "_ABANDONED_AFTER_S", 2)
    bucket.put_object(Bucket="lab", Key="leases/.lease", Body=b"of a killed run")
    path, outcomes, both_tried = local("s3://lab/leases/.lease"), [], threading.Barrier(2, timeout=30)

    def contend():
        try:
            with lease.leased(path):
                outcomes.append("held")
                both_tried.wait()
        except lease.Taken:
            outcomes.append("refused")
            both_tried.wait()

    for thread in (threads := [threading.Thread(target=contend) for _ in range(2)]):
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(outcomes) == ["held", "refused"] and not s3.exists(path)
