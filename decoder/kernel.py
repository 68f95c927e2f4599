"""How inner loops are compiled: once, cached on disk, and free to run on several threads."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

_Arguments = ParamSpec("_Arguments")
_Return = TypeVar("_Return")


def kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function. Division by zero gives infinity, as in numpy."""
    compiled = njit(function, cache=True, nogil=True, error_model="numpy")
    return cast(Callable[_Arguments, _Return], compiled)


def bare_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function that allocates nothing, so that its arrays need no reference counts.

    Counting is atomic, and costs more than the work itself in a function called once per state.
    """
    compiled = njit(function, cache=True, nogil=True, error_model="numpy", _nrt=False)
    return cast(Callable[_Arguments, _Return], compiled)


def inlined_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a small bare kernel into each of its callers, to save passing its arrays."""
    compiled = njit(function, error_model="numpy", _nrt=False, forceinline=True)
    return cast(Callable[_Arguments, _Return], compiled)
