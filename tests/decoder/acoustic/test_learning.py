from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from phonotrellis.decoder.acoustic import transforms, trees, updates
from phonotrellis.decoder.acoustic.fmllr import FmllrPrior, apply
from phonotrellis.decoder.acoustic.map_adaptation import mean_shifts
from phonotrellis.decoder.acoustic.statistics import gaussian_moments, semi_tied_scatter
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import BEGINS, Tying
from phonotrellis.lexicon.word_graph import WordGraph
from tests.decoder import plain
from tests.decoder.tasks import (
    PHONES,
    Task,
    moments_of,
    monophones,
    occupancy_of,
    random_gmms,
    random_transitions,
    sample,
)

STEPS = 3


def baum_welch(task, clips, passes):
    """The last task, and the log-likelihood before each pass."""
    totals = []
    for _ in range(passes):
        found, stays, visits = task.posteriors(clips)
        moments = gaussian_moments(task.gmms, np.concatenate(clips), found.occupancy)
        gmms = updates.reestimate(task.gmms, moments)
        task = task.but(gmms=gmms, transitions=TransitionModel.estimate(stays, visits, 0.0))
        totals.append(found.log_likelihood.sum())
    return task, np.array(totals)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_never_falls(seed, rotated):
    random = np.random.default_rng(seed)
    task, tying = Task.random(random, seed), monophones(PHONES, STEPS)
    task = task.but(tying=tying, gmms=random_gmms(random, tying.monophone_state, rotated=rotated))
    task = task.but(transitions=random_transitions(random, PHONES * STEPS))
    _, totals = baum_welch(task, [task.noise(random, 80) for _ in range(20)], 10)
    assert (np.diff(totals) > -0.01).all() and totals[-1] > totals[0] + 100


def test_a_flat_start_recovers_the_parameters():
    random, tying = np.random.default_rng(0), monophones(PHONES, STEPS)
    true = random_gmms(random, tying.monophone_state, most=1, spread=2.0)
    self_loop = random_transitions(random, true.states).self_loop
    spoken = [0, 1, 2, 3, 4, 2, 1, 0]
    visited = np.array([STEPS * phone + step for phone in spoken for step in range(STEPS)])
    paths = [np.repeat(visited, random.geometric(1 - self_loop[visited])) for _ in range(400)]
    flat = replace(true, means=0 * true.means, variances=0 * true.means + 5)
    task = Task.random(random, 0).but(
        graph=WordGraph.from_arcs([(0, "one", 1, 0.0)], {1: 0.0}),
        dictionary={"one": [(tuple(spoken[1:-1]), 0.0)]},
        tying=tying,
        gmms=flat,
        transitions=TransitionModel(0 * self_loop + 0.5),
    )
    learnt, _ = baum_welch(task, [sample(random, true, path) for path in paths], 15)
    np.testing.assert_allclose(learnt.gmms.means, true.means, atol=0.25)
    np.testing.assert_allclose(learnt.gmms.variances, true.variances, rtol=0.25)
    np.testing.assert_allclose(learnt.transitions.self_loop, self_loop, atol=0.06)


def test_splitting_recovers_a_mixture():
    random, monophone_state = np.random.default_rng(0), np.zeros(1, np.int32)
    true = updates.split_gaussians(
        random_gmms(random, monophone_state, most=1), np.array([1e3]), 2, 1
    )
    true = replace(true, weights=np.float32([0.3, 0.7]), means=np.float32([[-2] * 8, [1] * 8]))
    states = np.zeros(4000, int)
    frames = sample(random, true, states)
    gmms = updates.single_gaussians(moments_of(frames, states, 1), monophone_state, 0.0)
    gmms = updates.split_gaussians(gmms, np.array([4000.0]), 2, 20)
    for _ in range(30):
        moments = gaussian_moments(gmms, frames, occupancy_of(states, 1))
        gmms = updates.reestimate(gmms, moments)
    order = np.argsort(gmms.weights)
    np.testing.assert_allclose(gmms.weights[order], true.weights, atol=0.03)
    np.testing.assert_allclose(gmms.means[order], true.means, atol=0.15)
    np.testing.assert_allclose(gmms.variances[order], true.variances, rtol=0.15)


