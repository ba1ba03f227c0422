"""Recordings as phones, editors and pipes write them."""

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from alzray.audio.decoding import _blocks
from alzray.audio.read import read_recording
from alzray.audio.speech import speech_features
from alzray.audio.turns import read_turns
from alzray.basics.errors import BadFile
from alzray.synthetic.speech import synthetic_speech

SPEECH = synthetic_speech(0.5, 150, np.random.default_rng(0), seconds=6).astype(np.float32)
SECONDS = len(SPEECH) / 16_000


def encode(file, codec, rate=16_000, **options):
    with av.open(str(file), "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(SPEECH[None], format="fltp", layout="mono")
        frame.sample_rate = 16_000
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.m4a", "aac"),
        ("a.mp4", "aac"),
        ("a.aac", "aac"),
        ("a.webm", "libopus"),
        ("a.opus", "libopus"),
        ("a.wma", "wmav2"),
    ],
)
def test_phones_formats(tmp_path, name, codec):
    wave = read_recording(encode(tmp_path / name, codec))
    assert len(wave) / 16_000 == pytest.approx(SECONDS, abs=0.15) and wave.std() == pytest.approx(SPEECH.std(), rel=0.1)


def test_mp3s_are_whole_when_joined_or_without_a_length_and_refused_when_cut_off(tmp_path):
    first = encode(tmp_path / "first.mp3", "mp3").read_bytes()
    second = encode(tmp_path / "second.mp3", "mp3", rate=44_100, write_xing="0").read_bytes()
    for content, times in ((second, 1), (first + first, 2), (first + second + first, 3)):
        (tmp_path / "a.mp3").write_bytes(content)
        assert len(read_recording(tmp_path / "a.mp3")) / 16_000 == pytest.approx(times * SECONDS, abs=0.2 * times)
    (tmp_path / "a.mp3").write_bytes(first[: len(first) // 2])
    with pytest.raises(BadFile, match="cut off"):
        read_recording(tmp_path / "a.mp3")


def test_real_awkward_recordings_are_whole(data):
    for file in sorted((data / "awkward/audio").iterdir()):
        wave = read_recording(file)
        expected_s = {"antiphase_noise": 10, "piped_5s": 5}.get(file.stem, 30)
        assert len(wave) / 16_000 == pytest.approx(expected_s, abs=0.1) and wave.std() > 0.05, file


def test_a_playlist_opens_no_other_file(tmp_path):
    soundfile.write(tmp_path / "other.wav", SPEECH, 16_000)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(BadFile, match="not a readable recording"):
        read_recording(tmp_path / "a.m4a")


def test_polarity_an_offset_and_the_choice_of_a_channel(tmp_path):
    def read(samples, channel=None):
        soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
        return read_recording(tmp_path / "a.wav", channel)

    expected = read(SPEECH)
    np.testing.assert_allclose(read(np.c_[SPEECH, -SPEECH]), expected, atol=1e-6)
    np.testing.assert_allclose(read(np.c_[SPEECH[::-1], SPEECH], channel=2), expected, atol=1e-6)
    np.testing.assert_allclose(read(np.c_[SPEECH[::-1], SPEECH]), (expected + expected[::-1]) / 2, atol=1e-6)
    assert speech_features(read(SPEECH + 0.02)).summary == pytest.approx(
        speech_features(expected).summary, rel=0.01, abs=0.01
    )
    with pytest.raises(BadFile, match="no channel 2"):
        read(SPEECH, channel=2)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff"])
def test_a_plain_file_that_is_cut_off_is_excluded(tmp_path, name):
    soundfile.write(file := tmp_path / name, SPEECH, 16_000)
    file.write_bytes(file.read_bytes()[: len(SPEECH)])
    with pytest.raises(BadFile, match=f"cut off after {SECONDS / 2:.1f} of {SECONDS:.1f} s"):
        read_recording(file)


@pytest.mark.parametrize("placeholder", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_wav_that_states_no_length_is_read_whole(tmp_path, placeholder):
    soundfile.write(file := tmp_path / "a.wav", SPEECH, 16_000)
    content = file.read_bytes()
    file.write_bytes(content[:40] + placeholder.to_bytes(4, "little") + content[44:])
    assert len(read_recording(file)) == len(SPEECH)


def test_a_mostly_untimed_transcript_is_excluded(data):
    assert read_turns(data / "awkward/chat/several_bullets.cha").own_s.tolist() == [[1, 9]]
    with pytest.raises(BadFile, match="9 of PAR's 10 turns have no time marks"):
        read_turns(data / "awkward/chat/partly_timed.cha")


SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=3)


@given(st.lists(st.tuples(st.sampled_from(["PAR", "INV"]), SPANS), min_size=1, max_size=5))
def test_turns_are_the_seconds_in_which_the_participant_alone_speaks(tmp_path_factory, turns):
    lines, seconds = [], {"PAR": set(), "INV": set()}
    for who, spans in turns:
        lines.append(f"*{who}:\t" + " ".join(f"so \x15{start}000_{end}000\x15" for start, end in spans) + " .\n")
        seconds[who] |= {second for start, end in spans for second in range(start, end)}
    (file := tmp_path_factory.mktemp("turns") / "a.cha").write_text("".join(lines))
    try:
        found = read_turns(file).own_s.astype(int)
    except BadFile as error:
        assert not seconds["PAR"] - seconds["INV"] or "turns have no time marks" in str(error)
        return
    assert [second for start, end in found for second in range(start, end)] == sorted(seconds["PAR"] - seconds["INV"])


def test_frames_of_another_sample_format_lose_nothing():
    def frame(samples, kind):
        made = av.AudioFrame.from_ndarray(samples[None], kind, "mono")
        made.sample_rate = 16_000
        return made

    frames = [frame(np.full(100, 0.25, np.float32), "flt"), frame(np.full(50, 2**14, np.int16), "s16")]
    samples = np.concatenate([block[:, 0] for _, block in _blocks(iter(frames))])
    assert samples.tolist() == [0.25] * 100 + [0.5] * 50
