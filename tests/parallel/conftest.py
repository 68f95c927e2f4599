import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


class Cluster:
    """A real scheduler and its workers on loopback, working in a folder of their own."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        card = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", card)
        deadline = time.monotonic() + 120
        while not (card.exists() and card.read_text().rstrip().endswith("}")):
            assert self.scheduler.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        self.address = json.loads(card.read_text())["address"]

    def fill(self, count):
        """Start workers until `count` are alive, and wait for the scheduler to know them."""
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            options = "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
            self.workers.append(self._start("worker", self.address, *options))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=120)

    def close(self):
        for process in *self.workers, self.scheduler:
            process.kill()
            process.wait()

    def _start(self, *arguments):
        private = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *map(str, arguments), *private]
        # Dask would set the number of BLAS threads only under a nanny.
        env = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "2"}
        with open(self.folder / "log.txt", "a") as log:
            return subprocess.Popen(command, cwd=self.folder, env=env, stdout=log, stderr=log)


@pytest.fixture(scope="session")
def _running(tmp_path_factory):
    pytest.importorskip("distributed")
    running = Cluster(tmp_path_factory.mktemp("cluster"))
    yield running
    running.close()


@pytest.fixture
def cluster(_running):
    """A scheduler with two workers."""
    _running.fill(2)
    return _running


@pytest.fixture
def bare_scheduler(tmp_path):
    pytest.importorskip("distributed")
    running = Cluster(tmp_path)
    yield running
    running.close()
