import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alzray import BadFile
from alzray.inputs.catalogue import parse_input
from alzray.inputs.contract import MAIN, Raw, named_numbers
from alzray.text.chat import chat_transcript
from alzray.text.chat_writing import TimedWord, as_chat, with_media
from alzray.text.measures import language_measures
from alzray.text.transcript import plain_transcript

TEXT = parse_input({"kind": "text", "column": "a"}, "text")


def chat(*lines):
    header = "@Begin\n@Languages:\teng\n@ID:\teng|Pitt|PAR|71;|female|ProbableAD||Participant|18||\n"
    return header + "\n".join(lines).replace("|", "\x15") + "\n@End\n"


def computed(file):
    output = TEXT.compute(Raw([file]))
    return output.arrays[MAIN].tobytes().decode(), named_numbers(output, TEXT.parts())


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("<the boy> [//] the girl [* s:r] falls . [+ gram]", "the boy the girl falls"),
        ("a stoo@u [: stool] [* p:n] tips (be)cause 0is no:: +...", "a stoo tips because no"),
        ("he &=laughs said &*INV:yeah xxx [= unclear] it +/.", "he said it"),
        ("+< ice+cream , Mary's merry-go-round [% points] !", "ice cream mary's merry-go-round"),
        ("no [x 3] <I see> [x 2] it .", "no no no i see i see it"),
        ("&-uh &um &+fr the (..) frog (1:30.5) .", "the frog"),
        ("[- zho] 我 要吃 .", "我 要 吃"),
    ],
)
@pytest.mark.filterwarnings("error")  # a warning would quote the sentence
def test_only_what_was_said_counts(line, words):
    text = chat("*INV:\ttell me .", f"*PAR:\t{line}", "%mor:\tn|secret", "*INV:\tgood .")
    assert chat_transcript(text, "PAR", None).as_lines() == words


def test_fillers_retracings_pauses_and_times_are_measured():
    text = chat(
        "*PAR:\t&-uh the [/] the (.) boy |0_2000|\n\t&+f falls um . |3000_4000|",
        "*PAR:\tshe laughs . |5000_6000|",
        "*INV:\tmore ? |6000_9000|",
        "*PAR:\tthat is all (..) really . |20000_22000|",
    )
    measures = language_measures(chat_transcript(text, "par", None))
    expected = {
        "fillers_per_100_words": 20,
        "retracings_per_100_words": 20,
        "pauses_per_100_words": 20,
        "echoes_per_100_words": 10,
        "utterance_words": 10 / 3,
        "words_per_minute": 100,
        "seconds_between_utterances": 1,
    }
    assert {name: measures[name] for name in expected} == pytest.approx(expected)
    assert 4.5 < measures["word_frequency"] < 7


def test_what_plain_text_cannot_show_is_a_gap_and_not_zero():
    measures = language_measures(plain_transcript("Um menino caiu. Ahn, ele chorou [risos] 2.5 horas", None))
    gaps = {"retracings_per_100_words", "pauses_per_100_words", "words_per_minute", "word_frequency", "diversity"}
    assert all(np.isnan(measures[name]) for name in gaps)
    assert (measures["utterance_words"], measures["fillers_per_100_words"]) == (4, 12.5)


