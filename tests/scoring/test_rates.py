import itertools
import json
import math
import random
import re
import shutil
import subprocess

import jiwer
import pytest
from rapidfuzz.distance import Levenshtein

from phonotrellis import (
    Lexicon,
    Phone,
    PhonotrellisError,
    Result,
    Word,
    compare,
    score,
    write_results,
)
from phonotrellis.scoring.choices import _closest_reading, cost, readings
from phonotrellis.scoring.edits import pieces

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")


def counts(result):
    return result.words, result.substitutions, result.deletions, result.insertions


def noisy(seed, sentences=200, rate=0.3):
    chance = random.Random(seed)
    words = ["".join(chance.choices("abcdé", k=chance.randint(1, 4))) for _ in range(40)]
    said = [chance.choices(words, k=chance.randint(1, 15)) for _ in range(sentences)]
    heard = [
        [
            new
            for word in each
            for new in (
                chance.choices(words, k=chance.randrange(3)) if chance.random() < rate else [word]
            )
        ]
        for each in said
    ]
    return list(map(" ".join, said)), list(map(" ".join, heard))


def test_rates_are_pooled():
    assert counts(score(["", "a b"], ["x", "a b"])) == (2, 0, 0, 1)
    assert score(["a b c d", "e"], ["a b c x", "y"]).wer == 0.4
    assert score(["a"], ["x y z"]).wer == 3
    assert score([""], ["x"]).wer == 1
    assert score(["a", "b"], ["a", "c"]).ser == 0.5


@pytest.mark.parametrize("seed", range(5))
def test_totals_agree_with_jiwer(seed):
    said, heard = noisy(seed)
    ours, theirs = score(said, heard), jiwer.process_words(said, heard)
    assert counts(ours)[1:] == (theirs.substitutions, theirs.deletions, theirs.insertions)
    assert ours.wer == pytest.approx(theirs.wer)
    assert ours.cer == pytest.approx(jiwer.cer(said, heard))
    assert sum(count for *_, count in ours.confusions) == ours.errors
    for each in ours.utterances:
        assert [said for said, _ in each.alignment if said] == each.reference
        assert [heard for _, heard in each.alignment if heard] == each.hypothesis
        assert sum(said != heard for said, heard in each.alignment) == each.errors


@needs_sclite
@pytest.mark.parametrize("name", ["tests", "test.turkish", "test.ukranian"])
def test_totals_agree_with_sclite(shared, name):
    files = [shared / f"formats/sclite/{name}.{side}" for side in ("ref", "hyp")]
    options = ["-i", "spu_id", "-s", "-e", "utf-8", "-o", "rsum", "stdout"]
    command = ["sctk", "sclite", "-r", files[0], "-h", files[1], *options]
    row = re.search(r"\| Sum .*", subprocess.check_output(command, text=True))[0]
    sentences, words, *_, errors, wrong = map(int, re.findall(r"\d+", row))
    ours = score(*files, exact=True)
    assert (ours.sentences, ours.words, ours.errors) == (sentences, words, errors)
    assert ours.wrong_sentences == wrong


def test_one_normaliser():
    said, heard = ['Please, don’t call "Stella."'], ["PLEASE DON'T call stella"]
    assert score(said, heard).wer == 0
    assert score(said, heard, exact=True).wer == 0.75


def test_results_and_mappings():
    results = [
        Result((Word("b", 0, 1),), path="x/2.wav", name="2"),
        Result(path="x/1.wav", name="1"),
    ]
    assert counts(score(["b", "a"], results)) == (2, 0, 1, 0)
    assert counts(score({"1": "a", "2": "b"}, results)) == (2, 0, 1, 0)
    assert counts(score({"1.wav": "a", "2.wav": "b"}, iter(results))) == (2, 0, 1, 0)
    assert score({"1": "a", "2": "b"}, [*results, Result(error="a bad row")]).errors == 1
    with pytest.raises(PhonotrellisError, match="1 references but 2 hypotheses"):
        score(["a"], results)
    with pytest.raises(PhonotrellisError, match="put them in lists"):
        score("a b", "a c")


