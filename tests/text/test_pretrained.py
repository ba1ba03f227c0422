import json
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import alzray
from alzray import BadFile, InputError
from alzray.audio import recognition
from alzray.audio.recognition import recognise
from alzray.audio.turns import Turns
from alzray.audio.whisper_weights import recogniser_folder
from alzray.inputs.catalogue import parse_input, with_helpers
from alzray.predictor.bundle import _saved_input
from alzray.text.chat import chat_transcript
from alzray.text.embedding import embed_text
from alzray.text.transcript import words_in
from helpers import require_hub_model

RATE = 16_000


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A tiny BERT with random weights, saved in shards."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "boy", "girl"]
    BertTokenizer({token: at for at, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = BertConfig(vocab_size=len(tokens), max_position_embeddings=128, **sizes)
    BertModel(config).save_pretrained(folder, max_shard_size="9KB")
    return folder


@pytest.fixture(scope="module")
def whisper():
    require_hub_model("openai/whisper-tiny")
    return recogniser_folder("openai/whisper-tiny")


@pytest.fixture(scope="module")
def reading(data):
    return alzray.read_recording(data / "long-mp3/linda_johnson_01.mp3")[: 12 * RATE]


def with_weights(kind, folder):
    given = {"kind": kind, "column": "a", "embedding": "pretrained", "weights": str(folder)}
    return parse_input(given, "input").with_weights()


def said(words):
    return words_in(" ".join(word.text for word in words))


def test_every_part_of_a_long_text_counts_alike(encoder):
    assert with_weights("text", encoder).weights_path == encoder
    boys, girls = "boy " * 1200, "girl " * 1200
    halves = (embed_text(boys, encoder) + embed_text(girls, encoder)) / 2
    assert np.abs(halves - embed_text(boys, encoder)).max() > 0.1
    np.testing.assert_allclose(embed_text(boys + girls, encoder), halves, atol=1e-4)


@pytest.mark.parametrize("kind", ["text", "speech"])
def test_weights_that_cannot_be_loaded_are_refused_at_once(kind, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickle")
    with pytest.raises(InputError, match=r"has no model\.safetensors.*save_pretrained"):
        with_weights(kind, tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": "model-1.safetensors"}}))
    with pytest.raises(InputError, match=r"lacks model-1\.safetensors"):
        with_weights(kind, tmp_path)


def test_a_model_carries_an_encoder_without_what_lies_beside_it(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "run")
    (folder / "checkpoint-5").mkdir()
    for name in ("train.csv", "training_args.bin", "checkpoint-5/config.json"):
        (folder / name).touch()
    stored = _saved_input(with_weights("text", folder), tmp_path / "model", 0)
    carried = tmp_path / "model" / stored["weights"]
    assert {file.name for file in carried.rglob("*")} == {file.name for file in encoder.iterdir()}


def test_only_whisper_recognises(encoder):
    with pytest.raises(InputError, match="is not a Whisper model"):
        recogniser_folder(str(encoder))


def test_whisper_takes_a_gpu_only_when_asked_and_keeps_its_cache(whisper, monkeypatch):
    def recogniser(**keys):
        given = {"voice": {"kind": "speech", "column": "a"}, "said": {"kind": "text", "source": "voice", **keys}}
        inputs = with_helpers({name: parse_input(own, name) for name, own in given.items()})
        return inputs["said"], inputs["voice:recognised"].with_weights_at(whisper)

    usual, asked = recogniser(), recogniser(use_gpu=True)
    assert not usual[1].uses_torch and asked[1].uses_torch
    for first, second in zip(usual, asked, strict=True):
        assert (first.fingerprint(), first.identity()) == (second.fingerprint(), second.identity())

    monkeypatch.setattr(recognition, "default_device", lambda: torch.device("cuda", 1))
    monkeypatch.setattr(recognition, "_load_cublas", lambda: None)
    monkeypatch.setattr("faster_whisper.WhisperModel", lambda folder, *device, **settings: device)
    load = recognition.load_recogniser.__wrapped__
    assert (load(whisper, False), load(whisper, True)) == (("cpu", 0), ("cuda", 1))


def test_silence_and_noise_give_no_words_and_move_the_times(whisper, reading):
    noise = np.random.default_rng(0).normal(0, 0.003, 70 * RATE).astype(np.float32)
    hum = 0.05 * np.sin(np.arange(20 * RATE, dtype=np.float32) * 2 * np.pi * 100 / RATE)
    for no_speech in (noise, hum):
        with pytest.raises(BadFile, match="no speech"):
            recognise(no_speech, whisper, "en")
    alone, language = recognise(reading, whisper)
    assert language == "en" and len(alone) > 15
    padded, _ = recognise(np.concatenate([noise, reading, 0 * noise]) / 30, whisper, "en")
    assert len(set(said(padded)) ^ set(said(alone))) <= 4
    assert padded[0].start_s == pytest.approx(70 + alone[0].start_s, abs=0.5) and padded[-1].end_s < 82.5


def test_only_the_participants_turns_are_recognised(whisper, reading):
    words, _ = recognise(reading, whisper, "en", Turns(np.array([[1.0, 4.0], [8.0, 11.0]]), np.array([0.0, 5.0])))
    assert {word.turn for word in words} == {1, 2}
    assert not [word for word in words if 4.5 < (word.start_s + word.end_s) / 2 < 7.5]


@pytest.mark.parametrize(
    ("tokens", "loops"),
    [
        ([1, 2, *[7] * 30], True),
        ([1, *[2, 3, 4, 5, 6, 7] * 4, 9], True),
        ([1, 2, *[7] * 6, 3], False),
        ([token for noun in range(10, 30) for token in (1, 2, 3, noun, 4, 5)], False),
        ([], False),
    ],
)
def test_a_person_who_repeats_words_is_no_loop(tokens, loops):
    assert recognition._loops([SimpleNamespace(tokens=tokens)]) == loops


def test_a_window_that_loops_is_decoded_again(whisper, reading, monkeypatch):
    expected = said(recognise(reading, whisper, "en")[0])
    decoded = recognition._decoded

    def eager_to_repeat(model, wave, language, **options):
        return decoded(model, wave, language, **({"repetition_penalty": 0.2, "max_new_tokens": 100} | options))

    windows, _ = eager_to_repeat(recognition.load_recogniser(whisper, False), reading, "en")
    assert recognition._loops(windows[0])
    monkeypatch.setattr(recognition, "_decoded", eager_to_repeat)
    assert said(recognise(reading, whisper, "en")[0]) == expected


@pytest.mark.long
def test_a_window_with_more_tokens_than_whisper_gives_is_split(whisper, data, monkeypatch):
    reading = alzray.read_recording(data / "long-mp3/linda_johnson_01.mp3")[: 28 * RATE]
    expected = said(recognise(reading, whisper, "en")[0])
    monkeypatch.setattr(recognition, "_decoded", partial(recognition._decoded, max_new_tokens=80))  # it takes half
    assert len(said(recognise(reading, whisper, "en")[0])) < 0.8 * len(expected)
    monkeypatch.setattr(recognition, "_MOST_TOKENS", 36)
    assert len(said(recognise(reading, whisper, "en")[0])) == pytest.approx(len(expected), abs=4)


def test_transcribe_writes_chat_and_keeps_corrections(whisper, reading, tmp_path):
    alzray.write_wav(reading, tmp_path / "first.wav")
    (tmp_path / "broken.wav").write_text("no sound")
    arguments = ([tmp_path / "*.wav"], tmp_path / "out", {"recogniser": "openai/whisper-tiny", "language": "en"})
    problems = alzray.transcribe(*arguments)
    assert problems["first"] == "" and "not a readable" in problems["broken"]
    file = tmp_path / "out/first.cha"
    transcript = chat_transcript(file.read_text(), "PAR", None)
    assert len(transcript.words) > 15 and all(utterance.spans_s for utterance in transcript.utterances)
    assert alzray.transcribe(*arguments)["first"] == ""

    file.write_text(corrected := file.read_text().replace("*PAR:\t", "*PAR:\twell "))
    alzray.write_wav(reading[:80_000], tmp_path / "second.wav")
    problems = alzray.transcribe(*arguments)
    assert "has been changed since" in problems["first"] and problems["second"] == ""
    assert file.read_text() == corrected
