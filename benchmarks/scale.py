"""Measure how training scales.

python benchmarks/scale.py memory [HOURS...] [--jobs N]
    Time and peak memory on LibriSpeech's train-clean-5, repeated to 5 and to 50 hours. Repeats
    are hard links, with speakers of their own. The temporary folder needs about 0.4 GB an hour.

python benchmarks/scale.py cluster
    Train on AN4 with a Dask scheduler and two worker processes on loopback. Count the CPU time of
    each party and every byte written to a socket, and project them to 1,000 hours on 100 cores.
"""

import argparse
import csv
import os
import tempfile
import time
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from measuring import CORPORA, ROOT, ours

from phonotrellis import Recognizer, read_corpus, train

HOURS, CORES = 1000, 100
BYTES_A_SECOND = 1e9 / 8  # Of network, for each core.


def repeated(hours, folder):
    """Write a manifest of so many hours, and return it."""
    utterances = read_corpus(CORPORA / "librispeech/train").utterances
    manifest, seconds = folder / "corpus.csv", 0.0
    with manifest.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "text", "speaker"])
        for copy in count():
            for number, utterance in enumerate(utterances):
                first, path = folder / f"0-{number}.wav", folder / f"{copy}-{number}.wav"
                if not first.exists():
                    soundfile.write(first, *soundfile.read(utterance.path, dtype="int16"))
                if not path.exists():
                    os.link(first, path)
                rows.writerow([path.name, utterance.text, f"{utterance.speaker}-{copy}"])
                if (seconds := seconds + soundfile.info(path).duration) >= 3600 * hours:
                    return manifest
    return None


def memory(sizes, jobs):
    with tempfile.TemporaryDirectory() as name:
        for hours in sizes:
            model, threads = Path(name, f"{hours}.model"), ["--jobs", jobs] if jobs else []
            cost = ours("train", repeated(hours, Path(name)), "--out", model, *threads)
            size = Recognizer.load(model).info()["gaussians"]
            print(f"{hours:g} hours: {cost}, {cost.wall:.0f} s on the clock, {size} Gaussians")


def meter():
    """This process's CPU seconds, and the bytes that it has sent since the first call."""
    from distributed.comm.tcp import TCP

    if not hasattr(TCP, "bytes_sent"):
        TCP.bytes_sent, write = 0, TCP.write

        async def counting(*arguments, **options):
            size = await write(*arguments, **options)
            TCP.bytes_sent += size
            return size

        TCP.write = counting
    return np.array([time.process_time(), TCP.bytes_sent])


class Ledger:
    """What one run of training cost. The scheduler runs on another thread of this process."""

    def __init__(self, client):
        self.client, self.sent, self.dealing, self.reading = client, [], 0.0, None

    def meters(self):
        """Seconds and bytes: of this process, and of all the workers."""
        return np.array([meter(), sum(self.client.run(meter).values())])

    def train(self, *arguments, **options):
        from phonotrellis.parallel.cluster import _Cluster
        from phonotrellis.training.steps import Training

        start, keep, total = Training.__init__, _Cluster.keep, _Cluster.total

        def starting(schedule, workers, scripts, *others):
            self.schedule, self.shards = schedule, len(scripts)
            self.reading = time.thread_time() - began
            start(schedule, workers, scripts, *others)

        def keeping(*given):
            self.dealing -= time.thread_time()
            kept = keep(*given)
            self.dealing += time.thread_time()
            return kept

        def totalling(*given):
            found = total(*given)
            self.sent.append(self.meters()[:, 1].sum())
            return found

        before, began = self.meters(), time.thread_time()
        with (
            patch.object(Training, "__init__", starting),
            patch.multiple(_Cluster, keep=keeping, total=totalling),
        ):
            train(*arguments, **options, cluster=self.client.scheduler.address)
        own = time.thread_time() - began
        (self.serial, _), (self.parallel, _) = spent = self.meters() - before
        self.passes, self.bytes = np.diff([before[:, 1].sum(), *self.sent]), spent[:, 1].sum()
        self.updating = own - self.reading - self.dealing
        self.scheduling = self.serial - self.reading - self.updating


def moves(shards, workers):
    """How many things of the model's size travel in a pass.

    The model goes to each worker, and each group of 16 shards sends its sum. Where a group lies
    across two workers, up to half of its terms move too.
    """
    return workers + shards / 16 + 8 * (workers - 1)


def cluster():
    import distributed

    from phonotrellis.training.scripts import _SHARD_SECONDS

    os.environ["PYTHONPATH"] = str(ROOT)
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **private) as servers,
        distributed.Client(servers, set_as_default=False) as client,
    ):
        demo, an4 = ROOT / "examples/demo", CORPORA / "an4"
        Ledger(client).train(demo / "corpus", lexicon=demo / "words.dict")  # Loads the kernels.
        (cost := Ledger(client)).train(an4 / "train", lexicon=an4 / "an4.dic")
    schedule = cost.schedule
    hours, gaussians = schedule.seconds / 3600, schedule.gaussians
    print(f"{hours:.2f} hours in {cost.shards} shards, {len(cost.passes)} passes")
    print(f"CPU s: workers {cost.parallel:.1f}, scheduling {cost.scheduling:.1f},", end=" ")
    print(f"reading the corpus {cost.reading:.1f}, updating the model {cost.updating:.1f}")
    print(f"serial share: {cost.serial / (cost.serial + cost.parallel):.1%}")
    print(f"MB sent: {cost.bytes / 1e6:.0f} in all; a pass,", end=" ")
    print(f"median {np.median(cost.passes) / 1e6:.1f}, most {cost.passes.max() / 1e6:.1f}")

    longer = HOURS / hours
    schedule.lengths = schedule.lengths * longer
    larger = schedule.gaussians / gaussians
    shards = HOURS * 3600 / _SHARD_SECONDS[1] / cost.shards
    traffic = moves(shards * cost.shards, CORES) / moves(cost.shards, 2) * larger
    seconds = {
        "workers": cost.parallel * longer / CORES,
        "scheduling": cost.scheduling * shards,
        "reading the corpus": cost.reading * longer,
        "updating the model": cost.updating * larger,
        "network": cost.bytes * traffic / CORES / BYTES_A_SECOND,
    }
    print(f"{HOURS} hours on {CORES} cores, {shards:.0f}x the shards, {larger:.0f}x the Gaussians:")
    print(", ".join(f"{name} {part / 60:.1f}" for name, part in seconds.items()), end="; ")
    print(f"{sum(seconds.values()) / 60:.0f} minutes if none overlap")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("case", choices=["memory", "cluster"])
    parser.add_argument("hours", nargs="*", type=float, default=[5, 50])
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    if options.case == "memory":
        memory(options.hours, options.jobs)
    else:
        cluster()


if __name__ == "__main__":
    main()