def test_missing_and_extra_are_said(caplog):
    result = score({"u1": "a b", "u2": "c"}, {"u2": "c", "u3": "d"})
    assert (counts(result), result.missing, result.extra) == ((3, 0, 2, 0), ("u1",), ("u3",))
    assert "counted as deletions: 1 (u1)" in caplog.text
    assert "not counted: 1 (u3)" in caplog.text


def test_speakers_confusions_and_alignment():
    said = {"ann-1": "a gun", "ann-2": "the gun", "bob-1": "語 is it"}
    result = score(said, {"ann-1": "a gub", "ann-2": "the gub", "bob-1": "is it so"})
    assert {name: each.wer for name, each in result.speakers.items()} == {"ann": 0.5, "bob": 2 / 3}
    assert result.confusions == [("gun", "gub", 2), ("語", None, 1), (None, "so", 1)]
    assert str(result.utterances[2]).split("\n") == [
        "bob-1",
        "ref: 語 is it **",
        "hyp: ** is it so",
        "     D        I",
    ]
    assert json.loads(json.dumps(result.to_dict()))["speakers"]["ann"]["words"] == 4


LEXICON = Lexicon({"gun": "G AH N", "gub": "G AH B", "a": ["AH", "EY"], "b": "B IY"})


def test_phone_error_rate_through_a_dictionary(caplog):
    result = score(["a gun", "zed"], ["a gub", "zed"], lexicon=LEXICON)
    assert (result.wer, result.per) == (1 / 3, 1 / 5)
    assert "1 (zed)" in caplog.text
    assert score(["a"], ["a"]).per is None


def test_phones_are_scored_against_the_nearest_pronunciation():
    for options in {"phones": True}, {}:
        result = score(["A gun."], ["EY G AH B"], lexicon=LEXICON, **options)
        assert (result.unit, result.per) == ("phone", 1 / 4)
    assert score(["b"], ["B"], lexicon=LEXICON).unit == "word"
    assert score(["a " * 60], ["EY AH " * 30], lexicon=LEXICON).per == 0


def test_sampa_keeps_its_case_and_symbols():
    assert counts(score(["I i: @ 6 {"], ["i i: @ 6 {"], phones=True)) == (5, 1, 0, 0)


@pytest.mark.parametrize("seed", range(50))
def test_the_nearest_reading_equals_enumeration(seed):
    chance = random.Random(seed)

    def tokens(most):
        return chance.choices("abc", k=chance.randint(0, most))

    slots = [[tokens(3) for _ in range(chance.randint(1, 3))] for _ in range(chance.randint(1, 5))]
    heard, ways = tokens(9), readings(slots)
    chosen = _closest_reading(slots, heard)
    assert chosen in ways
    assert cost(chosen, heard) == min(cost(way, heard) for way in ways)


def test_the_interval_matches_theory():
    low, high = score(["a"] * 2000, ["a"] * 1600 + ["b"] * 400).interval
    margin = 1.96 * math.sqrt(0.2 * 0.8 / 2000)
    assert (low, high) == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.0015)
    said, heard = noisy(0)
    assert score(said, heard).interval == score(said[::-1], heard[::-1]).interval


def test_the_paired_test_equals_enumeration():
    changes = [2, 1, 1, 3, -1, 1, 0, -2, 2, 1]
    first, second = ["x " * (3 + change) for change in changes], ["x " * 3] * 10
    comparison = compare([""] * 10, first, second)
    totals = [sum(signed) for signed in itertools.product(*((c, -c) for c in changes))]
    exact = sum(abs(total) >= sum(changes) for total in totals) / len(totals)
    assert comparison.p_value == pytest.approx(exact, abs=0.015)
    assert (comparison.better, comparison.worse) == (7, 2)
    assert "could be chance" in str(comparison)


