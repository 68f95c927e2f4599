"""What users type, turned into checked arrays. Each error names the entry at fault."""

import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.inputs import frames
from phonotrellis.decoder.hmm.kernels.arrays import Floats as Floats
from phonotrellis.decoder.hmm.kernels.arrays import Integers as Integers
from phonotrellis.errors import PhonotrellisError

Seed: TypeAlias = int | np.random.Generator | None

SUM_TOLERANCE = 1e-6  # Wide enough for tables that were kept in single precision.
LARGEST_VALUE = 1e100  # Of an observation or a log-likelihood: squares and sums must not overflow.
_ROUNDING = 1e-12


def entry(name: str, index: Iterable[Any]) -> str:
    """Spell an entry as it would be typed: `transitions[1, 0]`."""
    inside = ", ".join(map(str, index))
    return f"{name}[{inside}]" if inside else name


def require(good: NDArray[np.bool_], values: NDArray[Any], name: str, rule: str) -> None:
    """Refuse the first entry of `values` that is not `good`."""
    if not good.all():
        index = tuple(np.argwhere(~good)[0])
        raise PhonotrellisError(f"{entry(name, index)} is {values[index]}; {rule}")


def as_floats(values: Any, name: str) -> Floats:
    """An array as the kernels take it, copied only if need be. Missing entries are NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object:
            array = np.where(np.vectorize(is_missing, [bool])(array), np.nan, array)
        array = np.asarray(array, np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise PhonotrellisError(
            f"{name} must be real numbers, in rows of equal length: {error}"
        ) from error
    return array if array.flags.writeable else array.copy()


def read_only(array: Floats) -> Floats:
    """A view that cannot be changed, so that what was checked and derived stays true."""
    view = array.view()
    view.flags.writeable = False
    return view


def parameters(values: Any, name: str, axes: Sequence[str] | None = None) -> Floats:
    """A private, finite copy of a table, with one dimension for each of the named `axes`."""
    array = as_floats(values, name).copy()
    if axes is not None and array.ndim != len(axes):
        raise PhonotrellisError(f"{name} has shape {array.shape}; it must be {' by '.join(axes)}")
    if not array.size:
        raise PhonotrellisError(f"{name} is empty; give it at least one entry")
    require(np.isfinite(array), array, name, "parameters must be finite numbers")
    return array


def by_state(values: Any, name: str, shape: tuple[int, ...] | None = None) -> Floats:
    """A fixed table of states by dimensions, of `shape` if given. A list is one dimension."""
    array = parameters(values, name)
    table = array[:, None] if array.ndim == 1 else array
    if table.ndim != 2 or shape not in (None, table.shape):
        raise PhonotrellisError(
            f"{name} has shape {array.shape}; it must be {shape or 'states by dimensions'}"
        )
    return read_only(table)


def divisors(sums: Floats, name: str) -> Floats:
    """Check that rows sum to one, and return what to divide them by to remove the last error."""
    error = np.abs(sums - 1)
    if (error > SUM_TOLERANCE).any():
        index = tuple(np.argwhere(error > SUM_TOLERANCE)[0])
        raise PhonotrellisError(
            f"{entry(name, index)} sums to {sums[index]:.9g}; its probabilities must sum to 1"
        )
    return np.where(error > _ROUNDING, sums, 1.0)


def distributions(values: Any, name: str, axes: Sequence[str] | None = None) -> Floats:
    """A private copy of a table whose last axis holds probabilities that sum to one."""
    array = np.atleast_1d(parameters(values, name, axes))
    require(array >= 0, array, name, "probabilities cannot be negative")
    sums = np.asarray(array.sum(axis=-1))
    if np.abs(sums - 1).max() > _ROUNDING:
        array /= divisors(sums, name)[..., None]
    return array


def whole_number(value: Any, name: str, least: int) -> int:
    """An option that counts something."""
    if not isinstance(value, int | np.integer) or value < least:
        raise PhonotrellisError(f"{name} is {value!r}; give a whole number, {least} or more")
    return operator.index(value)


def log(probabilities: Floats) -> Floats:
    """The natural logarithm, with minus infinity for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def is_missing(value: Any) -> bool:
    """Whether a single value stands for "not observed": None, NaN, masked, or pandas' NA."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType")


def as_steps(values: Any, what: str) -> Any:
    """A sequence as a plain array or a list, with one item for each step."""
    if isinstance(values, np.ma.MaskedArray):
        return values.tolist()
    if hasattr(values, "__array__") and np.ndim(values):
        return np.asarray(values)
    if isinstance(values, Iterable) and not isinstance(values, np.ndarray | dict | set):
        return list(values)
    raise PhonotrellisError(f"{what} must be a list or an array, not {values!r:.40}")


def as_rows(values: Any, name: str) -> Floats:
    """Steps of numbers as an array, in which a step that is just None becomes a row of NaN."""
    values = frames.as_numbers(values)
    if frames.is_pandas(values) and frames.is_frame(values):  # Some column may not be numbers.
        columns = (
            as_floats(each, f"the column {key!r} of the {name}") for key, each in values.items()
        )
        return np.column_stack(list(columns))
    if isinstance(values, np.ndarray) and values.dtype != object and values.ndim:
        return as_floats(values, name)
    steps = as_steps(values, name)
    if isinstance(steps, np.ndarray) and steps.dtype != object:
        return as_floats(steps, name)
    present = next((step for step in steps if not is_missing(step)), None)
    if isinstance(present, list | tuple | np.ndarray):
        blank = np.full(as_floats(present, name).shape, np.nan)
        steps = [blank if is_missing(step) else step for step in steps]
    return as_floats(steps, name)


def as_vectors(values: Any, dimensions: int | None, name: str = "observations") -> Floats:
    """Numbers as steps by dimensions, with NaN where one is missing. None allows any width."""
    rows = as_rows(values, name)
    if rows.ndim == 1 and dimensions in (1, None):
        rows = rows.reshape(-1, 1)
    elif rows.ndim == 1 and np.isnan(rows).all():
        rows = np.full((len(rows), dimensions or 1), np.nan)
    if rows.ndim != 2 or dimensions not in (None, rows.shape[1]):
        raise PhonotrellisError(
            f"the {name} have shape {rows.shape}; they must be (steps, {dimensions or 'columns'})"
        )
    if rows.size and not -LARGEST_VALUE < rows.min() <= rows.max() < LARGEST_VALUE:
        rule = f"values must be under {LARGEST_VALUE:g} in size, or NaN if missing"
        require(~(np.abs(rows) >= LARGEST_VALUE), rows, name, rule)
    return rows


def joined(sequences: Any) -> Any:
    """Plain sequences of one type, end to end; or None if they must be read one by one."""
    if isinstance(sequences, np.ndarray):
        return sequences.reshape(len(sequences) * sequences.shape[1], *sequences.shape[2:])
    kinds = set(map(type, sequences))
    if kinds == {np.ndarray} and len({steps.dtype for steps in sequences}) == 1:
        with suppress(ValueError):
            return np.concatenate(sequences) if sequences[1:] else sequences[0]
    return list(chain.from_iterable(sequences)) if kinds <= {list, tuple, str} else None


def groups(keys: NDArray[Any]) -> list[tuple[Any, Integers]]:
    """Each distinct key, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return list(zip(distinct, np.split(order, firsts[1:]), strict=False))


