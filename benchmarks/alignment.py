"""Alignment: boundary error and speed beside Kaldi and the Montreal Forced Aligner (MFA), two
minutes of Russian trained on themselves, and an hour or ten under one transcript.

python benchmarks/alignment.py boundaries mfa russian speed mistakes hour ten-hours

`mfa` needs conda-forge's montreal-forced-aligner, with MFA_BIN set to its `bin` folder. `russian`
needs Debian's festvox-ru.
"""

import argparse
import json
import os
import random
import re
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from measuring import CORPORA, RUSSIAN, as_wav, kaldi, ours, run, russian_sentences
from rapidfuzz.distance import Levenshtein

from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.lexicon.text.normalising import normalise

AN4, EMODB = CORPORA / "an4", CORPORA / "emodb"
REPORTED_SPEAKERS = "12", "13", "14", "15", "16"
SLACK_SECONDS = 0.02
# Russian letters and festvox-ru's phones in broad classes, without voicing or vowel quality.
LETTER_CLASSES = str.maketrans(
    "бвгджзклмнпрстфхцчшщйаеёиоуыэюя", "pfktSsklmnprstfhcCSSj" + "V" * 10
)
PHONE_CLASSES = {"ch": "C", "sh": "S", "sch": "S", "zh": "S"}
FIRST_LETTER_CLASSES = str.maketrans("bvgdzaeiouy", "pfkts" + "V" * 6)


def read_ctm(path):
    """The (start, end) of each line, by the stem of its recording."""
    spans = defaultdict(list)
    for line in path.read_text("utf-8").splitlines():
        name, _, start, length, *_ = line.split()
        spans[name.rpartition("/")[2]].append((float(start), float(start) + float(length)))
    return spans


def read_grids(folder):
    """The same for the phones of a folder of TextGrids."""
    spans = defaultdict(list)
    for path in folder.rglob("*.TextGrid"):
        [phones] = (tier for tier in read_annotations(path) if tier.name == "phones")
        spans[path.stem] = [(each.start, each.end) for each in phones.intervals if each.text]
    return spans


def summary(seconds, what):
    errors = (1000 * np.array(seconds)).round(6)
    within = (errors <= 20).mean()
    return f"mean error {errors.mean():.1f} ms, {within:.1%} within 20 ms, of {len(errors)} {what}"


def boundary_errors(found, speakers=REPORTED_SPEAKERS):
    """A line about the phone starts of some speakers, but for each file's first."""
    errors, lost = [], 0
    for name, spans in read_ctm(EMODB / "phones.ctm").items():
        if name.startswith(speakers) and len(found[name]) != len(spans):
            lost += 1
        elif name.startswith(speakers):
            errors += [abs(a[0] - b[0]) for a, b in zip(spans, found[name], strict=True)][1:]
    return f"{summary(errors, 'starts')}; {lost} files not aligned"


def boundaries(options, folder):
    corpus, lexicon, out = EMODB / "speech", EMODB / "phrases.dic", folder / "phones.ctm"
    model = folder / "emodb.model"
    ours("train", corpus, "--lexicon", lexicon, "--out", model, "--jobs", 1)
    ours("align", corpus, "--model", model, "--format", "phone-ctm", "--out", out, "--jobs", 1)
    print("boundaries, phonotrellis:", boundary_errors(read_ctm(out)))
    if not options.no_kaldi:
        kaldi("train", corpus, "--lexicon", lexicon, "--out", folder / "emodb")
        for stage in "mono", "tri", "lda", "sat":
            kaldi("align", folder / "emodb", corpus, "--stage", stage, "--out", out)
            print(f"boundaries, Kaldi {stage}:", boundary_errors(read_ctm(out)))


