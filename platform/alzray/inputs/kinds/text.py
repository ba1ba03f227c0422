"""The `text` input: the participant's words, measures of their language, and an encoder's embedding."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from alzray.basics.errors import BadFile, InputError
from alzray.basics.text import read_text
from alzray.cohort.visits import Form, Texts
from alzray.inputs.contract import MAIN, ComputedInput, Control, Input, Output, Raw
from alzray.inputs.kinds.recognised import (
    CHAT,
    DEFAULT_RECOGNISER,
    SHORTEST_DISTINCT_TEXT_BYTES,
    Language,
    RecognisedInput,
)
from alzray.inputs.kinds.speech import SpeechInput
from alzray.store.hub import TOKENIZER_FILES, files_of_model, model_folder
from alzray.store.place import Place
from alzray.tables.table import Table
from alzray.text.chat import chat_transcript, is_chat
from alzray.text.measures import has_word_list, language_measures
from alzray.text.transcript import MAX_TRANSCRIPT_BYTES, Transcript, plain_transcript

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.cohort.spec import CohortSpec

MEASURES, LENGTH, EMBEDDING = "measures", "length", "embedding"
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FILE_NAME = re.compile(r"[^\n]*[^\s.]\.[A-Za-z]\w{1,3}|\S*[/\\]\S*")
_PLAINLY_A_FILE = re.compile(r"(?i)(data:|s3://|\.?/)\S+|\S+\.(txt|cha|docx?|rtf|pdf|wav|mp3|m4a|flac)")
_MARKUP = ("{\\rtf", "<?xml", "<!doctype", "<html", "%pdf", "webvtt")
_ENDINGS_WITH_MORE_THAN_WORDS = (".srt", ".vtt", ".json", ".csv", ".tsv", ".textgrid")
_EXAMPLE = """@Begin
@Languages:\teng
*INV:\twhat do you see ? \x150_900\x15
*PAR:\t&-uh <the girl> [/] the girl is (.) reaching for a &+b biscuit . \x151000_5200\x15
*PAR:\tand her brother stands on a stool that's about to tip over . \x156000_9800\x15
*PAR:\tthe water runs over (be)cause mother is looking out of the window . \x1510500_15000\x15
@End
"""


class TextInput(ComputedInput):
    version = 5
    PLACES = {"column", "source", "weights", "recogniser", "recognised", "cells", "use_gpu"}
    NOT_IN_IDENTITY = ComputedInput.NOT_IN_IDENTITY | {"use_gpu"}
    NOT_IN_MODELS = {"recogniser"}
    SHORTEST_DISTINCT_BYTES = SHORTEST_DISTINCT_TEXT_BYTES

    column: str | None = None
    cells: Literal["files", "text"] | None = None  # what the column holds; `checked` sets it
    speaker: str = "PAR"
    language: Language | None = None
    source: str | None = None
    recogniser: str | None = None
    use_gpu: bool = False  # for the recogniser
    recognised: str | None = None  # the input that recognises `source`; `with_helpers` sets it
    embedding: Literal["none", "pretrained"] = "none"
    weights: str | None = None

    @model_validator(mode="after")
    def _uses_all_its_keys(self) -> Self:
        if bool(self.column) == bool(self.source):
            raise ValueError("give either `column`, with transcripts or their files, or `source`, a speech input.")
        if (self.recogniser or self.use_gpu) and not self.source:
            raise ValueError("`recogniser` and `use_gpu` are only used with `source`.")
        if self.source and (self.cells or self.speaker != "PAR"):
            raise ValueError("`cells` and `speaker` are only used with `column`. The speech input names its speaker.")
        if self.weights and self.embedding == "none":
            raise ValueError("`weights` is only used with `embedding: pretrained`.")
        return self

    def libraries(self) -> tuple[str, ...]:
        encoder = ("torch", "transformers") if self.embedding == "pretrained" else ()
        return ("pylangacq", "wordfreq", *encoder)

    def parts(self) -> dict[str, Form]:
        parts = {MAIN: Form.WORDS, MEASURES: Form.VECTOR, LENGTH: Form.VECTOR}
        if self.embedding == "pretrained":
            parts[EMBEDDING] = Form.VECTOR
        return parts

    # Where the text comes from

    def cohort_columns(self) -> list[str]:
        return [self.column] if self.column else []

    def file_columns(self) -> list[str]:
        return [] if self.cells == "text" else self.cohort_columns()

    def files(self, table: Table) -> list[tuple[Place, ...]] | None:
        if not self.file_columns():
            return None
        return [(file,) if file else () for file in table.files(str(self.column))]

    def texts(self, table: Table) -> list[str] | None:
        return list(table.text(str(self.column))) if self.cells == "text" else None

    def checked(self, cohort: Cohort, study: CohortSpec) -> Self:
        if self.column is None or self.cells:
            return self
        is_name = [bool(_FILE_NAME.fullmatch(cell)) for cell in cohort.table.text(self.column) if cell]
        return self.model_copy(update={"cells": "files" if 2 * sum(is_name) >= len(is_name) else "text"})

    @property
    def sources(self) -> tuple[str, ...]:
        source = self.recognised or self.source
        return (source,) if source else ()

    def source_kinds(self) -> tuple[str, ...]:
        return ("speech",)

    def source_problem(self, sources: Sequence[Input]) -> str:
        if self.source and "." in self.source:
            return f"give the speech input itself as the source, and not its part '{self.source}'."
        return ""

    def with_helpers(self, inputs: Mapping[str, Input]) -> tuple[Self, dict[str, Input]]:
        if self.source is None or self.recognised:
            return self, {}
        speech = inputs[self.source]
        assert isinstance(speech, SpeechInput)
        helper = RecognisedInput(
            kind="recognised",
            column=speech.column,
            transcript=speech.transcript,
            speaker=speech.speaker,
            channel=speech.channel,
            weights=self.recogniser or DEFAULT_RECOGNISER,
            language=self.language,
            use_gpu=self.use_gpu,
        )
        name = f"{self.source}:recognised"
        while inputs.get(name, helper) != helper:  # another text has the same source, and other settings
            name += "+"
        return self.model_copy(update={"recognised": name}), {name: helper}

    def with_weights(self) -> Self:
        if self.embedding == "none":
            return self
        name = self.weights or DEFAULT_ENCODER
        folder = model_folder(name, TOKENIZER_FILES)
        if not any(file for pattern in ("tokenizer.json", "vocab.*", "*.model") for file in folder.glob(pattern)):
            raise InputError(f"'{name}' has no tokenizer. Save one beside it, or name an encoder of text.")
        return self.with_weights_at(folder)

    def weight_files(self, folder: Path) -> list[Path]:
        return files_of_model(folder)

    # What is made of it

    def compute(self, raw: Raw) -> Output:
        transcript = self._transcript(raw)
        if not transcript.words:
            raise BadFile("the participant says no word in it")
        lines = transcript.as_lines()
        named = Output.of_named({MEASURES: language_measures(transcript), LENGTH: {"words": len(transcript.words)}})
        arrays = {MAIN: Texts.as_array(lines), **named.arrays}
        if self.weights_path:
            from alzray.text.embedding import embed_text

            arrays[EMBEDDING] = embed_text(lines.replace("\n", ". ") + ".", self.weights_path)[None]
        return Output(arrays, named.facts)

    def example_files(self, folder: Path) -> list[Path]:
        file = folder / "text.cha"
        file.write_text(_EXAMPLE.replace("*PAR", f"*{self.speaker}"), encoding="utf-8")
        return [file]

    def as_of(self, version: str) -> Self | None:
        # They differ only on faulty input: 3 took a file's name for words, and both misread CHAT that was pasted.
        return self if version in ("3", "4") else None

    def controls(self) -> list[Control]:
        return [Control(LENGTH, "the count of words alone")]

    def notes(self, cohort: Cohort) -> list[str]:
        notes = [f"the cells of '{self.column}' are read as {self.cells}"] if self.column else []
        if self.language and not has_word_list(self.language):
            notes.append(f"there is no list of word frequencies for the language '{self.language}'")
        if self.column and not self.language:
            notes.append("set `language` for the frequencies of words, unless the transcripts are CHAT")
        return notes

    def described(self) -> str:
        origin = f"recognised in {self.source}" if self.source else "from the transcripts"
        return (
            f"the participant's words, {origin}. Models weighed them by TF-IDF, "
            "with a vocabulary from their training subjects"
        )

    def _transcript(self, raw: Raw) -> Transcript:
        if raw.sources:
            text = raw.sources[0].output.facts[CHAT]
        elif raw.files:
            text = _read(raw.files[0])
        elif _PLAINLY_A_FILE.fullmatch(raw.text):
            raise BadFile(f"the cell names a file, but the column '{self.column}' is read as text. Put the words in it")
        else:
            text = raw.text
        if is_chat(text):
            return chat_transcript(text, self.speaker, self.language)
        return plain_transcript(text, self.language)


def _read(file: Path) -> str:
    try:
        text = read_text(file, MAX_TRANSCRIPT_BYTES)
    except InputError as error:
        raise BadFile(*error.problems) from None
    if "\0" in text or text.lstrip().lower().startswith(_MARKUP):
        raise BadFile("it is neither plain text nor CHAT. Save it as a .txt file")
    if file.suffix.lower() in _ENDINGS_WITH_MORE_THAN_WORDS:
        raise BadFile("its times and names would count as words. Save the participant's words alone as a .txt file")
    if file.suffix.lower() == ".cha" and not is_chat(text):
        raise BadFile("the transcript has no turn")
    return text
