"""Time scoring beside jiwer and sclite: python benchmarks/scoring.py [CASE...]

The sentences are random words with Zipf's frequencies, a fifth of them wrong. "In process" is one
call on lists of strings. "Whole process" starts from files; ours prints its full report, with the
character error rate, speakers, confusions and interval. Each figure is the best of four runs.
"""

import itertools
import random
import re
import shutil
import sys
from pathlib import Path

import jiwer
from measuring import OURS, in_process, ratios, scratch, whole_process

from phonotrellis import score

# Sentences, and their mean length in words.
CASES = {
    "small": (130, 6),
    "medium": (2700, 20),
    "large": (30_000, 20),
    "long": (1, 10_000),
    "book": (1, 200_000),
}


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
    commands = {
        "ours": [*OURS, "score", "said.trn", "heard.trn"],
        "jiwer": [Path(sys.executable).with_name("jiwer"), "-r", "said.txt", "-h", "heard.txt"],
    }
    if shutil.which("sctk") and len(said) > 1:  # sclite is far slower on one long sentence.
        options = ["-i", "rm", "-f", "0", "-o", "rsum", "stdout"]
        commands["sclite"] = ["sctk", "sclite", "-r", "said.trn", "-h", "heard.trn", *options]
    runs = {program: whole_process(command) for program, command in commands.items()}
    for program, cost in runs.items():
        line = f"  whole process  {program:6} {cost.cpu:.3f} s, {cost.megabytes:.0f} MB"
        if program != "ours":
            line += f", {ratios(runs['ours'], cost)}"
        if program == "sclite":
            errors = re.findall(r"\d+", re.search(r"\| Sum .*", cost.output)[0])[-2]
            line += f", {errors} errors"
        print(line)


if __name__ == "__main__":
    with scratch():
        for case in sys.argv[1:] or CASES:
            measure(case)
