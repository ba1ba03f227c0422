import json

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray import InputError
from alzray.inputs.catalogue import parse_input, with_helpers
from alzray.registry.store import open_client
from helpers import command, people, require_hub_model, study_of

COMMON = ["the", "boy", "girl", "takes", "falls", "and", "mother", "water", "window", "is"]


def story(is_patient, rng):
    """Patients say "thing" where controls say "biscuit"."""
    words = [*rng.choice(COMMON, 50), *["thing" if is_patient else "biscuit"] * 3]
    return " ".join(rng.permutation(words)) + "."


def told(subjects=36):
    rng = np.random.default_rng(0)
    frame = people(subjects, visits=2)
    stories = [story(label == "AD", rng) for label in frame["dx"]]
    stories[:8] = [f"{own} Zebediah." for own in stories[:8]]  # eight visits, but four subjects
    return frame.assign(story=stories)


def text_study(frame, folder, **changes):
    models = {
        "words": {"family": "logistic", "inputs": ["story"]},
        "both": {"family": "extra_trees", "inputs": ["story", "story.measures"], "params": {"n_estimators": 10}},
    }
    inputs = {"story": {"kind": "text", "column": "story", "language": "en"}}
    return study_of(frame, folder, **({"name": "told", "inputs": inputs, "models": models} | changes))


def test_a_small_study_of_words_starts_no_ray(tmp_path):
    searched = {"words": {"family": "logistic", "inputs": ["story"], "trials": 3}}
    study = text_study(told(), tmp_path, name="told-quickly", models=searched)
    (tmp_path / "study.yaml").write_text(json.dumps(study, default=str))
    said = command("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert "Report:" in said and "Starting Ray" not in said


def test_a_study_of_cells_finds_the_word_and_keeps_no_name_or_sentence(home, tmp_path):
    frame = told()
    frame.loc[[10, 12], "story"] = "I don't know."
    frame.loc[14, "story"] = "[no answer]"
    result = alzray.run(text_study(frame, tmp_path), tmp_path / "out")
    assert result.metrics["models"]["words"]["auc"]["value"] > 0.95
    assert "length" in result.metrics["controls"]
    (reason,) = pd.read_csv(result.folder / "excluded.csv")["reason"]
    assert "16, column 'story': the participant says no word" in reason

    for table in ("words-importances", "words-coefficients"):
        top = pd.read_csv(result.folder / f"tables/{table}.csv")["column"][:2]
        assert set(top) == {"\u201cthing\u201d", "\u201cbiscuit\u201d"}
    assert "diversity" in set(pd.read_csv(result.folder / "tables/both-importances.csv")["column"])
    sentence = " ".join(frame["story"][20].split()[:6]).encode()
    for file in [*result.folder.rglob("*"), *(home / "artifacts").rglob("*.json")]:
        content = file.read_bytes().lower() if file.is_file() else b""
        assert b"zebediah" not in content and sentence not in content, file

    assert json.loads(open_client().get_model_version("told", "1").tags["holds_words"]) is True
    new = pd.DataFrame({"story": [story(True, np.random.default_rng(1)), "/etc/passwd", ""]})
    predicted = alzray.load_model("models:/told/1").predict(new)
    assert predicted["predicted"][0] == "AD" and predicted["problem"][2] == "the model's inputs are empty"
    assert "the cell names a file, but the column 'story' is read as text" in predicted["problem"][1]


def test_files_give_what_cells_give(tmp_path):
    frame = told(subjects=6)
    from_cells = alzray.features(text_study(frame, tmp_path))
    for row, text in enumerate(frame["story"]):
        (tmp_path / f"my story {row}.txt").write_text(text)
    from_files = alzray.features(text_study(frame.assign(story=[f"my story {row}.txt" for row in range(12)]), tmp_path))
    assert list(from_cells["story.words"]) == [54] * 8 + [53] * 4
    pd.testing.assert_frame_equal(from_cells, from_files)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_cell_may_hold_a_whole_long_chat_transcript(separator, tmp_path):
    turns = '*INV:\twell ?\n*PAR:\tone , "two" ; three .\n'
    frame = people(6, visits=1).assign(story=[turns * (1 + 400 * row) for row in range(6)])
    study = text_study(frame, tmp_path)
    frame.to_csv(study["cohort"], sep=separator, index=False)
    assert list(alzray.features(study)["story.words"]) == [3 + 1200 * row for row in range(6)]


def test_one_story_under_two_subjects_and_a_network_on_words_are_refused(tmp_path):
    frame = told()
    frame.loc[2, "story"] = frame["story"][0]
    with pytest.raises(InputError, match="stands under two subjects"):
        alzray.check(text_study(frame, tmp_path))
    with pytest.raises(InputError, match="story gives words"):
        alzray.check(text_study(told(), tmp_path, models={"net": {"family": "speech_cnn", "inputs": ["story"]}}))


def test_texts_of_one_recording_share_its_recognition_only_under_the_same_settings():
    given = {
        "voice": {"kind": "speech", "column": "wav"},
        "first": {"kind": "text", "source": "voice"},
        "second": {"kind": "text", "source": "voice", "embedding": "pretrained"},
        "third": {"kind": "text", "source": "voice", "language": "por"},
    }
    inputs = with_helpers({name: parse_input(own, name) for name, own in given.items()})
    assert inputs["first"].sources == inputs["second"].sources != inputs["third"].sources
    assert inputs[inputs["third"].sources[0]].language == "pt"


@pytest.mark.long
def test_a_registered_model_takes_a_raw_recording_with_its_weights_inside(engine, data, home, tmp_path):
    require_hub_model("openai/whisper-tiny")
    clips = pd.read_csv(data / "librispeech/manifest.csv").drop_duplicates("speaker").groupby("sex").head(4)
    frame = pd.DataFrame({"id": clips["speaker"], "dx": clips["sex"], "wav": [f"{at}.wav" for at in range(8)]})
    for path, name in zip(clips["path"], frame["wav"], strict=True):
        alzray.write_wav(alzray.read_recording(data / "librispeech" / path)[:192_000], tmp_path / name)
    recognised = {"kind": "text", "source": "voice", "recogniser": "openai/whisper-tiny", "language": "en"}
    study = study_of(
        frame,
        tmp_path,
        name="heard",
        label={"column": "dx", "classes": ["F", "M"]},
        inputs={"voice": {"kind": "speech", "column": "wav"}, "said": recognised},
        models={"words": {"family": "logistic", "inputs": ["said", "said.measures"]}},
        evaluation={"test": {"fraction": 0.25}, "inner_folds": 2},
    )
    result = alzray.run(study, tmp_path / "out")
    held_out = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'").iloc[0]
    model = alzray.load_model("models:/heard/1")
    assert model.columns == ["wav"] and not model.inputs["voice:recognised"].weights_path.is_relative_to(
        home / "recognisers"
    )
    predicted = model.predict(frame.assign(wav=[tmp_path / name for name in frame["wav"]])).set_index("subject")
    assert predicted.loc[str(held_out["subject"]), "p_M"] == pytest.approx(held_out["p_M"], abs=1e-4)
