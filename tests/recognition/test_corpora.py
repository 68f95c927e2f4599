"""Error rates on real speech. Each bar lies a little above the figure in docs/benchmarks.md."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from phonotrellis import Corpus, Recognizer, read_corpus, score, train
from phonotrellis.training.holding_out import judged

ROOT = Path(__file__).parents[2]
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def test_an4_is_trained_decoded_and_scored(cli, shared, an4_model, features, tmp_path):
    test, heard = shared / "corpora/an4/test", tmp_path / "heard.tsv"
    with heard.open("w") as file:
        decode = [sys.executable, ROOT / "decode.py", test, "--model", an4_model]
        subprocess.run(decode, stdout=file, check=True)
    result = json.loads(cli("score", test, heard, "--json").stdout)
    assert result["words"] == 773 and result["wer"] <= (0.055 if features == "mfcc" else 0.025)
    pooled = score(test, Recognizer.load(an4_model).decode_files(test, adapt=True))
    assert pooled.wer <= result["wer"] + 0.005


def test_ten_minutes_of_books_serve_a_large_vocabulary(shared, features):
    corpora = shared / "corpora"
    words = {"lexicon": corpora / "cmudict.dict", "lm": corpora / "books/trigram.arpa.gz"}
    recognizer = train(corpora / "librispeech/train10.csv", **words)
    dev = read_corpus(corpora / "librispeech/dev").utterances[::8]
    found = [each.text for each in recognizer.decode_files(Corpus(dev, ()))]
    assert score([each.text for each in dev], found).wer < (0.6 if features == "mfcc" else 0.19)


def test_the_held_out_report_and_confidence_hold_on_new_recordings(shared):
    recognizer = train(shared / "corpora/mboshi/train10.csv")
    new = read_corpus(shared / "corpora/mboshi/test.csv").utterances[::4]
    results, held_out = list(recognizer.decode_files(Corpus(new, ()))), recognizer.report.held_out
    real = score([each.text for each in new], [each.text for each in results])
    assert held_out.wer == pytest.approx(real.wer, rel=0.2)
    assert held_out.cer == pytest.approx(real.cer, rel=0.3) and held_out.unseen > 0
    pairs = zip(results, new, strict=True)
    right = [ok for found, said in pairs for ok in judged(found.text.split(), said.text.split())]
    confidence = [word.confidence for each in results for word in each.words]
    assert np.mean(confidence) == pytest.approx(np.mean(right), abs=0.1)


def test_real_recordings_with_swapped_transcripts_are_left_out(shared, tmp_path):
    an4 = shared / "corpora/an4"
    rows = [[u.path, u.text, u.speaker] for u in read_corpus(an4 / "train").utterances[::4]]
    swapped = rows[10::40]
    for row, text in zip(swapped, [row[1] for row in swapped[1:] + swapped[:1]], strict=True):
        row[1] = text
    with (tmp_path / "a.csv").open("w") as file:
        csv.writer(file).writerows([["path", "text", "speaker"], *rows])
    left_out = train(tmp_path / "a.csv", lexicon=an4 / "an4.dic", until="mono").report.left_out
    named, wrong = (
        {Path(line.split(": ")[0]).name for line in left_out},
        {r[0].name for r in swapped},
    )
    assert len(wrong - named) <= 1 and len(named - wrong) <= 1


@pytest.fixture(scope="module")
def fsdd(shared):
    return shared / "corpora/fsdd"


@pytest.fixture(scope="module")
def digits(shared, fsdd):
    return train(fsdd / "train.csv", lexicon=shared / "corpora/cmudict.dict")


def test_the_official_split_of_fsdd(digits, fsdd, features):
    result = score(fsdd / "test.csv", digits.decode_files(fsdd / "test.csv"))
    assert result.words == 300 and result.wer <= (0.01 if features == "mfcc" else 0.025)


def test_digits_outside_the_grammar_are_no_match(digits, fsdd, write):
    listening = digits.using(grammar=write(f"public <digit> = {' | '.join(DIGITS[:5])};"))
    said = [each.text for each in read_corpus(fsdd / "test.csv").utterances]
    pairs = list(zip(said, listening.decode_files(fsdd / "test.csv"), strict=True))
    assert sum(result.text == text for text, result in pairs) >= 0.95 * 150
    assert sum(result.text != "" for text, result in pairs if text in DIGITS[5:]) <= 0.1 * 150


def test_folders_named_for_words_do_as_well_as_speakers(digits, fsdd, tmp_path):
    lexicon = {word: digits.lexicon[word] for word in DIGITS}
    errors = {}
    for layout in "speaker", "text", "flat":
        for part, stride in ("train", 5), ("test", 1):
            for each in read_corpus(fsdd / f"{part}.csv").utterances[::stride]:
                folder = tmp_path / layout / part / getattr(each, layout, "")
                folder.mkdir(parents=True, exist_ok=True)
                link = folder / f"{each.speaker}-{each.path.name}"
                link.symlink_to(each.path.resolve())
                link.with_suffix(".txt").write_text(each.text)
        recognizer, test = (
            train(tmp_path / layout / "train", lexicon=lexicon, features="mfcc"),
            tmp_path / layout / "test",
        )
        errors[layout] = [
            score(test, recognizer.decode_files(test, adapt=a)).errors for a in (False, True)
        ]
    assert max(errors["text"] + errors["flat"]) <= errors["speaker"][0] + 5, errors
