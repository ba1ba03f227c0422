"""The `recognised` input: Whisper's transcript of a recording. A `text` input with a `source` adds one by itself."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import AfterValidator

from alzray.audio import SAMPLE_RATE
from alzray.cohort.visits import Form, Texts
from alzray.inputs.contract import MAIN, Output, Raw
from alzray.inputs.kinds.speech import RecordingInput
from alzray.text.transcript import language_code

CHAT = "chat"  # the fact that holds the transcript
DEFAULT_RECOGNISER = "openai/whisper-small"
SHORTEST_DISTINCT_TEXT_BYTES = 200  # two people can give the same short answer


def _as_language(name: str) -> str:
    code = language_code(name)
    if code is None:
        raise ValueError(f"'{name}' is not a language's code. Give one such as en, pt or zh.")
    return code


Language = Annotated[str, AfterValidator(_as_language)]


class RecognisedInput(RecordingInput):
    version = 4
    LEAST_SECONDS = 1.0
    SHORTEST_DISTINCT_BYTES = SHORTEST_DISTINCT_TEXT_BYTES
    PLACES = RecordingInput.PLACES | {"use_gpu"}
    NOT_IN_IDENTITY = RecordingInput.NOT_IN_IDENTITY | {"use_gpu"}

    weights: str = DEFAULT_RECOGNISER
    language: Language | None = None
    use_gpu: bool = False

    @property
    def uses_torch(self) -> bool:
        return self.use_gpu  # otherwise its workers would hold GPUs that they leave idle

    def libraries(self) -> tuple[str, ...]:
        return ("soundfile", "av", "soxr", "pylangacq", "torch", "faster-whisper", "ctranslate2")

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.WORDS}

    def as_of(self, version: str) -> Self | None:
        return self if version == "3" else None  # that one differs only on CHAT that was pasted or mistyped

    def with_weights(self) -> Self:
        from alzray.audio.whisper_weights import recogniser_folder

        return self.with_weights_at(recogniser_folder(self.weights))

    def compute(self, raw: Raw) -> Output:
        from alzray.audio.read import read_recording
        from alzray.audio.recognition import recognise
        from alzray.audio.turns import turns_in_recording
        from alzray.text.chat import chat_transcript
        from alzray.text.chat_writing import as_chat

        recording, *transcript = raw.files
        wave = read_recording(recording, self.channel)
        turns = None
        if transcript:
            turns = turns_in_recording(transcript[0], self.speaker, recording, len(wave) / SAMPLE_RATE)
        assert self.weights_path
        chat = as_chat(*recognise(wave, self.weights_path, self.language, turns, self.use_gpu))
        return Output({MAIN: Texts.as_array(chat_transcript(chat, "PAR", None).as_lines())}, {CHAT: chat})

    def described(self) -> str:
        return "Whisper's transcript of the recording, decoded greedily from what Silero VAD took for speech"
