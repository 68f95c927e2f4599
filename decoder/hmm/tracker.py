"""Exact filtering and fixed-lag smoothing, one step at a time."""

import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.checks import Floats
from phonotrellis.decoder.hmm.emissions import Emissions
from phonotrellis.decoder.hmm.evidence import impossible, score_step
from phonotrellis.decoder.hmm.kernels import logs
from phonotrellis.errors import PhonotrellisError


def refuse_first_action(action: Any) -> None:
    """Ignoring the action would hide a sequence of actions that is one step out."""
    if action is not None:
        raise PhonotrellisError(
            "no move leads to the first observation; leave the action out, or advance first"
        )


class Tracker:
    """A belief that follows the observations, in constant time and memory for each.

    `time` is the step that the belief is about, and `log_likelihood` covers all that was observed.
    A call that raises an error changes nothing.
    """

    def __init__(
        self, chain: Chain, emissions: Emissions, *, lag: int, belief: ArrayLike | None
    ) -> None:
        self._chain, self._emissions = chain, emissions
        self._log_belief = chain.log_start
        if belief is not None:
            self._log_belief = checks.log(checks.distributions(belief, "belief", ["states"]))
            if len(self._log_belief) != chain.states:
                raise PhonotrellisError(
                    f"belief has {len(self._log_belief)} entries for {chain.states} states"
                )
        self._scores = np.zeros(chain.states)  # Of all that was observed at this step.
        self._begun = False
        # The log belief, the scores and the move out, for each of the last `lag` steps.
        self._past: deque[tuple[Floats, Floats, int]] = deque(
            maxlen=min(checks.whole_number(lag, "lag", 0), sys.maxsize)
        )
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
        window = [*self._past, (self._log_belief, self._scores, 0)]
        beliefs, scores, moves = map(np.array, zip(*window, strict=True))
        rows = np.arange(len(window))
        logs.backward(self._chain.outgoing, scores, rows, moves, beliefs, np.empty(0))
        return np.array(beliefs[0])

    def advance(self, action: Any = None) -> Floats:
        """The transition update alone: move one step on. Returns the new belief."""
        move = self._chain.move(action)
        self._enter(move, self._moved(move))
        return self.belief

    def observe(self, observation: Any) -> Floats:
        """The evidence update alone: weigh the belief, and stay at this step. Returns it."""
        self._accept(*self._weighed(self._log_belief, observation, self.time))
        return self.belief

    def step(self, observation: Any, action: Any = None) -> Floats:
        """Advance by `action`, then observe. The first observation has no move before it."""
        if not self._begun:
            refuse_first_action(action)
            return self.observe(observation)
        move = self._chain.move(action)
        predicted = self._moved(move)
        weighed = self._weighed(predicted, observation, self.time + 1)
        self._enter(move, predicted)
        self._accept(*weighed)
        return self.belief

    def _moved(self, move: int) -> Floats:
        predicted, work = np.empty(self._chain.states), np.empty(self._chain.states)
        logs.propagate(self._chain.incoming, move, self._log_belief, predicted, work)
        return predicted

    def _weighed(self, prior: Floats, observation: Any, time: int) -> tuple[Floats, Floats, float]:
        scores = score_step(self._emissions, self._chain.states, observation)
        posterior = np.empty(self._chain.states)
        log_evidence = logs.weigh(prior, scores, posterior)
        if log_evidence == -np.inf:
            raise impossible(time)
        return posterior, scores, log_evidence

    def _enter(self, move: int, predicted: Floats) -> None:
        self._past.append((self._log_belief, self._scores, move))
        self._log_belief, self._scores = predicted, np.zeros(self._chain.states)
        self._begun = True
        self.time += 1

    def _accept(self, posterior: Floats, scores: Floats, log_evidence: float) -> None:
        self._log_belief, self._scores = posterior, self._scores + scores
        self._begun = True
        self.log_likelihood += log_evidence
