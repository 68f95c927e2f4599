"""A Markov chain: its checked tables, their M step, and the layouts that the kernels take."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Names
from phonotrellis.decoder.hmm.inputs.constraints import Constraints, estimate_entries, log_dirichlet
from phonotrellis.decoder.hmm.kernels.arrays import Arcs
from phonotrellis.decoder.hmm.kernels.panels import as_panels
from phonotrellis.errors import PhonotrellisError

NO_MOVES: Integers = np.empty(0, np.int64)
GUESS_EVENNESS = 10.0  # The gamma shape of guessed probabilities: near uniform, but never tied.


def is_sparse(matrix: Any) -> bool:
    """Whether this is one of scipy's sparse matrices. Asking scipy would mean importing it."""
    return hasattr(matrix, "tocsr")


def _checked_sparse(matrix: Any, name: str) -> Any:
    from scipy import sparse

    try:
        matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        matrix.check_format(full_check=True)
        # scipy leaves this out for a matrix of no entries, and its differences can overflow.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("its row pointers fall")
    except ValueError as error:
        raise PhonotrellisError(f"{name} is not a valid sparse matrix: {error}") from error
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    sources = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    for arc in np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data > 0)))[:1]:
        raise PhonotrellisError(
            f"{checks.entry(name, (sources[arc], matrix.indices[arc]))} is {matrix.data[arc]}; "
            "probabilities must be finite and not negative"
        )
    matrix.data /= checks.divisors(matrix.sum(axis=1), name)[sources]
    matrix.data.flags.writeable = False
    return matrix


def _checked_matrix(matrix: Any, name: str, states: int, *, sparse: bool) -> Any:
    if not is_sparse(matrix):
        matrix = checks.parameters(matrix, name)
    if matrix.shape != (states, states):
        raise PhonotrellisError(
            f"{name} has shape {matrix.shape}; "
            f"start has {states} states, so it must be ({states}, {states})"
        )
    return _checked_sparse(matrix, name) if sparse else checks.distributions(matrix, name)


