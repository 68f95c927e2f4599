import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer, train
from phonotrellis.audio.features.choosing import choose_encoder

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "examples/demo"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside corpora and sample files, which lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        if os.environ.get("PHONOTRELLIS_REQUIRE_SHARED"):
            pytest.fail("../shared is absent")
        pytest.skip("needs the corpora and sample files in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `phonotrellis ARGUMENTS` in a process of its own, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "phonotrellis", *map(str, arguments)]
        options = {"capture_output": True, "encoding": "utf-8", **options}
        options["env"] = os.environ | {"PYTHONPATH": str(ROOT)} | options.get("env", {})
        return subprocess.run(command, check=False, **options)

    return run


@pytest.fixture(scope="session")
def features():
    """The default features here: the encoder's, or cepstra where it cannot be downloaded."""
    return "whisper-base" if choose_encoder(None) else "mfcc"


@pytest.fixture(scope="session")
def encoder(features):
    """The name of the default encoder. Tests that ask for it skip without it."""
    if features == "mfcc":
        pytest.skip("needs the encoder, from huggingface.co")
    return features


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    """The path of a model trained on the synthetic demo corpus."""
    path = tmp_path_factory.mktemp("demo") / "demo.model"
    train(DEMO / "corpus", lexicon=DEMO / "words.dict", out=path)
    return path


@pytest.fixture(scope="session")
def demo():
    """The folder of the synthetic demo: `corpus`, `words.dict`, `text.txt` and `gun.flac`."""
    return DEMO


@pytest.fixture(scope="session")
def an4_model(shared, tmp_path_factory):
    """The path of a model that `train.py` made from AN4."""
    an4, path = shared / "corpora/an4", tmp_path_factory.mktemp("an4") / "an4.model"
    arguments = an4 / "train", "--lexicon", an4 / "an4.dic", "--out", path
    subprocess.run([sys.executable, ROOT / "train.py", *arguments], check=True)
    return path


@pytest.fixture
def command(capsys, caplog):
    """Do as `cli` within this process, which saves a second each time."""
    from phonotrellis.commands import main

    caplog.set_level(logging.INFO, "phonotrellis")

    def run(*arguments):
        capsys.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        logged = "".join(f"{message}\n" for message in caplog.messages)
        return subprocess.CompletedProcess(arguments, ending.value.code, out, logged + err)

    return run


@pytest.fixture
def write(tmp_path):
    """Save text exactly as given, and return its path."""

    def save(text, name="file.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return save


@pytest.fixture(scope="session")
def recognizer(demo_model):
    return Recognizer.load(demo_model)


@pytest.fixture(scope="session")
def gun(demo):
    """The samples at 16 kHz, and the words, of a sentence that the demo corpus lacks."""
    samples, rate = soundfile.read(demo / "gun.flac", dtype="float32")
    assert rate == 16000
    return samples, "give me all your money i have a gun"


@pytest.fixture(scope="session")
def clip(demo):
    """The path of a recording of one of the demo corpus's sentences."""
    texts = sorted(demo.glob("corpus/*/*.txt"))
    return {path.read_text().strip(): path.with_suffix(".flac") for path in texts}.__getitem__


@pytest.fixture
def corpus(demo, tmp_path):
    """A copy of three speakers of the demo corpus, to be altered."""
    for speaker in "f1", "m1", "m2":
        shutil.copytree(demo / "corpus" / speaker, tmp_path / "corpus" / speaker)
    return tmp_path / "corpus"


@pytest.fixture
def decode(command, demo_model):
    """Run `decode` with the demo model. The finished command also has each file's `texts`."""

    def run(*arguments, model=demo_model):
        done = command("decode", *arguments, "--model", model)
        done.texts = [line.partition("\t")[2] for line in done.stdout.splitlines()]
        return done

    return run


@pytest.fixture(scope="session")
def clips():
    """Six synthetic sentences at 16 kHz, trimmed to their speech: (samples, text)."""
    found = []
    for path in sorted(DEMO.glob("corpus/*/*.flac"))[::22]:
        samples = soundfile.read(path, dtype="float32")[0]
        loud = np.flatnonzero(abs(samples) > 0.03 * abs(samples).max())
        found.append((samples[loud[0] : loud[-1]], path.with_suffix(".txt").read_text().strip()))
    return found


@pytest.fixture(scope="session")
def scene(clips):
    """Lay the clips out with gaps, in noise. Returns the samples, and each clip's seconds."""

    def make(gap=1.0, gains=(1,), noise=1e-4, repeats=1):
        parts, spans, time = [], [], 0.0
        for number, (samples, _) in enumerate(clips * repeats):
            parts += [samples * gains[number % len(gains)], np.zeros(round(gap * 16000))]
            spans.append((time, time + len(samples) / 16000))
            time = spans[-1][1] + gap
        whole = np.concatenate(parts)
        return (whole + np.random.default_rng(0).normal(0, noise, len(whole))).astype("f4"), spans

    return make
