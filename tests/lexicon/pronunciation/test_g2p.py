import random
import zlib

import pytest
from rapidfuzz.distance import Levenshtein

from phonotrellis import LetterToSound, Lexicon, PhonotrellisError
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.text import numerals

RULES = Spelling({"sh": "S", "x": "k s", "ce": "s e", "ci": "s i", "c": "k", "e$": ""})


def invented_words(seed, count):
    rng = random.Random(seed)
    syllables = [c + v for c in ["sh", *"xcstmnlk"] for v in "aeiou"]
    return ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(count)]


@pytest.fixture(scope="module")
def small():
    return LetterToSound.learn(Lexicon({w: [RULES.pronounce(w)] for w in invented_words(0, 100)}))


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("Don’t", "d o n t"),
        ("an\u0303o", "a ñ o"),
        ("jɛ̃", "j ɛ̃"),
        ("việt", "v i ệ t"),
        ("λόγος", "λ ό γ ο σ"),
        ("한국어", "ㅎ ㅏ ㄴ ㄱ ㅜ ㄱ ㅓ"),
        ("नमस्ते", "न अ म अ स त ए"),
        ("आम", "आ म"),
        ("ሰላም", "s a l aa m"),
        ("きょうラー", "k y o u r a a"),
        ("שָׁלוֹם", "ש ◌ָ ל ו ◌ֹ מ"),
        ("เม", "ม เ"),
        ("b٣", "b 3"),
        ("'-", ""),
        ("-1/2", "− 1 / 2"),
        ("c#", "c ♯"),
        ("a-1", "a 1"),
    ],
)
def test_letters_as_phones(word, phones):
    assert Spelling().pronounce(word) == tuple(phones.split())


def test_all_of_hangul_needs_forty_phones():
    spelling = Spelling()
    assert len({p for code in range(0xAC00, 0xD7A4) for p in spelling.pronounce(chr(code))}) == 40


