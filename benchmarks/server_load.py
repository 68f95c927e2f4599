"""Clients that stream orders to the real server in real time, for commands.py's `load`.

The server answers each chunk, so the chunk that gets a result is the one at which it detected the
end. A result's delay runs from when that chunk was due to be sent, and so includes any backlog.
"""

import asyncio
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from measuring import OURS, ROOT
from noise import RATE
from websockets.asyncio.client import connect

CHUNK = RATE // 10


def measure(grammar, orders, is_right, clients, minutes):
    """Yield lines about the delay, the results and the server's memory."""
    command = [*OURS, "serve", "--vosk", "0", "--rate", str(RATE), "--grammar", grammar]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            uri = next(line.split()[-1] for line in server.stderr if line.startswith("listening"))
            began = cpu_seconds(server.pid)
            sizes, *heard = asyncio.run(_run(server.pid, uri, orders, clients, 60 * minutes))
            cores = (cpu_seconds(server.pid) - began) / 60 / minutes
        finally:
            server.terminate()
    heard = [order for client in heard for order in client]
    delays = [delay for _, results in heard for delay, _ in results]
    right = sum(any(is_right(slots, labels) for _, slots in results) for labels, results in heard)
    median, high, worst = np.percentile(delays, [50, 95, 100])
    yield f"{clients} clients used {cores:.2f} cores; {right} of {len(heard)} orders right"
    yield f"delay: median {median:.2f} s, 95% {high:.2f} s, worst {worst:.2f} s"
    yield f"megabytes at each tenth of {minutes:g} minutes: {sizes}"


async def _run(pid, uri, orders, clients, seconds):
    talking = (_client(uri, orders, number, seconds) for number in range(clients))
    return await asyncio.gather(_memory(pid, seconds), *talking)


async def _client(uri, orders, number, seconds):
    """For each order, its labels, and the delay and slots of each result with words."""
    random, heard = np.random.default_rng(number), []
    await asyncio.sleep(random.uniform(0, 3))
    async with connect(uri, proxy=None) as socket:
        due = began = time.perf_counter()
        while due < began + seconds - 10:
            samples, labels = orders[random.integers(len(orders))]
            samples = np.pad(samples, (0, 2 * RATE))
            data = (32767 * (samples + random.normal(0, 3e-4, len(samples))).clip(-1, 1)).astype(
                "<i2"
            )
            heard.append((labels, results := []))
            for first in range(0, len(data), CHUNK):
                chunk = data[first : first + CHUNK]
                due += len(chunk) / RATE
                await asyncio.sleep(due - time.perf_counter())
                await socket.send(chunk.tobytes())
                if (reply := json.loads(await socket.recv())).get("text"):
                    results.append((time.perf_counter() - due, reply["slots"]))
    return heard


async def _memory(pid, seconds):
    sizes = []
    for _ in range(10):
        await asyncio.sleep(seconds / 10)
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        sizes.append(pages * os.sysconf("SC_PAGE_SIZE") >> 20)
    return sizes


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
