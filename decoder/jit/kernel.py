"""Decorators that make a kernel: an inner loop that numba compiles to machine code.

A kernel is compiled on first use, is cached on disk, and releases Python's global lock, so that
threads can run it at once.
"""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from phonotrellis.decoder.jit import internals
from phonotrellis.decoder.jit.fingerprint import source_fingerprint

_Arguments = ParamSpec("_Arguments")
_Return = TypeVar("_Return")

# Casts that the type checker takes for plain integers.
int32 = cast(Callable[[Any], int], np.int32)
int64 = cast(Callable[[Any], int], np.int64)

# The packages whose kernels those of each may call, where that is not the recogniser's.
_CALLEES = {"hmm": ("decoder.hmm.kernels",), "neural": ("decoder.neural",)}


def kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function. Division by zero gives infinity, as in numpy."""
    return _cached(function, bare=False)


def bare_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a function that allocates nothing, so that its arrays need no reference counts.

    Counting is atomic, and costs more than the work itself in a function called once per state.
    Where another kernel calls it, any signed integer arrives in an `int` parameter as 64 bits.
    """
    return _cached(function, bare=True)


def inlined_kernel(function: Callable[_Arguments, _Return]) -> Callable[_Arguments, _Return]:
    """Compile a small bare kernel into each of its callers, to save passing its arrays."""
    compiled = internals.compile_lazily(function, bare=True, forceinline=True)
    return cast(Callable[_Arguments, _Return], compiled)


def _cached(
    function: Callable[_Arguments, _Return], *, bare: bool
) -> Callable[_Arguments, _Return]:
    compiled = internals.compile_lazily(function, bare=bare, nogil=True)
    # A kernel holds the code of those that it calls, so it is stale when their source changes.
    package = function.__module__.removeprefix("phonotrellis.decoder.").partition(".")[0]
    callees = _CALLEES.get(package, ("decoder.acoustic", "decoder.search"))
    internals.cache_on_disk(compiled, source_fingerprint("decoder.jit", *callees), bare=bare)
    return cast(Callable[_Arguments, _Return], compiled)
