"""Many short sequences go through kernels of their own, and must get the answers of each alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from phonotrellis import HMM, LogLikelihoods, PhonotrellisError
from phonotrellis.decoder.hmm.emissions.clustering import overall
from phonotrellis.decoder.hmm.emissions.least_squares import patterns
from phonotrellis.decoder.hmm.kernels import abreast


@pytest.mark.parametrize("seed", range(24))
def test_each_gets_the_answer_found_in_logarithms(seed, rows):
    random, states = np.random.default_rng(seed), (3, 5, 16)[seed % 3]
    nats, zeros, spread = (0, 150)[seed % 2], (0, 0, 0, 0.3)[seed // 6], (1, 40, 900)[seed // 2 % 3]
    start = rows(random, states, zeros=0.5, nats=5 * nats)
    transitions = rows(random, states, states, zeros=zeros, nats=nats)
    model = HMM(start, transitions, LogLikelihoods())
    in_logs = HMM(start, sparse.csr_array(transitions), LogLikelihoods())
    lengths = random.permutation([0, 0, 1, 12, *random.integers(13, size=33)])
    assert abreast.prepared(transitions[None], np.r_[0, lengths.cumsum()])
    sequences = [random.normal(0, spread, (length, states)) for length in lengths]

    def both(query, **options):
        return (getattr(each, query)(sequences, **options) for each in (model, in_logs))

    assert_allclose(*both("log_likelihood_each"), rtol=1e-12, atol=1e-12)
    for query in "filter_each", "smooth_each":
        assert_allclose(*map(np.concatenate, both(query)), rtol=1e-9, atol=1e-60)
    for found, expected in zip(*both("viterbi_each"), strict=True):
        assert_array_equal(found[0], expected[0])
        assert found[1] == pytest.approx(expected[1], rel=1e-12)
    found, expected = (fit.model for fit in both("fit", iterations=1))
    assert_allclose(found.start, expected.start, atol=1e-10)
    assert_allclose(found.transitions, expected.transitions.toarray(), atol=1e-9)


def test_an_impossible_sequence_is_named_and_spoils_no_other(rows):
    random = np.random.default_rng(0)
    model = HMM(rows(random, 3), rows(random, 3, 3), LogLikelihoods())
    sequences = list(random.normal(size=(20, 5, 3)))
    sequences[17][2] = -np.inf
    expected = list(map(model.log_likelihood, sequences))
    assert_allclose(model.log_likelihood_each(sequences), expected)
    for query in model.filter_each, model.smooth_each, model.viterbi_each, model.fit:
        with pytest.raises(PhonotrellisError, match="sequence 17: step 2"):
            query(sequences)


@pytest.mark.parametrize("shape", [(1, 4), (20, 3), (3, 0), (70, 700)])
def test_an_array_of_sequences_gives_arrays(random_model, shape):
    model = random_model("gamma")
    stacked = np.random.default_rng(0).gamma(5, size=(*shape, 2))
    for query in model.filter_each, model.smooth_each:
        assert query(stacked).shape == (*shape, 3)
        assert_array_equal(query(stacked), query(list(stacked)))
    found, (paths, scores) = (
        model.viterbi_each(stacked),
        zip(*model.viterbi_each(list(stacked)), strict=True),
    )
    assert_array_equal(found["path"], paths)
    assert_array_equal(found["log_probability"], scores)
    path, score = found[-1]
    assert (list(path), score) == (list(paths[-1]), scores[-1])


@pytest.mark.parametrize("seed", range(10))
def test_gaps_are_found_and_left_out_of_the_overall_moments(seed):
    random, regressors = np.random.default_rng(seed), seed % 3
    values = random.normal(1000, 1, (random.integers(30, 100), 4))
    values[random.random(values.shape) < 0.05 * seed] = np.nan
    assert_allclose(overall(values), [np.nanmean(values, axis=0), np.nanvar(values, axis=0)])
    seen = np.zeros(values[:, regressors:].shape, int)
    for dimensions, steps in patterns(values, regressors):
        seen[np.ix_(steps, dimensions)] += 1
    known = ~np.isnan(values)
    assert_array_equal(seen, known[:, regressors:] & known[:, :regressors].all(1, keepdims=True))
