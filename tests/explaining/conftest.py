from pathlib import Path

import pytest

from phonotrellis import Recognizer


@pytest.fixture(scope="session")
def demo():
    return Path(__file__).parents[2] / "examples/demo"


@pytest.fixture(scope="session")
def recognizer(demo_model, demo):
    """The demo's recogniser, whose bigram has both "gun" and "gub"."""
    return Recognizer.load(demo_model, text=demo / "text.txt")
