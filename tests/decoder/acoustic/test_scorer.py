from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from phonotrellis.decoder.acoustic.scorer import all_scores, make_scorer, path_scores
from phonotrellis.decoder.acoustic.statistics import Occupancy, class_moments, gaussian_moments
from tests.decoder import plain
from tests.decoder.tasks import random_gmms

FAMILY = np.array([0, 0, 1, 2, 2])


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize(("dimensions", "count"), [(8, 1), (16, 8), (40, 21)])
def test_scores_equal_scipys(rotated, dimensions, count):
    random = np.random.default_rng(dimensions)
    gmms = random_gmms(random, FAMILY, most=9, dimensions=dimensions, rotated=rotated)
    frames = random.normal(0, 1.5, (count, dimensions)).astype("f4")
    frames[0] *= 100  # So far out that every density underflows.
    scores = all_scores(gmms, frames)
    np.testing.assert_allclose(scores, plain.state_scores(gmms, frames), rtol=2e-5, atol=2e-3)
    path = random.integers(len(FAMILY), size=count).astype(np.int32)
    followed = path_scores(make_scorer(gmms), frames, path)
    np.testing.assert_array_equal(followed, scores[np.arange(count), path])


@pytest.mark.parametrize("rotated", [False, True])
def test_shifts_move_each_states_means(rotated):
    random = np.random.default_rng(0)
    gmms = random_gmms(random, FAMILY, rotated=rotated)
    frames, shifts = (random.normal(size=(rows, 8)).astype("f4") for rows in (40, len(FAMILY)))
    path = random.integers(len(FAMILY), size=40).astype(np.int32)
    moved = replace(gmms, means=gmms.means + shifts[gmms.owner])
    found = path_scores(make_scorer(gmms)._replace(shifts=shifts), frames, path)
    np.testing.assert_allclose(found, plain.state_scores(moved, frames)[range(40), path], atol=2e-3)


@pytest.mark.parametrize("rotated", [False, True])
def test_moments_equal_sums_over_responsibilities(rotated):
    random = np.random.default_rng(1)
    gmms = random_gmms(random, FAMILY, rotated=rotated, spread=0.3)
    frames = random.normal(size=(50, 8)).astype("f4")
    shares = random.dirichlet([1] * len(FAMILY), 50) * [1, 1, 0, 1, 1]
    occupancy = Occupancy.sort(*shares.nonzero(), shares[shares > 0], len(FAMILY))
    by_state = class_moments(frames, occupancy)
    for power, sums in enumerate([by_state.counts[:, None], by_state.sums, by_state.squares]):
        np.testing.assert_allclose(sums + 0 * frames[0], shares.T @ frames**power, atol=1e-4)

    scores, found = (
        plain.gaussian_scores(gmms, frames),
        gaussian_moments(gmms, frames, occupancy),
    )
    for gaussian, state in enumerate(gmms.owner):
        own = softmax(np.where(gmms.owner == state, scores, -np.inf), axis=1)[:, gaussian]
        seen = frames @ gmms.semi_tied[FAMILY[state]] if rotated else frames
        for power, sums in enumerate(found):
            expected = shares[:, state] * own @ seen**power
            np.testing.assert_allclose(sums[gaussian], expected, atol=0.06)
