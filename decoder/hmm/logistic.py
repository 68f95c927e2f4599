"""Transitions that depend on covariates, by a multinomial logistic regression for each state.

This is the non-homogeneous HMM of Hughes and Guttorp (1994), and the time-varying transition
probabilities of Diebold, Lee and Weinbach (1994). The M step is Newton's method.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.chain import GUESS_EVENNESS, Chain
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import LARGEST_VALUE, Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT, Constraints
from phonotrellis.errors import PhonotrellisError

_MOST_ENTRIES = 10**8  # Steps times states squared: several such tables are held at once.
_NEWTON_STEPS = 30
_HALVINGS = 30
_LONGEST_STEP = 5.0  # In log odds for each standard deviation of a covariate.
_SETTLED = 1e-12  # In nats a move.


@dataclass(frozen=True, eq=False, init=False)
class LogisticTransitions:
    """Transitions for an `HMM` that depend on the covariates of the step that they lead to.

    P(j at step t | i before) is proportional to
    `exp(intercepts[i, j] + coefficients[i, j] @ covariates[t])`.

    Args:
        intercepts: [from, to]. Minus infinity forbids a move.
        coefficients: [from, to, covariate]; or, with one covariate, [from, to].
    """

    intercepts: Floats
    coefficients: Floats

    def __init__(self, intercepts: ArrayLike, coefficients: ArrayLike) -> None:
        intercepts = checks.as_floats(intercepts, "intercepts").copy()
        slopes = checks.parameters(coefficients, "coefficients")
        square = intercepts.ndim == 2 and intercepts.shape[0] == intercepts.shape[1]
        if not square or slopes.shape[:2] != intercepts.shape or slopes.ndim > 3:
            raise PhonotrellisError(
                f"intercepts has shape {intercepts.shape} and coefficients {slopes.shape}; "
                "they must be states by states, and that by covariates"
            )
        rule = f"it must be under {LARGEST_VALUE:g} in size"
        checks.require(np.abs(slopes) < LARGEST_VALUE, slopes, "coefficients", rule)
        checks.require(intercepts < LARGEST_VALUE, intercepts, "intercepts", f"{rule}, or -inf")
        best = intercepts.max(axis=1)
        checks.require(best > -np.inf, best, "intercepts", "some move must be allowed")
        vars(self).update(
            intercepts=checks.read_only(intercepts),
            coefficients=checks.read_only(np.atleast_3d(slopes)),
        )

    def matrices(self, covariates: ArrayLike) -> Floats:
        """The transition matrix for each row of covariates.

        Args:
            covariates: Rows by covariates, in the order of `coefficients`.

        Returns:
            Probabilities as [row, from, to].
        """
        rows = checks.as_vectors(covariates, self.coefficients.shape[2], "covariates")
        logits = self.coefficients @ rows.T + self.intercepts[..., None]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(odds.transpose(2, 0, 1))


class _StepChain(Chain):
    """A chain with a matrix for each step: move t follows matrix t."""

    def __init__(self, start: Floats, matrices: Floats) -> None:
        self.start, self.states, self.matrices = start, len(start), matrices

    def expected_counts(self, filtered: Floats, ratios: Floats, moves: Integers) -> Floats:
        return np.ravel(np.einsum("ti,tij,tj->tij", filtered, self.matrices, ratios))


class LogisticChain(Chain):
    """A chain of `LogisticTransitions`. Its moves are rows of covariates, not matrix numbers."""

    def __init__(self, start: Any, transitions: LogisticTransitions) -> None:
        self.start = checks.distributions(start, "start", ["states"])
        self.states, self.transitions = len(self.start), transitions
        self.covariate_count = transitions.coefficients.shape[2]
        self._allowed = transitions.intercepts > -np.inf
        if len(self._allowed) != self.states:
            raise PhonotrellisError(
                f"the transitions have {len(self._allowed)} states, but start has {self.states}"
            )

    def with_covariates(self, moves: Integers, covariates: Any, bounds: Integers) -> Floats:
        """For each step, the covariates of the next. No move leads to a sequence's first step."""
        following = np.roll(covariates, -1, axis=0)
        following[bounds[1:][np.diff(bounds) > 0] - 1] = 0
        for step in np.flatnonzero(np.isnan(following))[:1] // self.covariate_count + 1:
            sequence = np.searchsorted(bounds, step, side="right") - 1
            raise PhonotrellisError(
                f"sequence {sequence}: " * (len(bounds) > 2) + f"step {step - bounds[sequence]}: "
                "a covariate is missing, and the transitions depend on it; fill it in"
            )
        return np.asarray(following)

    def resolve(self, moves: NDArray[Any]) -> tuple[Chain, Integers]:
        if len(moves) * self.states**2 > _MOST_ENTRIES:
            raise PhonotrellisError(
                f"{len(moves):,} steps of {self.states} states need over {_MOST_ENTRIES:,} "
                "transition probabilities; use shorter sequences"
            )
        rows = moves if len(moves) else np.zeros((1, self.covariate_count))
        return _StepChain(self.start, self.transitions.matrices(rows)), np.arange(len(moves))

    def gathered(self, counts: list[Floats]) -> Floats:
        return np.concatenate(counts)

    @property
    def entry_count(self) -> int:
        return self.states**2

    @property
    def parameter_count(self) -> int:
        return (int(self._allowed.sum()) - self.states) * (1 + self.covariate_count)

    def log_prior(self, constraints: Constraints) -> float:
        prior = constraints.prior
        if np.any(np.subtract(prior.transitions, 1)) or np.any(prior.stickiness):
            raise PhonotrellisError("transitions that depend on covariates take no Dirichlet prior")
        return 0.0

    def _free(self, source: int) -> Integers:
        """The moves allowed from a state, led by the one that the rest are measured against."""
        targets = np.flatnonzero(self._allowed[source])
        return targets[np.argsort(targets != source, kind="stable")]

    def guessed(self, random: np.random.Generator, constraints: Constraints) -> Any:
        logits = checks.log(self._allowed * random.gamma(GUESS_EVENNESS, size=self._allowed.shape))
        for source, row in enumerate(logits):
            row -= row[self._free(source)[0]]
        return LogisticTransitions(logits, np.zeros(self.transitions.coefficients.shape))

    def estimated(self, counts: Floats, moves: NDArray[Any], constraints: Constraints) -> Any:
        counts = counts.reshape(-1, self.states, self.states)
        table = np.dstack([self.transitions.intercepts, self.transitions.coefficients])
        for source, rows in enumerate(table):
            targets = self._free(source)
            own = np.ascontiguousarray(counts[:, source].T[targets])
            if len(targets) > 1 and own.sum() > LEAST_WEIGHT:
                rows[targets] = _regress(own / own.sum(), moves.T.copy(), rows[targets])
        return LogisticTransitions(table[..., 0], table[..., 1:])


