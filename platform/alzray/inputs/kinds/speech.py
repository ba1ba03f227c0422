"""The `speech` input: features of a recording, from the participant's turns where those are known."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from alzray.audio import SAMPLE_RATE
from alzray.basics.errors import BadFile
from alzray.cohort.visits import Form
from alzray.display.blocks import Block
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, Control, FileInput, Output, Raw
from alzray.store.hub import files_of_model, model_folder
from alzray.store.place import Place
from alzray.tables.table import Table

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.inputs.items import Prepared

_EMBEDDED_CLIP_S = 30
_SHOWN_S = 10
_EXAMPLE_RATE = 18_000  # not the rate that we work at, so that the example is resampled too


class RecordingInput(FileInput):
    """A recording, and perhaps a second file that says when the participant speaks."""

    PLACES = {"column", "transcript", "weights"}

    transcript: str | None = None
    speaker: str = "PAR"
    channel: int | None = Field(None, ge=1)

    def cohort_columns(self) -> list[str]:
        return [self.column, self.transcript] if self.transcript else [self.column]

    def files(self, table: Table) -> list[tuple[Place, ...]]:
        recordings = super().files(table)
        if not self.transcript:
            return recordings
        pairs = zip(recordings, table.files(self.transcript), strict=True)
        return [(*recording, transcript) if recording and transcript else recording for recording, transcript in pairs]

    def done_without(self, table: Table) -> dict[str, np.ndarray]:
        if not self.transcript:
            return {}
        return {self.transcript: np.array([len(files) == 1 for files in self.files(table)])}


class SpeechInput(RecordingInput):
    version = 5
    ADDED_LATER = {"channel", "as_version_1"}

    as_version_1: bool = False  # for stored models; see `as_of`
    mfcc: int = Field(20, ge=1, le=40)
    window_s: float = Field(5.0, ge=0.25, le=600)
    max_windows: int = Field(24, ge=1)
    embedding: Literal["summary", "yamnet", "pretrained"] = "summary"
    weights: str | None = None  # YAMNet's folder or file; or a pretrained model's folder or name on the hub

    @model_validator(mode="after")
    def _has_the_weights_it_uses(self) -> Self:
        if self.embedding == "pretrained" and not self.weights:
            raise ValueError(
                "`embedding: pretrained` needs `weights`: a folder, or a name such as openai/whisper-tiny."
            )
        if self.embedding == "summary" and self.weights:
            raise ValueError("`weights` is only used with `embedding: pretrained` or `embedding: yamnet`.")
        return self

    def libraries(self) -> tuple[str, ...]:
        embedding = {"summary": (), "yamnet": ("torch",), "pretrained": ("torch", "transformers")}[self.embedding]
        return ("soundfile", "av", "soxr", "pylangacq", *embedding)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR, "frames": Form.SERIES, "silence": Form.VECTOR}

    def with_weights(self) -> Self:
        from alzray.audio.yamnet_weights import yamnet_weights

        if self.embedding == "yamnet":
            return self.with_weights_at(yamnet_weights(super().with_weights().weights_path))
        if self.embedding == "pretrained":
            return self.with_weights_at(model_folder(str(self.weights)))
        return self

    def weight_files(self, folder: Path) -> list[Path]:
        return files_of_model(folder)

    def compute(self, raw: Raw) -> Output:
        from alzray.audio.pauses import Loudness, silence_excerpts
        from alzray.audio.read import read_recording
        from alzray.audio.spectrum import FRAME_RATE
        from alzray.audio.speech import speech_features, windows

        recording = read_recording(raw.files[0], self.channel, keep_offset=self.as_version_1)
        excerpts = silence_excerpts(recording)
        wave = self._participant_only(recording, raw.files)
        background_db = None if self.as_version_1 else Loudness.of(recording).background_db
        features = speech_features(wave, self.mfcc, background_db=background_db, as_version_1=self.as_version_1)
        arrays = {"frames": windows(features.mfcc, round(self.window_s * FRAME_RATE), self.max_windows)}
        if self.embedding == "summary":
            names = list(features.summary)
            arrays[MAIN] = np.array([list(features.summary.values())], dtype=np.float32)
            silence = [list(speech_features(excerpt, self.mfcc).summary.values()) for excerpt in excerpts]
        else:
            names = []
            arrays[MAIN] = self._embedded(wave)[None]
            silence = [self._embedded(excerpt).tolist() for excerpt in excerpts]
        if silence:
            arrays["silence"] = np.array(silence, dtype=np.float32)
        return Output(arrays, {"names": names})

    def example_files(self, folder: Path) -> list[Path]:
        import soundfile

        from alzray.synthetic.speech import synthetic_speech

        wave = synthetic_speech(hesitancy=0.9, pitch_hz=150, generator=np.random.default_rng(0))
        file = folder / "speech.wav"
        soundfile.write(file, wave, _EXAMPLE_RATE)
        return [file]

    def for_example(self) -> Self:
        return self.model_copy(update={"channel": None})

    def as_of(self, version: str) -> Self | None:
        if version == "4":  # it differs only on CHAT that was pasted or mistyped
            return self
        return self.model_copy(update={"as_version_1": True}) if version == "1" else None

    def described_as_used(self, parts: Collection[str]) -> str:
        embeddings = {
            "summary": f"a summary of {self.mfcc} MFCCs, the spectrum, the pitch and the pauses",
            "yamnet": "YAMNet's mean embedding",
            "pretrained": "the mean embedding by a pretrained speech encoder",
        }
        windows = f"up to {self.max_windows} windows of" if self.max_windows > 1 else "the first"
        uses = {MAIN: embeddings[self.embedding], "frames": f"{self.mfcc} MFCCs in {windows} {self.window_s:g} s"}
        whose = "the participant's turns in a recording" if self.transcript else "a whole recording"
        used = joined([words for part, words in uses.items() if part in parts])
        return f"{whose} at 16 kHz, as {used}" if used else whose

    def controls(self) -> list[Control]:
        return [Control("silence", "the non-speech parts of the recordings alone")]

    def report_blocks(self, name: str, cohort: Cohort, prepared: Prepared) -> Iterator[Block]:
        from alzray.audio.read import read_recording
        from alzray.inputs.kinds.sound_figures import recordings_figure

        waves = {}
        for title, is_member in cohort.by_stratum().items():
            first_usable = np.flatnonzero(prepared.visits.has(name) & is_member)[0]
            files = [file.path for file in prepared.items[name][first_usable].files]
            waves[title] = self._participant_only(read_recording(files[0], self.channel), files)[
                : _SHOWN_S * SAMPLE_RATE
            ]
        title = f"A recording of {name} from each {cohort.target.stratum_word}"
        note = f"The first {_SHOWN_S} s of one visit each. The report holds no voice."
        yield Block(title, recordings_figure(waves, self.mfcc), note)

    def _participant_only(self, wave: np.ndarray, files: Sequence[Path]) -> np.ndarray:
        """From their first word to their last, with their own silences between."""
        from alzray.audio.pauses import without_silent_ends
        from alzray.audio.read import MIN_DURATION_S

        if len(files) > 1:
            wave = self._own_turns(wave, *files)
        if not self.as_version_1:
            wave = without_silent_ends(wave)
        if len(wave) < MIN_DURATION_S * SAMPLE_RATE:
            raise BadFile(f"{files[-1]}: the participant speaks for under {MIN_DURATION_S} s.")
        return wave

    def _own_turns(self, wave: np.ndarray, recording: Path, transcript: Path) -> np.ndarray:
        from alzray.audio.pauses import Loudness, cut
        from alzray.audio.turns import turns_in_recording

        turns = turns_in_recording(transcript, self.speaker, recording, len(wave) / SAMPLE_RATE)
        if self.as_version_1:
            return cut(wave, turns.own_s)
        gaps_s = turns.own_gaps_s()
        # A transcript may leave the interviewer out, so the sound must be silent too.
        silences_s = gaps_s[Loudness.of(wave).hold_only_background(gaps_s)]
        return cut(wave, np.sort(np.concatenate([turns.own_s, silences_s]), axis=0))

    def _embedded(self, wave: np.ndarray) -> np.ndarray:
        from alzray.audio.pretrained import embed
        from alzray.audio.speech import windows
        from alzray.audio.yamnet import load_yamnet

        clips = windows(wave, min(len(wave), _EMBEDDED_CLIP_S * SAMPLE_RATE), self.max_windows)
        weights = Path(str(self.weights))
        if self.embedding == "yamnet":
            return load_yamnet(weights).embeddings(clips).mean(axis=(0, 1))
        return embed(clips, weights).mean(axis=0)
