"""Downloads that hold two releases, repeated names or parted series."""

import shutil
import tarfile
import zipfile

import pandas as pd
import pytest

import alzray
from alzray import InputError
from alzray.importers.download import Imported
from alzray.importers.oasis import _oasis3_findings
from alzray.importers.onset import time_to_dementia
from alzray.importers.severity import mildest_first

SCAN = {"ADNI/011_S_0005/MPRAGE/2010-01-15_10_00_00.0/I1/a_I1.nii": ""}
DXSUM = "RID,PTID,EXAMDATE,DIAGNOSIS,DXDDUE\n5,011_S_0005,2010-01-15,2,\n5,011_S_0005,2011-01-15,2,\n"
MERGE = "RID,PTID,EXAMDATE,DX,AGE\n5,011_S_0005,2010-01-02,CN,70\n5,011_S_0005,2012-01-15,Dementia,70\n"
TIMED = "*PAR:\thi . \x151_2\x15\n"


@pytest.fixture
def imported(tmp_path):
    def run(source, files, **options):
        for name, text in files.items():
            (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "in" / name).write_text(text)
        result = alzray.import_cohort(source, tmp_path / "in", tmp_path / "cohort.csv", overwrite=True, **options)
        return pd.read_csv(result.cohort).astype(object).fillna(""), result.summary

    return run


def test_adnimerge_adds_the_visits_that_dxsum_lacks_and_keeps_its_cause(imported):
    (row,) = imported("adni", SCAN | {"DXSUM.csv": DXSUM, "ADNIMERGE.csv": MERGE})[0].itertuples()
    assert (row.diagnosis, row.progression, row.dementia_status) == ("MCI", "pMCI", "dementia")
    (row,) = imported("adni", {"DXSUM.csv": DXSUM + "5,011_S_0005,2011-07-15,3,2\n"})[0].itertuples()
    assert (row.progression, row.dementia_status) == ("", "dementia")


def test_two_releases_must_agree(imported):
    later = DXSUM + "5,011_S_0005,2012-01-15,3,1\n"
    assert imported("adni", SCAN | {"a.csv": DXSUM, "b.csv": later})[0]["progression"].tolist() == ["pMCI"]
    with pytest.raises(InputError, match=r"RID 5 has MCI on 2010-01-15 in .*a\.csv, and CN in .*b\.csv"):
        imported("adni", {"b.csv": later.replace("2010-01-15,2", "2010-01-15,1")})


def test_a_joined_table_gives_all_that_it_holds_and_a_spoilt_genotype_is_named(imported):
    header = "RID,PTID,EXAMDATE,DIAGNOSIS,PTGENDER,PTEDUCAT,PTDOBYY,MMSCORE,GENOTYPE\n"
    rows = "5,011_S_0005,2010-07-01,2,1,16,1940,27,3/4\n6,011_S_0006,2010-07-01,2,1,16,1940,27,4-Mar\n"
    cohort, summary = imported("adni", {"mine.csv": header + rows})
    assert cohort.loc[0, ["age", "sex", "education", "mmse", "apoe4"]].tolist() == [70, "M", 16, 27, 1]
    assert "made a date of it: 4-Mar" in summary


def test_a_series_in_two_archives_is_refused(imported, tmp_path):
    (tmp_path / "in").mkdir()
    for part in (1, 2):
        with zipfile.ZipFile(tmp_path / f"in/{part}.zip", "w") as archive:
            archive.writestr(f"ADNI/011_S_0005/MPRAGE/2010-01-15_10/I1/{part}_I1.dcm", "")
    with pytest.raises(InputError, match="the slices of I1 lie in both"):
        imported("adni", {"DXSUM.csv": DXSUM})


