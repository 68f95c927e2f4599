"""Files that version 0.2.0 saved open whole. Between them, they hold every class that it saved.

The likelihoods are those that 0.2.0 gave. Add files for each new release, and never replace one.
"""

from pathlib import Path

import pytest

from phonotrellis import load_hmm

FOLDER = Path(__file__).parents[2] / "model/released"
READINGS = {"coin": "é", "diagonal": 1, "full": [1, 2], "mixture": 0.5, "own": [-1, -2]}
CASES = {
    "sensors": ([READINGS, {"full": [0, None]}], None, -8.415768329408191),
    "sparse": ([[0], [1], [0]], ["go", "stay"], -2.63638091441185),
    "actions": ([[0, 0], [1, 2], [3, 3]], [1, 0], -9.396926802315852),
    "higher-order": ([0, 1, 1, 0], ["go"] * 3, -2.7317777357801147),
    "first-order": ([0, 1, 1, 0], ["go"] * 3, -2.7317777357801147),
    "factored": ([0.5, 3, 1], None, -5.045532668597621),
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.hmm")), ids=lambda path: path.stem)
def test_the_likelihood_is_as_it_was(path):
    observations, actions, expected = CASES[path.stem]
    found = load_hmm(path).log_likelihood(observations, actions=actions)
    assert found == pytest.approx(expected, rel=1e-13)


def test_the_names_are_kept():
    models = {name: load_hmm(FOLDER / f"{name}.hmm") for name in CASES}
    assert models["sensors"].states == models["higher-order"].states == ("x", "y")
    assert models["sensors"].emissions.sensors["coin"].symbols == ("é", ("a", 1))
    assert models["first-order"].states[-1] == ("y", "y")
    assert models["factored"].variables["sky"].values == ("rain", "clear")
