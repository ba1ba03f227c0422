"""One person's words, and how plain text is cut into them."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass, field

import regex

MAX_TRANSCRIPT_BYTES = 20_000_000
# These scripts have no spaces, so each character counts as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(rf"(?V1)(?=\p{{L}}){_UNSPACED}\p{{M}}*|{_LETTER}+(?:['-]{_LETTER}+)*")
_SENTENCE_END = regex.compile(r"(?<!\d)\p{Sentence_Terminal}|\p{Sentence_Terminal}(?!\d)")
_STOP_OF_A_TITLE = r"(?<=\b(?:Mrs?|Ms|Dra?|Sra?|Prof|St))\."
_DOTS_OF_A_HESITATION = r"\.{2,}+(?!\s*\n|\s*(?!I\b)\p{Lu})"  # before a capital or a new line, a sentence trails off
_STOPS_WITHIN = regex.compile(f"{_STOP_OF_A_TITLE}|{_DOTS_OF_A_HESITATION}")
_REMARK = regex.compile(r"\[[^\[\]]*\]|(?<!\w)\([^()]*\)(?!\w)")  # such as [laughs] or (pause)
_MOST_LINES_TO_A_SENTENCE = 3  # with fewer full stops than that, the lines are not those of wrapped prose
NOT_WORDS = frozenset(["xxx", "yyy", "www", "xx", "yy"])  # how transcribers mark what they did not catch
_FILLERS = frozenset(["ah", "ahn", "eh", "ehm", "erm", "euh", "hm", "hmm", "mm", "uh", "uhm", "umm", "äh", "ähm", "éh"])
_FILLERS_OF = {"en": {"er", "um"}, "pt": {"hum"}}  # elsewhere, these are words


@dataclass(frozen=True)
class Utterance:
    """Its words are in lower case, and include those that were said again or taken back."""

    words: list[str]
    fillers: int = 0
    retracings: int = 0  # and broken-off words
    pauses: int = 0
    spans_s: list[tuple[float, float]] = field(default_factory=list)
    follows_own: bool = True  # nobody else spoke since the participant's last one


@dataclass(frozen=True)
class Transcript:
    utterances: list[Utterance]
    language: str | None  # such as "en"
    has_marks: bool = False  # whether its format can mark retracings and pauses

    @property
    def words(self) -> list[str]:
        return [word for utterance in self.utterances for word in utterance.words]

    def as_lines(self) -> str:
        return "\n".join(" ".join(utterance.words) for utterance in self.utterances if utterance.words)


def words_in(text: str) -> list[str]:
    return list(_WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")))


def is_filler(word: str, language: str | None) -> bool:
    return word in _FILLERS or word in _FILLERS_OF.get(language or "", ())


def ends_sentence(word: str, next_word: str) -> bool:
    both = _STOPS_WITHIN.sub("", unicodedata.normalize("NFKC", f"{word}\t{next_word}"))
    return bool(_SENTENCE_END.search(both.partition("\t")[0][-2:]))


def language_code(name: str) -> str | None:
    """The shortest code of a language, such as "pt" for "por" or "pt-BR". None if `name` is no such code."""
    import langcodes

    return langcodes.Language.get(name).language if langcodes.tag_is_valid(name) else None


def plain_transcript(text: str, language: str | None) -> Transcript:
    """Utterances end at full stops and their like. If the text has few, they also end with each line."""
    text = _REMARK.sub(" ", unicodedata.normalize("NFKC", text))
    text = _STOPS_WITHIN.sub(" ", text)
    sentences = _SENTENCE_END.split(text)
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES_TO_A_SENTENCE * (len(sentences) - 1):
        sentences = [sentence for line in lines for sentence in _SENTENCE_END.split(line)]
    utterances = []
    for sentence in sentences:
        said = [word for word in words_in(sentence) if word not in NOT_WORDS]
        if not said:
            continue
        words = [word for word in said if not is_filler(word, language)]
        utterances.append(Utterance(words, fillers=len(said) - len(words)))
    return Transcript(utterances, language)
