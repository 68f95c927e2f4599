import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from phonotrellis import HMM, LogLikelihoods, PhonotrellisError


def chain(transitions, **options):
    return HMM(np.eye(1, np.shape(transitions)[0])[0], transitions, LogLikelihoods(), **options)


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]], [0.25, 0.5, 0.25]),
        ([[0.5, 0.5], [0, 1]], [0, 1]),
        ([[1, 1e-30], [3e-30, 1]], [0.75, 0.25]),
    ],
    ids=["swap", "periodic walk", "absorbing", "nearly split"],
)
def test_known_chains(transitions, expected):
    assert_allclose(chain(transitions).stationary(), expected, rtol=1e-14)


def test_a_chain_with_several_says_so():
    model = chain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], states=["ruin", "play", "win"])
    with pytest.raises(PhonotrellisError, match=r"several stationary.*'ruin' and 'win'"):
        model.stationary()
    assert model.stationary_distributions().tolist() == [[1, 0, 0], [0, 0, 1]]


def test_each_action_has_its_own():
    model = HMM([1, 0], {"left": [[1, 0]] * 2, "right": [[0, 1]] * 2}, LogLikelihoods())
    assert model.stationary(action="right").tolist() == [0, 1]


@pytest.mark.parametrize("states", [500, 5000])
@pytest.mark.parametrize("up", [0.5, 0.9])
def test_long_walks_with_and_without_drift(states, up):
    ends = np.zeros(states)
    ends[[0, -1]] = 1 - up, up
    walk = sparse.diags_array([1 - up, ends, up], offsets=[-1, 0, 1], shape=(states, states))
    expected = ((1 - up) / up) ** np.arange(states)[::-1]
    assert_allclose(chain(walk).stationary(), expected / expected.sum(), rtol=1e-7, atol=1e-13)


def test_a_large_cycle_and_a_large_tangle():
    states, random = 10_000, np.random.default_rng(0)
    sources = np.tile(np.arange(states), 2)
    following = (np.arange(states) + 1) % states
    cycle = sparse.csr_array((np.ones(states), (sources[:states], following)))
    assert_allclose(chain(cycle).stationary(), 1 / states)
    targets = np.append(following, random.integers(states, size=states))
    tangle = sparse.csr_array((np.full(2 * states, 0.5), (sources, targets)))
    found = chain(tangle).stationary()
    assert_allclose([*(found @ tangle), 1], [*found, found.sum()], atol=1e-13)
