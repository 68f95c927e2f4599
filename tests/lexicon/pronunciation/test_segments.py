"""The IPA's segments, and letters that look like punctuation or like another letter's capital."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonotrellis import Lexicon, score
from phonotrellis.lexicon.pronunciation.g2p import G2p
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.text.normalising import normalise

GLOTTAL = Spelling({"'": "ʔ", ":": "ː", "^!": "ǃ", "T": "ʈ", "t": "t", "-": ""})


@pytest.mark.parametrize(
    "phones",
    [
        *("t͡ʃ a˥˩", "tʰ aː", "k͡p á", "kʼ a", "t a kʼ", "t̪͡s̪ʼ ə̃́ː", "kʷʼ aː˧"),
        *("ǃ a", "a ᵑǃʰ a", "ŋ͡ǂ o", "ⁿd a ᵐb a", "a ʰt a", "m̩˧"),
        *("m a3", "n i3 h a o3", "m a²¹⁴", "m a55", "m p 3", "w ú 7 m e"),
    ],
)
def test_segments(phones):
    [word] = normalise(phones.replace(" ", ""))
    assert Spelling().pronounce(word) == tuple(unicodedata.normalize("NFC", phones).split())


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("maŋ˥˩tan˧", "m a˥˩ ŋ t a˧ n"),
        ("zhong1", "z h o1 ŋ"),
        ("ˈchʰa", "tʃʰ a"),
        ("hmoob", "h m o o˥"),
        ("it's", "i t s"),
        ("kw'aw'a", "kʼ w a w a"),
        ("ni3=na", "n i3 n a"),
        ("1=1", "1 = 1"),
    ],
)
def test_tones_and_modifiers_find_their_segments(word, phones):
    spelling = Spelling({"ng": "ŋ", "ch": "tʃ", "b$": "˥"})
    assert spelling.pronounce(word) == tuple(phones.split())


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("takʃǃʰːⁿ˥˩\u0301\u0303\u0361"))
def test_no_letter_is_lost_and_no_mark_stands_alone(rest):
    word = unicodedata.normalize("NFD", f"ta{rest}")
    phones = Spelling().pronounce(word)
    assert set(unicodedata.normalize("NFD", "".join(phones))) >= set(word) - set("\u0301\u0303͡")
    assert all(any(letter in "takʃǃáãḱ" for letter in phone) for phone in _decomposed(phones))


def _decomposed(phones):
    return [unicodedata.normalize("NFD", phone) for phone in phones]


def test_a_segment_that_a_model_lacks_is_said_by_its_nearest():
    phones = ["t", "tʰ", "ʃ", "k", "a˥", "a˧˩", "aː˥", "o"]
    guesses = G2p(spelling=Spelling().to_arrays()).guess(["t͡ʃa˩kʼóxaː˩"], Lexicon(), phones)
    assert [said.phones for [said] in guesses.values()] == [("t", "ʃ", "a˧˩", "k", "o", "aː˥")]


def test_rules_saved_in_format_1_spell_with_that_format_s_phones():
    old = Spelling.from_arrays({"rules": Spelling({"ng": "ŋ"}).to_arrays()["rules"]})
    for spelling in old, Spelling.from_arrays(old.to_arrays()):
        assert " ".join(spelling.pronounce("t͡ʃʰệng˥kʼa3")) == "t͡ ʃ ʰ ê ◌̣ ŋ ˥ k a 3"


def test_a_dictionary_keeps_the_letters_of_its_rules():
    text, words = "“ʼAa, ta: !xoo! naTa na-ta.” :", ["'aa", "ta:", "!xoo", "naTa", "na", "ta"]
    empty = Lexicon(letters=GLOTTAL.letters)
    assert normalise(text, empty) == words
    guesses = G2p(spelling=GLOTTAL.to_arrays()).guess(words, empty)
    stored = Lexicon.from_arrays(empty.updated(guesses).to_arrays())
    assert list(stored) == words and stored["naTa"][0].phones == ("n", "a", "ʈ", "a")
    assert normalise("Ta mi: ’o", stored.updated({"x": "x"})) == ["Ta", "mi:", "'o"]


def test_capitals_that_tell_a_dictionary_s_words_apart_are_letters(write):
    lexicon = Lexicon.read(write("naTa n a ʈ a\nnata n a t a\nPaTa p a ʈ a\ntan t a n"))
    assert normalise("NaTa nata, paTa. Tan", lexicon) == ["naTa", "nata", "paTa", "tan"]
    assert Lexicon.read(write(lexicon.to_text())) == lexicon == Lexicon(lexicon)
    assert score(["naTa nata"], ["nata nata"], lexicon=lexicon).wer == 0.5


def test_other_capitals_are_not():
    entries = {"US": "Y UW EH S", "us": "AH S", "Polish": "P OW", "polish": "P AA", "McCoy": "M"}
    assert list(Lexicon(entries)) == ["us", "polish", "mccoy"]
    entries = {f"w{number}": "W" for number in range(200)} | {"pH": "P IY", "ph": "F"}
    assert len(Lexicon(entries)["ph"]) == 2


def test_the_modifier_apostrophe_is_a_letter_that_finds_either_entry():
    assert normalise("takʼ ʼaa kʼa 'ta'") == ["takʼ", "ʼaa", "k'a", "ta"]
    assert normalise("dogsʼ tak’", {"dogs'", "takʼ"}) == ["dogs'", "takʼ"]
