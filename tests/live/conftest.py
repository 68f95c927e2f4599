from pathlib import Path

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer

CORPUS = Path(__file__).parents[2] / "examples/demo/corpus"


@pytest.fixture(scope="session")
def clips():
    """Six synthetic sentences at 16 kHz, trimmed to their speech: (samples, text)."""
    found = []
    for path in sorted(CORPUS.glob("*/*.flac"))[::22]:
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


@pytest.fixture(scope="session")
def recognizer(demo_model):
    return Recognizer.load(demo_model)
