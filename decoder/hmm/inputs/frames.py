"""Data frames in and out. pandas is never imported: whoever passes its objects has done that."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError

Columns = tuple[Hashable, ...] | None


def is_frame(value: Any) -> bool:
    """Whether this is a data frame, of pandas or of a library like it."""
    return hasattr(type(value), "columns")


def is_pandas(value: Any) -> bool:
    """Whether this is a DataFrame or a Series of pandas."""
    return hasattr(type(value), "iloc")


def is_grouped(value: Any) -> bool:
    """Whether this is the result of pandas' `groupby`."""
    return hasattr(type(value), "ngroups")


def groups(grouped: Any) -> list[Any]:
    """Each group of a `groupby`, without the columns that it is by, unless those were selected."""
    values = grouped.shift(0)  # Unlike iteration, a transformation leaves those columns out.
    if is_frame(values) and values.shape[1] < grouped.head(1).shape[1]:
        grouped = grouped[list(values.columns)]
    return [group for _, group in grouped]


def is_reordered(table: Any, like: Any) -> bool:
    """Whether two pandas objects have the same rows by their indexes, but in another order."""
    if not (is_pandas(table) and is_pandas(like)) or table.index.equals(like.index):
        return False
    return set(table.index) == set(like.index)


def column_names(table: Any) -> Columns:
    """A data frame's column names. The numbers that it has by default are not names."""
    if not is_frame(table):
        return None
    names = tuple(table.columns)
    return None if names == tuple(range(len(names))) else names


def select(table: Any, names: Columns, what: str) -> Any:
    """The columns of a data frame that have these names, in this order. Else `table` itself."""
    if names is None or (given := column_names(table)) in (None, names):
        return table
    _require_columns(names, table.columns, what)
    if is_pandas(table) and given and table.columns.is_unique and set(names) <= set(given):
        return table.take([given.index(name) for name in names], axis=1)  # Quicker than by name.
    return table[list(names)]


def _require_columns(names: Sequence[Hashable], given: Any, what: str) -> None:
    for name in names:
        if name not in given:
            raise PhonotrellisError(
                f"the {what} have no column {name!r}; their columns are {tuple(given)!r:.80}"
            )


def as_numbers(table: Any) -> Any:
    """A pandas object of numbers as an array, with NaN for NA. Anything else stays as it is."""
    if not is_pandas(table):
        return table
    kinds = {each.kind for each in (table.dtypes if is_frame(table) else [table.dtype])}
    return table.to_numpy(np.float64, na_value=np.nan) if kinds <= set("biuf") else table


def by_step(result: NDArray[Any], like: Any, columns: Sequence[Hashable] | None = None) -> Any:
    """A result with a row for each step, on the index of `like` if that is a pandas object."""
    if not is_pandas(like) or len(like) != len(result):  # A user's function may drop steps.
        return result
    pandas = sys.modules["pandas"]
    if result.ndim == 1:
        return pandas.Series(result, like.index, name="state", copy=False)
    return pandas.DataFrame(result, like.index, _index(columns), copy=False)


def like_steps(steps: Any, like: Any, columns: Columns = None) -> Any:
    """Names or observations of any type, on the index of `like` if that is a pandas object."""
    if steps is None or not is_pandas(like):
        return steps
    pandas = sys.modules["pandas"]
    if getattr(steps, "ndim", 1) == 2 or (len(steps) and isinstance(steps[0], dict)):
        return pandas.DataFrame(steps, like.index, _index(columns))
    return pandas.Series(steps, like.index)


def as_step(value: Any, names: Columns, what: str) -> Any:
    """One step as a sequence. A frame's row, a dictionary or a named tuple is read by `names`."""
    if is_pandas(value) and not is_frame(value):
        return value.to_frame().T
    if names and set(names) <= set(getattr(value, "_fields", ())):
        value = value._asdict()
    if not (names and isinstance(value, Mapping)):
        return [value]
    _require_columns(names, value, what)
    return [[value[name] for name in names]]


def by_state(result: NDArray[Any], like: Any, columns: Sequence[Hashable] | None = None) -> Any:
    """A result with an entry for each state, as a Series if `like` is a pandas object."""
    if not is_pandas(like):
        return result
    pandas = sys.modules["pandas"]
    return pandas.Series(result, _index(columns))


def _index(names: Sequence[Hashable] | None) -> Any:
    pandas = sys.modules["pandas"]
    return None if names is None else pandas.Index(list(names), tupleize_cols=False)