def test_lda_finds_the_directions_that_part_the_classes():
    random = np.random.default_rng(0)
    classes = random.integers(10, size=20_000)
    hidden = random.normal(size=(len(classes), 12))
    hidden[:, :3] += random.normal(0, 3, (10, 3))[classes]
    mixing = np.eye(12) + random.normal(0, 0.2, (12, 12))
    frames = hidden @ mixing + 5
    matrix = transforms.lda(moments_of(frames, classes, 10), frames.T @ frames, 3)
    assert subspace_angles(mixing @ matrix, np.eye(12)[:, :3]).max() < 0.05
    np.testing.assert_allclose((mixing @ matrix).T @ (mixing @ matrix), np.eye(3), atol=0.06)


def test_mllt_undoes_a_shared_mixing():
    random = np.random.default_rng(0)
    mixing = np.eye(8) + random.normal(0, 0.3, (8, 8))
    covariances = np.stack([mixing.T * random.lognormal(size=8) @ mixing for _ in range(30)])
    left = abs(mixing @ transforms.mllt(random.uniform(50, 500, 30), covariances))
    assert sorted(left.argmax(axis=0)) == list(range(8))
    assert (left.sum(axis=0) < 1.02 * left.max(axis=0)).all()


def test_semi_tied_covariances_recover_each_states_correlations():
    random, monophone_state = np.random.default_rng(0), np.int32([0, 0, 1])
    states = random.integers(3, size=30_000)
    mixing = np.eye(8) + random.normal(0, 0.2, (2, 8, 8))
    hidden = random.normal(size=(len(states), 8)) + random.normal(0, 2, (3, 8))[states]
    frames = np.einsum("ti,tij->tj", hidden, mixing[monophone_state[states]]).astype("f4")
    occupancy = occupancy_of(states, 3)
    gmms = updates.single_gaussians(moments_of(frames, states, 3), monophone_state, 0.0)
    for _ in range(2):  # The second time, there are rotations already.
        moments = gaussian_moments(gmms, frames, occupancy)
        scatter = semi_tied_scatter(frames, occupancy, monophone_state)
        gmms = updates.reestimate(*transforms.update_semi_tied(gmms, moments, scatter, 1.0))
        scores = plain.state_scores(gmms, frames)[np.arange(len(states)), states]
        entropy = (
            4 * np.log(2 * np.pi * np.e)
            + np.linalg.slogdet(mixing)[1][monophone_state[states]].mean()
        )
        assert scores.mean() == pytest.approx(-entropy, abs=0.04)


