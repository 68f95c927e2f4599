"""Online inference: exact filtering and fixed-lag smoothing, one step at a time."""

import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.inference import impossible
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats
from phonotrellis.decoder.hmm.kernels import logs
from phonotrellis.decoder.hmm.reader import Reader
from phonotrellis.errors import PhonotrellisError


def refuse_first_action(action: Any) -> None:
    """Ignoring the action would hide a sequence of actions that is one step out."""
    if action is not None:
        raise PhonotrellisError(
            "no move leads to the first observation; leave the action out, or advance first"
        )


class Tracker:
    """A belief that follows the observations, in constant time and memory for each.

    `HMM.tracker` makes one. A call that raises an error changes nothing.

    Attributes:
        time: The step that the belief is about, from 0.
        log_likelihood: log P(everything observed).
    """

    def __init__(self, reader: Reader, *, lag: int, belief: ArrayLike | None) -> None:
        self._reader, self._states = reader, reader.chain.states
        self._log_belief = reader.chain.log_start
        if belief is not None:
            self._log_belief = checks.log(checks.distributions(belief, "belief", ["states"]))
            if len(self._log_belief) != self._states:
                raise PhonotrellisError(
                    f"belief has {len(self._log_belief)} entries for {self._states} states"
                )
        self._scores = np.zeros(self._states)  # Of all that was observed at this step.
        self._begun = False
        # The log belief, the scores and the move out, for each of the last `lag` steps.
        self._past: deque[tuple[Floats, Floats, NDArray[Any]]] = deque(
            maxlen=min(checks.whole_number(lag, "lag", 0), sys.maxsize)
        )
        # For an autoregression, the encoded observations of the last few steps and of this one.
        self._unseen = [reader.encode_step(None)] if reader.emissions._lags else []
        self._recent = self._unseen * (reader.emissions._lags + 1)
        self.time = 0
        self.log_likelihood = 0.0

    @property
    def belief(self) -> Floats:
        """P(state now | everything observed)."""
        return np.exp(self._log_belief)

    @property
    def smoothed(self) -> Floats | None:
        """P(state `lag` steps ago | everything observed), or None until there is such a step."""
        if len(self._past) != self._past.maxlen:
            return None
        if not self._past:
            return self.belief
        beliefs, scores, moves = zip(*self._past, strict=True)
        chain, numbers = self._reader.chain.resolve(np.concatenate(moves))
        window, table = np.array([*beliefs, self._log_belief]), np.array([*scores, self._scores])
        logs.backward(chain.outgoing, table, np.arange(len(table)), numbers, window, np.empty(0))
        return np.array(window[0])

    def advance(self, action: Any = None, *, covariates: Any = None) -> Floats:
        """The prediction step alone: move one step on, and return the new belief.

        Args:
            action: The action taken, if the model has actions.
            covariates: Those of the new step, if the transitions depend on them.
        """
        self._enter(*self._moved(action, covariates))
        return self.belief

    def observe(self, observation: Any, *, covariates: Any = None) -> Floats:
        """The update step alone: weigh the belief by an observation, and return it.

        Args:
            observation: What was observed at this step. It may be missing.
            covariates: Those of this step, if the emissions depend on them.

        Raises:
            PhonotrellisError: If the observation is impossible.
        """
        earlier = self._recent[:-1]
        self._accept(*self._weighed(self._log_belief, earlier, observation, covariates, self.time))
        return self.belief

    def step(self, observation: Any, action: Any = None, *, covariates: Any = None) -> Floats:
        """`advance`, then `observe`. The first observation has no move before it.

        Args:
            observation: As for `observe`.
            action: The action that led to the observation.
            covariates: Those of the observation's step.
        """
        if not self._begun:
            refuse_first_action(action)
            return self.observe(observation, covariates=covariates)
        move, predicted = self._moved(action, covariates)
        weighed = self._weighed(predicted, self._recent[1:], observation, covariates, self.time + 1)
        self._enter(move, predicted)
        self._accept(*weighed)
        return self.belief

    def _moved(self, action: Any, covariates: Any) -> tuple[NDArray[Any], Floats]:
        move = self._reader.move(action, covariates).copy()
        chain, numbers = self._reader.chain.resolve(move)
        predicted, work = np.empty(self._states), np.empty(self._states)
        logs.propagate(chain.incoming, numbers[0], self._log_belief, predicted, work)
        return move, predicted

    def _weighed(
        self, prior: Floats, earlier: list[Any], observation: Any, covariates: Any, time: int
    ) -> tuple[Floats, Floats, float, list[Any]]:
        reader, scores, recent = self._reader, np.zeros(self._states), []
        if not checks.is_missing(observation):
            values, rows = reader.encode_step(observation), None
            if covariates is not None or reader.emissions._covariate_count:
                rows = reader.step_covariates(covariates)
            if earlier or rows is not None:
                recent = [*earlier, values.copy()]
                values = reader.last_step(recent, rows)
            scores = reader.emissions._score(values)[0]
        posterior = np.empty(self._states)
        log_evidence = logs.weigh(prior, scores, posterior)
        if log_evidence == -np.inf:
            raise impossible(time)
        return posterior, scores, log_evidence, recent

    def _enter(self, move: NDArray[Any], predicted: Floats) -> None:
        self._past.append((self._log_belief, self._scores, move))
        self._log_belief, self._scores = predicted, np.zeros(self._states)
        self._recent = self._recent[1:] + self._unseen
        self._begun = True
        self.time += 1

    def _accept(
        self, posterior: Floats, scores: Floats, log_evidence: float, recent: list[Any]
    ) -> None:
        self._log_belief, self._scores = posterior, self._scores + scores
        self._recent = recent or self._recent
        self._begun = True
        self.log_likelihood += log_evidence
