import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from phonotrellis import ParticleFilter, PhonotrellisError
from phonotrellis.decoder.hmm.particles import systematic_resample


def drift(particles, action, random):
    return particles + (action or 0) + random.normal(size=particles.shape)


def ruler(particles, reading):
    return norm.logpdf(reading, particles)


def test_error_falls_as_one_over_the_root_of_the_particles(random_model):
    model = random_model("categorical", 5)
    observations = model.sample(8, seed=0)[1]
    exact, counts, errors = model.filter(observations)[-1], [100, 1000, 10_000], []
    for count in counts:
        misses = []
        for seed in range(40):
            swarm = model.particle_filter(count, seed=seed)
            for observation in observations:
                swarm.step(observation)
            misses.append(swarm.belief(5) - exact)
        errors.append(np.sqrt(np.mean(np.square(misses))))
    assert np.polyfit(np.log(counts), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.07)


def test_continuous_states_agree_with_a_kalman_filter():
    swarm = ParticleFilter(np.random.default_rng(1).normal(size=50_000), drift, ruler, seed=0)
    mean, variance, total = 0.0, 1.0, 0.0
    for reading, action in [(0.5, None), (2.5, 1), (None, 1), (1.0, -2), (0.0, 0)]:
        swarm.step(reading, action)
        if action is not None:
            mean, variance = mean + action, variance + 1
        if reading is not None:
            total += norm.logpdf(reading, mean, np.sqrt(variance + 1))
            variance /= variance + 1
            mean += variance * (reading - mean)
        assert_allclose([swarm.mean(), swarm.log_likelihood], [mean, total], atol=0.03)


def test_a_seed_repeats_the_run():
    runs = [ParticleFilter(np.zeros(50), drift, ruler, seed=seed) for seed in (1, 1, 2)]
    for swarm in runs:
        for reading in (0, 3, 1):
            swarm.step(reading)
    assert_array_equal(runs[0].particles, runs[1].particles)
    assert not np.array_equal(runs[0].particles, runs[2].particles)


@pytest.mark.parametrize("seed", range(5))
def test_systematic_resampling_is_within_one_of_fair(rows, seed):
    random = np.random.default_rng(seed)
    weights = rows(random, 200, zeros=0.5, nats=5)
    counts = np.bincount(systematic_resample(weights, random), minlength=200)
    assert (np.abs(counts - 200 * weights) < 1).all()


@pytest.mark.parametrize(("threshold", "size"), [(0.5, 2), (0.6, 4)])
def test_effective_size_decides_resampling(threshold, size):
    swarm = ParticleFilter(np.zeros(4), drift, lambda _, logs: logs, resample_below=threshold)
    swarm.observe([-5000, -5000, -np.inf, -5030])
    assert swarm.effective_size == pytest.approx(2)
    swarm.advance()
    assert swarm.effective_size == pytest.approx(size)


@pytest.mark.parametrize(
    ("motion", "scores", "message"),
    [
        (drift, [-np.inf] * 2, "step 1: the observation is impossible for every particle"),
        (drift, [0, np.nan], r"log-likelihoods\[1\] is nan"),
        (drift, [0], r"sensor returned shape \(1,\)"),
        (lambda particles, *_: particles[:1], [0, 0], r"motion returned shape \(1,\)"),
        (lambda particles, *_: particles * np.nan, [0, 0], r"particles\[0\] is nan"),
    ],
)
def test_faulty_functions_are_named(motion, scores, message):
    swarm = ParticleFilter(np.zeros(2), motion, lambda _, logs: logs)
    swarm.step(None)
    with pytest.raises(PhonotrellisError, match=message):
        swarm.step(scores)
