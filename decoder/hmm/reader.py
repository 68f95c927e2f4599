"""Users' sequences of observations, actions and covariates, checked and joined for the kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.chain import NO_MOVES, Chain
from phonotrellis.decoder.hmm.emissions.base import Emissions, Table, encode
from phonotrellis.decoder.hmm.inference import Evidence
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.frames import Columns
from phonotrellis.decoder.hmm.kernels import lockstep
from phonotrellis.decoder.hmm.kernels.sequences import as_words, reorder
from phonotrellis.errors import PhonotrellisError

_Result = TypeVar("_Result")
_PLAIN = {np.ndarray, list, tuple, str}
_SHARD_ENTRIES = 2**16  # Steps times states: a shard's tables stay in the processor's cache.
_ABREAST = 2 * lockstep.LEAST_ABREAST  # Sequences in a shard, if there are many.


def as_sequences(sequences: Any, what: str = "sequences") -> Any:
    """A list or an array of sequences. A data frame is one sequence, as is a Series of values."""
    if _is_one(sequences):
        return [sequences]
    if frames.is_grouped(sequences):
        return frames.groups(sequences)
    if isinstance(sequences, str) or (isinstance(sequences, np.ndarray) and sequences.ndim == 2):
        raise PhonotrellisError(
            f"{what} must be a list of sequences; "
            "pass [x] if this is one sequence, or list(x) if each row is one"
        )
    stacked = type(sequences) is np.ndarray and sequences.ndim > 2
    listed = sequences if stacked else list(checks.as_steps(sequences, what))
    if len(listed) and isinstance(listed[0], int | float | np.number):
        raise PhonotrellisError(f"{what} must be a list of sequences; pass [x] if this is one")
    return listed


def _is_one(sequences: Any) -> bool:
    if not frames.is_pandas(sequences) or frames.is_frame(sequences):
        return frames.is_frame(sequences)
    return not any(isinstance(first, list | tuple | np.ndarray) for first in sequences.iloc[:1])


class Data(NamedTuple):
    """The arguments of a call on many sequences. Each is None, or has an item for each sequence."""

    sequences: Any
    actions: Any
    covariates: Any
    labels: Any

    @classmethod
    def of(cls, sequences: Any, actions: Any, covariates: Any, labels: Any = None) -> "Data":
        alone, sequences = _is_one(sequences), as_sequences(sequences)

        if isinstance(covariates, str):
            raise PhonotrellisError(f"covariates must be values, such as frame[{covariates!r:.40}]")

        def one_each(lists: Any, what: str) -> Any:
            if lists is None:
                return None
            if alone and not (isinstance(lists, list) and len(lists) == 1):
                return [lists]
            lists = as_sequences(lists, what)
            if len(lists) != len(sequences):
                raise PhonotrellisError(
                    f"{what} has {len(lists)} items for {len(sequences)} sequences; "
                    "give a list for each sequence"
                )
            return lists

        return cls(sequences, *map(one_each, (actions, covariates, labels), cls._fields[1:]))


def all_plain(sequences: Any) -> bool:
    """Whether these are all arrays, lists or text, so that none has columns or an index."""
    return isinstance(sequences, np.ndarray) or set(map(type, sequences)) <= _PLAIN


def first_frame(tables: Any) -> Any:
    """The first of these that is a data frame, or None."""
    if tables is None or all_plain(tables):
        return None
    return next(filter(frames.is_frame, tables), None)


def for_each(function: Callable[..., _Result], *columns: Sequence[Any]) -> list[_Result]:
    """Apply a function to each sequence, and put the sequence's number on its errors."""
    results: list[_Result] = []
    try:
        for arguments in zip(*columns, strict=True):
            results.append(function(*arguments))
    except PhonotrellisError as error:
        raise PhonotrellisError(f"sequence {len(results)}: {error}") from error
    return results


def _read_joined(read: Callable[[Any], NDArray[Any]], sequences: Any) -> Any:
    """Read many sequences in one call. Returns the result and the lengths, or else None."""
    if (steps := checks.joined(sequences)) is None:
        return None
    try:
        values = read(steps)
    except PhonotrellisError:  # One by one, the error can name its sequence.
        return None
    if isinstance(sequences, np.ndarray):
        return values, np.full(len(sequences), sequences.shape[1])
    return values, np.fromiter(map(len, sequences), np.int64, len(sequences))


def _end_to_end(parts: list[NDArray[Any]]) -> tuple[NDArray[Any], Integers]:
    lengths = np.fromiter(map(len, parts), np.int64, len(parts))
    filled = [part for part in parts if len(part)] or parts or [np.empty((0, 0))]
    if len(shapes := {part.shape[1:] for part in filled}) > 1:
        raise PhonotrellisError(f"the steps have shapes {sorted(shapes)}; all must be alike")
    return np.concatenate(filled), lengths


def _bounds(lengths: Integers) -> Integers:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=bounds[1:])
    return bounds


