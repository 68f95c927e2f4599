"""Every model format that was ever released still opens and decodes.

On releasing format N, add its model, and never replace it. From the top of the checkout:

    python -c "from tests.model.damage import *; make_small_model('tests/model/released/N.model')"
    git add tests/model/released
"""

from pathlib import Path

import numpy as np
import pytest

from phonotrellis import Recognizer
from phonotrellis.model.speech_model import FORMAT

MODELS = sorted(Path(__file__).with_name("released").glob("*.model"))


def test_every_format_has_a_model():
    assert {path.stem for path in MODELS} == {str(number) for number in range(1, FORMAT + 1)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_released_model_decodes(demo, path):
    recognizer = Recognizer.load(path)
    assert recognizer.decode(demo / "corpus/f1/f1-01.flac").text == "give me all the gold"
    assert recognizer.pronounce("nub")["nub"]


def test_format_1_opens_whole(tmp_path):
    """Every array that it held is in the file that is saved from it."""
    old = MODELS[0]
    Recognizer.load(old).save(tmp_path / "new.model")
    with np.load(old) as before, np.load(tmp_path / "new.model") as after:
        kept = [after[name] for name in after.files if name != "header.json"]
        for name in set(before.files) - {"header.json"}:
            assert any(np.array_equal(before[name], each) for each in kept), name
