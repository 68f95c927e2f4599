import shutil

import pytest
import soundfile

from phonotrellis import Recognizer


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
