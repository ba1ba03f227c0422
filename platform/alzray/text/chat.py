"""What one speaker says in a CHAT transcript, without what the transcriber added."""

from __future__ import annotations

import re
from typing import Any

from alzray.basics.errors import BadFile, some
from alzray.text.transcript import NOT_WORDS, Transcript, Utterance, is_filler, language_code, words_in

_MAIN_LINE = re.compile(r"^\*\w+:", re.MULTILINE)
_INDENT_OF_A_TIER = re.compile(r"^[ \t]+(?=[*%]\w+:|@\w)", re.MULTILINE)  # as after pasting
_SPOILT_SPEAKER = re.compile(r"\*(?![^\s:]+:)|[A-Z]{3}:")  # pylangacq would drop the turn, or join it to the last
_VISIBLE_TIME_MARK = re.compile(r"(?<=\s)\u2022?(\d{1,10}_\d{1,10})\u2022?[ \t]*$", re.MULTILINE)
_SPACES_FOR_TAB = re.compile(r"^([*%@][^:\n]+:) *", re.MULTILINE)  # as an editor may leave them
_INDENT = re.compile(r"^ +", re.MULTILINE)
_TIME_MARK = re.compile(r"\x15(?:[^\x15]*\D)?(\d{1,10})_(\d{1,10})-?\x15")
_RETRACING = re.compile(r"\[/[/?-]*\]")
_CODE = re.compile(r"\[[^\[\]]*\]|\x15[^\x15]*\x15")
_REPEATED = re.compile(r"(?:<([^<>]*)>|(?<!\S)([^\s<>]+)) \[x (\d\d?)\]")  # an older way to write a repetition
_PAUSE = re.compile(r"\([\d:]*\.[.\d]*\)")
_MARKS_IN_WORDS = re.compile(r"[():^\u02c8\u02cc\u2191\u2193]|[@$].*")  # sounds left out, stress, kinds of word
_UNNAMED_LANGUAGE = "und"


def is_chat(text: str) -> bool:
    return bool(_MAIN_LINE.search(_with_usual_lines(text)))


def parse_chat(text: str) -> Any:
    import pylangacq

    text = _VISIBLE_TIME_MARK.sub("\x15\\1\x15", _with_usual_lines(text))
    for number, line in enumerate(text.split("\n"), start=1):
        if _SPOILT_SPEAKER.match(line):
            raise BadFile(f"line {number} should start with its speaker, written like *PAR:")
    text = _INDENT.sub("\t", _SPACES_FOR_TAB.sub("\\1\t", text))
    try:
        # Its warnings about the tiers of grammar would put participants' sentences into the logs.
        return pylangacq.CHAT.from_strs([text], strict=False, parallel=False, mor_tier=None, gra_tier=None)
    except BaseException as error:
        is_panic = type(error).__name__ == "PanicException"  # of its Rust code; it is no `Exception`
        if not (is_panic or isinstance(error, ValueError)):
            raise
        raise BadFile(f"not a CHAT transcript ({error})") from None


def _with_usual_lines(text: str) -> str:
    return _INDENT_OF_A_TIER.sub("", re.sub(r"\r\n?", "\n", text))


def time_marks_ms(line: str) -> list[tuple[int, int]]:
    """One utterance may have several."""
    return [(int(start), int(end)) for start, end in _TIME_MARK.findall(line)]


def chat_transcript(text: str, speaker: str, language: str | None) -> Transcript:
    """Of the headers, only the language is read, and only if none is given."""
    chat = parse_chat(text)
    if language is None:
        language = language_code(next(iter(chat.languages()), _UNNAMED_LANGUAGE))
    lines = [line for line in chat.utterances() if line.participant]
    utterances = []
    follows_own = False
    for line in lines:
        is_own = line.participant.upper() == speaker.upper()
        if is_own:
            utterances.append(_utterance(line.tiers[line.participant], language, follows_own))
        follows_own = is_own
    if not utterances:
        found = some(sorted({line.participant for line in lines}))
        raise BadFile(f"{speaker} has no turn. The speakers are {found}; set the input's `speaker`")
    return Transcript(utterances, language, has_marks=True)


def _utterance(line: str, language: str | None, follows_own: bool) -> Utterance:
    marks = [(start / 1000, end / 1000) for start, end in time_marks_ms(line)]
    retracings = len(_RETRACING.findall(line)) + sum(int(times) - 1 for *_, times in _REPEATED.findall(line))
    line = _REPEATED.sub(lambda found: f"{found[1] or found[2]} " * int(found[3]), line)
    line, pauses = _PAUSE.subn(" ", _CODE.sub(" ", line))
    words = []
    fillers = 0
    for token in line.replace("<", " ").replace(">", " ").split():
        if token.startswith(("&=", "&*", "&{", "&}", "&~", "0", "+")):  # events, other speakers, words never said
            continue
        if token.startswith("&"):
            if token.startswith("&-") or is_filler(token[1:], language):
                fillers += 1
            else:
                retracings += 1
            continue
        for word in words_in(_MARKS_IN_WORDS.sub("", token)):
            if is_filler(word, language):
                fillers += 1
            elif word not in NOT_WORDS:
                words.append(word)
    return Utterance(words, fillers, retracings, pauses, [mark for mark in marks if mark[0] < mark[1]], follows_own)
