"""The workers of a Dask scheduler, behind the same interface as local threads.

Every value is the result of a task, never scattered, so the scheduler can compute it again if the
worker that holds it is lost.
"""

import copy
import io
import logging
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from phonotrellis.decoder.jit.fingerprint import source_fingerprint
from phonotrellis.errors import PhonotrellisError
from phonotrellis.parallel.workers import (
    Column,
    Value,
    Workers,
    add_up,
    in_fixed_groups,
    in_order,
    one_thread_each,
    shard_arguments,
    shard_count,
)

try:
    import cloudpickle  # type: ignore[import-untyped]
    import dask
    import distributed
except ImportError as error:
    raise PhonotrellisError(
        "a cluster needs Dask; install it with: pip install 'phonotrellis[cluster]'"
    ) from error

_log = logging.getLogger(__name__)
CONNECT_SECONDS = 10
WORKER_SECONDS = 300  # How long to wait while the scheduler has no worker at all.
_AT_HOME = "shard"  # The scheduler groups tasks by the first part of their keys.


@contextmanager
def connected(address: str) -> Iterator[Workers]:
    """The workers of the scheduler at `address`, such as `tcp://head:8786`."""
    if not address.strip():
        raise PhonotrellisError("the cluster's address is empty; give one like tcp://head:8786")
    dask_log = logging.getLogger("distributed")
    level = dask_log.level
    dask_log.setLevel(logging.CRITICAL)  # It would log a traceback for what we say in one line.
    try:
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise PhonotrellisError(
                f"{address}: cannot reach a Dask scheduler; start one with `dask scheduler`,"
                " and give the address that it prints"
            ) from error
        try:
            # A model is sent as a task, however large, so that a lost worker cannot lose it.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                yield _Cluster(client, address)
        finally:
            with suppress(OSError):  # A scheduler that is gone does not answer a goodbye.
                client.close(timeout=CONNECT_SECONDS)
    finally:
        dask_log.setLevel(level)


