"""Running kernels on several cores, with results that do not depend on how many."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from phonotrellis.decoder.hmm.inputs import checks

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def job_count(jobs: int | None) -> int:
    """The number of threads to use: by default, one for each core that this process may run on."""
    if jobs is not None:
        return checks.whole_number(jobs, "jobs", 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    jobs: int,
    stop: threading.Event | None = None,
) -> list[_Result]:
    """The result for each item, or the first item's error. `stop` is set when none is awaited."""
    if min(jobs, len(items)) < 2:
        return [function(item) for item in items]
    with serial_blas(), ThreadPoolExecutor(min(jobs, len(items))) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            if stop:
                stop.set()


@cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


_lock, _limit, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep matrix products on the calling thread, so that the number of cores cannot round them.

    The setting belongs to the whole process, so the last caller to leave restores it.
    """
    global _users
    with _lock:
        for library in [] if _users else _libraries():
            if (before := library.num_threads) != 1:
                library.set_num_threads(1)
                _limit.callback(library.set_num_threads, before)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
