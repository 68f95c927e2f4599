"""Texts, recordings and corpora of any size, written into the current folder."""

import gzip
import itertools
import random
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from measuring import CORPORA

import phonotrellis as pt
from phonotrellis.audio.reading.sources import read_audio

CMUDICT = CORPORA / "cmudict.dict"
RATE = 16000


def saved(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return name


@cache
def books():
    return gzip.decompress((CORPORA / "books/sentences.txt.gz").read_bytes()).decode().splitlines()


def text(lines):
    return saved(f"{lines}.txt", books()[-lines:])


def marked(lines):
    return saved(f"{lines}.marked", (f"<s> {line} </s>" for line in books()[-lines:]))


@cache
def trigram(lines):
    return pt.NgramModel.estimate(books()[:lines], 3)


def arpa(lines):
    return saved(f"{lines}.arpa", [trigram(lines).to_arpa()])


def dictionary(entries):
    lines = CMUDICT.read_text("utf-8").splitlines()
    return saved(f"{entries}.dict", random.Random(0).sample(lines, entries))


def new_words(count):
    words = sorted({word for line in books()[:20_000] for word in line.split()})
    choice = random.Random(0).choice
    return saved(f"{count}.words", (choice(words)[:4] + choice(words)[-4:] for _ in range(count)))


@cache
def an4():
    return pt.read_corpus(CORPORA / "an4/train").utterances


def manifest(rows):
    pairs = zip(range(rows), itertools.cycle(an4()))
    lines = (f"{folder(rows)}/{n // 100}/{n}.flac\t{u.text}\t{u.speaker}" for n, u in pairs)
    return saved(f"{rows}.tsv", ["path\ttext\tspeaker", *lines])


@cache
def folder(files):
    for number, each in zip(range(files), itertools.cycle(an4())):
        path = Path(f"{files}-files", str(number // 100), f"{number}.flac")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(each.path)
        saved(path.with_suffix(".txt"), [each.text])
    return f"{files}-files"


@cache
def speech(seconds):
    paths = sorted((CORPORA / "librispeech/dev/84").rglob("*.opus"))[:8]
    return np.resize(np.concatenate([read_audio(path, RATE) for path in paths]), seconds * RATE)


def spoken_orders(seconds):
    paths = sorted((CORPORA / "orders").glob("*.opus"))[1:20:2]
    clips = [np.pad(read_audio(path, RATE), (0, RATE)) for path in paths]
    return np.resize(np.concatenate(clips), seconds * RATE)


def recording(seconds, suffix="wav", rate=RATE):
    samples = soxr.resample(speech(seconds), RATE, rate)
    soundfile.write(path := f"{seconds}-{rate}.{suffix}", samples, rate)
    return path


def systems(count):
    """A folder of references, and two sets of hypotheses in real words."""
    Path(name := f"{count}-systems").mkdir(exist_ok=True)
    said, chance = books()[:count], random.Random(0)
    for side, wrong in ("said", 0), ("first", 0.2), ("second", 0.19):
        heard = (["the" if chance.random() < wrong else w for w in each.split()] for each in said)
        saved(f"{name}/{side}", (f"s{n % 40}-{n} {' '.join(w)}" for n, w in enumerate(heard)))
    return name


def call(seconds):
    """A recording with other speech on each channel."""
    sides = speech(seconds), np.roll(speech(seconds), 2 * RATE)
    soundfile.write(path := f"{seconds}-call.wav", np.column_stack(sides), RATE)
    return path


def phrases(lines):
    return saved(f"{lines}.phrases", (" ".join(line.split()[:4]) for line in books()[:lines]))


def grammar(rules, item="<n>"):
    starts = [line.replace("'", "").split()[:3] for line in books()[:rules]]
    bodies = (f"/2/ {' '.join(w)} [{item}] | /1/ ({' | '.join(w)}) now {item}" for w in starts)
    lines = [f"<r{number}> = {body};" for number, body in enumerate(bodies)]
    main = " | ".join(f"<r{number}>" for number in range(rules))
    top = ["#JSGF V1.0;", "grammar g;", f"public <s> = {main};", "<n> = (one | two | three)+;"]
    return saved(f"{rules}.gram", top + lines)