class _Cluster(Workers):
    """Each worker is home to a run of neighbouring shards. The cells of a column are futures."""

    local = False

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

        def their_fingerprint() -> str:  # Nested, so that it can reach a worker that lacks us.
            from phonotrellis.decoder.jit import fingerprint

            return fingerprint.source_fingerprint()

        def forbid_stealing(prefix: str) -> None:
            # An idle worker would take a shard's task, and drag the shard's features after it. A
            # strict home would prevent that too, but would wait for ever for a worker that died.
            from distributed import stealing

            with suppress(AttributeError):  # Dask may rename it; results would still be right.
                stealing.fast_tasks.add(prefix)

        with self._explaining():
            threads = self._await_workers()
            fingerprints = client.run(their_fingerprint, on_error="return")
            client.run_on_scheduler(forbid_stealing, _AT_HOME)
        for worker, found in fingerprints.items():
            if found != source_fingerprint():
                fault = "runs another version of" if isinstance(found, str) else "cannot import"
                raise PhonotrellisError(
                    f"{worker}: this worker {fault} phonotrellis;"
                    " install the same version there, and restart it"
                )
        self._homes = [worker for worker in sorted(threads) for _ in range(threads[worker])]
        super().__init__(len(self._homes))
        _log.info("working on %d threads of %d workers", self.jobs, len(threads))

    def column(self, values: Iterable[Value]) -> Column[Value]:
        values = list(values)
        homes = (self._home(shard, len(values)) for shard in range(len(values)))
        return Column([self._send(v, **home) for v, home in zip(values, homes, strict=True)])

    def keep(self, function: Callable[..., Value], *arguments: Any) -> Column[Value]:
        count, columns = shard_count(arguments), [a for a in arguments if isinstance(a, Column)]
        gaps: list[Any] = [Column(()) if isinstance(a, Column) else a for a in arguments]
        work = self._send((function, gaps))
        return Column(
            [
                self._submit(_run, work, *shard_arguments(columns, n), **self._home(n, count))
                for n in range(count)
            ]
        )

    def each(self, function: Callable[..., Value], *arguments: Any) -> Iterator[Value]:
        return map(self._fetch, self.keep(function, *arguments).cells)

    def total(self, function: Callable[..., Value], *arguments: Any) -> Value:
        def add(group: Iterator[Any]) -> Any:  # Ahead of other work, so that terms do not pile up.
            return self._submit(_sum, *group, priority=1)

        terms = iter(self.keep(function, *arguments).cells)
        whole = in_fixed_groups(add, terms, shard_count(arguments))
        del terms  # The workers keep a result for as long as we hold its future.
        total: Value = self._fetch(whole)
        return total

    def stream(
        self, function: Callable[..., Value], tasks: Iterable[Any], *common: Any
    ) -> Iterator[Value]:
        work = self._send((function, [Column(()), *common]))
        started = (self._submit(_run, work, _Parcel(packed=_pack(task))) for task in tasks)
        yield from map(self._fetch, in_order(started, 4 * self.jobs, self._await_any))

    def _home(self, shard: int, count: int) -> dict[str, Any]:
        home = self._homes[shard * len(self._homes) // count]
        key = f"{_AT_HOME}-{os.urandom(16).hex()}"
        return {"workers": [home], "allow_other_workers": True, "key": key}

    def _send(self, value: Any, **where: Any) -> Any:
        return self._submit(_Parcel, None, _pack(value), **where)

    def _submit(self, function: Callable[..., Any], *arguments: Any, **where: Any) -> Any:
        with self._explaining():
            return self._client.submit(function, *arguments, pure=False, **where)

    def _fetch(self, future: Any) -> Any:
        self._await_any([future])
        with self._explaining():
            return future.result().value

    def _await_any(self, futures: list[Any]) -> None:
        with self._explaining(), self._client.as_current():
            while not any(future.done() for future in futures):
                try:
                    distributed.wait(futures, timeout=5, return_when="FIRST_COMPLETED")
                except TimeoutError:
                    self._await_workers()

    def _await_workers(self) -> dict[str, int]:
        """The number of threads of each worker, once there is one."""
        deadline = time.monotonic() + WORKER_SECONDS
        if not self._client.nthreads():
            _log.warning("%s has no workers; waiting for one", self._address)
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise PhonotrellisError(
                    f"{self._address}: no workers; start some with `dask worker {self._address}`"
                )
            time.sleep(0.2)
        return dict(threads)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker as error:
            raise PhonotrellisError(
                f"{self._address}: several workers died on the same task; give them more memory"
            ) from error
        except Exception as error:
            lost = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if not lost and self._client.status == "running":
                raise
            raise PhonotrellisError(
                f"{self._address}: lost the scheduler; restart it and repeat the command"
            ) from error


class _Parcel:
    """A value that Dask can weigh and move but not look into. It is unpacked once on a worker."""

    def __init__(self, value: Any = None, packed: bytes | None = None) -> None:
        self._packed = packed
        if packed is None:
            self.value = value

    @cached_property
    def value(self) -> Any:
        """What was packed."""
        return pickle.loads(self._packed or b"")

    @cached_property
    def _size(self) -> int:
        buffers: list[pickle.PickleBuffer] = []
        head = self._packed or pickle.dumps(self.value, 5, buffer_callback=buffers.append)
        return len(head) + sum(buffer.raw().nbytes for buffer in buffers)

    def __sizeof__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        # As one string, since arrays that Dask moves itself may arrive unaligned or read-only.
        return _Parcel, (None, self._packed or pickle.dumps(self.value, 5))


class _PathFromAfar(type(Path())):  # type: ignore[misc]
    """A relative path that prints as it was typed, but opens from the folder it was typed in."""

    folder = ""

    def __fspath__(self) -> str:
        return os.path.join(self.folder, str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _PathFromAfar, (str(self),), (None, {"folder": self.folder})


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path) and not value.is_absolute():
            return _PathFromAfar, (str(value),), (None, {"folder": os.getcwd()})
        return super().reducer_override(value)


def _pack(value: Any) -> bytes:
    _Packer(packed := io.BytesIO(), 5).dump(value)
    return packed.getvalue()


def _run(work: _Parcel, *cells: _Parcel) -> _Parcel:
    """Call a function, with a shard's own values in place of the columns among its arguments."""
    one_thread_each()  # Never undone, for other tasks are running in this process.
    (function, arguments), own = work.value, iter(cells)
    return _Parcel(function(*(next(own).value if isinstance(a, Column) else a for a in arguments)))


def _sum(first: _Parcel, *others: _Parcel) -> _Parcel:
    # A task may be run again, so it must leave its inputs as they were.
    return _Parcel(add_up([copy.deepcopy(first.value), *(other.value for other in others)]))
