"""How inner loops are compiled: once, cached on disk, and free to run on several threads."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numba import njit
from numba.core.caching import FunctionCache

from phonotrellis.decoder.jit.fingerprint import source_fingerprint

_Arguments = ParamSpec("_Arguments")
_Return = TypeVar("_Return")

# A kernel is compiled again for each kind of integer that it is given, so callers settle on one.
int32 = cast(Callable[[Any], int], np.int32)
int64 = cast(Callable[[Any], int], np.int64)


def kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function. Division by zero gives infinity, as in numpy."""
    return _cached(function, bare=False)


def bare_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function that allocates nothing, so that its arrays need no reference counts.

    Counting is atomic, and costs more than the work itself in a function called once per state.
    """
    return _cached(function, bare=True)


def inlined_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a small bare kernel into each of its callers, to save passing its arrays."""
    compiled = njit(function, error_model="numpy", _nrt=False, forceinline=True)
    return cast(Callable[_Arguments, _Return], compiled)


def _cached(
    function: Callable[_Arguments, _Return], *, bare: bool
) -> Callable[_Arguments, _Return]:
    compiled = njit(function, nogil=True, error_model="numpy", _nrt=not bare)
    with suppress(RuntimeError):  # With nowhere to write, each run compiles afresh.
        compiled._cache = _Cache(function, bare)
    return cast(Callable[_Arguments, _Return], compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but quicker to start, and aware that kernels call those of other files."""

    def __init__(self, function: Callable[..., Any], bare: bool) -> None:
        super().__init__(function)
        self._bare = bare
        # The general HMMs' kernels and the recogniser's never call one another.
        general = function.__module__.startswith("phonotrellis.decoder.hmm.")
        callees = ["decoder.hmm"] if general else ["decoder.acoustic", "decoder.search"]
        stamp = source_fingerprint("decoder.jit", *callees)
        self._cache_file._source_stamp = self._cache_file._source_stamp, stamp

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._bare:  # It needs none of the library that numba takes a third of a second to load.
            return self._load_overload(signature, context)
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs only the time to compile again.
            super().save_overload(signature, compiled)