class Names:
    """The states, symbols or actions of a model: numbered from 0, and perhaps named."""

    def __init__(self, kind: str, count: int, names: Iterable[Hashable] | None = None) -> None:
        self.kind, self.count = kind, count
        self.names: tuple[Hashable, ...] | None = None
        self._numbers: dict[Hashable, int] = {}
        self._takes_numbers = True
        if names is None:
            return
        self.names = tuple(
            name.item() if isinstance(name, np.generic) else name
            for name in (names if isinstance(names, dict) else _listed(names, f"{kind} names"))
        )
        if len(self.names) != count:
            raise PhonotrellisError(f"there are {len(self.names)} names for {count} {kind}s")
        for name in self.names:
            if is_missing(name) or not isinstance(name, Hashable):
                raise PhonotrellisError(
                    f"{name!r:.40} cannot be among the {kind} names; use text, numbers or tuples"
                )
        self._numbers = {name: number for number, name in enumerate(self.names)}
        if len(self._numbers) < count:
            twice = Counter(self.names).most_common(1)[0][0]
            raise PhonotrellisError(f"two {kind}s are named {twice!r}; give each its own name")
        # With faces named 1 to 6, a 0 is a mistake and not the first face.
        self._takes_numbers = not any(isinstance(name, int | float) for name in self.names)

    def number(self, value: Any, where: str = "") -> int:
        """The number of one name or number. `where` begins the error."""
        try:
            if value in self._numbers:
                return self._numbers[value]
            if self._takes_numbers and 0 <= value < self.count and value == int(value):
                return int(value)
        except (TypeError, ValueError):
            pass
        known = f"0 to {self.count - 1}"
        if self.names is not None:
            known = ", ".join(map(repr, self.names[:8])) + (", ..." if self.count > 8 else "")
        raise PhonotrellisError(
            f"{where}unknown {self.kind} {value!r:.40}; the {self.kind}s are {known}"
        )

    def numbers(self, values: Any, *, allow_missing: bool = False) -> Integers:
        """The number of each step's value. A missing value gets the number `count`."""
        steps = as_steps(values, f"the {self.kind}s")
        if isinstance(steps, list) and self.names is None and set(map(type, steps)) == {int}:
            steps = np.array(steps)
        if isinstance(steps, np.ndarray):
            if steps.shape[1:] == (1,):
                steps = steps[:, 0]
            plain = self._takes_numbers and steps.ndim == 1 and steps.dtype.kind in "iub"
            if plain and steps.size:
                numbers = np.ascontiguousarray(steps, np.int64)
                if numbers.view(np.uint64).max() < self.count:  # Negative numbers become huge.
                    return numbers if numbers.flags.writeable else numbers.copy()
            steps = steps.tolist()

        def look_up(value: Any, where: str = "") -> int:
            if allow_missing and is_missing(value):
                return self.count
            return self.number(value, where)

        try:
            known = {value: look_up(value) for value in set(steps)}
            return np.fromiter(map(known.__getitem__, steps), np.int64, len(steps))
        except (PhonotrellisError, TypeError):  # Go step by step, to say where.
            found = [look_up(value, f"step {step}: ") for step, value in enumerate(steps)]
            return np.array(found, np.int64)

    def path(self, path: Any) -> Integers:
        """The states of a path. An array of integers is as queries return it: never names."""
        if getattr(getattr(path, "dtype", None), "kind", None) in ("i", "u"):
            return Names(self.kind, self.count).numbers(path)
        return self.numbers(path)

    def spell(self, numbers: Iterable[int]) -> list[Any]:
        """The name of each number, or the number itself where there are no names."""
        names = self.names or range(self.count)
        return [names[number] for number in numbers]


def listed_names(kind: str, names: Any) -> tuple[Hashable, ...] | None:
    """Any number of distinct names, or None. A single string is one name."""
    if names is None:
        return None
    names = [names] if isinstance(names, str) else _listed(names, f"{kind} names")
    return Names(kind, len(names), names).names


def _listed(values: Any, what: str) -> list[Any]:
    steps = as_steps(values, what)
    return steps if isinstance(steps, list) else list(steps)
