"""Every use of numba's private names. If a release of numba moves one, mend it here.

`tests/decoder/jit/test_internals.py` says which has moved.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache


def compile_lazily(function: Callable[..., Any], *, bare: bool, **options: Any) -> Any:
    """`numba.njit`, with numpy's rules for division. `bare` turns reference counting off."""
    return njit(function, error_model="numpy", _nrt=not bare, **options)


def cache_on_disk(compiled: Any, stamp: str, *, bare: bool) -> None:
    """Keep a function's machine code between runs, until its own file or `stamp` changes."""
    with suppress(RuntimeError):  # With nowhere to write, each run compiles afresh.
        compiled._cache = _Cache(compiled.py_func, stamp, bare)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but quicker to start, and aware that kernels call those of other files."""

    def __init__(self, function: Callable[..., Any], stamp: str, bare: bool) -> None:
        super().__init__(function)
        self._bare = bare
        # numba compares this before it unpickles signatures, whose classes may have gone since.
        self._cache_file._version = self._cache_file._version, stamp

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._bare:  # It needs none of the library that numba takes a third of a second to load.
            return self._load_overload(signature, context)
        return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs only the time to compile again.
            super().save_overload(signature, compiled)


def on_compile(callback: Callable[[Callable[..., Any]], None]) -> None:
    """From now on, call `callback` with each function that is compiled and not found in a cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            callback(started.data["dispatcher"].py_func)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def array_data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """While generating LLVM code, the pointer to an array's first element."""
    return context.make_array(array_type)(context, builder, array).data