def test_a_clear_difference_and_none():
    said, heard = noisy(1)
    comparison = compare(said, heard, said)
    assert comparison.interval[0] < comparison.difference < comparison.interval[1] < 0
    assert "second is better" in str(comparison)
    same = compare(said, heard, heard)
    assert (same.p_value, same.interval) == (1, (0, 0))


def test_scripts_without_spaces_are_scored_by_character_however_they_were_cut():
    result = score(["今天天气很好"], ["今天 天气 不 好"])
    assert (result.words, result.substitutions, result.errors) == (6, 1, 1)
    assert score(["今天 天气"], ["今天 天 气"], exact=True).words == 2


@pytest.mark.parametrize("lines", [True, False])
def test_no_spaces_count_between_chinese_characters(write, lines):
    result = score(write("今天天气很好\n", "said"), write("今天天汽很好\n", "heard"), lines=lines)
    assert result.cer == result.wer == pytest.approx(jiwer.cer("今天天气很好", "今天天汽很好"))
    assert score(["用 my phone 打"], ["用my fone打"]).cer == 2 / 10


@pytest.mark.parametrize("phones", [True, False])
def test_letters_against_words_give_the_letter_error_rate(phones):
    result = score(["Привет, мир!", "да"], ["п р и в е д м и р", "д а"], phones=phones)
    assert (result.unit, result.words, result.per, result.wer) == ("letter", 11, 1 / 11, 1 / 11)


def test_a_spelt_word_is_not_taken_for_letters(caplog):
    assert score(["usa"], ["u s a"]).unit == "word"
    assert "look like phones" in caplog.text
    assert score(["r u b o u t yes"], ["r u b o u t y e s"]).unit == "word"


def test_phones_are_never_scored_against_words():
    words, phones = ["gun gub gun"] * 3, ["G AH N G AH B G AH N"] * 3
    for options in {"phones": True}, {}:
        with pytest.raises(PhonotrellisError, match=r"look like phones.*--lexicon"):
            score(words, phones, **options)
        with pytest.raises(PhonotrellisError, match="not phones of the dictionary"):
            score(words, [each.lower() for each in phones], lexicon=LEXICON, **options)
        with pytest.raises(PhonotrellisError, match="references look like phones"):
            score(phones, words, **options)
    assert score(words, phones, exact=True).unit == "word"


def test_the_phones_of_tiers_and_results_are_used(tmp_path):
    def said(*symbols):
        phones = [Phone(symbol, n / 10, (n + 1) / 10) for n, symbol in enumerate(symbols)]
        words = Word("gun", 0, 0.3, phones=phones[:3]), Word("gub", 0.3, 0.6, phones=phones[3:])
        return Result(words, 0.6, name="x")

    write_results([said("G", "AH", "N", "G", "AH", "B")], "textgrid", tmp_path / "said")
    heard = [said("G", "AH", "N", "G", "IY", "B")]
    write_results(heard, "phone-ctm", tmp_path / "heard.ctm")
    assert score(tmp_path / "said", heard).wer == 0
    assert score(tmp_path / "said", heard, phones=True).per == 1 / 6
    assert score(tmp_path / "said", tmp_path / "heard.ctm").per == 1 / 6
    assert score(tmp_path / "heard.ctm", tmp_path / "said").per == 1 / 6


@pytest.mark.parametrize("gap", [0, 1500])
@pytest.mark.parametrize("sentences", [2, 2000])
def test_a_long_line_is_cut_without_changing_its_errors(sentences, gap):
    chance = random.Random(0)
    said, heard = noisy(0, sentences, 0.1)
    order = chance.choices(range(sentences), k=1500)
    said, heard = (" ".join(side[n] for n in order).split() for side in (said, heard))
    del heard[3000 : 3000 + gap]
    ours = score([" ".join(said)], [" ".join(heard)])
    assert ours.errors == Levenshtein.distance(said, heard)
    assert ours.cer == pytest.approx(jiwer.cer(" ".join(said), " ".join(heard)), rel=1e-3)
    assert [word for _, word in ours.utterances[0].alignment if word] == heard
    if not gap:  # Work grows with the square of a piece's length.
        assert max(each.stop - each.start for each, _ in pieces(said, heard)) <= 2048


