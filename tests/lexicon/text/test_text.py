import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonotrellis import PhonotrellisError
from phonotrellis.lexicon.text.normalising import fold, normalise, read_sentences, tokenise

KNOWN = {"a", "a.", "b", "b.", "in", "in.", "mr", "mr.", "a.m.", "'em", "'round", "round"}
KNOWN |= {"tén:", "tén", "jɛ̃", "well-known", "and/or", "[noise]", "-->", '"', "dogs'", "c++", "1"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('Please, call "Stella."', "please call stella"),
        ("<s> HELLO </s>", "hello"),
        ("<s>hello</s> <UNK>", "hello <unk>"),
        ("don’t DON'T don´t ‘quoted’", "don't don't don't quoted"),
        ("one—two--three...four,five/six - seven", "one two three four five six seven"),
        ("well-known _very_ new_york", "well known very new_york"),
        ("3.5, 1,000 10:30 $5 50% R&D.", "3.5 1,000 10:30 $5 50% r&d"),
        ("¿Qué? Straße İzmir ΟΔΟΣ", "qué straße izmir οδος"),
        ("नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("مَرْحَبًا، می\u200cروم؟", "مَرْحَبًا می\u200cروم"),
        ("你好，世界。 ＡＢＣ ﬁne", "你 好 世 界 abc fine"),
        ("soft\u00adly a\u00a0b\u200bc \u200fx", "softly a b c x"),
        ("... — 🙂", ""),
        ("-5, (−5) “–0.5” -$5 .5 -.5 $.50 x=-5 ±2", "-5 -5 -0.5 -$5 .5 -.5 $.50 x=-5 ±2"),
        (
            "3-5 3–5 5%-10% covid-19 (1)-2 --5 no.5 ...5 - 5",
            "3 5 3 5 5% 10% covid 19 1 2 5 no 5 5 5",
        ),
        ("1/2, 1⁄2 3/4-inch 1½ 24/7 km/h 2*3 2^3 5×3", "1/2 1/2 3/4 inch 1½ 24/7 km h 2*3 2^3 5×3"),
        ("C#, F♯m C++ AT&T #1 #tag # <5 >5 ~5 B♭", "c# f#m c++ at&t #1 tag <5 >5 ~5 b♭"),
        ("用C#写-5度3月-5月", "用 c# 写 -5 度 3 月 5 月"),
    ],
)
def test_words_without_a_dictionary(text, words):
    assert normalise(text) == words.split()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (unicodedata.normalize("NFD", "Tén: jɛ̃, (tén:) tén!"), "tén: jɛ̃ tén: tén"),
        ("Well-known, ill-known “and/or”", "well-known ill known and/or"),
        ("get ’em, 'round here, 'round'", "get 'em 'round here round"),
        ("[NOISE] --> \" C++, dogs'", "[noise] --> \" c++ dogs'"),
        ("Mr. Smith came at 9 a.m.", "mr. smith came at 9 a.m."),
        ("Come in. Give me a.", "come in give me a"),
        ('"Come in."', "come in"),
        ("a 5 in. nail", "a 5 in. nail"),
        ("A. B.", "a. b."),
        ("a.", "a."),
        ("a#, b -1.", "a# b -1"),
    ],
)
def test_an_entry_wins_over_punctuation_but_not_over_a_full_stop(text, words):
    assert normalise(text, KNOWN) == words.split()


@pytest.mark.parametrize(
    ("text", "known", "words"),
    [
        ("今天天气很好。", (), "今 天 天 气 很 好"),
        ("今天天气很好。", {"今天", "天气", "今"}, "今天 天气 很 好"),
        ("今天 天气 很 好", (), "今天 天气 很 好"),
        ("今天\u200b天气", (), "今天 天气"),
        ("打开WiFi和3个灯", (), "打 开 wifi 和 3 个 灯"),
        ("きょうはコーヒー", (), "きょ う は コー ヒー"),
        ("ไปเที่ยว", (), "ไป เที่ ย ว"),
        ("ไปเที่ยว", {"เที่ยว"}, "ไป เที่ยว"),
        ("วันนี้อากาศดีมากเลย ไปนะ", (), "วั น นี้ อา กา ศ ดี มา ก เล ย ไป นะ"),
        ("한국어 문장", (), "한국어 문장"),
    ],
)
def test_scripts_without_spaces_are_cut_unless_the_writer_has_cut_them(text, known, words):
    assert normalise(text, known) == words.split()


def test_tokens_keep_the_spelling_as_typed():
    assert tokenise("“Ill-known,” - Zoë") == [
        ("“Ill-", "ill"),
        ("known,”", "known"),
        ("Zoë", "zoë"),
    ]


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.text("好ょเกaBmİΣé1ʼ'’`.,-−–#$:<>s/\u0301\u00ad\u200b  ") | st.text(),
    st.sampled_from([(), KNOWN]),
)
def test_the_fast_path_agrees_and_every_word_is_folded(text, known):
    words = normalise(text, known)
    assert words == [word for _, word in tokenise(text, known)]
    assert all(word.split() == [word] == [fold(word)] for word in words)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text("aB12 .,-−#$%=/(<"))
def test_normalised_text_stays_as_it_is(text):
    words = normalise(text)
    assert normalise(" ".join(words)) == words


def test_sentences_from_a_windows_file(write):
    assert read_sentences(write("\ufeffOne, two.\r\n\r\n--\r\nThree")) == [
        ["one", "two"],
        ["three"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\n.\n", "no words"), ("\\data\\\n\\1-grams:\n", "--lm"), ("#JSGF V1.0;", "--grammar")],
)
def test_a_file_that_is_not_sentences_is_refused(write, text, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        read_sentences(write(text))


def test_normalising_needs_no_numpy():
    code = "import sys, phonotrellis.lexicon.text.normalising; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
