"""Input past a limit of docs/limits.md is refused, with little memory and processor time."""

import gzip
import resource
import struct
import zipfile

import numpy as np
import pytest
import soundfile

from tests.model.damage import zipped

MEGABYTE = 1 << 20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (600 * MEGABYTE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))  # Against a hang; this is no timing.


def huge(start, megabytes):
    """A file that takes up little room: the start of a real one, and then a hole."""

    def make(path):
        with path.open("wb") as file:
            file.write(start * (33 * MEGABYTE // len(start)))
            file.truncate(megabytes * MEGABYTE)

    return make


def bomb(path):
    path.write_bytes(gzip.compress(b"a b\n" * (MEGABYTE // 4)) * 1025)


def zip_bomb(claimed):
    def make(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            with archive.open("header.json", "w") as member:
                member.writelines([b" " * MEGABYTE] * 700)
            archive.filelist[0].file_size = claimed

    return make


def many_chunks(path):
    path.write_bytes(b"RIFF" + struct.pack("<I", 1 << 20) + b"WAVE" + b"JUNK\0\0\0\0" * 100_000)


def sound(rate, channels):
    return lambda path: soundfile.write(path, np.zeros((100, channels)), rate)


DOUBLING = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60))
LEXICON, LM, MODEL = ("pronounce", "a", "--lexicon"), ("lm", "--lm"), ("info",)
CASES = {
    "dictionary": (LEXICON, "a.dict", huge(b"a b\n", 129), "128 MB"),
    "entry": (LEXICON, "a.dict", "a" + " b" * 1_000_000, "1000 phones"),
    "rule": (("pronounce", "a", "--spelling"), "a.txt", "a" * 100_000 + " b", "64 letters"),
    "text": (("lm",), "a.txt", huge(b"a b\n", 1025), "1024 MB"),
    "gzip": (LM, "a.arpa.gz", bomb, "1024 MB"),
    "order": (LM, "a.arpa", "\\data\\\n" + "".join(f"\\{n}-grams:\n" for n in range(1, 999)), "32"),
    "grammar": ("--grammar", "a.gram", "public <a> = " + "a " * 3_000_000, "4 MB"),
    "nesting": ("--grammar", "a.gram", f"public <a> = {'[a ' * 5000}{']' * 5000};", "nesting"),
    "expansion": ("--grammar", "a.gram", f"public {DOUBLING}<r60> = a;", "50,000"),
    "phrases": ("--phrases", "a.txt", huge(b"a b\n", 17), "16 MB"),
    "manifest": ("audio", "a.csv", huge(b"path,text\n", 1025), "1024 MB"),
    "JSON": ("audio", "a.jsonl", '{"path": ' + "[" * 1_000_000, "a.jsonl"),
    "braces": ("score", "a.trn", "{ a / " * 5000 + "b" + " }" * 5000 + " (a-1)", "20"),
    "model": (MODEL, "a.model", huge(zipped({}), 2049), "2 GB"),
    "zip": (MODEL, "a.model", zip_bomb(400 * MEGABYTE), "damaged"),
    "false zip": (MODEL, "a.model", zip_bomb(1000), "damaged"),
    "chunks": ("audio", "a.wav", many_chunks, "a.wav"),
    "rate": ("audio", "a.wav", sound(10_000_000, 1), "768"),
    "channels": ("audio", "a.wav", sound(16000, 500), "64"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_quick_refusal(cli, demo, demo_model, tmp_path, case):
    arguments, name, content, cause = CASES[case]
    path = tmp_path / name
    content(path) if callable(content) else path.write_text(content)
    if arguments == "score":
        arguments = "score", path
    elif isinstance(arguments, str):
        audio = () if arguments == "audio" else (demo / "gun.flac", arguments)
        arguments = "decode", "--model", demo_model, "--jobs", 1, *audio
    done = cli(*arguments, path, preexec_fn=capped)
    path.unlink()
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert cause in done.stderr.replace(str(tmp_path), "")


def test_ordinary_work_fits_under_the_same_cap(cli, demo, demo_model):
    options = "--model", demo_model, "--text", demo / "text.txt", "--jobs", 1
    assert "money" in cli("decode", demo / "gun.flac", *options, preexec_fn=capped).stdout