def test_spelling_rules(write):
    rules = Spelling.read(write("\ufeff# Rules\r\nNG\tŋ\r\nng' = N\nh -\nx k s\n^k g\nɛ E\n' ʔ\n"))
    for spelling in rules, Spelling.from_arrays(rules.to_arrays()):
        assert spelling.pronounce("khang'ngaxk") == ("g", "a", "N", "ŋ", "a", "k", "s", "k")
        assert spelling.pronounce("ɛ'ɛ̃") == ("E", "ʔ", "ɛ̃")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("ng\n", ":1: 'ng' has no phones"), ("a b\na c", ":2: a second"), ("", "no rules")],
)
def test_unclear_rules_are_refused(write, text, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        Spelling.read(write(text))


@pytest.mark.parametrize(
    ("numeral", "words"),
    [
        ("0", "zero"),
        ("115", "one hundred fifteen"),
        ("2,000,041", "two million forty one"),
        ("1905", "nineteen oh five"),
        ("1990s", "nineteen nineties"),
        ("2001", "two thousand one"),
        ("007", "zero zero seven"),
        ("22nd", "twenty second"),
        ("3.14%", "three point one four percent"),
        ("$1.50", "one dollar fifty"),
        ("09:00", "nine o'clock"),
        ("mp3", "mp three"),
        ("4stars", "four stars"),
        ("-5", "minus five"),
        ("-$.5", "minus point five dollars"),
        ("x=-2²", "x equals minus two squared"),
        ("1/2", "one half"),
        ("3/4", "three quarters"),
        ("5/32nds", "five thirty seconds"),
        ("1⅔", "one and two thirds"),
        ("24/7", "twenty four seven"),
        ("1/2/2001", "one two two thousand one"),
        ("c#7", "c sharp seven"),
        ("#1", "number one"),
        ("c++", "c plus plus"),
        ("at&t", "at and t"),
        ("5¢", "five cents"),
    ],
)
def test_numerals(numeral, words):
    assert numerals.spoken(numeral) == words.split()


def test_a_hundred_words_teach_a_regular_spelling(small):
    words = invented_words(1, 200)
    guesses = small.pronounce_all(words)
    assert sum(guess == RULES.pronounce(w) for w, guess in zip(words, guesses, strict=True)) > 170
    assert guesses[:20] == [small.pronounce(word) for word in words[:20]]
    assert LetterToSound.from_arrays(small.to_arrays()).pronounce_all(words) == guesses


def test_unseen_letters_fall_back_on_similar_ones(small):
    assert small.pronounce_all(["MÁŁØ", "qa-zu"]) == [tuple("malo"), tuple("kasu")]
    assert small.pronounce_all(["日本", "", "a" * 1000]) == [(), (), ()]
    assert small.pronounce("7")


@pytest.mark.parametrize("entries", [{}, {"<sil>": "SIL"}, {"w": "D AH B AH L Y UW"}])
def test_a_lexicon_that_teaches_nothing_guesses_nothing(entries):
    model = LetterToSound.from_arrays(LetterToSound.learn(Lexicon(entries)).to_arrays())
    assert model.pronounce("word") == ()


def test_scripts_with_a_syllable_to_a_character():
    model = LetterToSound.learn(
        Lexicon({"中国": "zh o ng g u o", "中": "zh o ng", "国人": "g u o r e n"})
    )
    assert model.pronounce("国中") == ("g", "u", "o", "zh", "o", "ng")


def test_digits_outside_english():
    entries = {"ma1": "m a H", "ni3": "n i L", "mi3": "m i L", "1": "i", "3": "s a n"}
    guesses = LetterToSound.learn(Lexicon(entries)).pronounce_all(["na1", "31"])
    assert guesses == [("n", "a", "H"), ("s", "a", "n", "i")]


def test_damaged_arrays_are_refused_or_harmless(damaged):
    refused = 0
    for arrays in damaged(LetterToSound.learn(Lexicon({"one": "w a n", "no": "n o"})).to_arrays()):
        try:
            assert len(LetterToSound.from_arrays(arrays).pronounce_all(["neon", "1"])) == 2
        except PhonotrellisError:
            refused += 1
    assert refused > 100


def test_english_held_out(shared):
    english = Lexicon.read(shared / "corpora/cmudict.dict")
    held_out = {word for word in english if zlib.crc32(word.encode()) % 10 == 0}
    arrays = LetterToSound.learn({w: english[w] for w in english if w not in held_out}).to_arrays()
    assert sum(len(zlib.compress(array.tobytes())) for array in arrays.values()) < 1_500_000
    model, words = LetterToSound.from_arrays(arrays), sorted(held_out)
    errors = [
        min((Levenshtein.distance(guess, v.phones), len(v.phones)) for v in english[word])
        for word, guess in zip(words, model.pronounce_all(words), strict=True)
    ]
    assert sum(wrong > 0 for wrong, _ in errors) / len(words) < 0.30
    assert sum(wrong for wrong, _ in errors) / sum(length for _, length in errors) < 0.08
    guesses = [" ".join(phones) for phones in model.pronounce_all(["gub", "42", "xml"])]
    assert guesses == ["G AH B", "F AO R T IY T UW", "EH K S EH M EH L"]


def test_chinese_characters_are_spelt_by_their_mandarin_readings():
    assert Spelling().pronounce("中国安") == ("ZH", "ONG", "G", "UO", "AN")
    assert Spelling({"国": "k o k u"}).pronounce("中国") == ("ZH", "ONG", "k", "o", "k", "u")


@pytest.mark.parametrize(
    ("typed", "said"),
    [("-5", "minus five"), ("1/2", "one half"), ("C#", "c sharp"), (".5%", "point five percent")],
)
def test_the_built_in_model_says_signs(command, typed, said):
    def phones(text):
        lines = command("pronounce", "--", *text.split()).stdout.splitlines()
        return [phone for line in lines if "(" not in line for phone in line.split()[1:]]

    assert phones(typed) == phones(said) != []
