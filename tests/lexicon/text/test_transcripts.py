"""Tags and the readings of numerals."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonotrellis import Lexicon
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.text.normalising import read_sentences
from phonotrellis.lexicon.text.number_words import codes, languages_of
from phonotrellis.lexicon.text.readings import NOISE, readings
from phonotrellis.lexicon.text.transcripts import (
    Choice,
    TranscriptReader,
    is_tag,
    readings_of,
    spoken_words,
)


def said(text, known=(), **options):
    """Every reading of each token, in one list."""
    tokens = TranscriptReader(known, [text], **options).tokens(text)
    return [" ".join(way) for token in tokens for way in readings_of(token)]


@pytest.mark.parametrize(
    ("typed", "usual", "others"),
    [
        ("2007", "two thousand seven", "twenty oh seven|two thousand and seven"),
        ("137", "one hundred thirty seven", "one three seven|a hundred and thirty seven"),
        ("2500", "two thousand five hundred", "twenty five hundred|two five double oh"),
        ("9:30am", "nine thirty a m", "half past nine a m"),
        ("17:45", "seventeen forty five", "quarter to six|five forty five"),
        ("$3.50", "three dollars fifty", "three dollars and fifty cents|three fifty"),
        ("£2m", "two million pounds", "two million"),
        ("$5 million", "five million dollars", "million"),
        ("5km", "five kilometers", "five k"),
        ("1 kg", "one kilogram", "kilo"),
        ("80 km/h", "eighty kilometers per hour", "an hour"),
        ("0.5", "zero point five", "point five|oh point five"),
        ("1/2", "one half", "a half|one over two"),
        ("1/2/2001", "one two two thousand one", "the first of february two thousand one"),
        ("3-5", "three five", "three to"),
        ("May 5", "may five", "the fifth"),
        ("Richard III", "richard three", "the third"),
        ("in World War I", "in world war i", "one"),
    ],
)
def test_english_readings(typed, usual, others):
    assert spoken_words(TranscriptReader((), (), language="en").tokens(typed)) == usual.split()
    assert set(others.split("|")) <= set(said(typed, language="en"))


@pytest.mark.parametrize("text", ["Then I left. So I did", "I MIX A CD", "the mix is a km long"])
def test_ordinary_words_have_no_other_readings(text):
    assert said(text, language="en") == text.lower().replace(".", "").split()


def test_an_entry_is_the_only_reading():
    assert said("7 8", {"7"}, language="en") == ["7", "eight", "eighth", "the eighth"]


def test_the_other_words_tell_the_language():
    assert languages_of((), ["eins", "zwei", "drei", "und"]).codes[0] == "de"
    assert languages_of({"un", "mwana", "tres"}, ()).codes == ()
    ways = said("один два три 5€ 21")
    assert {f"пяти {NOISE}", "двадцать первого", NOISE} <= set(ways)  # It is not sure.


def test_in_an_unknown_language_numerals_are_noise_and_tones_are_not():
    assert said("ma3 7amut 12") == ["ma3", "7amut", NOISE]
    assert said("12", {"1", "2"}) == ["1 2", NOISE]
    assert said("a 7 b", Lexicon(letters=Spelling({"7": "ʔ"}).letters)) == ["a", "7", "b"]


def test_tags_keep_their_spelling_and_are_not_said():
    text = "So ([Laughs]), ((points  to 2 doors)) <s>xxx <unk> {LG} ++UM++ erm [um] Xxxy"
    pairs = TranscriptReader(Lexicon({"erm": "spn", "[um]": "a m"}), [text]).typed(text)
    tags = ["([Laughs]),", "((points to 2 doors))", "xxx", "<unk>", "{LG}", "++UM++", "erm"]
    assert [typed for typed, token in pairs if is_tag(token)] == tags
    assert spoken_words(token for _, token in pairs) == ["so", "[um]", "xxxy"]


def test_comments_stay_out_of_a_language_model_s_text(write):
    assert read_sentences(write("a [laughs] b ((points)) <unk>\n[noise]")) == [["a", "b", "<unk>"]]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("0129٣½²$£%.,:/-# kmsthIVX[]", max_size=24), st.sampled_from(["en", "ru", "zh", ""]))
def test_any_numeral_has_readings_made_of_words(text, language):
    reader = TranscriptReader((), [text], language=language)
    tokens = reader.tokens(text)
    assert tokens == [token for _, token in reader.typed(text)]
    for token in tokens:
        if isinstance(token, Choice) and token.word[0] != "[" and "xxx" not in token.word:
            assert token.readings and all(token.readings) and len(token.readings) <= 80
            assert all(way == (NOISE,) or way[0] != NOISE for way in token.readings)


def test_every_language_reads_numbers():
    for code in codes():
        for numeral in "0", "21", "1984", "-3", "2.5", "9:05", "1" + "0" * 14, "9" * 40:
            assert readings(numeral, code), (code, numeral)


def test_marks_for_unintelligible_speech_are_tags_only_on_their_own():
    text = "Xxx ba ??? ka (???) ***, (Inaudible) what??? f*** (maybe) taxxx %ignore%"
    tokens = TranscriptReader((), [text]).tokens(text)
    assert sum(map(is_tag, tokens)) == 6
    assert spoken_words(tokens) == ["ba", "ka", "what", "f", "maybe", "taxxx"]
