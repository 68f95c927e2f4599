from pathlib import Path

import pytest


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