def mfa(options, folder):
    """Each goes from the same WAV files and dictionary to TextGrids, on one core."""
    corpus, speakers = as_wav(EMODB / "speech", folder / "wav"), REPORTED_SPEAKERS
    if options.speakers:
        speakers = tuple(options.speakers)
        for other in [each for each in corpus.iterdir() if each.name not in speakers]:
            shutil.rmtree(other)
    lexicon, model = shutil.copy(EMODB / "phrases.dic", folder / "a.dict"), folder / "a.model"
    cpu = ours("train", corpus, "--lexicon", lexicon, "--out", model, "--jobs", 1).cpu
    grids = "--format", "textgrid", "--out", folder / "ours"
    cpu += ours("align", corpus, "--model", model, *grids, "--jobs", 1).cpu
    print(
        f"phonotrellis: {boundary_errors(read_grids(folder / 'ours'), speakers)}; {cpu:.1f} CPU s"
    )
    settings = f"PATH={os.environ['MFA_BIN']}:{os.environ['PATH']}", f"MFA_ROOT_DIR={folder}/mfa"
    peer = run(
        [
            *("env", "-u", "PYTHONPATH", *settings, "mfa", "train", corpus, lexicon),
            *(folder / "mfa.zip", "--output_directory", folder / "theirs", "--num_jobs", 1),
        ]
    )
    errors = boundary_errors(read_grids(folder / "theirs"), speakers)
    print(f"MFA: {errors}; {peer.cpu:.1f} CPU s, {peer.cpu / cpu:.1f} times ours")


def labelled_words(name, text):
    """The (start, end) of a sentence's words. The labels are phones, so the letters are matched
    with them, and an edge is NaN where the letter there has no match."""
    rows = [line.split() for line in (RUSSIAN / f"lab/{name}.lab").read_text().splitlines()[1:]]
    times = [0, *(float(row[0]) for row in rows)]
    spoken = [at for at, row in enumerate(rows) if row[2] != "pau"]
    labels = (rows[at][2] for at in spoken)
    phones = [PHONE_CLASSES.get(each) or each[0].translate(FIRST_LETTER_CLASSES) for each in labels]
    glided = (re.sub("(?<![бвгджзклмнпрстфхцчшщй])(?=[еёюя])", "й", w) for w in normalise(text))
    words = [re.sub("[ьъ]", "", word).translate(LETTER_CLASSES) for word in glided]
    spans = np.full((sum(map(len, words)) + 1, 2), np.nan)
    for letter, phone, size in Levenshtein.editops("".join(words), phones).as_matching_blocks():
        for step, at in enumerate(spoken[phone : phone + size]):
            spans[letter + step] = times[at : at + 2]
    ends = np.cumsum([0, *map(len, words)])
    return np.column_stack([spans[ends[:-1], 0], spans[ends[1:] - 1, 1]])


def join_russian(path, first):
    """Write two minutes of sentences as one recording. Returns the labels' times for its words."""
    edges, texts = [], []
    with soundfile.SoundFile(path, "w", 16000, 1, "PCM_16") as sound:
        for name, text in russian_sentences()[first:]:
            if sound.frames >= 120 * 16000:
                break
            texts.append(text)
            edges.append(sound.frames / 16000 + labelled_words(name, texts[-1]))
            sound.write(soundfile.read(RUSSIAN / f"wav/{name}.wav", dtype="int16")[0])
    path.with_suffix(".txt").write_text(" ".join(texts), "utf-8")
    return np.concatenate(edges)


def russian(options, folder):
    path, model, out = folder / "russian.wav", folder / "russian.model", folder / "russian.ctm"
    labels = join_russian(path, options.first)
    ours("train", path, "--out", model, "--jobs", 1)
    ours("align", path, "--model", model, "--out", out, "--jobs", 1)
    errors = abs(np.array(read_ctm(out)["russian"]) - labels).ravel()
    print("Russian:", summary(errors[~np.isnan(errors)], f"word edges in {len(errors)}"))


def an4_model(options, folder):
    if options.model is None:
        options.model = folder / "an4.model"
        ours("train", AN4 / "train", "--lexicon", AN4 / "an4.dic", "--out", options.model)
    return options.model


def speed(options, folder):
    corpus, out = as_wav(AN4 / "test", folder / "clips", 10), folder / "clips.ctm"
    model = an4_model(options, folder)
    ours("align", min(corpus.iterdir()), "--model", model)  # Compiles the kernels, if need be.
    cost = ours(
        "align", corpus, "--model", model, "--format", "phone-ctm", "--out", out, "--jobs", 1
    )
    print("speed, phonotrellis:", cost)
    if not options.no_kaldi:
        if options.kaldi is None:
            options.kaldi = folder / "an4"
            kaldi("train", AN4 / "train", "--lexicon", AN4 / "an4.dic", "--out", options.kaldi)
        report, peer = kaldi("align", options.kaldi, corpus, "--out", out)
        print(
            f"speed, Kaldi: {peer.cpu:.2f} CPU s for {report['audio_seconds']:.0f} s of audio,"
            f" {peer.cpu / cost.cpu:.1f} times ours"
        )