def test_tags_are_not_words(write):
    said = "a [door slams] b <unk> c ((points to the door)), xxx. d"
    assert counts(score([said], ["a b [noise] c d <UNK>"])) == (4, 0, 0, 0)
    assert score([said], [said], exact=True).words == 12
    assert score(["xxxl 1 < 2 > 0"], [""]).words == 4
    assert score(["a spn b"], ["a <unk> b"], phones=True).errors == 0
    # Each word of a comment may have a time of its own.
    rows = (f"t 1 {time}.0 0.5 {word}\n" for time, word in enumerate(said.split()))
    intervals = write("path,text,start,end\nt.wav,a b,0,4\nt.wav,c d,4,12\n", "m.csv")
    assert counts(score(intervals, write("".join(rows)))) == (4, 0, 0, 0)
    assert score(write("u1 a ((b))\n", "said"), {"u1": "a"}).errors == 0


def test_numerals_in_english():
    typed, spoken = ["it cost $50, or -5%."], ["it cost fifty dollars or minus five percent"]
    assert counts(score(typed, spoken, language="en")) == (8, 0, 0, 0)
    assert counts(score(spoken, typed, language="en-GB")) == (8, 0, 0, 0)
    assert counts(score(["$50"], ["$15"], language="en")) == (2, 1, 0, 0)
    assert score(["it cost $50"], ["it cost fifty dollars"]).wer == 2 / 3
    with pytest.raises(PhonotrellisError, match="no numerals for 'mdw'; there are af"):
        score(typed, spoken, language="mdw")


@pytest.mark.parametrize(
    ("typed", "spoken", "language"),
    [
        (
            "in 2007 at 9:30am, 5 km",
            "in twenty oh seven at half past nine a m five kilometers",
            "en",
        ),
        ("Henry VIII paid $5 million", "henry the eighth paid five million dollars", "en"),
        ("le 21 mai, -3", "le vingt et un mai moins trois", "fr-CA"),
        ("в 1984 году", "в тысяча девятьсот восемьдесят четвертом году", "ru"),
        ("我有12个", "我有十二个", "zh"),
    ],
)
def test_any_usual_reading_of_a_numeral_is_right(typed, spoken, language):
    for pair in ([typed], [spoken]), ([spoken], [typed]), ([typed], [typed]):
        assert score(*pair, language=language).errors == 0


def test_a_sign_that_has_no_words_is_still_compared():
    assert score(["5% 5 km"], ["5€ 6 km"], language="de").errors == 2


def test_a_dictionary_s_noises_are_not_scored():
    lexicon = Lexicon({"erm": "spn", "go": "g o"})
    assert counts(score(["erm go {LG} &=coughs"], ["go"], lexicon=lexicon)) == (1, 0, 0, 0)


def test_what_a_rule_or_a_dictionary_calls_a_letter_is_one(write):
    said, heard = ["ʼaa kʼa taʼ, ta: (!xoo) a!o."], ["aa k'a ta ta xoo a!o"]
    result = score(said, heard, spelling=write("' ʔ\n: ː\n! ǃ\n"))
    assert result.utterances[0].reference == ["'aa", "k'a", "ta'", "ta:", "!xoo", "a!o"]
    assert result.errors == 4
    assert score(["ta: !xoo"], ["ta xoo"], lexicon=Lexicon({"ta:": "t a", "!xoo": "x"})).wer == 1
    rules = {"ch": "tʃ", ":": "ː"}
    result = score(["cha: chicha"], ["tʃ a ː tʃ i tʃ o"], spelling=rules, phones=True)
    assert (result.unit, result.per) == ("letter", 1 / 7)
