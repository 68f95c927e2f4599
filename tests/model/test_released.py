"""Every model format that was ever released still opens and decodes.

On releasing format N, add its model, and never replace it. From the top of the checkout:

    export PYTHONPATH=tests
    python -c "from tests.model.damage import *; make_small_model('tests/model/released/N.model')"
    git add tests/model/released
"""

from pathlib import Path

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
