"""The built-in model beside its peers: python benchmarks/english.py CASE...

start     a whole process that decodes three seconds of speech
small     AN4's test set with a bigram of its training text, and FSDD with the ten digits
refusal   FSDD under a grammar of five digits
books     LibriSpeech's dev set, and the worth of the word confidences there
whisper   the time and errors on the same, beside faster-whisper's tiny model in int8
noisy     the same in noise at 15 dB, and the words heard in three minutes of music
keywords  spotting on the same
sphinx    PocketSphinx on the same; it takes a quarter of an hour

WHISPER_MODEL names the folder that `ct2-transformers-converter` made from openai/whisper-tiny.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pocketsphinx
import soundfile
import soxr
from measuring import CORPORA, as_wav, confidence, errors, ours, run
from noise import music, write_noisy

from phonotrellis import NgramModel, Recognizer, read_corpus, score

DEV, AN4, FSDD = CORPORA / "librispeech/dev", CORPORA / "an4", CORPORA / "fsdd/test.csv"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
PRESENT = ["little", "before", "people", "himself", "nothing", "woman", "always", "thought"]
ABSENT = ["hey computer", "lights on", "volume up", "next song", "emergency", "weather report"]
WHISPER = """
import sys, faster_whisper, soundfile
model = faster_whisper.WhisperModel(sys.argv[1], device="cpu", compute_type="int8", cpu_threads=1)
greedy = dict(language="en", beam_size=1, temperature=0, without_timestamps=True)
for path in sys.argv[2:]:
    segments, _ = model.transcribe(soundfile.read(path, dtype="float32")[0], **greedy)
    print(path, " ".join(segment.text for segment in segments), sep="\\t")
"""
SPHINX = """
import sys, wave, pocketsphinx
decoder, audio = pocketsphinx.Decoder(), wave.open(sys.argv[1])
decoder.start_utt()
decoder.process_raw(audio.readframes(audio.getnframes()), full_utt=True)
decoder.end_utt()
print(decoder.hyp().hypstr)
"""


def sphinx_hears(corpus, **settings):
    """What `decode` would print."""
    decoder, lines = pocketsphinx.Decoder(loglevel="FATAL", **settings), []
    for each in read_corpus(corpus).utterances:
        samples, rate = soundfile.read(each.path, dtype="int16")
        decoder.start_utt()
        decoder.process_raw(soxr.resample(samples, rate, 16000).tobytes(), full_utt=True)
        decoder.end_utt()
        lines.append(f"{each.path}\t{decoder.hyp().hypstr if decoder.hyp() else ''}")
    return "\n".join(lines)


def grammar(folder, words):
    path = folder / "digits.gram"
    path.write_text(f"#JSGF V1.0;\ngrammar digits;\npublic <digit> = {' | '.join(words)};\n")
    return str(path)


def start(folder):
    clip = folder / "three.wav"
    soundfile.write(clip, *soundfile.read(min(DEV.rglob("*.opus")), frames=48000))
    runs = [(ours("decode", clip), run([sys.executable, "-c", SPHINX, clip])) for _ in range(7)]
    own, peer = map(min, zip(*runs, strict=True))
    print(f"three seconds, best of 7: {own}; PocketSphinx {peer}")


def small(folder):
    sentences = [each.text.lower().split() for each in read_corpus(AN4 / "train").utterances]
    arpa, test, digits = folder / "an4.arpa", AN4 / "test", grammar(folder, DIGITS)
    arpa.write_text(NgramModel.estimate(sentences, 2).to_arpa())
    own = errors(test, ours("decode", test, "--lm", arpa).output)
    print(f"AN4: {own}; PocketSphinx {errors(test, sphinx_hears(test, lm=str(arpa)))}")
    own = errors(FSDD, ours("decode", FSDD, "--grammar", digits, "--threshold", 0).output)
    print(f"FSDD: {own}; PocketSphinx {errors(FSDD, sphinx_hears(FSDD, jsgf=digits))}")


def refusal(folder):
    said = np.array([each.text for each in read_corpus(FSDD).utterances])
    for words in DIGITS[:5], DIGITS[5:]:
        path, inside = grammar(folder, words), np.isin(said, words)
        outputs = ours("decode", FSDD, "--grammar", path).output, sphinx_hears(FSDD, jsgf=path)
        for name, output in zip(("phonotrellis", "PocketSphinx"), outputs, strict=True):
            heard = np.array([line.partition("\t")[2] for line in output.strip("\n").split("\n")])
            right, refused = (heard == said)[inside].mean(), (heard == "")[~inside].mean()
            print(f"{words[0]} to {words[-1]}, {name}: {right:.1%} right, {refused:.1%} refused")


def books(_):
    for features in "whisper-base", "mfcc":
        results = list(Recognizer.load(features=features).decode_files(DEV))
        found = errors(DEV, "\n".join(f"{each.path}\t{each.text}" for each in results))
        print(f"dev, {features}: {found}; {confidence(DEV, results)}", flush=True)


def whisper(folder):
    dev = as_wav(DEV, folder / "dev")
    own = ours("decode", dev, "--jobs", 1)
    peer = run([sys.executable, "-c", WHISPER, os.environ["WHISPER_MODEL"], *dev.rglob("*.wav")])
    for name, cost in ("phonotrellis", own), ("faster-whisper", peer):
        texts = dict(line.partition("\t")[::2] for line in cost.output.splitlines())
        print(f"dev, {name}: {score(dev, texts, language='en').wer:.2%}; {cost}")
    print(f"{peer.cpu / own.cpu:.1f} times faster")


def noisy(folder):
    manifest, tune = write_noisy(DEV, folder / "noisy", 15), folder / "music.wav"
    soundfile.write(tune, music(180 * 16000, np.random.default_rng(0)) / 32768, 16000)
    for features in "whisper-base", "mfcc":
        found = errors(manifest, ours("decode", manifest, "--features", features).output)
        words = ours("decode", tune, "--features", features).output.partition("\t")[2].split()
        print(f"noisy dev, {features}: {found}; {len(words)} words in music", flush=True)


def keywords(_):
    results = Recognizer.load(keywords=PRESENT + ABSENT).decode_files(DEV)
    counts, seconds = [], 0.0
    for each, result in zip(read_corpus(DEV).utterances, results, strict=True):
        texts = each.text.lower(), result.text
        counts.append([[len(re.findall(rf"\b{k}\b", t)) for k in PRESENT + ABSENT] for t in texts])
        seconds += result.duration
    said, heard = np.array(counts).transpose(1, 0, 2)
    false = np.maximum(heard - said, 0).sum(axis=0) * 3600 / seconds
    print(
        f"{np.minimum(said, heard).sum()} of {said.sum()} keywords found; false alarms an hour:"
        f" {false[: len(PRESENT)].sum():.1f} for {len(PRESENT)} common words,"
        f" {false[len(PRESENT) :].sum():.1f} for {len(ABSENT)} commands"
    )


def sphinx(_):
    print("dev, PocketSphinx:", errors(DEV, sphinx_hears(DEV)))


def main():
    every = start, small, refusal, books, whisper, noisy, keywords, sphinx
    cases = {case.__name__: case for case in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=cases)
    with tempfile.TemporaryDirectory() as folder:
        for case in parser.parse_args().cases:
            cases[case](Path(folder))


if __name__ == "__main__":
    main()
