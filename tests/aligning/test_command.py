"""`phonotrellis align` and `Recognizer.align`, on transcripts that are right."""

import json
import shutil
import subprocess
from collections import defaultdict

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from phonotrellis import PhonotrellisError, read_corpus, train
from phonotrellis.outputs.writing import FORMATS

TYPED = "“Give HER, all your money!”"


@pytest.fixture
def corpus(demo, tmp_path, write):
    """Two recordings with one name, one of them with a word that it does not say."""
    for name, text in ("my data/allá 9", TYPED), ("b/allá 9", "give her six all your money"):
        path = write(text, f"corpus/{name}.txt")
        shutil.copy(demo / "corpus/f1/f1-06.flac", path.with_suffix(".flac"))
    return tmp_path / "corpus"


@pytest.fixture
def align(command, demo_model):
    return lambda *arguments: command("align", *arguments, "--model", demo_model)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_keeps_the_spelling(align, corpus, tmp_path, format):
    done = align(corpus, "--format", format, "--out", tmp_path / "out")
    assert done.returncode == 0
    assert "b/allá 9.flac: at " in done.stderr
    assert "'six' is doubtful" in done.stderr
    out = tmp_path / "out"
    files = [out] if out.is_file() else sorted(out.rglob("*.*"))
    assert len(files) == (2 if format in ("srt", "vtt", "textgrid", "eaf") else 1)
    for word in ["G", "IY"] if format == "phone-ctm" else TYPED.split():
        assert word in files[-1].read_text("utf-8")


def test_an_unsaid_word_has_an_interval_of_its_own(align, corpus, tmp_path):
    align(corpus, "--format", "textgrid", "--out", tmp_path / "out")
    grid = textgrid.openTextgrid(tmp_path / "out/b/allá 9.TextGrid", False)
    words = grid.getTier("words").entries
    assert " ".join(word.label for word in words) == "give her six all your money"
    assert grid.getTier("doubtful").entries == (words[2],)
    assert grid.maxTimestamp == soundfile.info(corpus / "b/allá 9.flac").duration


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
def test_praat_finds_the_words(align, corpus, tmp_path, write):
    align(corpus / "my data", "--format", "textgrid", "--out", tmp_path / "one.TextGrid")
    middle = np.mean(
        [
            json.loads(align(corpus / "my data", "--format", "json").stdout)["words"][1][end]
            for end in ("start", "end")
        ]
    )
    script = f"""Read from file: "one.TextGrid"
        place = Get interval at time: 1, {middle}
        label$ = Get label of interval: 1, place
        writeInfoLine: label$"""
    arguments = ["praat", "--run", "--no-pref-files", "--utf8", write(script, "show.praat")]
    assert subprocess.check_output(arguments, text=True).strip() == "HER,"


def test_missing_words_are_listed_with_counts_and_guesses(command, corpus, write):
    write("give herr herr all your 2 money", "corpus/b/allá 9.txt")
    write("give blorf all your blorf", "corpus/my data/allá 9.txt")
    done = command("align", corpus, "--format", "tsv")
    assert "not in the dictionary: blorf (2), guessed as B L " in done.stderr
    assert "not in the dictionary: 2 (1), guessed as T UW" in done.stderr
    assert "your 2 money" in done.stdout


def test_a_lexicon_adds_words(align, corpus, write):
    write("give her all your cash", "corpus/b/allá 9.txt")
    done = align(corpus, "--lexicon", write("cash M AH N IY"), "--format", "json")
    last = json.loads(done.stdout.splitlines()[0])["words"][-1]
    assert [phone["phone"] for phone in last["phones"]] == ["M", "AH", "N", "IY"]
    assert not done.stderr


def test_a_bad_file_costs_only_itself(align, corpus, write):
    write("not audio", "corpus/my data/broken.wav")
    write("go left", "corpus/my data/broken.txt")
    done = align(corpus, "--format", "tsv")
    assert done.returncode == 1
    assert len(done.stdout.splitlines()) == 2
    assert "broken.wav" in done.stderr


def test_samples_align_as_their_file(own, demo):
    path = demo / "corpus/f1/f1-06.flac"
    samples, rate = soundfile.read(path, dtype="int16")
    result = own.align(samples, TYPED, rate)
    assert result.text == TYPED
    assert result.words == own.align(path, TYPED).words
    with pytest.raises(PhonotrellisError, match="need their rate"):
        own.align(samples, TYPED)


def test_digital_silence_only_moves_the_times(own, demo):
    samples, rate = soundfile.read(demo / "corpus/f1/f1-06.flac")
    plain, padded = (own.align(np.pad(samples, n * rate), TYPED, rate).words for n in (0, 2))
    assert [w.start - 2 for w in padded] == pytest.approx([w.start for w in plain], abs=0.01)


def test_boundaries_agree_with_the_corpus_s_phoneticians(shared):
    emodb, marked = shared / "corpora/emodb", defaultdict(list)
    for line in (emodb / "phones.ctm").read_text().splitlines():
        name, _, start, *_ = line.split()
        marked[name].append(float(start))
    speakers = [emodb / "speech" / name for name in ("03", "08", "09", "10", "11")]
    recognizer, errors = train(*speakers, lexicon=emodb / "phrases.dic"), []
    corpus = read_corpus(*speakers).utterances
    for utterance, result in zip(corpus, recognizer.align_files(*speakers), strict=True):
        starts = [phone.start for word in result.words for phone in word.phones]
        errors += abs(np.subtract(starts, marked[utterance.path.stem]))[1:].tolist()
    assert np.mean(errors) < 0.011
    assert np.mean(np.array(errors) <= 0.02) > 0.88