def test_trees_find_the_contexts_that_matter():
    random, phones = np.random.default_rng(0), 7
    facts = np.array(list(product(range(phones * STEPS), range(phones), range(phones), range(4))))
    monophone_state, left, right, place = facts.T
    # Phones 1 to 3 sound alike, and so do 4 to 6, so that the trees can ask about them as sets.
    sounds = random.normal(0, 6, (3, 8))[(np.arange(phones) + 2) // 3].repeat(STEPS, axis=0)
    planted = (
        (monophone_state == 3) & (left >= 4),
        (monophone_state == 8) & np.isin(right, [1, 2, 3]),
    )
    planted = np.any([*planted, (monophone_state == 13) & (place & BEGINS > 0)], axis=0)
    means = (sounds + random.normal(0, 0.5, sounds.shape))[monophone_state] + 1.5 * planted[:, None]
    rows = np.arange(len(facts)).repeat(4)
    untied = monophones(phones, STEPS)
    keys = trees.context_keys(np.pad(facts, [(0, 0), (0, 1)]), untied)
    seen = trees.ContextMoments(keys, moments_of(random.normal(means[rows]), rows, len(facts)))
    tying = trees.grow_trees(seen, untied, phones * STEPS + 3, 50.0)
    states = trees.tie(tying, keys)
    assert (
        len(set(zip(states, monophone_state, planted, strict=True)))
        == len(set(states))
        == phones * STEPS + 3
    )
    np.testing.assert_array_equal(tying.monophone_state[states], monophone_state)


def test_tones_share_a_state_unless_they_sound_different():
    random = np.random.default_rng(0)
    untied = Tying.monophones([("<sil>", ""), ("a", ""), ("a", "high"), ("b", "")], STEPS)
    facts = np.array(list(product(range(STEPS, 2 * STEPS), [3], [3], [0], range(2))))
    differs = (facts[:, 0] == STEPS + 1) & (facts[:, 4] == 1)
    rows, keys = np.arange(len(facts)).repeat(100), trees.context_keys(facts, untied)
    frames = random.normal(2.0 * differs[rows, None], size=(len(rows), 8))
    seen = trees.ContextMoments(keys, moments_of(frames, rows, len(facts)))
    states = trees.tie(trees.grow_trees(seen, untied, 3 * STEPS + 1, 50.0), keys)
    assert (states[::2] == states[1::2]).tolist() == [True, False, True]


def speaker_space(random):
    target = random_gmms(random, np.arange(30), most=1, spread=2.0)
    states = random.integers(30, size=60_000).astype(np.int32)
    clean = sample(random, target, states)
    space = FmllrPrior.around(target.means, target.variances, clean.mean(axis=0), np.cov(clean.T))
    return space, clean, states


def error_left(space, heard, clean, states, count):
    """The share of a speaker's distortion that remains after adapting to `count` frames."""
    restored = apply(space.matrix(space.estimate(heard[:count], states[:count])), heard)
    return np.linalg.norm(restored - clean) / np.linalg.norm(heard - clean)


def test_fmllr_undoes_an_affine_distortion():
    random = np.random.default_rng(0)
    space, clean, states = speaker_space(random)
    heard = (clean @ (np.eye(8) + random.normal(0, 0.1, (8, 8))) + random.normal(size=8)).astype(
        "f4"
    )
    assert error_left(space, heard, clean, states, len(heard)) < 0.05
    assert error_left(space, heard, clean, states, 0) == pytest.approx(1)
    assert 0.5 < error_left(space, heard, clean, states, 60) < 1


@pytest.mark.parametrize(("size", "count"), [(8, 1001), (16, 1100), (40, 1030)])
def test_fmllr_finds_the_top_of_its_objective(size, count):
    random = np.random.default_rng(size)
    target = random_gmms(random, np.arange(30), most=1, dimensions=size)
    states = random.integers(30, size=count).astype(np.int32)
    frames = 1.2 * sample(random, target, states) + np.float32(0.3)
    space = FmllrPrior.around(target.means, target.variances, frames.mean(0), np.cov(frames.T))
    space = space.knowing(random.normal(0, 0.05, (9, size * (size + 1))).astype("f4"))
    doubt, across = 1 + (180 / count) ** 2, 500 + 700 * 3**0.5

    def objective(change):
        matrix, along = space.matrix(change), space.directions @ change.ravel()
        misfit = (
            (apply(matrix, frames) - target.means[states]) ** 2 / target.variances[states]
        ).sum()
        prior = across * (change**2).sum() + (space.stiffness - across) @ along**2
        return count * np.linalg.slogdet(matrix[:-1])[1] - (misfit + doubt * prior) / 2

    change = space.estimate(frames, states).astype(float)
    assert objective(change) > objective(0 * change) + 100
    for way in change, *space.directions.reshape(3, -1, size), random.normal(size=change.shape):
        step = 0.002 * way / np.linalg.norm(way)
        assert objective(change) > max(objective(change + step), objective(change - step))


def test_fmllr_needs_less_speech_where_known_speakers_differed():
    random = np.random.default_rng(0)
    space, clean, states = speaker_space(random)
    way, shift = random.normal(0, 0.05, (8, 8)), random.normal(0, 0.5, 8)
    clean, states = clean[:3000], states[:3000]
    *known, new = (
        (clean + n * (clean @ way + shift)).astype("f4") for n in (-1, -0.5, 0.5, 1, 0.8)
    )
    informed = space.knowing(np.stack([space.estimate(each, states).ravel() for each in known]))
    before, after = (error_left(each, new, clean, states, 150) for each in (space, informed))
    assert after < 0.7 * before


def test_fmllr_barely_follows_a_single_word():
    random = np.random.default_rng(0)
    space, clean, states = speaker_space(random)
    heard = (clean + random.normal(size=8)).astype("f4")
    assert error_left(space, heard, clean, states, 30) > 0.99
    assert error_left(space, heard, clean, states, 3000) < 0.3


def test_mean_shifts_are_learnt_from_the_other_clips_alone():
    random = np.random.default_rng(0)
    usual = random_gmms(random, np.arange(12) // 3, most=1, spread=2.0)
    own = replace(usual, means=usual.means + random.normal(0, 0.7, usual.means.shape).astype("f4"))
    paths = list(random.integers(9, size=(3, 9000)).astype(np.int32))
    clips = [sample(random, own, path) for path in paths]
    first, second, _ = mean_shifts(usual, clips, paths)
    np.testing.assert_allclose(first[:9], (own.means - usual.means)[:9], atol=0.15)
    assert not first[9:].any()
    again = mean_shifts(usual, [clips[0] + np.float32(5), *clips[1:]], paths)
    np.testing.assert_allclose(again[0], first, atol=1e-5)
    assert (again[1] - second)[:9].min() > 2
