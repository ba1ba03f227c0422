"""The layouts are generated: the real downloads are gated."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError
from alzray.inputs.cache import Cache
from alzray.inputs.prepare import prepare
from alzray.mri.read import to_ras
from alzray.store.place import Place
from helpers import command, require_hub_model


def put(file, text=None):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(str(file) if text is None else text, encoding="utf-8")
    return file


def imported(source, root, changes=None, **options):
    """The cohort, once the download is seen to be untouched and the starter study to be sound."""
    before = content_digest(root)
    result = alzray.import_cohort(source, root, root.parent / "out" / "cohort.csv", **options)
    assert content_digest(root) == before
    return (
        pd.read_csv(result.cohort, dtype={"subject": str}).astype(object).fillna(""),
        alzray.check(result.study, changes)[0],
        result.summary,
    )


def first_input(plan, name, tmp_path):
    (item,) = prepare({name: plan.inputs[name]}, plan.cohort.table.take([0]), Cache(Place(tmp_path / "cache"))).items[
        name
    ]
    assert item.problem == ""
    return item.entry.read()


def adni_scan(root, rid, date, description, image, suffix=".nii"):
    subject = f"002_S_{rid:04d}"
    return put(
        root
        / "ADNI"
        / subject
        / description
        / f"{date}_08_00_00.0"
        / f"I{image}"
        / f"ADNI_{subject}_MR_Br_S1_I{image}{suffix}"
    )


@pytest.fixture
def adni(tmp_path):
    root = tmp_path / "download"
    merge, dxsum = (
        ["RID,PTID,EXAMDATE,DX_bl,AGE,PTGENDER,PTEDUCAT,APOE4,ABETA,TAU,PTAU,MMSE,DX"],
        ["Phase,RID,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS,DXDDUE"],
    )
    for rid in range(1, 13):
        state = (rid - 1) % 3
        adni_scan(root, rid, "2010-01-15", "MPR__GradWarp__B1_Correction__N3__Scaled", 100 + rid)
        abeta = ">1700" if rid == 1 else ""
        merge.append(
            f"{rid},002_S_{rid:04d},2010-01-15,{['CN', 'EMCI', 'AD'][state]},{70 + rid},Female,16,0,{abeta},,,-1,"
        )
        dxsum.append(f"ADNI1,{rid},2010-01-20,{state + 1},,,-4")
    adni_scan(root, 1, "2010-01-15", "MPRAGE", 1)
    adni_scan(root, 1, "2010-01-15", "Axial_T2_FLAIR", 2)
    adni_scan(root, 2, "2012-01-15", "MPRAGE", 3, ".dcm")
    adni_scan(root, 4, "2016-01-15", "MPRAGE", 4)
    dxsum += [
        "ADNI2,2,2012-02-01,,5,,1",
        "ADNI3,5,2013-03-01,,,2,",
        "ADNI2,8,2011-01-01,,2,,",
        "ADNI3,11,2011-01-01,,,3,2",
    ]
    put(root / "tables/renamed_1.csv", "\n".join(merge))
    put(root / "tables/renamed_2.csv", "\n".join(dxsum))
    put(
        root / "tables/renamed_3.csv",
        "RID,EXAMDATE,ABETA42,TAU,PTAU,COMMENT\n2,2010-02-01,1900,200,,Abeta42>1700 PTau<8\n3,2011-01-01,500,300,30,",
    )
    put(
        root / "tables/renamed_4.csv",
        "RID,DRAWDTE,BATCH,ABETA,TAU,PTAU\n3,1/16/2010,UPENNBIOMK,140,90,30\n3,1/16/2010,MEDIAN,150,95,31",
    )
    return root


def test_adni(adni):
    frame, plan, summary = imported("adni", adni)
    rows = frame.set_index("image")
    assert len(frame) == 14 and plan.target.names == ("CN", "MCI", "AD")
    assert not {"I1", "I2"} & set(rows.index) and "not a T1 head scan: Axial_T2_FLAIR" in summary
    assert rows.loc["I3", ["diagnosis", "age"]].tolist() == ["AD", 74.0] and rows.loc["I3", "t1"].endswith("/I3")
    assert rows.loc["I4", "diagnosis"] == "" and "no diagnosis within 90 days" in summary
    assert rows.loc[["I102", "I105", "I108", "I111"], "progression"].tolist() == ["pMCI", "sMCI", "", ""]
    assert rows.loc[["I101", "I102", "I103"], "stage"].tolist() == ["CN", "EMCI", "AD"]
    assert rows.loc[["I101", "I102", "I103"], "elecsys_abeta42"].tolist() == [1700, 1700, ""]
    assert rows.loc["I102", "elecsys_ptau"] == 8 and rows.loc["I103", "alzbio3_abeta"] == 150
    assert "mmse" not in frame
    onsets = rows.loc[["I101", "I102", "I3", "I103", "I105", "I111"], ["years_to_dementia", "dementia_status"]]
    assert onsets.values.tolist() == [
        [0.014, "censored"],
        [2.045, "dementia"],
        [0, "dementia"],  # the scan is 17 days before the diagnosis that it is matched to
        [0, "dementia"],
        [3.124, "censored"],
        [0.961, "dementia"],
    ]


def test_adni_tables_alone_take_a_ptid_from_any_visit_and_list_a_person_without_one(adni):
    shutil.rmtree(adni / "ADNI")
    merge = adni / "tables/renamed_1.csv"
    earlier_visit = "\n1,,2009-01-15,CN,70,Female,16,0,,,,-1,"
    merge.write_text(merge.read_text().replace("002_S_0002", "") + earlier_visit)
    result = alzray.import_cohort("adni", adni, adni.parent / "cohort.csv")
    subjects = set(pd.read_csv(result.cohort)["subject"])
    assert subjects == {f"002_S_{rid:04d}" for rid in range(1, 13) if rid != 2}
    assert "no PTID in any table" in result.summary and "RID 2" in result.summary


def test_adni4_from_its_own_tables_and_zip_files(tmp_path):
    loose, root = tmp_path / "loose", tmp_path / "download"
    tables = {
        "DXSUM": ["RID,PTID,EXAMDATE,DIAGNOSIS,DXOTHDEM", "10020,002_S_10020,2023-05-01,1,", "10001,002_S_10001,,1,"],
        "PTDEMOG": ["RID,PTID,VISDATE,PTGENDER,PTDOB,PTDOBYY,PTEDUCAT", "10001,002_S_10001,2024-01-01,-4,,,-1"],
        "APOERES": ["RID,GENOTYPE", "10001,3/4", "10002,4/4", "10003,2/3"],
        "MMSE": ["RID,VISDATE,MMSCORE", "10001,2023-05-03,29", "10002,2021-01-01,30"],
    }
    for rid in range(10001, 10009):
        tables["DXSUM"].append(f"{rid},002_S_{rid},2023-05-01,{1 if rid % 2 else 3},{1 if rid == 10008 else -4}")
        tables["PTDEMOG"].append(
            f"{rid},002_S_{rid},2023-04-01,{1 + rid % 2},{'11/1950' if rid < 10002 else ''},1950,16"
        )
        worse = ["CS_Sagittal_MPRAGE", "Accelerated_Sagittal_MPRAGE_ND", "Accelerated_Sagittal_MPRAGE_MPR_Cor"]
        for image, description in enumerate([*worse, "Accelerated_Sagittal_MPRAGE__MSV21_"]):
            adni_scan(loose / "images", rid, "2023-05-01", description, f"{rid}{image}", ".IMA")
    for name, lines in tables.items():
        put(loose / f"tables/{name}_01Jan2026.csv", "\n".join(lines))
    for part in ("images", "tables"):
        shutil.make_archive(root / part, "zip", loose / part)

    frame, plan, summary = imported("adni", root)
    assert (
        set(frame["description"]) == {"Accelerated_Sagittal_MPRAGE__MSV21_"} and plan.inputs["t1"].spare == "t1_spare"
    )
    assert all("MPRAGE_ND" in spare for spare in frame["t1_spare"])
    assert frame.loc[:2, ["age", "sex", "education", "apoe4", "mmse"]].values.tolist() == [
        [72.5, "F", 16, 1, 29],
        [72.8, "M", 16, 2, ""],
        [72.8, "F", 16, 0, ""],
    ]
    assert list(frame["diagnosis"][-3:]) == ["AD", "CN", "other dementia"]
    for line in (
        "8, another scan of the same visit was preferred (this one is an ultrafast",
        "no T1 scan: 002_S_10020",
        "1, diagnosis without a date",
    ):
        assert line in summary
    assert "Unpacking" not in command("import", "adni", root, "--out", tmp_path / "out/cohort.csv", "--overwrite")


def test_adni_with_only_its_image_collection_says_what_the_label_is(adni):
    shutil.rmtree(adni / "tables")
    rows = [f"I{100 + rid},002_S_{rid:04d},{['CN', 'AD'][rid % 2]},M,{60 + rid},1/15/2010" for rid in range(1, 13)]
    put(adni / "collection.csv", "\n".join(["Image Data ID,Subject,Group,Sex,Age,Acq Date", *rows]))
    frame, plan, summary = imported("adni", adni)
    assert plan.study.label.column == "enrolment_group" and "group at enrolment" in summary and frame["age"][0] == 61


@pytest.mark.parametrize(("name", "subjects"), [("oasis_cross-sectional", 416), ("oasis_longitudinal", 150)])
def test_real_oasis_tables_as_workbooks(data, tmp_path, name, subjects):
    (tmp_path / "download").mkdir()
    pd.read_csv(data / "oasis-tables" / f"{name}.csv").to_excel(
        tmp_path / "download" / f"{name}-5708aa.xlsx", index=False
    )
    frame, plan, _ = imported("oasis", tmp_path / "download")
    assert frame["subject"].nunique() == subjects and plan.cohort.table.numbers("age").min() >= 60
    years = name == "oasis_longitudinal"
    assert frame.filter(like="education").columns.tolist() == ["education" if years else "education_level"]


def offered_labels(study):
    return [
        json.loads(line.removeprefix("# label: "))
        for line in study.read_text().splitlines()
        if line.startswith("# label")
    ]


def test_oasis2_gives_the_time_to_dementia_and_its_offered_labels_are_sound(data, tmp_path):
    put(tmp_path / "download/t.csv", (data / "oasis-tables/oasis_longitudinal.csv").read_text())
    result = alzray.import_cohort("oasis", tmp_path / "download", tmp_path / "cohort.csv")
    first = pd.read_csv(result.cohort).query("day == 0").set_index("subject")
    converts = (first["dementia_status"] == "dementia") & (first["years_to_dementia"] > 0)
    assert (converts == (first["group"] == "Converted")).all() and converts.sum() == 14
    assert first.loc["OAS2_0018", "years_to_dementia"] == round(1933 / 365.25, 3)
    time, mmse = (alzray.check(result.study, {"label": label})[0] for label in offered_labels(result.study))
    assert len(time.fold_table) == 86 and len(mmse.cohort) == 371


def test_oasis1_scans_get_their_true_orientation(data, tmp_path):
    root = tmp_path / "download"
    put(root / "t.csv", (data / "oasis-tables/oasis_cross-sectional.csv").read_text())
    place = root / "disc1/OAS1_0001_MR1/RAW/OAS1_0001_MR1_mpr-1_anon.hdr"
    place.parent.mkdir(parents=True)
    head = to_ras(alzray.read_scan(data / "ixi-2mm/t1/IXI012-HH-1211_T1.nii.gz"))
    nib.save(nib.AnalyzeImage(head.data.transpose(1, 2, 0)[:, :, ::-1, None].copy(), np.diag([-2, 2, 2, 1])), place)
    frame, plan, _ = imported("oasis", root)
    found = alzray.read_scan(root.parent / "out" / frame["t1"][0], plan.study.inputs["t1"].orientation)
    np.testing.assert_array_equal(to_ras(found).data, head.data)


def test_oasis3_matches_scans_to_ratings_by_day(tmp_path):
    root, ratings = tmp_path / "download", ["OASISID,days_to_visit,age at visit,CDRTOT"]
    for number in range(8):
        put(root / f"OAS3000{number}_MR_d0757/anat2/sub-OAS3000{number}_ses-d0757_run-01_T1w.nii.gz")
        ratings += [f"OAS3000{number},0,70,0", f"OAS3000{number},720,72,{number % 2 / 2}"]
    put(root / "OAS30001_MR_d2000/anat1/sub-OAS30001_ses-d2000_T1w.nii.gz")
    put(root / "cdr.csv", "\n".join(ratings))
    frame, _, _ = imported("oasis", root)
    assert frame.query("subject == 'OAS30001'")[["day", "cdr", "age"]].values.tolist() == [
        [757, 0.5, 72.1],
        [2000, "", 75.5],
    ]
    assert frame.query("subject == 'OAS30001'")["years_to_dementia"].tolist() == [-0.101, -3.504]
    assert set(frame.query("cdr == 0")["dementia_status"]) == {"censored"}


def small_scan(file, spacing_mm=(2, 2, 2), shape=(70, 70, 70)):
    file.parent.mkdir(parents=True, exist_ok=True)
    voxels = np.zeros(shape, np.uint8)
    voxels.flat[: len(str(file))] = list(str(file).encode())
    nib.save(nib.Nifti1Image(voxels, np.diag([*spacing_mm, 1])), file)


@pytest.mark.parametrize("source", ["oasis", "bids"])
def test_the_t1_is_chosen_by_what_it_is_and_nothing_goes_uncounted(tmp_path, source):
    root = tmp_path / "download"
    subjects = [f"OAS3000{number}" for number in range(7)]
    put(
        root / "cdr.csv",
        "OASISID,days_to_visit,CDRTOT\n" + "".join(f"{own},0,{at % 2}\n" for at, own in enumerate(subjects)),
    )
    if source == "bids":
        put(
            root / "participants.tsv",
            "participant_id\tgroup\n"
            + "".join(f"{own}\t{'CN' if at % 2 else 'AD'}\n" for at, own in enumerate(subjects)),
        )
    for subject in subjects[:6]:
        start = f"sub-{subject}/ses-d0010/anat/sub-{subject}_ses-d0010_"
        small_scan(root / f"{start}acq-a_T1w.nii.gz", (2, 2, 5))
        small_scan(root / f"{start}acq-b_T1w.nii.gz", shape=(70, 70, 20))
        for ending in ("acq-hippocampus_T1w", "ce-gad_T1w", "run-01_T1w", "run-02_T1w", "T2w"):
            small_scan(root / f"{start}{ending}.nii.gz")
    frame, _, summary = imported(
        source, Path(shutil.make_archive(tmp_path / "zipped/all", "zip", tmp_path, "download"))
    )
    assert frame["t1"].str.endswith("run-01_T1w.nii.gz").all() and frame["t1_spare"].str.contains("run-02").all()
    counts = [int(count) for count in re.findall(r"Left out: (\d+), (?!person|table)", summary)]
    assert len(frame) == 6 and sum(counts) == 6 * 6 and re.search("person with no T1w? scan: (sub-)?OAS30006", summary)
    assert all(reason in summary for reason in ("thick slices", "narrow field", "part of the head", "contrast agent"))


def chat(group, marks="\x151000_6000\x15"):
    participants = "@Participants:\tPAR Participant\n@ID:\teng|Pitt|PAR|71;|female|" + group + "||Participant|27||"
    return f"@UTF8\n@Begin\n@Languages:\teng\n{participants}\n*PAR:\ta jar . {marks}\n@End\n"


def test_pitt_around_a_real_recording(data, tmp_path):
    root = tmp_path / "download"
    for person, group in enumerate(["Control"] * 3 + ["ProbableAD"] * 3 + ["Vascular"]):
        folder = root / "Pitt" / ("Control" if group == "Control" else "Dementia") / "cookie"
        put(folder / f"00{person}-0.cha", chat(group, "") if person == 1 else chat(group))
        put(folder / f"00{person}-0.mp3")
    put(root / "Pitt/Dementia/fluency/003-0.mp3")
    shutil.copy(data / "long-mp3/sonnet_p001.mp3", root / "Pitt/Control/cookie/000-0.mp3")
    frame, plan, summary = imported("pitt", root)
    assert frame.loc[0, ["subject", "visit", "group", "age", "sex", "mmse"]].tolist() == [
        "000",
        0,
        "Control",
        71,
        "F",
        27,
    ]
    assert frame["transcript"][1] == "" and "without time marks" in summary
    assert list(plan.cohort.labels) == [0, 0, 0, 1, 1, 1]
    assert plan.study.models["fused"].members == ("recording", "words", "language") and all(frame["text"])
    assert first_input(plan, "text", tmp_path).arrays["main"].tobytes() == b"a jar"
    assert len(first_input(plan, "recording", tmp_path).arrays["frames"]) <= 2  # 5 s of the 53


def test_pitts_transcripts_alone(tmp_path):
    for person, group in enumerate(["Control", "ProbableAD"] * 3):
        put(tmp_path / f"download/{group}/cookie/00{person}-0.cha", chat(group))
    frame, plan, _ = imported("pitt", tmp_path / "download")
    assert len(frame) == 6 and plan.study.models["fused"].members == ("words", "language")


def test_adress_and_adresso(tmp_path):
    first, second = tmp_path / "2020/download", tmp_path / "2021/download"
    for label, (short, long) in enumerate([("cc", "cn"), ("cd", "ad")]):
        numbers = range(3 * label, 3 * label + 3)
        put(
            first / f"train/{short}_meta_data.txt",
            "ID   ; age; gender ; mmse\n" + "".join(f"S00{n} ; 7{n} ; male ; NA\n" for n in numbers),
        )
        for number in numbers:
            put(first / f"train/Full_wave_enhanced_audio/{short}/S00{number}.wav")
            put(first / f"train/Normalised_audio-chunks/{short}/S00{number}-1.wav")
            put(first / f"train/Transcription/{short}/S00{number}.cha", chat("Control"))
            put(second / f"diagnosis/train/audio/{long}/adrso00{number}.wav")
            put(second / f"diagnosis/train/segmentation/{long}/adrso00{number}.csv", ",speaker,begin,end\n1,PAR,0,900")
    require_hub_model("openai/whisper-tiny")
    tiny = {"inputs.text.recogniser": "openai/whisper-tiny"}
    for root, transcript, changes in ((first, "S005.cha", None), (second, "adrso005.csv", tiny)):
        frame, plan, _ = imported("adress", root, changes)
        assert plan.study.models["fused"].members == ("recording", "words", "language")
        assert plan.inputs["text"].sources == (("recording:recognised",) if changes else ())
        frame = frame.sort_values("subject")
        assert list(frame["diagnosis"]) == ["CN"] * 3 + ["AD"] * 3 and frame["transcript"].iloc[-1].endswith(transcript)


def test_bids_sessions_override_participants(tmp_path):
    root = tmp_path / "download"
    put(
        root / "participants.tsv",
        "participant_id\tDiagnosis\tage\n" + "".join(f"sub-0{n}\t{['AD', 'CN'][n % 2]}\t70\n" for n in range(8)),
    )
    for number in range(8):
        put(root / f"sub-0{number}/ses-1/anat/sub-0{number}_ses-1_T1w.nii.gz")
    put(root / "sub-01/ses-2/anat/sub-01_ses-2_T1w.nii.gz")
    put(root / "derivatives/x/sub-01/anat/sub-01_T1w.nii.gz")
    put(root / "sub-01/sub-01_sessions.tsv", "session_id\tdiagnosis\tage\nses-1\tCN\t70\nses-2\tAD\t75\n")
    frame, plan, _ = imported("bids", root)
    assert frame.query("subject == 'sub-01'")[["diagnosis", "age"]].values.tolist() == [["CN", 70], ["AD", 75]]
    assert len(frame) == 9 and plan.target.names == ("CN", "AD")


def test_folders_need_a_rule_for_the_subject(tmp_path):
    root = tmp_path / "download"
    for number, name in enumerate(["Mild Dementia", "Non Demented", "Very mild Dementia"] * 3):
        for part in ("train", "test"):
            put(root / part / name / f"OAS1_000{number}_MR1_{part}.jpg")
    assert "--subject-pattern is required" in command("import", "folders", root, "--out", tmp_path / "c.csv", status=2)
    frame, plan, _ = imported("folders", root, subject_pattern=r"(OAS1_\d+)")
    assert frame["subject"].nunique() == 9
    assert plan.target.names == ("Non Demented", "Very mild Dementia", "Mild Dementia")


def test_folders_pair_a_recording_with_its_transcript_and_take_no_note_of_a_scan(tmp_path):
    spoken, scanned = tmp_path / "spoken/download", tmp_path / "scanned/download"
    for number, name in enumerate(["AD", "CN"] * 3):
        put(spoken / name / f"audio/p{number}.wav")
        put(spoken / name / f"text/p{number}.{'cha' if number else 'TXT'}", chat(name) if number else "A jar.")
        put(scanned / name / f"p{number}.nii")
        put(scanned / name / f"p{number}.txt", "CDR 1")
    frame, plan, _ = imported("folders", spoken, subject_pattern=r"p\d")
    assert len(frame) == 6 and all(frame["text"]) and sum(map(bool, frame["transcript"])) == 5
    assert plan.study.models["fused"].members == ("recording", "words", "language")
    frame, _, summary = imported("folders", scanned, subject_pattern=r"p\d")
    assert len(frame) == 6 and "text" not in frame and "p0.txt" in summary


def test_neither_the_download_nor_an_edited_study_is_overwritten(adni):
    with pytest.raises(InputError, match="was not written by alzray"):
        alzray.import_cohort("adni", adni, adni / "tables/renamed_1.csv", overwrite=True)
    edited = put(adni.parent / "cohort.yaml", "mine")
    alzray.import_cohort("adni", adni, adni.parent / "cohort.csv")
    assert edited.read_text() == "mine"
    with pytest.raises(InputError, match="pass --overwrite"):
        alzray.import_cohort("adni", adni, adni.parent / "cohort.csv")


def test_a_date_that_does_not_exist_and_a_table_without_ids(adni, tmp_path):
    adni_scan(adni, 1, "2020-13-45", "MPRAGE", 9)
    assert "date does not exist: 2020-13-45" in imported("adni", adni)[2]
    put(tmp_path / "adress/cc_meta_data.txt", "number;age\nS001;70")
    with pytest.raises(InputError, match="has no column ID"):
        alzray.import_cohort("adress", tmp_path / "adress", tmp_path / "other.csv")


@given(st.integers(0, 3), st.integers(0, 200), st.sampled_from(["", "-4", "1e30", "0.5", "x", "0000-01-01", '"', "\n"]))
def test_no_cell_of_adnis_tables_gives_another_error(tmp_path_factory, table, cell, text):
    tables = [
        "RID,PTID,EXAMDATE,DIAGNOSIS,DXOTHDEM\n1,002_S_0001,2020-01-15,3,1\n2,002_S_0002,2020-01-15,1,0",
        "RID,PTGENDER,PTDOB,PTDOBYY,PTEDUCAT\n1,1,05/1950,1950,12",
        "RID,GENOTYPE\n1,3/4",
        "RID,VISDATE,MMSCORE\n1,2020-01-20,28",
    ]
    cells = list(re.finditer(r"[^,\n]+", tables[table]))
    changed = cells[cell % len(cells)]
    tables[table] = tables[table][: changed.start()] + text + tables[table][changed.end() :]
    folder = tmp_path_factory.mktemp("fuzz")
    for number, content in enumerate(tables):
        put(folder / f"download/{number}.csv", content)
    with suppress(InputError):
        summary = alzray.import_cohort("adni", folder / "download", folder / "cohort.csv").summary
        assert "of 2 subjects" in summary or "Left out" in summary
