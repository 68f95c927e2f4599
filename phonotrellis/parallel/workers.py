"""Map-reduce over shards, on threads. Results are always taken, and added, in shard order."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial, reduce
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from phonotrellis.parallel.spilling import Room, Spilled

Value = TypeVar("Value")
_GROUP = 16
_this_thread = threading.local()


class Column(Generic[Value]):
    """One value for each shard, kept wherever the workers keep it."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = cells


class _Outcome(Generic[Value]):
    """A future without locks. Ctrl-C could leave one held, and a thread waiting for it for ever."""

    def __init__(self, bell: SimpleQueue[None]) -> None:
        self._bell, self._done = bell, False
        self._error: BaseException | None = None

    def settle(self, call: Callable[[], Value]) -> None:
        try:
            self._value = call()
        except BaseException as error:
            self._error = error
        self._done = True
        self._bell.put(None)

    def done(self) -> bool:
        return self._done

    def result(self) -> Value:
        if self._error is not None:
            raise self._error
        return self._value


class Workers:
    """Threads on this machine. An argument that is a `Column` gives each shard its own value."""

    local = True

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self._room = Room()
        # The threads last as long as the workers, since each keeps the network it has explored.
        self._pool = ThreadPoolExecutor(jobs, initializer=_enlist) if jobs > 1 else None
        self._calls: list[None] = []  # One for each that the pool has yet to finish.

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.jobs,)

    def column(self, values: Iterable[Value]) -> Column[Value]:
        """Hand out one value for each shard."""
        return Column(list(values))

    def keep(self, function: Callable[..., Value], *arguments: Any) -> Column[Value]:
        """Run the function on every shard, and leave the results with the workers."""
        cells = Spilled(self._room, self.jobs)
        stored = self.each(lambda *own: cells.store(function(*own)), *arguments)
        cells.places = list(stored)
        return Column(cells)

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
        """`function(task, *common)` for each task, only a little ahead of whoever takes them.

        A task may call this too, and threads that have nothing else to do will then help it.
        """
        tasks = iter(tasks)
        for task in tasks if hasattr(_this_thread, "enlisted") else ():
            if len(self._calls) < self.jobs:
                tasks = chain([task], tasks)
                break
            yield function(task, *common)
        first = list(islice(tasks, 2 if self._pool else 0))
        tasks = chain(first, tasks)
        if len(first) < 2:
            yield from (function(task, *common) for task in tasks)
            return
        unclaimed: deque[tuple[_Outcome[Value], Callable[[], Value]]] = deque()
        bell: SimpleQueue[None] = SimpleQueue()

        def start(task: Any) -> _Outcome[Value]:
            outcome: _Outcome[Value] = _Outcome(bell)
            unclaimed.append((outcome, partial(function, task, *common)))
            with _uninterrupted():
                self._calls.append(None)
                self._pool.submit(serve)  # type: ignore[union-attr]
            return outcome

        def serve() -> None:
            _run_next(unclaimed)
            self._calls.pop()

        def await_any(busy: list[_Outcome[Value]]) -> None:
            # A thread of the pool must not wait for work that is queued behind it.
            if not (hasattr(_this_thread, "enlisted") and _run_next(unclaimed)):
                bell.get()

        try:
            yield from map(_Outcome.result, in_order(map(start, tasks), 2 * self.jobs, await_any))
        finally:
            unclaimed.clear()

    def close(self) -> None:
        """Let the threads go. One that is sharing out a long recording stops at its next piece."""
        if self._pool:
            self._pool.shutdown(wait=False)


def in_order(
    futures: Iterator[Any], ahead: int, await_any: Callable[[list[Any]], None]
) -> Iterator[Any]:
    """Yield finished futures in order. Taking one from `futures` is what starts it.

    A slow reader holds the work back, but a slow task does not: `ahead` others stay under way.
    """
    untaken: deque[Any] = deque()
    busy: list[Any] = []
    while True:
        busy = [future for future in busy if not future.done()]
        ready = bool(untaken) and not (busy and busy[0] is untaken[0])
        if len(untaken if ready else busy) < ahead and (new := next(futures, None)) is not None:
            untaken.append(new)
            busy.append(new)
        elif ready:
            yield untaken.popleft()
        elif busy:
            await_any(busy)
        else:
            return


def _enlist() -> None:
    _this_thread.enlisted = True


def _run_next(unclaimed: deque[tuple[_Outcome[Value], Callable[[], Value]]]) -> bool:
    """Run the oldest task that no thread has claimed, if there is one."""
    try:
        outcome, call = unclaimed.popleft()
    except IndexError:
        return False
    outcome.settle(call)
    return True


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put Ctrl-C off for a moment, so that it cannot leave one of the pool's own locks held."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    pressed: list[tuple[Any, ...]] = []
    signal.signal(signal.SIGINT, lambda *press: pressed.append(press))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            usual(*pressed[0])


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
