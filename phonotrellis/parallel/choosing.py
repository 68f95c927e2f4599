"""Choosing who does the work: this machine's threads, or a cluster."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from phonotrellis.errors import PhonotrellisError
from phonotrellis.parallel.workers import Workers, one_thread_each

_REUSED = 30 << 20


@contextmanager
def workers_for(jobs: int | None = None, cluster: str | None = None) -> Iterator[Workers]:
    """`jobs` threads, by default one for each core, or the workers of a Dask scheduler."""
    if jobs is not None and jobs < 1:
        raise PhonotrellisError(f"jobs is {jobs}; it must be 1 or more")
    np.empty(_REUSED, np.uint8)  # Once it has freed so much, glibc keeps smaller blocks for reuse.
    with one_thread_each():
        if cluster is None:
            cores = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)
            with closing(Workers(jobs or len(cores))) as workers:
                yield workers
        else:
            from phonotrellis.parallel.cluster import connected

            with connected(cluster) as workers:
                yield workers
