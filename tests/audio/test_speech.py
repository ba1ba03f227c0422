import io
import re

import librosa
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from alzray.audio.pauses import Loudness, silence_excerpts, without_silent_ends
from alzray.audio.pitch import pitch_hz
from alzray.audio.read import read_recording, write_wav
from alzray.audio.spectrum import mfcc
from alzray.audio.speech import speech_features, windows
from alzray.audio.turns import read_turns, turns_in_recording
from alzray.basics.errors import BadFile, InputError
from alzray.inputs.contract import Raw
from alzray.inputs.kinds.speech import SpeechInput
from alzray.synthetic.speech import synthetic_speech
from helpers import require_hub_model

SPEECH = synthetic_speech(0.5, 150, np.random.default_rng(0), seconds=12)


def tone(hertz, seconds, rate=16_000):
    time = np.arange(int(seconds * rate)) / rate
    return sum(0.2 / k * np.sin(2 * np.pi * k * hertz * time) for k in (1, 2, 3)).astype(np.float32)


def encoded(wave, kind="WAV", subtype=None):
    stream = io.BytesIO()
    soundfile.write(stream, wave, 16_000, subtype, format=kind)
    return stream.getvalue()


@given(
    st.sampled_from([8000, 16_000, 22_050, 44_100, 48_000]),
    st.sampled_from([1, 2]),
    st.sampled_from(
        [("wav", "PCM_U8"), ("wav", "PCM_24"), ("wav", "FLOAT"), ("flac", "PCM_16"), ("ogg", None), ("mp3", None)]
    ),
)
def test_any_format_rate_and_channel_count_gives_the_same_sound(tmp_path_factory, rate, channels, kind):
    path = tmp_path_factory.mktemp("audio") / f"a.{kind[0]}"
    soundfile.write(path, np.tile(tone(200, 1, rate)[:, None], channels), rate, kind[1])
    wave = read_recording(path)
    most_lost = 64 if kind[0] == "ogg" else 2  # FFmpeg can drop half a block from a file of one page
    assert abs(len(wave) - 16_000) <= most_lost and np.corrcoef(wave[:15_000], tone(200, 1)[:15_000])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"not sound" * 99, "not a readable"),
        (encoded(np.zeros(32_000)), "silent"),
        (encoded(tone(200, 0.1)), "a length of 0.1 s"),
        (encoded(SPEECH, "FLAC")[:40_000], "cut off|not a readable"),
        (encoded(SPEECH * np.nan, "WAV", "FLOAT"), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_recording_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(BadFile, match=f"a.wav: .*({cause})"):
        read_recording(tmp_path / "a.wav")


def test_a_wave_that_is_too_loud_is_clipped(tmp_path):
    write_wav(np.array([-1.5, 0.0, 1.5]), tmp_path / "loud.wav")
    assert soundfile.read(tmp_path / "loud.wav", dtype="int16")[0].tolist() == [-32767, 0, 32767]


@pytest.mark.parametrize("count", [0, 41])
def test_more_coefficients_than_there_are_are_refused(count):
    with pytest.raises(InputError, match="from 1 to 40"):
        mfcc(np.ones(16_000), count)


def test_mfcc_equals_librosas():
    expected = librosa.feature.mfcc(y=SPEECH, sr=16_000, n_fft=512, hop_length=160, n_mels=40)
    np.testing.assert_allclose(mfcc(SPEECH), expected, atol=1e-3)
    np.testing.assert_allclose(speech_features(SPEECH).mfcc, expected, atol=1e-3)


def test_spectral_shape_and_harmonic_share_equal_librosas():
    wave = SPEECH[:150_000]
    ours, magnitude = speech_features(wave).summary, np.abs(librosa.stft(wave, n_fft=512, hop_length=160))
    for name in ("centroid", "bandwidth", "rolloff"):
        expected = getattr(librosa.feature, f"spectral_{name}")(S=magnitude, sr=16_000)
        assert ours[f"{name}_hz_mean"] == pytest.approx(expected.mean(), rel=1e-3)
    assert ours["flatness_mean"] == pytest.approx(librosa.feature.spectral_flatness(S=magnitude).mean(), rel=1e-3)
    harmonic = librosa.decompose.hpss(magnitude, kernel_size=17, mask=True)[0]
    assert ours["harmonic_share"] == pytest.approx((harmonic * magnitude**2).sum() / (magnitude**2).sum(), rel=1e-3)


@pytest.mark.parametrize("hertz", [70, 123, 220, 380])
def test_pitch(hertz):
    assert np.nanmedian(pitch_hz(tone(hertz, 1))) == pytest.approx(hertz, rel=0.01)


def test_noise_has_no_pitch_and_a_note_has_its_chroma():
    assert np.isnan(pitch_hz(np.random.default_rng(0).normal(size=16_000).astype(np.float32))).all()
    summary = speech_features(tone(880, 1)).summary
    assert max((name for name in summary if name.startswith("chroma")), key=summary.get) == "chroma_A"


def test_pauses_onsets_and_excerpts_of_silence():
    wave = np.tile(np.r_[tone(150, 1), np.zeros(12_000, dtype=np.float32)], 4)
    wave += np.random.default_rng(0).normal(0, 1e-3, len(wave))
    np.testing.assert_allclose(Loudness.of(wave).pauses()[:2], [[1, 1.75], [2.75, 3.5]], atol=0.03)
    summary = speech_features(wave).summary
    assert summary["pause_share"] == pytest.approx(3 / 7, abs=0.02) and 3 <= summary["onsets_per_s"] * 7 <= 8
    assert silence_excerpts(wave).shape == (5, 8000) and np.abs(silence_excerpts(wave)).max() < 0.01
    assert len(silence_excerpts(tone(150, 3))) == 0


def with_pauses(voice):
    return np.tile(np.r_[voice, np.zeros(16_000, dtype=np.float32)], 5)


@pytest.mark.parametrize("hum_hz", [60, 100, 120])
@pytest.mark.parametrize("hum_db", [-35, -20])
def test_a_hum_in_the_pauses_is_no_voice(hum_hz, hum_db):
    wave = with_pauses(tone(200, 1))
    summary = speech_features(wave + tone(hum_hz, 10) * 10 ** (hum_db / 20)).summary
    assert summary["pitch_p10_semitones"] == pytest.approx(12, abs=0.2)
    assert summary["voiced_share"] == pytest.approx(0.5, abs=0.03)


def test_a_vowel_that_fades_keeps_its_pitch():
    assert speech_features(tone(200, 3) * np.linspace(1, 0.25, 48_000)).summary["voiced_share"] > 0.97


@pytest.mark.parametrize("offset", [0, 1e-4])
def test_padding_does_not_hide_the_pauses(offset):
    wave = with_pauses(tone(200, 1)) + np.random.default_rng(0).normal(0, 0.016, 160_000).astype(np.float32)
    padded = np.r_[np.zeros(16_000, dtype=np.float32), wave] + np.float32(offset)
    assert speech_features(padded).summary["pause_share"] == pytest.approx(6 / 11, abs=0.03)


def test_quiet_speech_behind_a_noise_gate_is_no_pause():
    bursts = [np.r_[tone(150, 2) * 10 ** (level_db / 20), np.zeros(16_000)] for level_db in (0, -3, -18, 0, -18, -2)]
    wave = np.concatenate(bursts).astype(np.float32)
    assert speech_features(wave).summary["pause_share"] == pytest.approx(1 / 3, abs=0.02)
    assert not silence_excerpts(wave).any()


def test_a_quiet_speaker_beside_a_loud_one_is_no_silence():
    wave = with_pauses(np.r_[tone(120, 1), tone(200, 1) / 50])
    excerpts = silence_excerpts(wave + np.random.default_rng(0).normal(0, 1e-4, len(wave)).astype(np.float32))
    assert len(excerpts) == 8 and excerpts.std(axis=1).max() < 2e-4


def test_times_in_seconds_are_refused(tmp_path):
    (file := tmp_path / "a.csv").write_text("speaker,begin,end\nPAR,12.5,400.2\nPAR,420,880\n")
    with pytest.raises(BadFile, match="Give the times in milliseconds"):
        turns_in_recording(file, "PAR", tmp_path / "a.wav", 900)


@pytest.mark.parametrize(("between", "is_same_turn"), [("", True), (" \x153000_4000\x15", False), (" ", False)])
def test_a_turn_goes_on_through_the_participants_own_silence(tmp_path, between, is_same_turn):
    question = f"*INV:\tand ?{between}\n" if between else ""
    (file := tmp_path / "a.cha").write_text(f"*PAR:\tso . \x150_2000\x15\n{question}*PAR:\tno . \x156000_8000\x15\n")
    turns = read_turns(file)
    assert (turns.number_at(2.1) == turns.number_at(5.9)) == is_same_turn
    assert turns.number_at(2.1) == turns.number_at(1)


def test_windows_reach_the_end_of_a_long_recording_and_pad_a_short_one():
    series = np.arange(1000)[None]
    assert windows(series, 100, 3)[:, 0, [0, -1]].tolist() == [[0, 99], [450, 549], [900, 999]]
    assert windows(series[:, :3], 5, 3).tolist() == [[[0, 1, 2, 0, 1]]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "t.cha",
            (
                "@Begin\n*INV:\tgo on . \x150_3000\x15\n*PAR:\ta jar . \x153000_4000\x15\n*PAR:\tand\n\tmore . "
                "\x153900_5000\x15\n@End\n"
            ),
        ),
        ("t.csv", '"","speaker","begin","end"\n"1","INV",0,3000\n"2","PAR",3000,5000\n'),
    ],
)
def test_only_the_participants_turns_are_used(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    soundfile.write(tmp_path / "a.wav", np.r_[tone(100, 3), tone(200, 2)], 16_000)
    assert read_turns(tmp_path / name).own_s.tolist() == [[3, 5]]
    output = SpeechInput(kind="speech", column="c").compute(Raw([tmp_path / "a.wav", tmp_path / name]))
    assert output.arrays["main"][0, output.facts["names"].index("pitch_p10_semitones")] == pytest.approx(12, abs=0.1)
    with pytest.raises(BadFile, match="The speakers are INV, PAR"):
        read_turns(tmp_path / name, "CHI")


def test_every_reference_transcript_gives_its_marks_or_says_it_has_none(data):
    timed = 0
    for file in sorted((data / "chat").rglob("*.cha")):
        lines = re.sub(r"\n\t", " ", file.read_text(encoding="utf-8"))
        if marks := re.findall(r"^\*(\w+):.*\x15(\d+)_(\d+)\x15\s*$", lines, re.MULTILINE):
            timed += 1
            ends = [int(end) for speaker, _, end in marks if speaker == marks[0][0]]
            assert read_turns(file, marks[0][0]).own_s[-1, 1] == max(ends) / 1000
        else:
            with pytest.raises(BadFile, match="no time marks"):
                read_turns(file)
    assert timed >= 8


@pytest.mark.parametrize(("embedding", "width"), [("pretrained", 384), ("yamnet", 1024)])
def test_embeddings_tell_a_voice_from_a_tone(request, tmp_path, embedding, width):
    weights = (
        require_hub_model("openai/whisper-tiny") if width == 384 else str(request.getfixturevalue("data") / "yamnet")
    )
    spec, found = SpeechInput(kind="speech", column="c", embedding=embedding, weights=weights).with_weights(), []
    for wave in (SPEECH[:24_000], SPEECH[48_000:72_000], tone(440, 1.5)):
        soundfile.write(tmp_path / "a.wav", wave, 16_000)
        found.append(spec.compute(Raw([tmp_path / "a.wav"])).arrays["main"][0])
    assert len(found[0]) == width and np.linalg.norm(found[0] - found[1]) < np.linalg.norm(found[0] - found[2])


def pause_measures(folder, wave, *turns):
    room = np.random.default_rng(0).normal(0, 1e-3, len(wave))
    soundfile.write(folder / "a.wav", wave + room, 16_000)
    (folder / "a.csv").write_text("\n".join(["speaker,begin,end", *turns]))
    files = [folder / "a.wav", folder / "a.csv"] if turns else [folder / "a.wav"]
    output = SpeechInput(kind="speech", column="c").compute(Raw(files))
    measures = dict(zip(output.facts["names"], output.arrays["main"][0], strict=True))
    return [measures["pause_longest_s"], measures["pause_share"]]


@pytest.mark.parametrize(("before_s", "after_s"), [(0, 0), (8, 0), (3, 5)])
def test_a_recorder_that_runs_early_or_late_adds_no_pause(tmp_path, before_s, after_s):
    spoken = np.r_[tone(150, 2), np.zeros(16_000), tone(150, 2)]
    wave = np.pad(spoken, (16_000 * before_s, 16_000 * after_s))
    assert pause_measures(tmp_path, wave) == pytest.approx([1, 0.2], abs=0.03)


@pytest.mark.parametrize(
    ("between", "marked", "longest_s"),
    [(np.zeros(64_000), [], 4), (np.zeros(64_000), ["INV,3000,4000"], 0), (np.pad(tone(90, 2), 16_000), [], 0)],
    ids=["own silence", "a marked interviewer", "an unmarked one"],
)
def test_only_the_participants_own_silence_between_two_turns_is_a_pause(tmp_path, between, marked, longest_s):
    wave = np.r_[tone(150, 2), between, tone(150, 2)]
    found = pause_measures(tmp_path, wave, "PAR,0,2000", *marked, "PAR,6000,8000")
    assert found == pytest.approx([longest_s, longest_s / 8], abs=0.03)


def test_a_muted_interviewer_is_no_pause():
    room = np.random.default_rng(0).normal(0, 1e-3, 160_000)
    wave = np.r_[with_pauses(tone(150, 1)) + room, np.zeros(32_000), room]
    assert Loudness.of(wave).hold_only_background(np.array([[10, 12], [12, 14]])).tolist() == [False, True]


def test_a_vowel_that_fades_is_not_cut_off():
    wave = np.r_[tone(150, 2), tone(150, 3) * 0.3]
    assert len(without_silent_ends(wave)) == len(wave)