def test_diversity_does_not_depend_on_length():
    words = [f"w{rank}" for rank in np.random.default_rng(0).zipf(1.3, 6000)]
    texts = [words, *(words[start : start + 60] for start in range(0, 6000, 60))]
    whole, *parts = (language_measures(plain_transcript(" ".join(own), None))["diversity"] for own in texts)
    assert len(set(words[:60])) / 60 > 2 * len(set(words)) / 6000
    assert np.mean(parts) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("लड़का गिर गया। माँ आई।", "लड़का गिर गया\nमाँ आई"),
        ("男孩掉了。妈妈来", "男 孩 掉 了\n妈 妈 来"),
        ("Cafe\u0301 isn\u2019t\nOPEN. Дым", "café isn't open\nдым"),
        ("no stops\nat all", "no stops\nat all"),
    ],
)
def test_words_in_any_script(text, lines):
    assert plain_transcript(text, None).as_lines() == lines


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_a_file_as_people_save_it_gives_the_same(encoding, tmp_path):
    text = chat("*PAR:\tthe café is\n\tclosed . |0_2000|", "*INV:\tyes .")
    (tmp_path / "clean.cha").write_text(text, "utf-8")
    (tmp_path / "saved.TXT").write_bytes(text.replace("\t", "    ").replace("\n", "\r\n").encode(encoding))
    assert computed(tmp_path / "clean.cha")[0] == "the café is closed"
    np.testing.assert_equal(computed(tmp_path / "saved.TXT"), computed(tmp_path / "clean.cha"))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.cha", chat("*CHI:\thello ."), "PAR has no turn. The speakers are CHI"),
        ("a.cha", chat(), "has no turn"),
        ("a.cha", chat("*PAR:\txxx &=coughs ."), "says no word"),
        ("a.cha", chat("*PAR:\t]"), "not a CHAT transcript"),
        ("a.txt", "... [silence]", "says no word"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nthe boy", "times and names would count as words"),
        ("a.rtf", "{\\rtf1 the boy}", "neither plain text nor CHAT"),
        ("a.docx", "PK\x03\x04\x00\x00word", "neither plain text nor CHAT"),
    ],
)
def test_an_unusable_file_is_excluded_with_its_reason(name, content, reason, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(BadFile, match=reason):
        computed(tmp_path / name)


@given(st.lists(st.sampled_from([*"ab <>[]/&-+=*:@().x0_|\n\t", "[x 2]", "*PAR:\t", "12"]), max_size=40))
def test_no_line_gives_another_error_or_a_mark_as_a_word(pieces):
    try:
        transcript = chat_transcript(chat("*PAR:\tso " + "".join(pieces)), "PAR", None)
    except BadFile:
        return
    assert all(word.replace("-", "").isalnum() for word in transcript.words)


def test_reference_transcripts_give_only_words(data):
    files = sorted((data / "chat").rglob("*.cha"))
    assert len(files) > 30
    for file in files:
        text = file.read_text("utf-8")
        speaker = text.split("\n*")[1].partition(":")[0]
        assert not set(chat_transcript(text, speaker, None).as_lines()) & set("&[]<>@+()*%=:_\x15"), file


def test_recognised_words_are_read_back_with_their_times():
    timed = [("Um,", 0, 0.4, 1), ("the", 0.4, 0.6, 1), ("boy?", 2, 2.5, 1), ("Falls.", 3, 4, 1), ("*So[x", 9, 10, 2)]
    text = with_media(as_chat([TimedWord(*word) for word in timed], "en"), "first\nvisit")
    assert "*PAR:\t&-um the (1.4) boy ? \x150_2500\x15\n" in text and "@Media:\tfirst visit, audio\n" in text
    transcript = chat_transcript(text, "PAR", None)
    assert (transcript.as_lines(), transcript.language) == ("the boy\nfalls\nso x", "en")
    assert language_measures(transcript)["seconds_between_utterances"] == 0.5


@pytest.mark.parametrize(
    ("language", "text"), [("fr", "c'est l'eau qu'il n'a pas"), ("it", "c'è l'acqua"), ("no", "det er en")]
)
def test_common_words_are_not_rare_when_elided_or_listed_under_another_code(language, text):
    assert language_measures(plain_transcript(text, language))["rare_word_share"] == 0


def test_a_title_ends_no_sentence():
    assert plain_transcript("I see Mrs. Lee\nshe is washing\nit runs over", "en").as_lines().count("\n") == 2
    assert len(plain_transcript("I see Dr. Lee. She is washing.", "en").utterances) == 2


@pytest.mark.parametrize("hesitant_word", ["is", "is...", "is\u2026"])
def test_a_long_hesitation_in_recognised_speech_is_a_pause_and_slows_it(hesitant_word):
    timed = [("He", 0, 1), (hesitant_word, 1, 2), ("taking", 10, 11), ("one.", 11, 12)]
    measures = language_measures(chat_transcript(as_chat([TimedWord(*word) for word in timed], "en"), "PAR", None))
    assert (measures["pauses_per_100_words"], measures["words_per_minute"]) == (25, 20)


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("a boy\nis it a jar?\nhe falls\nshe washes\nit runs over", [2, 4, 2, 2, 3]),
        ("A boy is\ntaking one. She\nwashes up.", [5, 3]),
        ("He is... taking a\u2026 cookie. She washes.", [5, 2]),
        ("He is falling... The mother... I think washes. Yes.", [3, 5, 1]),
        ("He (pause) falls xxx down (laughs).", [3]),
    ],
)
def test_utterances_do_not_depend_on_the_typists_habits(text, lengths):
    assert [len(utterance.words) for utterance in plain_transcript(text, "en").utterances] == lengths


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r"),
        lambda text: "  " + text.replace("\n", "\n  "),
        lambda text: text.replace("\x15", "\u2022"),
        lambda text: text.replace("\x15", ""),
    ],
)
def test_chat_that_was_pasted_into_a_text_file_gives_the_same(saved, tmp_path):
    text = chat("*INV:\twhat else ? |0_900|", "*PAR:\tthe boy", "\tfalls . |1000_2500|", "*PAR:\tyes . |3000_3500|")
    (tmp_path / "clean.cha").write_text(text)
    (tmp_path / "pasted.txt").write_text(saved(text), encoding="utf-8", newline="")
    np.testing.assert_equal(computed(tmp_path / "pasted.txt"), computed(tmp_path / "clean.cha"))


@pytest.mark.parametrize("line", ["*PAR :\tthe girl .", "*PAR the girl .", "INV:\twhat else ?"])
def test_a_turn_whose_speaker_is_mistyped_is_named(line):
    with pytest.raises(BadFile, match="line 5 should start with its speaker"):
        chat_transcript(chat("*PAR:\tthe boy .", line), "PAR", None)
