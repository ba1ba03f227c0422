"""Recognised words as a CHAT transcript."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import langcodes

from alzray.text.transcript import ends_sentence, is_filler, words_in

_LEAST_PAUSE_S = 0.5
_SOMEONE_ELSE = "*UNK:\twww ."  # CHAT's way to say that a stretch is not transcribed


@dataclass(frozen=True)
class TimedWord:
    text: str  # with its punctuation
    start_s: float
    end_s: float
    turn: int = 0  # it changes where someone else has spoken, if that is known


def as_chat(words: Sequence[TimedWord], language: str) -> str:
    """It has one speaker, PAR, and no `@Media` header."""
    code = langcodes.Language.get(language).to_alpha3()
    speakers = {"PAR": "Participant"}
    lines = []
    turn = words[0].turn
    for utterance in _utterances(words):
        if utterance[0].turn != turn:
            turn = utterance[0].turn
            speakers["UNK"] = "Unidentified"
            lines.append(_SOMEONE_ELSE)
        lines.append(_main_line(utterance, language))
    headers = [
        f"@Languages:\t{code}",
        "@Participants:\t" + ", ".join(f"{speaker} {role}" for speaker, role in speakers.items()),
        *(f"@ID:\t{code}|alzray|{speaker}|||||{role}|||" for speaker, role in speakers.items()),
        "@Comment:\tRecognised by Whisper, and not checked by a person.",
    ]
    return "\n".join(["@UTF8", "@Begin", *headers, *lines, "@End", ""])


def with_media(chat: str, name: str) -> str:
    """Names the recording that the time marks belong to."""
    return chat.replace("@Comment:", f"@Media:\t{' '.join(name.split())}, audio\n@Comment:", 1)


def _utterances(words: Sequence[TimedWord]) -> list[list[TimedWord]]:
    utterances = [[words[0]]]
    for word in words[1:]:
        last = utterances[-1][-1]
        if word.turn != last.turn or ends_sentence(last.text, word.text):  # no hesitation does, however long
            utterances.append([])
        utterances[-1].append(word)
    return utterances


def _main_line(utterance: Sequence[TimedWord], language: str) -> str:
    tokens = []
    last_end_s = utterance[0].start_s
    for word in utterance:
        pause_s = word.start_s - last_end_s
        if pause_s >= _LEAST_PAUSE_S:
            tokens.append(f"({pause_s:.1f})")
        tokens += [f"&-{said}" if is_filler(said, language) else said for said in words_in(word.text)]
        last_end_s = word.end_s
    terminator = "?" if "?" in utterance[-1].text else "."
    start_ms, end_ms = round(1000 * utterance[0].start_s), round(1000 * last_end_s)
    return f"*PAR:\t{' '.join(tokens)} {terminator} \x15{start_ms}_{max(end_ms, start_ms + 1)}\x15"
