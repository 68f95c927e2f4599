"""The first-order hidden Markov model. See Rabiner (1989) for its three basic problems."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import inference
from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.emissions.base import Emissions, check_emissions
from phonotrellis.decoder.hmm.fitting import Trainable
from phonotrellis.decoder.hmm.inference import ViterbiTable
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Names, Seed
from phonotrellis.decoder.hmm.logistic import LogisticChain, LogisticTransitions
from phonotrellis.decoder.hmm.particles import ParticleFilter, follow_chain
from phonotrellis.decoder.hmm.queries import Beliefs
from phonotrellis.decoder.hmm.reader import Reader
from phonotrellis.decoder.hmm.tracker import Tracker


@dataclass(frozen=True, eq=False, init=False)
class HMM(Trainable):
    """A hidden Markov model. It never changes; `fit` returns a new one.

    Args:
        start: The probability of each state at the first observation.
        transitions: P(to | from), as an array or a scipy sparse matrix; a list or a dictionary of
            those, one for each action; or `LogisticTransitions`.
        emissions: The distribution of an observation in each state.
        states: Names for the states.
        columns: The columns to read from a data frame of observations, in order. Without them,
            columns are read by position. Fitting to data frames records them.
        covariate_columns: The same for a data frame of covariates.

    Raises:
        PhonotrellisError: If a table is malformed. The message names the entry.
    """

    def __init__(
        self,
        start: ArrayLike,
        transitions: Any,
        emissions: Emissions,
        *,
        states: Iterable[Hashable] | None = None,
        columns: Iterable[Hashable] | None = None,
        covariate_columns: Iterable[Hashable] | None = None,
    ) -> None:
        logistic = isinstance(transitions, LogisticTransitions)
        chain = (LogisticChain if logistic else Chain)(start, transitions)
        check_emissions(emissions, chain.states)
        names = Names("state", chain.states, states)
        columns = checks.listed_names("column", columns)
        covariate_columns = checks.listed_names("covariate column", covariate_columns)
        vars(self).update(
            start=checks.read_only(chain.start),
            transitions=chain.transitions,
            emissions=emissions,
            states=names.names,
            columns=columns,
            covariate_columns=covariate_columns,
            _chain=chain,
            _names=names,
            _reader=Reader(chain, emissions, columns, covariate_columns, names.names),
        )

    def log_forward(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> Beliefs:
        """The forward variables, log P(observations up to t, state at t), as steps by states.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        evidence = self._reader.one(observations, actions, covariates)
        return self._beliefs(inference.forward_messages(evidence), observations)

    def log_backward(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> Beliefs:
        """The backward variables, log P(observations after t | state at t), as steps by states.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        evidence = self._reader.one(observations, actions, covariates)
        return self._beliefs(inference.backward_messages(evidence), observations)

    def viterbi_table(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> ViterbiTable:
        """Viterbi's table of log-probabilities, and its back-pointers.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        tables: Any = inference.viterbi_table(self._reader.one(observations, actions, covariates))
        return ViterbiTable(*(self._beliefs(table, observations) for table in tables))

    def stationary_distributions(self, *, action: Any = None, covariates: Any = None) -> Floats:
        """A row for each closed class of states. Every stationary distribution mixes these.

        Args:
            action, covariates: As for `stationary`.
        """
        return self._stationary(action, covariates, unique=False)

    def tracker(self, *, lag: int = 0, belief: ArrayLike | None = None) -> Tracker:
        """An exact filter that takes one step at a time.

        Args:
            lag: How many steps back its `smoothed` belief is.
            belief: The probability of each state to begin with, in place of `start`.
        """
        return Tracker(self._reader, lag=lag, belief=belief)

    def particle_filter(self, count: int, *, seed: Seed = None) -> ParticleFilter:
        """A filter whose particles are state numbers, moved and weighed by this model.

        Args:
            count: The number of particles.
            seed: As for `sample`.

        Raises:
            PhonotrellisError: If the model has covariates or lags.
        """
        return follow_chain(self._reader, count, seed)