def aligned(texts, model, folder):
    """The results for some files and their words, by a model or else the built-in one."""
    rows = [f"{file},{' '.join(words)},{file.parent.name}\n" for file, words in texts.items()]
    (folder / "texts.csv").write_text("".join(["path,text,speaker\n", *rows]))
    chosen = ["--model", model] if model else []
    output = ours("align", folder / "texts.csv", *chosen, "--format", "json", "--jobs", 1).output
    return dict(zip(texts, map(json.loads, output.splitlines()), strict=True))


def is_flagged(result):
    return bool(result["unexplained"]) or any(word["doubtful"] for word in result["words"])


def mistakes(options, folder):
    """Leave a word out of every other transcript, or add one."""
    files, draw = sorted((AN4 / "test").rglob("*.flac")), random.Random(0)
    texts = {file: file.with_suffix(".txt").read_text().split() for file in files}
    vocabulary = [word for words in texts.values() for word in words]
    places = {file: draw.randrange(len(texts[file])) for file in files[::2] if texts[file][2:]}
    missing = {file: texts[file][:at] + texts[file][at + 1 :] for file, at in places.items()}
    added = {
        file: [*texts[file][:at], draw.choice(vocabulary), *texts[file][at:]]
        for file, at in places.items()
    }
    for name, model in ("AN4's model", an4_model(options, folder)), ("built-in model", None):
        clean = aligned(texts, model, folder)
        print(f"{name}: {sum(map(is_flagged, clean.values()))} of {len(clean)} clean files flagged")
        for kind, changed in ("missing", missing), ("added", added):
            results, kept = aligned(texts | changed, model, folder), []
            for file, at in places.items():
                fewer, more = sorted([clean[file]["words"], results[file]["words"]], key=len)
                kept += [
                    max(abs(a["start"] - b["start"]), abs(a["end"] - b["end"])) <= 0.05
                    for a, b in zip(fewer, more[:at] + more[at + 1 :], strict=True)
                ]
            print(
                f"  a word {kind}: {sum(is_flagged(results[file]) for file in places)} of"
                f" {len(places)} flagged; {np.mean(kept):.1%} of the others stay within 50 ms"
            )


def join(path, copies):
    """Write AN4's test set as one recording. Returns the span of each word's own clip."""
    clips = [
        (soundfile.read(file, dtype="int16")[0], file.with_suffix(".txt").read_text().split())
        for file in sorted((AN4 / "test").rglob("*.flac"))
    ]
    spans, words = [], []
    with soundfile.SoundFile(path, "w", 16000, 1, "PCM_16") as sound:
        for samples, said in clips * copies:
            spans += [(sound.frames, sound.frames + len(samples))] * len(said)
            words += said
            sound.write(samples)
    path.with_suffix(".txt").write_text(" ".join(words))
    return np.array(spans) / 16000


def long_recording(options, folder, hours):
    path, out = folder / "long.wav", folder / "long.ctm"
    clips, model = join(path, 10 * hours), an4_model(options, folder)
    cost = ours("align", path, "--model", model, "--out", out, "--jobs", 1)
    starts, ends = (np.array(read_ctm(out)["long"]) - clips).T
    inside = (starts >= -SLACK_SECONDS) & (ends <= SLACK_SECONDS)
    print(f"{hours} h: {inside.mean():.2%} of {len(clips)} words inside their own clip; {cost}")
    return cost


def hour(options, folder):
    options.hour = long_recording(options, folder, 1)


def ten_hours(options, folder):
    one = options.hour or long_recording(options, folder, 1)
    ten = long_recording(options, folder, 10)
    print(f"{ten.cpu / one.cpu:.1f} times the time, {ten.megabytes / one.megabytes:.2f} the memory")


CASES = {
    "boundaries": boundaries,
    "mfa": mfa,
    "russian": russian,
    "speed": speed,
    "mistakes": mistakes,
    "hour": hour,
    "ten-hours": ten_hours,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n\n")[0])
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--model", type=Path, help="a model already trained on AN4")
    parser.add_argument("--kaldi", type=Path, help="Kaldi's folder, already trained on AN4")
    parser.add_argument("--no-kaldi", action="store_true", help="measure phonotrellis alone")
    parser.add_argument("--speakers", nargs="+", help="for mfa: only these of EmoDB's speakers")
    parser.add_argument("--first", type=int, default=0, help="for russian: the first sentence")
    parser.set_defaults(hour=None)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for case in options.cases:
            CASES[case](options, Path(folder))


if __name__ == "__main__":
    main()