def test_a_tar_file_gives_what_its_folder_does(imported, tmp_path):
    expected, _ = imported("adni", SCAN | {"DXSUM.csv": DXSUM})
    with tarfile.open(tmp_path / "in/disc1.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "in/ADNI", "ADNI")
    assert imported("adni", {})[0].equals(expected)
    shutil.rmtree(tmp_path / "in/ADNI")
    cohort, _ = imported("adni", {})
    assert cohort.drop(columns="t1").equals(expected.drop(columns="t1")) and (tmp_path / cohort["t1"][0]).is_file()
    with pytest.raises(InputError, match=r"disc2\.tar\.gz cannot be unpacked"):
        imported("adni", {"disc2.tar.gz": "cut off"})


def test_two_rows_of_one_participant_are_refused(imported):
    files = {"participants.tsv": "participant_id\tdx\nsub-01\tCN\nsub-01\tAD\n", "sub-01/anat/sub-01_T1w.nii": ""}
    with pytest.raises(InputError, match="line 3: sub-01 has an earlier row with other values"):
        imported("bids", files)


def test_a_recording_gets_the_transcript_of_its_own_visit(imported):
    names = ["AD/p1/v1/a.cha", "AD/p1/v2/a.cha", "AD/p1/v2/a.wav", "CN/audio/p2.wav", "CN/text/p2.cha"]
    cohort, _ = imported("folders", dict.fromkeys(names, TIMED), subject_pattern=r"(p\d)")
    assert cohort[["text", "recording"]].to_numpy().tolist() == [
        ["in/AD/p1/v1/a.cha", ""],
        ["in/AD/p1/v2/a.cha", "in/AD/p1/v2/a.wav"],
        ["in/CN/text/p2.cha", "in/CN/audio/p2.wav"],
    ]


def test_ids_in_two_classes_are_named_and_slices_of_two_people_are_no_scan(imported):
    _, summary = imported("folders", {"AD/p1.nii": "", "CN/p1.nii": "", "CN/p2.nii": ""}, subject_pattern=r"(p\d)")
    assert "p1 in several classes" in summary
    with pytest.raises(InputError, match="has slices of p3, p4"):
        imported("folders", {"AD/p3_1.dcm": "", "AD/p4_1.dcm": ""}, subject_pattern=r"(p\d)")


@pytest.mark.parametrize("control", ["CN_scans", "CTRL", "Unimpaired", "01_HC"])
def test_controls_come_first_under_their_usual_names(control):
    assert list(mildest_first(["AD", "Converter", control], Imported())) == [control, "AD", "Converter"]


def test_a_kept_study_with_another_label_is_pointed_out(imported, tmp_path):
    for column, is_other in (("diagnosis", False), ("enrolment_group", True)):
        (tmp_path / "cohort.yaml").write_text(f"label:\n  column: {column}\n")
        assert ("its label is not diagnosis" in imported("adni", SCAN | {"DXSUM.csv": DXSUM})[1]) == is_other


@pytest.mark.parametrize("names", [["NC", "MCI_NC", "AD"], ["Normal", "MCI_con"], ["HC", "AD_NL"]])
def test_a_patient_who_does_not_convert_is_no_control(names):
    assert list(mildest_first(names, Imported())) == names


def test_a_recording_in_two_formats_keeps_its_transcript(imported):
    files = dict.fromkeys(["AD/audio/p1.mp3", "AD/audio/p1.wav", "AD/text/p1.txt"], "hi")
    assert imported("folders", files, subject_pattern=r"(p\d)")[0]["text"].tolist() == ["in/AD/text/p1.txt", ""]


def test_links_in_a_tar_file_are_passed_over(imported, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "fsaverage").symlink_to("/nowhere")
    (tmp_path / "DXSUM.csv").write_text(DXSUM)
    with tarfile.open(tmp_path / "in/more.tar", "w") as archive:
        for name in ("fsaverage", "DXSUM.csv"):
            archive.add(tmp_path / name, name)
    assert len(imported("adni", {})[0]) == 2


@pytest.mark.parametrize(
    ("names", "is_guess"),
    [
        (["CN", "SCI", "aMCI", "AD"], False),
        (["Cognitively intact", "Alzheimer"], False),
        (["elderly", "dementia"], True),
        (["MCI", "AD", "FTD"], False),
        (["Elderly", "MCI", "AD"], True),
        (["CN", "AD", "other"], True),
        (["MCI", "ProbableAD"], False),
    ],
)
def test_the_order_of_classes_is_called_a_guess_where_a_name_says_nothing(names, is_guess):
    notes = Imported()
    assert list(mildest_first(names, notes)) == names and bool(notes.found) == is_guess


def test_dicom_slices_need_no_suffix(imported):
    slice_ = " " * 128 + "DICM"
    files = {"AD/p1/IM0001": slice_, "AD/p1/IM0002": slice_, "AD/DICOMDIR": slice_, "CN/p2/1.2.840.7": slice_}
    frame, _ = imported("folders", files | {"CN/p3/README": "no scan"}, subject_pattern=r"(p\d)")
    assert [path[-5:] for path in frame["t1"]] == ["AD/p1", "CN/p2"]


def test_a_drawing_costs_no_recording_its_transcript(imported):
    files = {"AD/p1.wav": "", "AD/p1.txt": "a jar", "CN/p2_clock.png": "", "CN/p2_clock.txt": "scanned twice"}
    frame, summary = imported("folders", files, subject_pattern=r"(p\d)")
    assert [path[-6:] for path in frame["text"]] == ["p1.txt", ""] and "taken for a note" in summary


def test_pitts_transcripts_stay_when_only_some_recordings_were_downloaded(imported):
    files = {"Dementia/cookie/001-0.cha": TIMED, "Dementia/cookie/001-0.mp3": "", "Control/cookie/002-0.cha": TIMED}
    assert "1 of 2 visits have recording" in imported("pitt", files)[1]


def test_dementia_at_the_first_assessment_of_all_is_no_new_onset():
    assert time_to_dementia([(250, True)], day=0) == {"years_to_dementia": None, "dementia_status": None}
    assert time_to_dementia([(100, False), (365, True)], day=0)["years_to_dementia"] == pytest.approx(1, abs=0.01)


def test_a_doubtful_rating_that_goes_back_is_no_dementia():
    ratings = [(day, {"cdr": cdr}) for day, cdr in enumerate([0, 0.5, 0, 0.5, 1])]
    assert [found for _, found in _oasis3_findings(ratings)] == [False, False, False, True, True]


def test_an_extract_of_adnimerge_keeps_its_ages_and_names_what_is_not_read(imported):
    header = "RID,PTID,VISCODE,EXAMDATE,DX,DX_bl,AGE,PTGENDER\n"
    visits = ["bl,,MCI", "m12,2011-01-15,MCI", "m24,2012-01-15,Demented"]
    files = {"ADNIMERGE.csv": header + "".join(f"5,011_S_0005,{visit},lmci,70,1\n" for visit in visits)}
    cohort, summary = imported("adni", files | {"APOERES.csv": "RID,APGEN1,APGEN2\n5,E3,E4\n"})
    assert cohort[["age", "stage", "apoe4"]].to_numpy().tolist() == [[71, "LMCI", 1]]
    assert all(words in summary for words in ("without a date", "RID 5 Demented", "PTGENDER as numbers"))


def test_diagnoses_that_a_program_has_numbered_are_refused(imported):
    with pytest.raises(InputError, match="DX has the number 2"):
        imported("adni", {"ADNIMERGE.csv": MERGE.replace("Dementia", "2")})
