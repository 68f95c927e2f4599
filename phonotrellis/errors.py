"""The one kind of exception that bad input raises, and the checks on what a file stores.

Kernels do not check bounds, so every number and array of a model passes through here as it loads.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any


class PhonotrellisError(ValueError):
    """Input that cannot be used. The message is one line: where, the cause, and the mend."""


def some(items: Sequence[str], most: int = 10) -> str:
    """The first few items, and how many more there are, for a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def require(condition: object, what: str) -> None:
    """Refuse stored data that breaks a rule."""
    if not condition:
        raise PhonotrellisError(f"damaged {what}")


def checked_number(header: Mapping[str, Any], name: str, low: float, high: float) -> Any:
    """An entry of a file's header, which must have the type of `low` and lie in the range."""
    value: Any = header.get(name)
    require(type(value) is type(low) and low <= value <= high, f"header: {name}")
    return value


def checked_array(
    arrays: Mapping[str, Any],
    name: str,
    dtype: str,
    shape: Sequence[int | None],
    *,
    low: float = -math.inf,
    high: float = math.inf,
) -> Any:
    """A stored array as `dtype`, such as "f4". It may have been stored in a narrower type.

    It must have the `shape`, in which None is any length, and only numbers from `low` to `high`.
    """
    require(name in arrays, f"model: array {name} is missing")
    array = arrays[name]
    typed = array.dtype.kind == dtype[0] and array.itemsize <= int(dtype[1:])
    sized = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(typed and sized, f"array {name}: wrong type or shape")
    as_it_is = array.dtype.kind == "u" or dtype == "i1"  # No kernel reads these where they lie.
    array = array.astype(dtype, copy=not as_it_is)  # A copy is aligned and writable.
    if array.size and (low > -math.inf or high < math.inf):
        require(low <= array.min() and array.max() <= high, f"array {name}: out of range")
    return array
