import os
import subprocess
import sys

import pytest


@pytest.fixture
def start(demo):
    """Start Python with some arguments, and its output piped. Nothing outlives the test."""
    processes = []

    def run(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        environment = os.environ | {"PYTHONPATH": str(demo.parents[1])}
        command = [sys.executable, *map(str, arguments)]
        processes.append(subprocess.Popen(command, env=environment, **options))
        return processes[-1]

    yield run
    for process in processes:
        with process:
            process.kill()
