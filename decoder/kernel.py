"""How inner loops are compiled: once, cached on disk, and free to run on several threads."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

from numba import njit

_Arguments = ParamSpec("_Arguments")
_Return = TypeVar("_Return")


def kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function. Division by zero gives infinity, as in numpy."""
    return _cached(function, counting=True)


def bare_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function that allocates nothing, so that its arrays need no reference counts.

    Counting is atomic, and costs more than the work itself in a function called once per state.
    """
    return _cached(function, counting=False)


def inlined_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a small bare kernel into each of its callers, to save passing its arrays."""
    compiled = njit(function, error_model="numpy", _nrt=False, forceinline=True)
    return cast(Callable[_Arguments, _Return], compiled)


def _cached(
    function: Callable[_Arguments, _Return], *, counting: bool
) -> Callable[_Arguments, _Return]:
    compiled = njit(function, nogil=True, error_model="numpy", _nrt=counting)
    with suppress(RuntimeError):  # With nowhere to write, each run compiles afresh.
        if hasattr(compiled, "enable_caching"):  # NUMBA_DISABLE_JIT leaves a plain function.
            compiled.enable_caching()
    return cast(Callable[_Arguments, _Return], compiled)
