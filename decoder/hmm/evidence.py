"""Sequences of observations and actions, checked and joined end to end for the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.chain import NO_MOVES, Chain
from phonotrellis.decoder.hmm.checks import Floats, Integers
from phonotrellis.decoder.hmm.emissions import Emissions, Table, fitted_scores
from phonotrellis.errors import PhonotrellisError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Evidence:
    """What inference sees. Step t has the scores `table.logs[rows[t]]` and the action `moves[t]`.

    Sequence s runs from `bounds[s]` to `bounds[s + 1]`, and errors call it `numbers[s]`.
    """

    table: Table
    rows: Integers
    moves: Integers
    bounds: Integers
    numbers: Sequence[int] | None

    def span(self, sequence: int) -> slice:
        return slice(self.bounds[sequence], self.bounds[sequence + 1])

    def split(self, steps: NDArray[Any]) -> list[NDArray[Any]]:
        """An array of all the steps, as a view for each sequence."""
        return [steps[first:end] for first, end in pairwise(self.bounds.tolist())]

    def impossible(self, sequence: int, step: int) -> PhonotrellisError:
        where = "" if self.numbers is None else f"sequence {self.numbers[sequence]}: "
        return impossible(step, where)


def impossible(step: int, where: str = "") -> PhonotrellisError:
    """The error for evidence that has probability zero."""
    return PhonotrellisError(
        f"{where}step {step}: the observation is impossible in every state that can be reached; "
        "check it, or the zeros in the model"
    )


def encode(emissions: Emissions, states: int, observations: Any) -> NDArray[Any]:
    """The codes of one sequence, for a model with this many states."""
    codes = emissions.encode(observations)
    return codes if emissions.state_count else fitted_scores(codes, states)


def read_one(chain: Chain, emissions: Emissions, observations: Any, actions: Any) -> Evidence:
    codes = encode(emissions, chain.states, observations)
    moves = chain.moves(actions, len(codes))
    return Evidence(*emissions.tabulate(codes), moves, np.array([0, len(codes)]), None)


def as_sequences(sequences: Any, what: str = "sequences") -> list[Any]:
    """A list of sequences. One bare sequence is refused, for its steps would pass as sequences."""
    if isinstance(sequences, str) or (isinstance(sequences, np.ndarray) and sequences.ndim == 2):
        raise PhonotrellisError(
            f"{what} must be a list of sequences; "
            "pass [x] if this is one sequence, or list(x) if each row is one"
        )
    return list(checks.as_steps(sequences, what))


def for_each(function: Callable[..., _Result], *columns: Sequence[Any]) -> list[_Result]:
    """Apply a function to each sequence, and put the sequence's number on its errors."""
    results: list[_Result] = []
    try:
        for arguments in zip(*columns, strict=True):
            results.append(function(*arguments))
    except PhonotrellisError as error:
        raise PhonotrellisError(f"sequence {len(results)}: {error}") from error
    return results


def one_each(lists: Any, count: int, what: str) -> list[Any]:
    """Actions or labels for each of `count` sequences."""
    lists = [None] * count if lists is None else as_sequences(lists, what)
    if len(lists) != count:
        raise PhonotrellisError(
            f"{what} has {len(lists)} items for {count} sequences; give a list for each sequence"
        )
    return list(lists)


def join(
    chain: Chain, emissions: Emissions, sequences: Any, actions: Any
) -> tuple[NDArray[Any], Integers, Integers]:
    """The codes, moves and bounds of many sequences."""
    sequences = as_sequences(sequences)
    codes = emissions.encode_joined(sequences)
    parts = sequences
    if codes is None or not (emissions.state_count or codes.shape[1] == chain.states):
        parts = for_each(lambda steps: encode(emissions, chain.states, steps), sequences)
        codes = np.concatenate(parts) if parts else np.empty((0, chain.states))
    lengths = list(map(len, parts))
    moves = NO_MOVES
    if chain.actions or actions is not None:
        each = for_each(chain.moves, one_each(actions, len(parts), "actions"), lengths)
        moves = np.concatenate([NO_MOVES, *each])
    return codes, moves, np.cumsum([0, *lengths])


def read_many(chain: Chain, emissions: Emissions, sequences: Any, actions: Any) -> Evidence:
    codes, moves, bounds = join(chain, emissions, sequences, actions)
    return Evidence(*emissions.tabulate(codes), moves, bounds, range(len(bounds) - 1))


def score_step(emissions: Emissions, states: int, observation: Any) -> Floats:
    """log P(observation | state) for a single observation, which may be missing."""
    if checks.is_missing(observation):
        return np.zeros(states)
    try:
        codes = encode(emissions, states, [observation])
    except PhonotrellisError as error:  # It is step 0 only of the list made here.
        raise PhonotrellisError(str(error).replace("step 0: ", "", 1)) from error
    if len(codes) != 1:
        raise PhonotrellisError(f"one observation gave {len(codes)} rows of log-likelihoods")
    return emissions.score(codes)[0, :]
