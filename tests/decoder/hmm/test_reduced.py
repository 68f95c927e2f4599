"""Higher-order and factored models, against enumeration in their own terms."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phonotrellis import (
    Categorical,
    FactoredHMM,
    HigherOrderHMM,
    LogLikelihoods,
    PhonotrellisError,
    Variable,
)


@pytest.mark.parametrize("steps", [1, 2, 5])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_higher_order(rows, order, steps):
    random = np.random.default_rng(order)
    start = rows(random, 3**order, zeros=0.3).reshape((3,) * order)
    tables = {action: rows(random, *(3,) * (order + 1), zeros=0.3) for action in "ab"}
    sensor, symbols, actions = rows(random, 3, 2), random.integers(2, size=steps), "abbab"
    model = HigherOrderHMM(start, tables, Categorical(sensor), states="xyz")

    def probability(path):
        chance = start[path[:order]].sum() * sensor[path[:steps], symbols].prod()
        for step in range(order, len(path)):
            chance *= tables[actions[step - 1]][path[step - order : step + 1]]
        return chance

    longer = np.reshape([probability(p) for p in product(range(3), repeat=steps + 1)], (-1, 3))
    joint, taken = longer.sum(axis=1).reshape((3,) * steps), actions[: steps - 1]
    assert_allclose(model.log_likelihood(symbols, actions=taken), np.log(joint.sum()))
    smoothed = [np.einsum(joint, range(steps), [step]) / joint.sum() for step in range(steps)]
    assert_allclose(model.smooth(symbols, actions=taken), smoothed)
    assert_allclose(model.filter(symbols, actions=taken)[-1], smoothed[-1])
    assert_allclose(model.predict(symbols, actions=actions[:steps]), longer.sum(0) / joint.sum())
    found = model.best_paths(symbols, 4, actions=taken)
    assert_allclose(np.exp([score for _, score in found]), np.sort(joint[joint > 0])[::-1][:4])
    for path, score in [*found, model.viterbi(symbols, actions=taken)]:
        assert_allclose(joint[tuple(path)], np.exp(score))
        assert_allclose(model.log_joint(model.names(path), symbols, actions=taken), score)
    assert joint[tuple(model.sample_posterior(symbols, 50, actions=taken, seed=0).T)].all()


def test_second_order_memory_is_used_and_can_be_learnt():
    """Two of a kind, then two of the other: no first-order chain of two states can do it."""
    transitions = [[[0, 1], [0, 1]], [[1, 0], [1, 0]]]
    model = HigherOrderHMM([[1, 0], [0, 0]], transitions, Categorical([[0.8, 0.2], [0.3, 0.7]]))
    assert list(model.sample(7, seed=0)[0]) == [0, 0, 1, 1, 0, 0, 1]
    assert_allclose(model.stationary(), [0.5, 0.5])
    learnt = model.first_order.fit([[0, 0, 1, 1] * 5]).model
    assert_allclose(learnt.log_likelihood([0, 0, 1, 1]), 0, atol=1e-9)


def test_factored(rows):
    random = np.random.default_rng(0)
    starts, weather = [rows(random, 2), rows(random, 3)], rows(random, 2, 2)
    soil = {action: rows(random, 3, 2, 3, zeros=0.3) for action in ("water", "wait")}
    variables = {
        "weather": Variable(starts[0], weather, values=["sun", "rain"]),
        "soil": Variable(starts[1], soil, parents=["soil", "weather"]),
    }
    model = FactoredHMM(variables, LogLikelihoods())
    likelihoods, actions = random.random((3, 2, 3)), ["water", "wait"]
    moves = [np.einsum("wx,swt->wsxt", weather, soil[action]) for action in actions]
    joint = np.einsum(
        "a,b,ab,abcd,cd,cdef,ef->abcdef",
        *starts,
        likelihoods[0],
        moves[0],
        likelihoods[1],
        moves[1],
        likelihoods[2],
    )
    scores = np.log(likelihoods).reshape(3, 6)
    smoothed = model.smooth(scores, actions=actions)
    path, score = model.viterbi(scores, actions=actions)
    best = np.unravel_index(joint.argmax(), joint.shape)
    for offset, name in enumerate(variables):
        expected = [np.einsum(joint, range(6), [axis]) for axis in range(offset, 6, 2)]
        assert_allclose(smoothed[name], np.array(expected) / joint.sum())
        assert tuple(path[name]) == best[offset::2]
    assert_allclose(
        [score, model.log_joint(model.names(path), scores, actions=actions)], np.log(joint.max())
    )
    assert model.first_order.states[:2] == (("sun", 0), ("sun", 1))


def test_a_reduction_that_is_too_large_is_refused():
    coin = Variable([0.5, 0.5], np.full((2, 2), 0.5))
    with pytest.raises(PhonotrellisError, match="the limit is 50,000,000"):
        FactoredHMM({f"coin {number}": coin for number in range(40)}, LogLikelihoods())