def _regress(shares: Floats, covariates: Floats, table: Floats) -> Floats:
    """A weighted multinomial logistic regression, which never lowers the likelihood.

    `shares` is classes by steps, and sums to one. `covariates` is covariates by steps. `table` is
    the intercept and coefficients of each class to start from; the first class keeps its own.
    """
    weights = shares.sum(axis=0)
    # Newton's method works on standardised covariates, and `unscale` takes its steps back.
    origin = covariates[:, weights.argmax(), None]
    mean = origin + ((covariates - origin) @ weights)[:, None]
    spread = np.sqrt((covariates - mean) ** 2 @ weights)[:, None]
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)
    design = np.vstack([np.ones(len(weights)), (covariates - mean) / spread])
    unscale = np.diag(np.append(1, 1 / spread))
    unscale[1:, :1] = -mean / spread

    def log_softmax(logits: Floats) -> Floats:
        logits = logits - logits.max(axis=0)
        return np.asarray(logits - np.log(np.exp(logits).sum(axis=0)))

    logs, terms = log_softmax(table[:, :1] + table[:, 1:] @ covariates), len(design)
    for _ in range(_NEWTON_STEPS):
        chances = np.exp(logs[1:])
        gradient = (shares[1:] - chances * weights) @ design.T
        scaled = (chances[:, None] * design).reshape(gradient.size, -1)
        weighted = scaled * weights
        hessian = _SETTLED * np.eye(gradient.size) - weighted @ scaled.T
        for first in range(0, gradient.size, terms):
            block = slice(first, first + terms)
            hessian[block, block] += weighted[block] @ design.T
        step = np.zeros(table.shape)
        step[1:] = np.linalg.lstsq(hessian, gradient.ravel())[0].reshape(gradient.shape)
        if np.vdot(step[1:], gradient) < _SETTLED:
            break
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        for _ in range(_HALVINGS):
            trial = log_softmax(logs + step @ design)
            if np.vdot(shares, trial - logs) > 0:
                break
            step /= 2
        else:
            break
        logs, table = trial, table + step @ unscale
    return table
