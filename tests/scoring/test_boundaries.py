import json
import random
from dataclasses import replace
from itertools import product

import pytest

from phonotrellis import Phone, PhonotrellisError, Result, Word, score, write_results

SOUNDS = {"give": "G IH V", "me": "M IY", "money": "M AH N IY", "gun": "G AH N"}
LEVELS = {"ctm": "words", "phone-ctm": "phones"} | dict.fromkeys(
    ["json", "csv", "textgrid", "eaf"], "words phones"
)


def alignment(shift=0.0, speakers=("ann",)):
    """The speakers all talk at once."""
    chance, words = random.Random(0), []
    for number, speaker in enumerate(speakers):
        time = 0.1 + 0.13 * number + shift
        for text in chance.choices(list(SOUNDS), k=8):
            phones = []
            for symbol in SOUNDS[text].split():
                phones.append(Phone(symbol, time, time := time + chance.choice([0.07, 0.1])))
            words.append(Word(text, phones[0].start, time, phones=tuple(phones), speaker=speaker))
    return Result(tuple(words), 5.0, path="talk.wav", name="talk")


@pytest.mark.parametrize("speakers", [["ann"], ["ann", "bob"]])
def test_a_shift_is_measured_between_any_two_formats(tmp_path, speakers):
    said, heard = alignment(0, speakers), alignment(0.02, speakers)
    for format in LEVELS:
        write_results([said], format, tmp_path / f"said.{format}")
        write_results([heard], format, tmp_path / f"heard.{format}")
    sizes = {"words": len(said.words), "phones": sum(len(word.phones) for word in said.words)}
    for one, other in product(LEVELS, repeat=2):
        files = tmp_path / f"said.{one}", tmp_path / f"heard.{other}"
        shared = set(LEVELS[one].split()) & set(LEVELS[other].split())
        if not shared:
            with pytest.raises(PhonotrellisError, match="ctm writes words, and phone-ctm phones"):
                score(*files, boundaries=True)
            continue
        result = score(*files, boundaries=True)
        assert {level for level in sizes if getattr(result, level)} == shared, files
        for level in shared:
            errors = getattr(result, level)
            assert (errors.matched, errors.unmatched) == (sizes[level], ()), files
            assert (errors.mean_ms, errors.within(10), errors.within(20)) == (20, 0, 1), files


@pytest.mark.parametrize("lost", range(3))
def test_times_choose_among_repeated_words(lost):
    said = Result(tuple(Word("no", time, time + 1) for time in range(3)))
    heard = replace(said, words=said.words[:lost] + said.words[lost + 1 :])
    for side, pair in ("reference", (said, heard)), ("hypothesis", (heard, said)):
        errors = score(*pair, boundaries=True).words
        assert (errors.mean_ms, errors.unmatched) == (0, (("", side, "no", lost),))


def test_pauses_tags_case_and_stress_are_no_difference(write):
    said = write("a 1 0.0 0.1 sil\na 1 0.1 0.1 AH0\na 1 0.2 0.1 N\na 1 0.3 0.1 spn\n", "said")
    heard = write("a 1 0.0 0.1 SIL\na 1 0.1 0.11 AH_B\na 1 0.21 0.09 N_E\n", "heard")
    errors = score(said, heard, boundaries=True).phones
    assert (errors.errors_ms, errors.unmatched) == ((0, 0, 10, 10), ())
    said = write("a 1 0.0 0.5 Well-known,\na 1 0.5 0.5 [laugh]\n", "said")
    errors = score(said, write("a 1 0.1 0.4 well-known\n"), boundaries=True).words
    assert (errors.errors_ms, errors.unmatched) == ((0, 100), ())


def test_tiers_are_read_though_a_plain_transcript_lies_beside_them(write, tmp_path):
    write("", "corpus/talk.wav")
    write("give me money", "corpus/talk.txt")
    write_results([alignment()], "textgrid", tmp_path / "corpus")
    result = score(tmp_path / "corpus", [alignment(0.01)], boundaries=True)
    assert (result.words.median_ms, result.phones.median_ms) == (10, 10)


def test_the_command(command, write):
    said = write("a 1 0.1 0.3 give\na 1 0.4 0.2 me\na 1 0.6 0.4 money\nb 1 0.0 1.0 gun\n", "said")
    heard = write("a 1 0.11 0.32 give\na 1 0.43 0.17 me\n", "heard")
    found = json.loads(command("score", said, heard, "--boundaries", "--json").stdout)
    assert (found["phones"], found["missing"]) == (None, ["b"])
    expected = {"mean_ms": 17.5, "median_ms": 20, "matched": 2, "only_in_reference": 2}
    assert found["words"].items() >= expected.items()
    assert found["words"]["within_ms"] == {"10": 0.5, "20": 0.5, "25": 0.5, "50": 1, "100": 1}
    report = " ".join(command("score", said, heard, "--boundaries").stdout.split())
    assert "mean 17.5 ms" in report
    assert "money reference 0.60 a" in report
    for text, message in [("give me (a)", "no times"), ("a 1 0.0 1.0 other", "no words in common")]:
        done = command("score", said, write(text), "--boundaries")
        assert done.returncode == 1
        assert message in done.stderr


def test_a_word_whose_end_is_unaligned_is_left_out(tmp_path):
    write_results([alignment()], "eaf", path := tmp_path / "talk.eaf")
    last = alignment().words[-1]
    path.write_text(path.read_text().replace(f' TIME_VALUE="{round(1000 * last.end)}"', ""))
    words = score(path, path, boundaries=True).words
    assert (words.matched, words.mean_ms) == (7, 0)


def test_a_table_of_phones_is_read_after_a_spreadsheet_has_changed_it(tmp_path, caplog):
    write_results([alignment()], "csv", path := tmp_path / "talk.csv")
    heading, *rows = (line.rpartition(",")[0] for line in path.read_text().splitlines())
    units = ",".join("-" * 11)
    path.write_text("\n".join([heading.title().replace("_", " "), units, *rows]))
    assert score([alignment()], path, boundaries=True).phones.mean_ms == 0
    assert "talk.csv:2: '-' is not a time" in caplog.text
