"""What the benchmarks share: where the data lies, and what a whole process costs."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.stats import rankdata

from phonotrellis import Corpus, read_corpus
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.training.holding_out import judged

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("PHONOTRELLIS_SHARED", ROOT.parent / "shared"))
CORPORA = SHARED / "corpora"
RUSSIAN = Path("/usr/share/festival/voices/russian/msu_ru_nsh_clunits")  # Debian's festvox-ru.
OURS = [sys.executable, "-m", "phonotrellis"]
RUNS = 4

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print("\\n", usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status)
"""


class Cost(NamedTuple):
    """Seconds of CPU and of the clock, peak memory, and what the process printed."""

    cpu: float
    wall: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.cpu:.2f} CPU s, {self.megabytes:.0f} MB"


def run(command):
    """Run a command to its end."""
    command = [sys.executable, "-c", _MEASURE, *map(str, command)]
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command[3:])} failed:\n{done.stderr}")
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    return Cost(*map(float, usage.split()), output)


def in_process(function):
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def whole_process(command):
    """Return the least cost of a few runs. One slow run is precise enough."""
    costs = []
    while len(costs) < RUNS and sum(cost.cpu for cost in costs) < 5:
        costs.append(run(command))
    return min(costs)


def ratios(ours, theirs):
    return f"ratios {ours.cpu / theirs.cpu:.2f} and {ours.megabytes / theirs.megabytes:.2f}"


@contextmanager
def scratch():
    """Work in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def ours(*arguments):
    """Run one of our commands."""
    return run([*OURS, *arguments])


def kaldi(*arguments):
    """Run the Kaldi recipe. Returns its report, and the cost of Kaldi's own programs alone."""
    cost = run([sys.executable, SHARED / "peers/kaldi.py", *arguments])
    report = json.loads(cost.output.splitlines()[-1])
    return report, cost._replace(cpu=report["cpu_seconds"], wall=report["wall_seconds"])


def as_wav(corpus, folder, copies=1):
    """Copy a corpus with its audio as WAV. Each further copy has speakers of its own."""
    for source in sorted(path for path in corpus.rglob("*") if path.is_file()):
        speaker, *rest = source.relative_to(corpus).parts
        audio = source.suffix != ".txt" and soundfile.read(source, dtype="int16")
        for copy in range(copies):
            target = Path(folder, f"{speaker}-{copy}" if copy else speaker, *rest)
            target.parent.mkdir(parents=True, exist_ok=True)
            if audio:
                soundfile.write(target.with_suffix(".wav"), *audio)
            else:
                target.write_bytes(source.read_bytes())
    return folder


def manifest(path, rows):
    """Write rows of path, text and speaker."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "text", "speaker"), *rows])
    return path


def russian_sentences():
    """The name and the text of each, without the marks of stress."""
    text = (RUSSIAN / "etc/txt.done.data").read_text("utf-8")
    return re.findall(r'(ru_\d+) "(.*)"', text.replace("+", ""))


class Errors(NamedTuple):
    """Word errors, in so many words."""

    errors: int
    words: int

    def __str__(self):
        return f"{self.errors / self.words:.2%} ({self.errors} of {self.words})"


def errors(reference, heard):
    """Score what `decode` printed."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "heard.tsv").write_text(heard, "utf-8")
        found = json.loads(ours("score", reference, Path(folder, "heard.tsv"), "--json").output)
    return Errors(found["substitutions"] + found["deletions"] + found["insertions"], found["words"])


def confidence(corpus, results):
    """A line about how well the words' confidences tell right from wrong, and how true they are."""
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    pairs = zip(results, corpus.utterances, strict=True)
    right = np.concatenate([judged(a.text.split(), normalise(b.text)) for a, b in pairs])
    chances = np.array([word.confidence for each in results for word in each.words])
    area = (rankdata(chances)[right > 0].mean() - (right.sum() + 1) / 2) / (1 - right).sum()
    gaps = np.bincount((chances * 10).astype(int).clip(0, 9), chances - right)
    return f"confidence: ROC area {area:.3f}, calibration error {abs(gaps).sum() / len(right):.3f}"


def warm_up(folder):
    """Compile the kernels, if this machine has not yet."""
    demo, model = ROOT / "examples/demo", folder / "warm.model"
    for features in "mfcc", "whisper-base":
        options = "--lexicon", demo / "words.dict", "--features", features, "--out", model
        ours("train", demo / "corpus/f1", demo / "corpus/m1", *options)
        ours("decode", demo / "corpus/f1", "--model", model, "--adapt")