@dataclass(frozen=True)
class Batch:
    """Encoded sequences end to end: sequence s runs from `bounds[s]` to `bounds[s + 1]`.

    `moves` is empty, or says for each step what the move out of it depends on. Errors call
    sequence s `numbers[s]`. A label equal to the number of states is unknown.
    """

    values: NDArray[Any]
    moves: NDArray[Any]
    bounds: Integers
    numbers: Sequence[int] | Integers | None
    labels: Integers | None = None

    @property
    def firsts(self) -> Integers:
        """The first step of each sequence that has one."""
        return self.bounds[:-1][self.bounds[1:] > self.bounds[:-1]]

    def split(self, steps: NDArray[Any]) -> list[NDArray[Any]]:
        """An array of all the steps, as a view for each sequence."""
        lengths = self.bounds[1:] - self.bounds[:-1]
        if len(lengths) > 1 and (lengths == lengths[0]).all():
            return list(steps.reshape(len(lengths), lengths[0], *steps.shape[1:]))
        return [steps[first:end] for first, end in pairwise(self.bounds.tolist())]

    def reordered(self, order: Integers) -> "Batch":
        """The same sequences in another order."""

        def moved(steps: Any) -> Any:
            if steps is None or not steps.size:
                return steps
            words, out = as_words(np.ascontiguousarray(steps)), np.empty(steps.shape, steps.dtype)
            reorder(words.ravel(), self.bounds * words.shape[1], order, as_words(out).ravel())
            return out

        bounds = _bounds((self.bounds[1:] - self.bounds[:-1])[order])
        return Batch(moved(self.values), moved(self.moves), bounds, order, moved(self.labels))

    def shards(self, chain: Chain) -> list["Batch"]:
        """Runs of whole sequences. They depend only on the data, never on the number of cores."""
        # Each shard's transition counts must stay small beside its beliefs.
        size = max(_SHARD_ENTRIES, 2 * chain.entry_count) // chain.states
        if len(self.bounds) > 4 * _ABREAST:
            size = max(size, _ABREAST * len(self.values) // len(self.bounds))
        count = round(len(self.values) / max(size, 1))
        if len(self.bounds) < 3 or count < 2:
            return [self] if len(self.bounds) > 1 else []
        cuts = np.searchsorted(self.bounds, np.arange(1, count) * len(self.values) // count)
        cuts = cuts[self.bounds[cuts] < len(self.values)]
        shards = []
        for first, end in pairwise([0, *np.unique(cuts), len(self.bounds) - 1]):
            span, bounds = slice(*self.bounds[[first, end]]), self.bounds[first : end + 1]
            numbers = None if self.numbers is None else self.numbers[first:end]
            labels = None if self.labels is None else self.labels[span]
            shards.append(
                Batch(self.values[span], self.moves[span], bounds - bounds[0], numbers, labels)
            )
        return shards


@dataclass(frozen=True)
class Reader:
    """A first-order chain and its emissions, with the names by which to read data frames."""

    chain: Chain
    emissions: Emissions
    columns: Columns = None
    covariate_columns: Columns = None
    states: Columns = None

    def __post_init__(self) -> None:
        counts = {self.chain.covariate_count, self.emissions._covariate_count} - {0}
        if len(counts) > 1:
            raise PhonotrellisError(
                f"the transitions take {self.chain.covariate_count} covariates and the emissions "
                f"{self.emissions._covariate_count}; both must take the same"
            )

    @property
    def covariate_count(self) -> int:
        return self.chain.covariate_count or self.emissions._covariate_count

    def _columns_of(self, table: Any) -> Columns:
        """The columns to read from a data frame, in order."""
        if self.columns or self.emissions._reads_frames:
            return self.columns
        names = frames.column_names(table)
        by_state = names and self.emissions.state_count is None
        return self.states if by_state and set(names or ()) == set(self.states or ()) else names

    def named_after(self, data: Data) -> "Reader":
        """This reader, with any column names that it lacks taken from the first data frames."""
        names = self.covariate_columns or frames.column_names(first_frame(data.covariates))
        columns = self._columns_of(first_frame(data.sequences))
        if (columns, names) == (self.columns, self.covariate_columns):
            return self
        return replace(self, columns=columns, covariate_columns=names)

    def encode(self, observations: Any) -> NDArray[Any]:
        if frames.is_frame(observations):
            columns = self._columns_of(observations)
            observations = frames.select(observations, columns, "observations")
        return encode(self.emissions, self.chain.states, observations)

    def expect_covariates(self, *, given: bool) -> None:
        if given and not self.covariate_count:
            raise PhonotrellisError("nothing in this model depends on covariates; leave them out")
        if self.covariate_count and not given:
            raise PhonotrellisError("this model depends on covariates; give a row for each step")

    def _covariate_rows(self, table: Any) -> Floats:
        table = frames.select(table, self.covariate_columns, "covariates")
        return checks.as_vectors(table, self.covariate_count, "covariates")

    def covariates(self, table: Any, steps: int, observations: Any = None) -> Floats | None:
        """The covariates of one sequence, as steps by covariates, if the model has any."""
        self.expect_covariates(given=table is not None)
        if table is None:
            return None
        rows = self._covariate_rows(table)
        if len(rows) != steps:
            ahead = hasattr(observations, "__len__") and len(observations) < steps
            raise PhonotrellisError(
                f"there are {len(rows)} rows of covariates for {steps} steps; give one for each"
                + ", past and future" * ahead
            )
        indexed = frames.is_pandas(table) and frames.is_pandas(observations)
        if indexed and not table.index[: len(observations)].equals(observations.index):
            raise PhonotrellisError(
                "the covariates' index differs from the observations'; align them, as with reindex"
            )
        return rows

    def step_covariates(self, row: Any) -> Floats:
        """The covariates of a single step, as one row."""
        self.expect_covariates(given=row is not None)
        return self._covariate_rows(frames.as_step(row, self.covariate_columns, "covariates"))

    def moves(self, actions: Any, rows: Floats | None, steps: int, *, exact: bool = False) -> Any:
        """What the move out of each step of one sequence depends on. See `Chain.moves`."""
        moves = self.chain.moves(actions, steps, exact=exact)
        if rows is None:
            return moves
        return self.chain.with_covariates(moves, rows, np.array([0, steps]))

    def move(self, action: Any, covariates: Any) -> NDArray[Any]:
        """As `moves`, for a single move into a step that has these covariates."""
        move = np.array([self.chain.move(action)])
        if covariates is None and not self.chain.covariate_count:
            return move
        rows = self.step_covariates(covariates)
        if not self.chain.covariate_count:
            return move
        checks.require(~np.isnan(rows[0]), rows[0], "covariates", "the transitions depend on it")
        return rows

    def one(self, observations: Any, actions: Any, covariates: Any) -> Evidence:
        values = self.encode(observations)
        rows = self.covariates(covariates, len(values), observations)
        moves, bounds = self.moves(actions, rows, len(values)), np.array([0, len(values)])
        values = self.emissions._condition(values, rows, bounds)
        return self.evidence(Batch(values, moves, bounds, None))

    def many(self, data: Data) -> Batch:
        """Many sequences. Call `named_after` first, so that their columns agree."""
        joined = _read_joined(self.encode, data.sequences) if self.emissions._joins else None
        values, lengths = joined or _end_to_end(for_each(self.encode, data.sequences))
        bounds = _bounds(lengths)
        moves: NDArray[Any] = NO_MOVES
        if self.chain.actions or data.actions is not None:
            actions = [None] * len(lengths) if data.actions is None else data.actions
            moves = np.concatenate([moves, *for_each(self.chain.moves, actions, lengths.tolist())])
        self.expect_covariates(given=data.covariates is not None)
        rows = None
        if data.covariates is not None:
            joined = _read_joined(self._covariate_rows, data.covariates)
            if joined is None or not np.array_equal(joined[1], lengths):
                each: list[Any] = for_each(
                    self.covariates, data.covariates, lengths.tolist(), data.sequences
                )
                joined = _end_to_end(each)
            rows = joined[0]
            moves = self.chain.with_covariates(moves, rows, bounds)
        values = self.emissions._condition(values, rows, bounds)
        return Batch(values, moves, bounds, range(len(lengths)))

    def evidence(self, batch: Batch, states: int = 0) -> Evidence:
        """Score a batch. If it has labels, they are among this many `states`."""
        table, rows = self.emissions._tabulate(batch.values)
        if batch.labels is not None:  # A label is one more observation, which rules others out.
            labels = batch.labels[:, None]
            allowed = (labels == np.arange(self.chain.states) % states) | (labels == states)
            table, rows = Table(np.where(allowed, table.logs[rows], -np.inf)), np.arange(len(rows))
        chain, moves = self.chain.resolve(batch.moves)
        return Evidence(chain, table, rows, moves, batch.bounds, batch.numbers)

    def encode_step(self, observation: Any) -> NDArray[Any]:
        """A single observation, as a sequence of one step."""
        try:
            values = self.encode(frames.as_step(observation, self.columns, "observations"))
        except PhonotrellisError as error:  # It is step 0 only of the sequence made here.
            raise PhonotrellisError(str(error).replace("step 0: ", "", 1)) from error
        if len(values) != 1:
            raise PhonotrellisError(f"one observation gave {len(values)} rows of log-likelihoods")
        return values

    def last_step(self, recent: Sequence[NDArray[Any]], rows: Floats | None) -> NDArray[Any]:
        """The last of some encoded steps, ready to score. `rows` ends with its covariates."""
        values = np.concatenate(recent)
        rows = None if rows is None else np.repeat(rows[-1:], len(values), axis=0)
        return self.emissions._condition(values, rows, np.array([0, len(values)]))[-1:]
