"""Running one function over many shards. Results are always taken, and added, in shard order."""

import os
import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from phonotrellis.errors import PhonotrellisError

Value = TypeVar("Value")
_GROUP = 16
_IN_MEMORY = 1 << 27  # Bytes of each column; the rest goes to a temporary file.


class Column(Generic[Value]):
    """One value for each shard, kept wherever the workers keep it."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells


class Workers:
    """Threads on this machine. An argument that is a `Column` gives each shard its own value."""

    local = True

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs

    def column(self, values: Iterable[Value]) -> Column[Value]:
        """Hand out one value for each shard."""
        return Column(list(values))

    def keep(self, function: Callable[..., Value], *arguments: Any) -> Column[Value]:
        """Run the function on every shard, and leave the results with the workers."""
        return Column(_Spilled(self.each(function, *arguments)))

    def each(self, function: Callable[..., Value], *arguments: Any) -> Iterator[Value]:
        """Run the function on every shard, and yield the results."""
        shards = range(shard_count(arguments))
        return self.stream(lambda shard: function(*shard_arguments(arguments, shard)), shards)

    def total(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Run the function on every shard, and add up the results: numbers, or tuples of them."""
        return in_fixed_groups(add_up, self.each(function, *arguments), shard_count(arguments))

    def stream(
        self, function: Callable[..., Value], tasks: Iterable[Any], *common: Any
    ) -> Iterator[Value]:
        """`function(task, *common)` for each task, only a little ahead of whoever takes them."""
        if self.jobs == 1:
            yield from (function(task, *common) for task in tasks)
            return
        pool = ThreadPoolExecutor(self.jobs)
        running: deque[Future[Value]] = deque()
        try:
            for task in tasks:
                running.append(pool.submit(function, task, *common))
                if len(running) > 2 * self.jobs:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def workers_for(jobs: int | None = None, cluster: str | None = None) -> Iterator[Workers]:
    """`jobs` threads, by default one for each core, or the workers of a Dask scheduler."""
    if jobs is not None and jobs < 1:
        raise PhonotrellisError(f"jobs is {jobs}; it must be 1 or more")
    with one_thread_each():
        if cluster is None:
            cores = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)
            yield Workers(jobs or len(cores))
        else:
            from phonotrellis.cluster import connected

            with connected(cluster) as workers:
                yield workers


def one_thread_each() -> Any:
    """Keep matrix products on the calling thread, so that no result depends on the core count."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> Any:
    return ThreadpoolController()  # Finding them takes milliseconds.


def shard_count(arguments: Sequence[Any]) -> int:
    """How many shards the columns among the arguments have."""
    return next(len(a.cells) for a in arguments if isinstance(a, Column))


def shard_arguments(arguments: Sequence[Any], shard: int) -> list[Any]:
    """The arguments, with one shard's value in place of each column."""
    return [a.cells[shard] if isinstance(a, Column) else a for a in arguments]


def in_fixed_groups(
    add: Callable[[Iterator[Value]], Value], values: Iterator[Value], count: int
) -> Value:
    """Add neighbouring values in small groups, then neighbouring groups, until one sum is left.

    The rounding depends on `count` alone, and a cluster can add each group where it was computed.
    """
    if count <= 1:
        return next(values)
    sums = (add(chain([first], islice(values, _GROUP - 1))) for first in values)
    return in_fixed_groups(add, sums, -(-count // _GROUP))


def add_up(values: Iterable[Value]) -> Value:
    """The sum, in order, of numbers or tuples of them. It may overwrite the first."""
    return reduce(_add, values)


def _add(total: Any, more: Any) -> Any:
    if isinstance(total, tuple):
        parts = map(_add, total, more)
        return getattr(type(total), "_make", tuple)(parts)
    total += more
    return total


class _Spilled(Sequence[Any]):
    """A list that overflows into a nameless file, which the system removes however we end."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._held: list[Any] = []
        self._spans: list[tuple[int, bytes, list[int]]] = []
        self._lock = threading.Lock()
        self._file: Any = None
        size = 0
        for value in values:
            buffers: list[pickle.PickleBuffer] = []
            head = pickle.dumps(value, 5, buffer_callback=buffers.append)
            sizes = [buffer.raw().nbytes for buffer in buffers]
            size += len(head) + sum(sizes)
            if size <= _IN_MEMORY:
                self._held.append(value)
                continue
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._spans.append((self._file.tell(), head, sizes))
            self._file.writelines(buffer.raw() for buffer in buffers)

    def __len__(self) -> int:
        return len(self._held) + len(self._spans)

    def __getitem__(self, shard: Any) -> Any:
        if shard < len(self._held):
            return self._held[shard]
        start, head, sizes = self._spans[shard - len(self._held)]
        buffers = [np.empty(size, np.uint8) for size in sizes]
        with self._lock:
            self._file.seek(start)
            for buffer in buffers:
                self._file.readinto(buffer)
        return pickle.loads(head, buffers=buffers)

    def __del__(self) -> None:
        if self._file:
            self._file.close()
