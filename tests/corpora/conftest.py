from pathlib import Path

import numpy as np
import pytest
import soundfile


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Work in an empty folder, and make files in it: empty ones by name, others from a mapping."""
    monkeypatch.chdir(tmp_path)

    def make(*entries):
        for entry in entries:
            for name, text in (entry if isinstance(entry, dict) else {entry: ""}).items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(text.encode() if isinstance(text, str) else text)

    return make


@pytest.fixture
def silence(files):
    """Make a silent recording, for times whose unit is told by its length."""

    def make(name, seconds, rate=16000):
        files(name)
        soundfile.write(name, np.zeros(round(seconds * rate)), rate)

    return make
