"""The bootstrap particle filter of Gordon, Salmond and Smith (1993), for any kind of state.

Particles are resampled systematically (Kitagawa 1996) when their effective sample size is low.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Seed
from phonotrellis.decoder.hmm.kernels import logs, paths
from phonotrellis.decoder.hmm.reader import Reader
from phonotrellis.decoder.hmm.tracker import refuse_first_action
from phonotrellis.errors import PhonotrellisError


def systematic_resample(weights: Floats, random: np.random.Generator) -> Integers:
    """Indices at evenly spaced points of the running sum: each is within 1 of its fair count."""
    running = np.cumsum(weights)
    points = (random.random() + np.arange(len(weights))) * (running[-1] / len(weights))
    points[-1] = min(points[-1], np.nextafter(running[-1], 0))  # Rounding can reach the end.
    return np.asarray(np.searchsorted(running, points, side="right"))


class ParticleFilter:
    """A filtering distribution held as weighted samples.

    Args:
        particles: Samples of the first state, one in each row.
        motion: `motion(particles, action, random)` returns them moved one step, drawing from the
            numpy generator `random`.
        sensor: `sensor(particles, observation)` returns each one's log P(observation | state).
        resample_below: Before a move, the particles are resampled if their effective sample size
            is below this share of their number.
        seed: An integer or a numpy generator, for repeatable results.

    Attributes:
        particles: The samples now.
        time: The step that they are about, from 0.
        log_likelihood: An estimate of log P(everything observed).
    """

    def __init__(
        self,
        particles: ArrayLike,
        motion: Callable[[Any, Any, np.random.Generator], ArrayLike],
        sensor: Callable[[Any, Any], ArrayLike],
        *,
        resample_below: float = 0.5,
        seed: Seed = None,
    ) -> None:
        self.particles: NDArray[Any] = np.array(particles)
        if not (self.particles.ndim and len(self.particles)):
            raise PhonotrellisError("particles must be an array with a first state in each row")
        if not 0 <= resample_below <= 1:
            raise PhonotrellisError(f"resample_below is {resample_below}; give a share from 0 to 1")
        self._motion, self._sensor, self._resample_below = motion, sensor, resample_below
        self._random = np.random.default_rng(seed)
        self._log_weights = self._even_weights()
        self._begun = False
        self.time = 0
        self.log_likelihood = 0.0

    def _even_weights(self) -> Floats:
        return np.full(len(self.particles), -math.log(len(self.particles)))

    @property
    def weights(self) -> Floats:
        """Each particle's weight. They sum to one."""
        return np.exp(self._log_weights)

    @property
    def effective_size(self) -> float:
        """The effective sample size: 1 over the sum of the squared weights."""
        return float(1 / np.square(self.weights).sum())

    def mean(self) -> Floats:
        """The weighted mean of the particles."""
        return np.tensordot(self.weights, self.particles, 1)

    def belief(self, states: int) -> Floats:
        """The weight on each state, where the particles are state numbers.

        Args:
            states: The number of states.
        """
        numbers = checks.Names("state", states).numbers(self.particles)
        return np.bincount(numbers, self.weights, minlength=states).astype(float)

    def resample(self) -> None:
        """Replace the particles by evenly weighted ones, by systematic resampling."""
        self.particles = self.particles[systematic_resample(self.weights, self._random)]
        self._log_weights = self._even_weights()

    def advance(self, action: Any = None) -> None:
        """The prediction step alone: resample if need be, and move every particle.

        Args:
            action: Passed to `motion`.

        Raises:
            PhonotrellisError: If `motion` changes the particles' shape, or makes one infinite.
        """
        if self.effective_size < self._resample_below * len(self.particles):
            self.resample()
        # A copy, so that a motion that works in place leaves saved particles as they were.
        moved = np.asarray(self._motion(self.particles.copy(), action, self._random))
        if moved.shape != self.particles.shape:
            raise PhonotrellisError(
                f"motion returned shape {moved.shape}; it must keep {self.particles.shape}"
            )
        if moved.dtype.kind == "f":
            checks.require(np.isfinite(moved), moved, "particles", "motion must keep them finite")
        self.particles, self._begun = moved, True
        self.time += 1

    def observe(self, observation: Any) -> None:
        """The update step alone: weigh every particle by the likelihood of an observation.

        Args:
            observation: Passed to `sensor`, unless it is missing (None or NaN).

        Raises:
            PhonotrellisError: If the observation is impossible for every particle.
        """
        self._begun = True
        if checks.is_missing(observation):
            return
        scores = checks.as_floats(self._sensor(self.particles, observation), "the sensor's result")
        if scores.shape != self._log_weights.shape:
            raise PhonotrellisError(
                f"sensor returned shape {scores.shape}; it must return {self._log_weights.shape}, "
                "a log-likelihood for each particle"
            )
        checks.require(scores < np.inf, scores, "log-likelihoods", "each must be finite or -inf")
        weighed = np.empty(len(scores))
        log_evidence = logs.weigh(self._log_weights, scores, weighed)
        if log_evidence == -np.inf:
            raise PhonotrellisError(
                f"step {self.time}: the observation is impossible for every particle; "
                "use more particles, or a sensor that allows for error"
            )
        self._log_weights = weighed
        self.log_likelihood += log_evidence

    def step(self, observation: Any, action: Any = None) -> None:
        """`advance`, then `observe`. The first observation has no move before it.

        Args:
            observation: As for `observe`.
            action: The action that led to the observation.
        """
        if self._begun:
            self.advance(action)
        else:
            refuse_first_action(action)
        self.observe(observation)


def follow_chain(reader: Reader, count: int, seed: Seed) -> ParticleFilter:
    """A particle filter with the motion and the sensor of a discrete model."""
    if reader.covariate_count or reader.emissions._lags:
        raise PhonotrellisError("a particle filter takes no covariates or lags; use tracker()")
    chain, random = reader.chain, np.random.default_rng(seed)

    def motion(particles: Any, action: Any, random: np.random.Generator) -> Integers:
        pairs = np.repeat(
            checks.Names("state", chain.states).numbers(particles)[:, None], 2, axis=1
        )
        moves = np.array([chain.move(action)])
        paths.walk(chain.outgoing, chain.states, moves, random.random((len(pairs), 1)), pairs)
        return pairs[:, 1]

    def sensor(particles: Integers, observation: Any) -> Floats:
        return reader.emissions._score(reader.encode_step(observation))[0, :].take(particles)

    first = random.choice(chain.states, checks.whole_number(count, "count", 1), p=chain.start)
    return ParticleFilter(first, motion, sensor, seed=random)