class Chain:
    """A start vector and a transition matrix, or one matrix for each action.

    Its entries are the probabilities that it stores, flat: all of them if it is dense, and those
    above zero if it is sparse. Counts of transitions come in the same order.
    """

    actions: Names | None = None
    sparse = False
    covariate_count = 0

    def __init__(self, start: Any, transitions: Any) -> None:
        self.start = checks.distributions(start, "start", ["states"])
        self.states = len(self.start)
        if isinstance(transitions, Mapping) and not is_sparse(transitions):  # dok_array is both.
            self.actions = Names("action", len(transitions), list(transitions))
            given = {f"transitions[{key!r}]": matrix for key, matrix in transitions.items()}
        elif (isinstance(transitions, list | tuple) and any(map(is_sparse, transitions))) or (
            not is_sparse(transitions) and checks.as_floats(transitions, "transitions").ndim == 3
        ):
            self.actions = Names("action", len(transitions))
            given = {f"transitions[{key}]": matrix for key, matrix in enumerate(transitions)}
        else:
            given = {"transitions": transitions}
        if not given:
            raise PhonotrellisError("transitions is empty; give a matrix for each action")
        self.sparse = any(map(is_sparse, given.values()))
        matrices = [
            _checked_matrix(matrix, name, self.states, sparse=self.sparse)
            for name, matrix in given.items()
        ]
        # A list of sparse matrices, or an array of [action, from, to].
        self.matrices: Any = matrices if self.sparse else np.array(matrices)
        self.transitions = self._as_given(self.matrices)

    def _as_given(self, matrices: Any) -> Any:
        """One matrix for each action, in the form in which the transitions were given."""
        if not self.sparse:
            matrices = checks.read_only(matrices)
        if self.actions is None:
            return matrices[0]
        if self.actions.names is None:
            return matrices
        return dict(zip(self.actions.names, matrices, strict=True))

    @property
    def _entries(self) -> Floats:
        return self.outgoing.probabilities if self.sparse else np.ravel(self.matrices)

    @property
    def entry_count(self) -> int:
        return len(self._entries)

    @property
    def parameter_count(self) -> int:
        return int(np.count_nonzero(self._entries)) - len(self.matrices) * self.states

    def _rows(self) -> Integers:
        """Each entry's row among all the matrices' rows."""
        if self.sparse:
            return _lines(self.outgoing)
        return np.repeat(np.arange(len(self.matrices) * self.states), self.states)

    def ends(self) -> tuple[Integers, Integers, Integers]:
        """Each entry's action, source and target."""
        targets = self.outgoing.ends if self.sparse else np.arange(self.entry_count) % self.states
        return self._rows() // self.states, self._rows() % self.states, targets

    def expected_counts(self, filtered: Floats, ratios: Floats, moves: Integers) -> Floats:
        """The expected uses of each dense entry, from the results of `dense.backward`."""
        counts = np.zeros(self.matrices.shape)
        by_action: list[tuple[int, Any]] = checks.groups(moves) if len(moves) else []
        for action, steps in by_action or [(0, slice(None))]:
            counts[action] = self.matrices[action] * (filtered[steps].T @ ratios[steps])
        return counts.ravel()

    def counted(self, path: Integers, moves: Integers, steps: Integers) -> Floats:
        """The uses of each entry by the moves out of these steps of a possible path."""
        rows = (moves[steps] if len(moves) else 0) * self.states + path[steps]
        entries = rows * self.states + path[steps + 1]
        if self.sparse:
            entries = np.searchsorted(self._rows() * self.states + self.outgoing.ends, entries)
        return np.bincount(entries, minlength=self.entry_count).astype(float)

    def gathered(self, counts: list[Floats]) -> Floats:
        """The counts of several batches, as those of one."""
        return sum(counts[1:], counts[0])

    def _pseudocounts(self, constraints: Constraints) -> Floats:
        table = constraints.pseudocounts("transitions", (len(self.matrices), *[self.states] * 2))
        sticky = constraints.pseudocounts("stickiness", (self.states,))
        if not self.sparse:
            return np.ravel(table + np.diag(sticky) if sticky.any() else table)
        actions, sources, targets = self.ends()
        return np.asarray(table[actions, sources, targets] + sticky[sources] * (sources == targets))

    def log_prior(self, constraints: Constraints) -> float:
        return log_dirichlet(self._entries, self._pseudocounts(constraints))

    def estimated(self, counts: Floats, moves: NDArray[Any], constraints: Constraints) -> Any:
        """The M step: new transitions, in the form in which they were given."""
        if constraints._adds_counts:
            counts = counts + self._pseudocounts(constraints)
        floor = constraints.probability_floor
        return self._with_entries(estimate_entries(counts, self._entries, self._rows(), floor))

    def guessed(self, random: np.random.Generator, constraints: Constraints) -> Any:
        """Random transitions with the same zeros."""
        counts = random.gamma(GUESS_EVENNESS, size=self.entry_count)
        return self.estimated(counts, NO_MOVES, constraints)

    def _with_entries(self, values: Floats) -> Any:
        if not self.sparse:
            return self._as_given(values.reshape(self.matrices.shape))
        matrices = [matrix.copy() for matrix in self.matrices]
        edges = self.outgoing.pointers[:: self.states]
        for action, matrix in enumerate(matrices):
            matrix.data = values[edges[action] : edges[action + 1]]
        return self._as_given(matrices)

    def move(self, action: Any) -> int:
        """The number of the matrix that one action picks."""
        self._expect_actions(given=action is not None)
        return self.actions.number(action) if self.actions else 0

    def moves(self, actions: Any, steps: int, *, exact: bool = False) -> Integers:
        """The matrix for the move out of each of `steps` steps; empty if there is only one.

        The last step's action leads past the end, so it may be left out, and must be if `exact`.
        """
        if actions is None and steps <= 1:
            return np.zeros(steps, np.int64) if self.actions else NO_MOVES
        self._expect_actions(given=actions is not None)
        if self.actions is None:
            return NO_MOVES
        moves = self.actions.numbers(actions)
        if len(moves) != steps - 1 and (exact or len(moves) != steps):
            raise PhonotrellisError(
                f"there are {len(moves)} actions for {steps} steps; "
                f"give {max(steps - 1, 0)}, one for each move"
            )
        return moves if len(moves) == steps else np.append(moves, 0)

    def with_covariates(self, moves: Integers, covariates: Any, bounds: Integers) -> NDArray[Any]:
        """The moves of sequences that have these covariates."""
        return moves

    def resolve(self, moves: NDArray[Any]) -> tuple["Chain", Integers]:
        """A chain with matrices for these moves, and the number of the matrix for each."""
        return self, moves

    def _expect_actions(self, *, given: bool) -> None:
        if given and self.actions is None:
            raise PhonotrellisError("this model takes no action; measurements go in covariates")
        if not given and self.actions is not None:
            raise PhonotrellisError("the transitions depend on an action; give one for each move")

    @cached_property
    def log_start(self) -> Floats:
        return checks.log(self.start)

    @cached_property
    def least_transition(self) -> float:
        return float(self.matrices.min(where=self.matrices > 0, initial=1.0))

    @cached_property
    def panels(self) -> Floats:
        return as_panels(self.matrices)

    @cached_property
    def reversed_panels(self) -> Floats:
        return as_panels(self.matrices.transpose(0, 2, 1))

    @cached_property
    def log_reversed(self) -> Floats:
        return checks.log(self.matrices.transpose(0, 2, 1).copy())

    @cached_property
    def log_panels(self) -> Floats:
        return as_panels(self.log_reversed.transpose(0, 2, 1))

    @cached_property
    def outgoing(self) -> Arcs:
        if self.sparse:
            sizes = np.concatenate([np.diff(matrix.indptr) for matrix in self.matrices])
            ends = np.concatenate([matrix.indices for matrix in self.matrices])
            return _arcs(sizes, ends, np.concatenate([matrix.data for matrix in self.matrices]))
        lines = self.matrices.reshape(-1, self.states)
        return _arcs(np.count_nonzero(lines, axis=1), lines.nonzero()[1], lines[lines > 0])

    @cached_property
    def incoming(self) -> Arcs:
        actions, sources = np.divmod(_lines(self.outgoing), self.states)
        lines = actions * self.states + self.outgoing.ends
        order = np.argsort(lines, kind="stable")
        sizes = np.bincount(lines, minlength=len(self.matrices) * self.states)
        return _arcs(sizes, sources[order], self.outgoing.probabilities[order])


def _arcs(sizes: Integers, ends: Integers, probabilities: Floats) -> Arcs:
    pointers = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    return Arcs(pointers, ends.astype(np.int64), probabilities, np.log(probabilities))


def _lines(arcs: Arcs) -> Integers:
    return np.repeat(np.arange(len(arcs.pointers) - 1), np.diff(arcs.pointers))
