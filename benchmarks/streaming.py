"""Measure live and long audio on AN4's test set: python benchmarks/streaming.py [CASE...]

accuracy   word errors file by file, streamed a file at a time, and streamed joined end to end
chunks     whether the size of the chunks changes any word, time or score
latency    from the arrival of the chunk that shows an utterance has ended to its result
flat       peak memory of `decode -` on a live pipe, after six minutes and after an hour
hour       `decode` of the test set joined ten times into one file
ten-hours  the same joined a hundred times, beside the hour; it runs only when named

Without --model, one is first trained on AN4's training set. Everything runs on one thread.
"""

import argparse
import shlex
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile
from measuring import CORPORA, ours, run

from phonotrellis import Recognizer, read_corpus, score

AN4 = CORPORA / "an4"
RATE = 16000


class Trial:
    """A model, the test set, and a folder for long recordings."""

    def __init__(self, model, folder):
        self.model, self.folder, self.recognizer = model, folder, Recognizer.load(model)
        utterances = read_corpus(AN4 / "test").utterances
        self.said = " ".join(each.text for each in utterances)
        self.clips = [soundfile.read(each.path, dtype="int16")[0] for each in utterances]
        self.joined = np.concatenate(self.clips)

    @cached_property
    def file_by_file(self):
        return self.errors(self.recognizer.decode(clip, RATE, jobs=1).text for clip in self.clips)

    @cached_property
    def hour(self):
        return self.decoded(10)

    def errors(self, texts, copies=1):
        """The word error rate in percent, with all the words as one sentence."""
        return 100 * score([" ".join([self.said] * copies)], [" ".join(texts)]).wer

    def compared(self, errors):
        return f"{errors:.2f}% word errors, {errors - self.file_by_file:+.2f} on file by file"

    def streamed(self, samples, size=RATE // 10):
        stream = self.recognizer.stream(RATE)
        for first in range(0, len(samples), size):
            stream.feed(samples[first : first + size])
        return stream.finish()

    def written(self, copies, suffix):
        path = self.folder / f"joined.{suffix}"
        with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
            for _ in range(copies):
                file.write(self.joined)
        return path

    def decoded(self, copies):
        cost = ours("decode", self.written(copies, "wav"), "--model", self.model, "--jobs", 1)
        return cost, self.summary(cost, copies)

    def summary(self, cost, copies):
        texts = (line.partition("\t")[2] for line in cost.output.splitlines())
        minutes = copies * len(self.joined) / RATE / 60
        return f"{minutes:.0f} minutes: {self.compared(self.errors(texts, copies))}; {cost}"


def accuracy(trial):
    print(f"file by file: {trial.file_by_file:.2f}% word errors")
    each = trial.errors(trial.streamed(clip).text for clip in trial.clips)
    print(f"each file streamed: {trial.compared(each)}")
    print(f"all in one stream: {trial.compared(trial.errors([trial.streamed(trial.joined).text]))}")


def chunks(trial):
    whole = trial.streamed(trial.joined, len(trial.joined))
    for size in 37, 320, 4099, 100_000:
        same = trial.streamed(trial.joined, size) == whole
        print(f"chunks of {size} samples: {'the same as' if same else 'DIFFERENT from'} one chunk")


def latency(trial):
    """A chunk arrives every 20 ms on a simulated clock, and waits if the stream is still busy."""
    samples = np.concatenate([np.pad(clip, (0, RATE)) for clip in trial.clips])
    stream, size = trial.recognizer.stream(RATE), RATE // 50
    clock, after_detection, after_speech, partials = 0.0, [], [], set()
    for first in range(0, len(samples), size):
        arrival, began = (first + size) / RATE, time.perf_counter()
        results = stream.feed(samples[first : first + size])
        partials.add(stream.partial)
        clock = max(clock, arrival) + time.perf_counter() - began
        after_detection += [clock - arrival for _ in results]
        after_speech += [clock - result.words[-1].end for result in results if result.words]
    print(f"{len(after_detection)} final results, and {len(partials)} different partial ones")
    for name, delays in ("the end is detected", after_detection), ("the last word", after_speech):
        median, high, worst = 1000 * np.percentile(delays, [50, 95, 100])
        print(f"after {name}: median {median:.1f} ms, 95% {high:.1f} ms, worst {worst:.1f} ms")


def flat(trial):
    decode = sys.executable, "-m", "phonotrellis", "decode", "-", "--rate", RATE, "--model"
    for copies in 1, 10:
        commands = ("cat", trial.written(copies, "raw")), (*decode, trial.model)
        cost = run(["sh", "-c", " | ".join(shlex.join(map(str, each)) for each in commands)])
        print(f"a pipe of {trial.summary(cost, copies)}")


def hour(trial):
    print(f"a file of {trial.hour[1]}")


def ten_hours(trial):
    (one, _), (ten, summary) = trial.hour, trial.decoded(100)
    print(f"a file of {summary}")
    print(
        f"{ten.cpu / one.cpu:.1f}x the hour's time, {ten.megabytes / one.megabytes:.2f}x its memory"
    )


USUAL = {case.__name__: case for case in (accuracy, chunks, latency, flat, hour)}
CASES = USUAL | {"ten-hours": ten_hours}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="*", default=list(USUAL))
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or Path(folder, "an4.model")
        if not options.model:
            ours("train", AN4 / "train", "--lexicon", AN4 / "an4.dic", "--out", model)
        trial = Trial(model, Path(folder))
        for name in options.cases:
            CASES[name](trial)


if __name__ == "__main__":
    main()
