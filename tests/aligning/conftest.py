from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer


@dataclass
class Joined:
    """Clips end to end, at 16 kHz: their samples, words, and the span of each word's own clip."""

    samples: np.ndarray
    texts: list
    clips: np.ndarray

    @property
    def words(self):
        return " ".join(self.texts).split()

    @property
    def text(self):
        return " ".join(self.texts)

    @property
    def spans(self):
        return np.repeat(self.clips, [len(text.split()) for text in self.texts], axis=0)

    def inside(self, words):
        """For each of the words, whether it lies within its own clip."""
        starts, ends = (np.array([(word.start, word.end) for word in words]) - self.spans).T
        return (starts > -0.03) & (ends < 0.03)

    def save(self, path, text=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, self.samples, 16000)
        if text is not None:
            path.with_suffix(".txt").write_text(text, "utf-8")
        return path


@pytest.fixture(scope="session")
def join():
    """Join transcribed files, with `pause` seconds of faint noise after each."""

    def joined(files, pause=0.0):
        noise = np.random.default_rng(0).normal(0, 3e-4, round(pause * 16000))
        clips = [np.append(soundfile.read(file)[0], noise) for file in files]
        ends = np.cumsum([0, *map(len, clips)]) / 16000
        texts = [file.with_suffix(".txt").read_text().strip() for file in files]
        return Joined(np.concatenate(clips), texts, np.column_stack([ends[:-1], ends[1:]]))

    return joined


@pytest.fixture(scope="session")
def clips(demo):
    """The synthetic demo's recordings, sixteen of each voice in turn."""
    return sorted((demo / "corpus").rglob("*.flac"))


@pytest.fixture(scope="session")
def own(demo_model):
    return Recognizer.load(demo_model)


@pytest.fixture(scope="session")
def english():
    return Recognizer.load()


@pytest.fixture(scope="session")
def an4(an4_model):
    return Recognizer.load(an4_model)


@pytest.fixture(scope="session")
def flagged():
    return lambda result: bool(result.unexplained) or any(word.doubtful for word in result.words)
