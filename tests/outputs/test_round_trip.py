"""For a corpus in any layout, its own alignment in any output format scores no errors."""

import json
import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer, Result, Word, score, write_results
from phonotrellis.outputs.writing import FORMATS

RATE = 16000
VOICES = {"Ann": "f1", "Bob": "m1"}
# Both recordings have one stem, so only their folders or their ids tell them apart.
RECORDINGS = "my data/allá 9", "b/allá 9"


@dataclass
class Turn:
    recording: str
    speaker: str
    channel: int
    start: float
    end: float
    text: str


def record(folder, demo, chance, speakers, *, overlap=False, stereo=False):
    """Save recordings in which synthetic speakers say a random sentence each, and list those."""
    turns = []
    for recording in RECORDINGS:
        samples, start, ends = np.zeros((12 * RATE, 1 + stereo)), 0.0, {}
        for speaker in speakers:
            start = max(start, ends.get(speaker, 0.0))  # No one talks over themselves.
            clip = chance.choice(sorted(demo.glob(f"corpus/{VOICES[speaker]}/*.flac")))
            said, text = soundfile.read(clip)[0], clip.with_suffix(".txt").read_text().strip()
            channel, first = 1 + (stereo and speaker == "Bob"), round(start * RATE)
            samples[first : first + len(said), channel - 1] += said / 2
            end = ends[speaker] = round(start + len(said) / RATE, 2)
            turns.append(Turn(recording, speaker, channel, start, end, text))
            start = round(end + (-0.7 if overlap else chance.choice([0, 0.3])), 2)
        (folder / recording).parent.mkdir(parents=True)
        length = round(max(ends.values()) * RATE)
        soundfile.write(folder / f"{recording}.wav", samples[:length], RATE)
    return turns


def save(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def beside(folder, turns):
    for turn in turns:
        save(folder / f"{turn.recording}.txt", [f"“{turn.text.capitalize()}!”"])
    return folder


def manifest(*columns):
    def write(folder, turns):
        rows = [[f"{t.recording}.wav", t.text, *(getattr(t, c) for c in columns)] for t in turns]
        lines = (",".join(map(str, row)) for row in [["path", "text", *columns], *rows[::-1]])
        return save(folder / "list.csv", lines)

    return write


def json_lines(folder, turns):
    rows = (
        {"audio_filepath": f"{t.recording}.wav", "offset": t.start, "end": t.end, "text": t.text}
        for t in turns
    )
    return save(folder / "list.jsonl", map(json.dumps, rows))


def kaldi(folder, turns):
    named = {f"{turn.speaker}-{number}": turn for number, turn in enumerate(turns)}
    save(folder / "data/text", (f"{name} {turn.text}" for name, turn in named.items()))
    save(folder / "data/utt2spk", (f"{name} {turn.speaker}" for name, turn in named.items()))
    ids = {turn.recording: name for name, turn in named.items()}
    if len(turns) > len(RECORDINGS):
        ids = {recording: f"call{number}" for number, recording in enumerate(RECORDINGS)}
        rows = (f"{name} {ids[t.recording]} {t.start} {t.end}" for name, t in named.items())
        save(folder / "data/segments", rows)
    save(folder / "data/wav.scp", (f"{name} {folder / path}.wav" for path, name in ids.items()))
    return folder / "data"


def sphinx(folder, turns):
    save(folder / "a.transcription", (f"<s> {turn.text} </s> (allá 9)" for turn in turns))
    return save(folder / "a.fileids", RECORDINGS)


def tiers(format):
    def write(folder, turns):
        for recording in RECORDINGS:
            own = [turn for turn in turns if turn.recording == recording]
            labels = tuple(Word(t.text, t.start, t.end, speaker=t.speaker) for t in own)
            path = str(folder / f"{recording}.wav")
            write_results([Result(labels, path=path, name=recording)], format, folder)
        return folder

    return write


ALONE, PAIR, TALK = ["Ann"], ["Ann", "Bob"], ["Ann", "Bob", "Ann"]
TIMED = "speaker", "start", "end"
LAYOUTS = {
    "folder": (beside, ALONE, {}),
    "manifest": (manifest(), ALONE, {}),
    "intervals": (manifest(*TIMED), TALK, {}),
    "overlaps": (manifest(*TIMED), TALK, {"overlap": True}),
    "channels": (manifest("channel"), PAIR, {"overlap": True, "stereo": True}),
    "call": (manifest("channel", *TIMED), TALK, {"overlap": True, "stereo": True}),
    "JSON lines": (json_lines, TALK, {}),
    "Kaldi": (kaldi, ALONE, {}),
    "Kaldi segments": (kaldi, TALK, {}),
    "Sphinx": (sphinx, ALONE, {}),
    "TextGrid": (tiers("textgrid"), TALK, {}),
    "TextGrid call": (tiers("textgrid"), TALK, {"overlap": True, "stereo": True}),
    "ELAN": (tiers("eaf"), TALK, {"overlap": True}),
}


@pytest.fixture(scope="module")
def english():
    return Recognizer.load()


@pytest.fixture(scope="module", params=LAYOUTS)
def aligned(request, demo, english, tmp_path_factory):
    """A corpus, the number of its words, and its alignment."""
    write, speakers, options = LAYOUTS[request.param]
    folder = tmp_path_factory.mktemp("corpus")
    turns = record(folder, demo, random.Random(request.param), speakers, **options)
    corpus = write(folder, turns)
    return corpus, sum(len(t.text.split()) for t in turns), list(english.align_files(corpus))


@pytest.mark.parametrize("format", [each for each in FORMATS if each != "phone-ctm"])
def test_the_words_score_no_errors_and_a_wrong_one_scores_one(aligned, format, tmp_path):
    corpus, words, (first, *others) = aligned
    wrong = replace(first, words=(replace(first.words[0], word="zebra"), *first.words[1:]))
    for errors, results in enumerate([[first, *others], [wrong, *others]]):
        write_results(results, format, out := tmp_path / str(errors))
        found = score(corpus, out)
        assert (found.words, found.errors, found.missing, found.extra) == (words, errors, (), ())


@pytest.mark.parametrize("aligned", ["Kaldi segments"], indirect=True)
def test_kaldi_s_ids_survive(aligned, capsys):
    write_results(aligned[2], "ctm")
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()} == {"call0", "call1"}
    write_results(aligned[2], "trn")
    ids = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert ids == [f"({speaker}-{number})" for number, speaker in enumerate(TALK * 2)]


def test_the_phones_score_no_errors(aligned, english, tmp_path):
    corpus, _, results = aligned
    write_results(results, "phone-ctm", tmp_path / "out")
    found = score(corpus, tmp_path / "out", lexicon=english.lexicon, phones=True)
    # A word that the other speaker drowns out is given no phones.
    words = [word for result in results for word in result.words]
    unheard = sum(
        min(len(p.phones) for p in english.lexicon[w.word]) for w in words if not w.phones
    )
    assert found.words >= len(words) and found.errors == unheard
