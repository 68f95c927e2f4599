"""Time scoring beside jiwer and sclite: python benchmarks/scoring.py [CASE...]

The sentences are random words with Zipf's frequencies, a fifth of them wrong. "In process" is one
call on lists of strings. "Whole process" starts from files; ours prints its full report, with the
character error rate, speakers, confusions and interval. Each figure is the best of four runs.
"""

import itertools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jiwer

from phonotrellis import score

# Sentences, and their mean length in words.
CASES = {"small": (130, 6), "medium": (2700, 20), "large": (30_000, 20), "long": (1, 10_000)}
RUNS = 4
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def sentences(count, length):
    chance = random.Random(0)
    letters = "etaoinshrdlu"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 8))) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def draw(size):
        return chance.choices(words, cum_weights=weights, k=size)

    def hear(word):
        return draw(chance.choice([0, 1, 1, 1, 1, 2])) if chance.random() < 0.2 else [word]

    sizes = [chance.randint(length // 2, length * 3 // 2) for _ in range(count)]
    said = [draw(size) for size in (sizes if count > 1 else [length])]
    heard = [[new for word in each for new in hear(word)] or draw(1) for each in said]
    return [" ".join(each) for each in said], [" ".join(each) for each in heard]


def in_process(function):
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def whole_process(command):
    """Return CPU seconds, peak megabytes and the output."""
    runs = []
    while len(runs) < RUNS and sum(run[0] for run in runs) < 5:  # One slow run is precise enough.
        output = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command], text=True)
        runs.append((*map(float, output.split()[-2:]), output))
    return min(runs)


def measure(name):
    said, heard = sentences(*CASES[name])
    ours, result = in_process(lambda: score(said, heard))
    theirs, expected = in_process(lambda: jiwer.process_words(said, heard))
    assert result.errors == expected.substitutions + expected.deletions + expected.insertions
    print(f"{name}: {result.sentences} sentences, {result.words} words, {result.errors} errors")
    print(f"  in process     ours {ours:.4f} s, jiwer {theirs:.4f} s, ratio {ours / theirs:.2f}")

    for side, lines in ("said", said), ("heard", heard):
        Path(f"{side}.txt").write_text("".join(f"{line}\n" for line in lines))
        labelled = (f"{line} (s{place % 40}-{place})\n" for place, line in enumerate(lines))
        Path(f"{side}.trn").write_text("".join(labelled))
    programs = Path(sys.executable).parent
    commands = {
        "ours": [programs / "phonotrellis", "score", "said.trn", "heard.trn"],
        "jiwer": [programs / "jiwer", "-r", "said.txt", "-h", "heard.txt"],
    }
    if shutil.which("sctk") and name != "long":  # sclite is far slower on one long sentence.
        options = ["-i", "rm", "-f", "0", "-o", "rsum", "stdout"]
        commands["sclite"] = ["sctk", "sclite", "-r", "said.trn", "-h", "heard.trn", *options]
    runs = {program: whole_process(command) for program, command in commands.items()}
    for program, (seconds, megabytes, output) in runs.items():
        line = f"  whole process  {program:6} {seconds:.3f} s, {megabytes:.0f} MB"
        if program != "ours":
            line += (
                f", ratios {runs['ours'][0] / seconds:.2f} and {runs['ours'][1] / megabytes:.2f}"
            )
        if program == "sclite":
            errors = re.findall(r"\d+", re.search(r"\| Sum .*", output)[0])[-2]
            line += f", {errors} errors"
        print(line)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # An installed package has its bytecode, and a checkout may not. The first run writes it.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")
        for case in sys.argv[1:] or CASES:
            measure(case)
