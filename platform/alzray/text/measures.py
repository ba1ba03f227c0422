"""Named measures of one person's language. None grows with the length of the text, and one that it lacks is NaN."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from alzray.text.transcript import Transcript, Utterance

_WINDOW_WORDS = 25
_LONGEST_ECHO_WORDS = 3
_LISTED_OTHERWISE = {"ja", "ko", "zh"}  # their lists are not of what we count as words
_LIST_CODES = {"no": "nb", "bs": "sh", "hr": "sh", "sr": "sh"}
_LEAST_ZIPF = 3.0  # once in a million words, where the lists end
_RARE_ZIPF = 4.5
_LEAST_TIMED_SHARE = 0.5  # of the words


def language_measures(transcript: Transcript) -> dict[str, float]:
    words, utterances = transcript.words, transcript.utterances
    lengths = [len(utterance.words) for utterance in utterances if utterance.words]
    per_100_words = 100 / len(words)
    marked = per_100_words if transcript.has_marks else np.nan
    return {
        "diversity": _share_of_distinct(words),
        "repeated_pairs": 1 - _share_of_distinct([" ".join(pair) for pair in itertools.pairwise(words)]),
        "echoes_per_100_words": _echoes(words) * per_100_words,
        "fillers_per_100_words": sum(utterance.fillers for utterance in utterances) * per_100_words,
        "retracings_per_100_words": sum(utterance.retracings for utterance in utterances) * marked,
        "pauses_per_100_words": sum(utterance.pauses for utterance in utterances) * marked,
        "utterance_words": float(np.mean(lengths)),
        "utterance_words_sd": float(np.std(lengths, ddof=1)) if len(lengths) > 1 else np.nan,
        "word_letters": float(np.mean([len(word) for word in words])),
        **_frequencies(words, transcript.language),
        **_timing(utterances, len(words)),
    }


def has_word_list(language: str | None) -> bool:
    import wordfreq

    return _list_code(language) in wordfreq.available_languages("small") and language not in _LISTED_OTHERWISE


def _list_code(language: str | None) -> str:
    return _LIST_CODES.get(str(language), str(language))


def _share_of_distinct(items: Sequence[str]) -> float:
    """The mean over all windows of one size (MATTR; Covington and McFall, 2010)."""
    starts = range(len(items) - _WINDOW_WORDS + 1)
    if not starts:
        return np.nan
    return float(np.mean([len(set(items[start : start + _WINDOW_WORDS])) for start in starts])) / _WINDOW_WORDS


def _echoes(words: Sequence[str]) -> int:
    """How often a word or a short phrase is said again at once."""
    count = 0
    for at in range(1, len(words)):
        sizes = range(1, min(at, _LONGEST_ECHO_WORDS) + 1)
        count += any(words[at - size : at] == words[at : at + size] for size in sizes)
    return count


def _frequencies(words: Sequence[str], language: str | None) -> dict[str, float]:
    """On the Zipf scale: the logarithm of a word's uses in a billion words."""
    import wordfreq

    if not has_word_list(language):
        return {"word_frequency": np.nan, "rare_word_share": np.nan}
    code = _list_code(language)
    zipf = np.array([wordfreq.zipf_frequency(word, code, "small", _LEAST_ZIPF) for word in words])
    return {"word_frequency": float(zipf.mean()), "rare_word_share": float((zipf < _RARE_ZIPF).mean())}


def _timing(utterances: Sequence[Utterance], words: int) -> dict[str, float]:
    """A gap counts only between two of the participant's own utterances."""
    timed = [utterance for utterance in utterances if utterance.spans_s]
    timed_words = sum(len(utterance.words) for utterance in timed)
    if timed_words < _LEAST_TIMED_SHARE * words:
        return {"words_per_minute": np.nan, "seconds_between_utterances": np.nan}
    spoken_s = sum(end - start for utterance in timed for start, end in utterance.spans_s)
    gaps_s = [
        max(0.0, later.spans_s[0][0] - earlier.spans_s[-1][1])
        for earlier, later in itertools.pairwise(utterances)
        if earlier.spans_s and later.spans_s and later.follows_own
    ]
    return {
        "words_per_minute": 60 * timed_words / spoken_s,
        "seconds_between_utterances": float(np.mean(gaps_s)) if gaps_s else np.nan,
    }
