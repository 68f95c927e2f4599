"""The hidden Markov model that users hold, and the questions that it answers."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import checks, inference, learning, templates
from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.checks import Floats, Integers, Names, Seed
from phonotrellis.decoder.hmm.emissions import Emissions, check_emissions
from phonotrellis.decoder.hmm.estimates import Limits
from phonotrellis.decoder.hmm.evidence import Evidence, read_many, read_one
from phonotrellis.decoder.hmm.inference import ViterbiTable
from phonotrellis.decoder.hmm.learning import Fit, Schedule
from phonotrellis.decoder.hmm.particles import ParticleFilter, follow_chain
from phonotrellis.decoder.hmm.stationary import stationary_distributions
from phonotrellis.decoder.hmm.tracker import Tracker
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False, init=False)
class HMM:
    """A hidden Markov model. It never changes; `fit` returns a new one.

    `start[i]` is the probability of state i at the first observation. `transitions[from, to]` is
    an array or a scipy sparse matrix; where actions matter, it is a list or a dictionary of them.
    `states` names the states. Steps count from 0, and action t governs the move from t to t + 1.
    """

    start: Floats
    transitions: Any
    emissions: Emissions
    states: tuple[Hashable, ...] | None
    _chain: Chain = field(init=False, repr=False)
    _names: Names = field(init=False, repr=False)

    def __init__(
        self,
        start: ArrayLike,
        transitions: Any,
        emissions: Emissions,
        *,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        chain = Chain(start, transitions)
        check_emissions(emissions, chain.states)
        names = Names("state", chain.states, states)
        vars(self).update(
            start=checks.read_only(chain.start),
            transitions=chain.as_given(chain.matrices),
            emissions=emissions,
            states=names.names,
            _chain=chain,
            _names=names,
        )

    def _one(self, observations: Any, actions: Any) -> Evidence:
        return read_one(self._chain, self.emissions, observations, actions)

    def _many(self, sequences: Any, actions: Any) -> Evidence:
        return read_many(self._chain, self.emissions, sequences, actions)

    def names(self, path: Iterable[int]) -> list[Any]:
        """The name of each state on a path."""
        return self._names.spell(self._names.path(path))

    def log_likelihood(self, observations: Any, *, actions: Any = None) -> float:
        """log P(observations); minus infinity if they are impossible."""
        return float(inference.log_likelihoods(self._chain, self._one(observations, actions))[0])

    def log_joint(self, path: Any, observations: Any, *, actions: Any = None) -> float:
        """log P(path, observations), for a path of state numbers or names."""
        evidence = self._one(observations, actions)
        return inference.log_joint(self._chain, evidence, self._names.path(path))

    def filter(self, observations: Any, *, actions: Any = None) -> Floats:
        """P(state at t | observations up to t), steps by states."""
        return inference.filtered(self._chain, self._one(observations, actions))

    def smooth(self, observations: Any, *, actions: Any = None, lag: int | None = None) -> Floats:
        """P(state at t | all observations, or those up to t + `lag`), steps by states."""
        evidence = self._one(observations, actions)
        if lag is not None:
            return inference.lagged(self._chain, evidence, checks.whole_number(lag, "lag", 0))
        return inference.expectations(self._chain, evidence, count=False).beliefs

    def predict(self, observations: Any = None, steps: int = 1, *, actions: Any = None) -> Floats:
        """P(state `steps` moves after the last observation), or after `start` if there is none.

        `actions` holds one action for every move, past and future.
        """
        steps = checks.whole_number(steps, "steps", 0)
        return inference.predicted(self._chain, self.emissions, observations, actions, steps)

    def predict_observation(
        self, observations: Any = None, steps: int = 1, *, actions: Any = None
    ) -> Any:
        """What the state that `predict` gives would emit.

        That is each symbol's probability, or a mean and covariance, or one of those per sensor.
        """
        return self.emissions.forecast(self.predict(observations, steps, actions=actions))

    def viterbi(self, observations: Any, *, actions: Any = None) -> tuple[Integers, float]:
        """The likeliest path, and log P(path, observations)."""
        path, totals = inference.viterbi(self._chain, self._one(observations, actions))
        return path, float(totals[0])

    def best_paths(
        self, observations: Any, count: int, *, actions: Any = None
    ) -> list[tuple[Integers, float]]:
        """The `count` likeliest paths as `viterbi` gives one; fewer if fewer are possible."""
        count = checks.whole_number(count, "count", 1)
        return inference.best_paths(self._chain, self._one(observations, actions), count)

    def likeliest_states(self, observations: Any, *, actions: Any = None) -> Integers:
        """The likeliest state at each step taken alone. Together they may be an impossible path."""
        return np.asarray(self.smooth(observations, actions=actions).argmax(axis=1))

    def log_likelihood_each(self, sequences: Any, *, actions: Any = None) -> Floats:
        """`log_likelihood` of each of many sequences, without the cost of a call for each."""
        return inference.log_likelihoods(self._chain, self._many(sequences, actions))

    def filter_each(self, sequences: Any, *, actions: Any = None) -> list[Floats]:
        """`filter` of each of many sequences."""
        evidence = self._many(sequences, actions)
        return evidence.split(inference.filtered(self._chain, evidence))

    def smooth_each(self, sequences: Any, *, actions: Any = None) -> list[Floats]:
        """`smooth` of each of many sequences."""
        evidence = self._many(sequences, actions)
        return evidence.split(inference.expectations(self._chain, evidence, count=False).beliefs)

    def viterbi_each(self, sequences: Any, *, actions: Any = None) -> list[tuple[Integers, float]]:
        """`viterbi` of each of many sequences."""
        evidence = self._many(sequences, actions)
        path, totals = inference.viterbi(self._chain, evidence)
        return list(zip(evidence.split(path), totals.tolist(), strict=True))

    def log_forward(self, observations: Any, *, actions: Any = None) -> Floats:
        """The forward messages: log P(observations up to t, state at t), steps by states."""
        return inference.forward_messages(self._chain, self._one(observations, actions))

    def log_backward(self, observations: Any, *, actions: Any = None) -> Floats:
        """The backward messages: log P(observations after t | state at t), steps by states."""
        return inference.backward_messages(self._chain, self._one(observations, actions))

    def viterbi_table(self, observations: Any, *, actions: Any = None) -> ViterbiTable:
        """Viterbi's table of log-probabilities, and its back-pointers."""
        return inference.viterbi_table(self._chain, self._one(observations, actions))

    def sample(self, steps: int, *, actions: Any = None, seed: Seed = None) -> tuple[Integers, Any]:
        """A path drawn from the model, and observations drawn along it."""
        steps, random = checks.whole_number(steps, "steps", 0), np.random.default_rng(seed)
        path = inference.prior_path(self._chain, steps, self._chain.moves(actions, steps), random)
        return path, self.emissions.sample(path, random)

    def sample_posterior(
        self, observations: Any, count: int = 1, *, actions: Any = None, seed: Seed = None
    ) -> Integers:
        """Paths drawn from P(path | observations), `count` by steps."""
        count, random = checks.whole_number(count, "count", 1), np.random.default_rng(seed)
        evidence = self._one(observations, actions)
        return inference.posterior_paths(self._chain, evidence, count, random)

    def stationary(self, *, action: Any = None) -> Floats:
        """The distribution that a move leaves unchanged. It is an error if there are several."""
        matrix = self._chain.matrices[self._chain.move(action)]
        return stationary_distributions(matrix, self._names, unique=True)[0, :]

    def stationary_distributions(self, *, action: Any = None) -> Floats:
        """A row for each closed class of states. Every stationary distribution mixes these."""
        matrix = self._chain.matrices[self._chain.move(action)]
        return stationary_distributions(matrix, self._names, unique=False)

    def tracker(self, *, lag: int = 0, belief: ArrayLike | None = None) -> Tracker:
        """An exact filter that takes one step at a time, from `start` or from `belief`."""
        return Tracker(self._chain, self.emissions, lag=lag, belief=belief)

    def particle_filter(self, count: int, *, seed: Seed = None) -> ParticleFilter:
        """A filter whose `count` particles are state numbers, moved and weighed by this model."""
        return follow_chain(self._chain, self.emissions, count, seed)

    def fit(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        labels: Any = None,
        fixed: str | Iterable[str] = (),
        iterations: int = Schedule.iterations,
        tolerance: float = Schedule.tolerance,
        restarts: int = 0,
        seed: Seed = Schedule.seed,
        probability_floor: float = Limits.probability_floor,
        variance_floor: float | None = Limits.variance_floor,
    ) -> Fit:
        """Baum-Welch on a list of sequences, from this model. Probabilities of zero stay zero.

        `labels` gives each step's state, or None where it is unknown. `fixed` names what to keep:
        "start", "transitions", "emissions", or an emission's table such as "means". A run stops
        when a pass gains less than `tolerance` nats a step. `restarts` adds runs from fresh
        guesses, and the best run wins. `variance_floor` defaults to a millionth of the variance
        of the data.
        """
        limits = Limits(learning.fixed_names(self, fixed), probability_floor, variance_floor)
        schedule = Schedule(iterations, tolerance, restarts, seed)
        return learning.fit(
            self, learning.gather(self, sequences, actions, labels), limits, schedule
        )

    @classmethod
    def learn(
        cls,
        sequences: Any,
        states: int | Sequence[Hashable],
        emissions: str | Sequence[str] | dict[Hashable, str],
        *,
        components: int = 1,
        actions: Any = None,
        labels: Any = None,
        iterations: int = Schedule.iterations,
        tolerance: float = Schedule.tolerance,
        restarts: int = 4,
        seed: Seed = Schedule.seed,
        probability_floor: float = Limits.probability_floor,
        variance_floor: float | None = Limits.variance_floor,
    ) -> Fit:
        """As `fit`, with no model to start from. `states` is their number or their names.

        `emissions` is "categorical", "gaussian" (diagonal) or "full"; or a list or dictionary of
        those, for several sensors. `components` above 1 makes each Gaussian a mixture.
        """
        sequences = templates.listed(sequences)
        blank = templates.blank(cls, sequences, states, emissions, components, actions)
        limits = Limits(frozenset(), probability_floor, variance_floor)
        schedule = Schedule(iterations, tolerance, restarts, seed, from_guess=True)
        lessons = learning.gather(blank, sequences, actions, labels)
        return learning.fit(blank, lessons, limits, schedule)

    @classmethod
    def from_labels(
        cls,
        sequences: Any,
        labels: Any,
        emissions: str | Sequence[str] | dict[Hashable, str],
        *,
        states: int | Sequence[Hashable] | None = None,
        actions: Any = None,
        pseudocount: float = Limits.pseudocount,
        variance_floor: float | None = Limits.variance_floor,
    ) -> "HMM":
        """The model made by counting, where `labels` gives the state at every step.

        `pseudocount` is added to every count. `states` defaults to the labels seen, sorted.
        """
        if labels is None:
            raise PhonotrellisError("labels is None; give each step's state, or use HMM.learn")
        sequences, labels = templates.listed(sequences), templates.listed(labels, "labels")
        states = templates.distinct(labels, "label") if states is None else states
        blank = templates.blank(cls, sequences, states, emissions, 1, actions)
        limits = Limits(variance_floor=variance_floor, pseudocount=pseudocount)
        return learning.count(blank, learning.gather(blank, sequences, actions, labels), limits)
