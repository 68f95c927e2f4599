import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from phonotrellis import Result, Utterance, train
from phonotrellis.parallel import spilling
from phonotrellis.parallel.choosing import workers_for
from phonotrellis.parallel.workers import Workers, in_fixed_groups
from phonotrellis.recognition.batches import run_batch

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "examples/demo"
PATIENCE = 30  # Seconds; only a failing test waits so long.


@pytest.mark.parametrize("count", [1, 2, 16, 17, 256, 300])
def test_every_shard_is_added_once_and_in_order(count):
    workers = Workers(3)
    total = workers.total(lambda n: ([n], 1), workers.column(range(count)))
    assert total == (list(range(count)), count)


def test_groups_depend_only_on_the_count():
    assert in_fixed_groups(list, iter(range(18)), 18) == [list(range(16)), [16, 17]]


def test_a_slow_task_holds_up_no_other():
    last_began = threading.Event()

    def work(number):
        if number == 99:
            last_began.set()
        return number if number or last_began.wait(PATIENCE) else None

    assert list(Workers(2).stream(work, range(100))) == list(range(100))


def test_a_slow_reader_holds_the_work_back():
    begun = []
    results = Workers(2).stream(lambda n: time.sleep(0.01), (begun.append(n) for n in range(999)))
    for _ in range(5):
        next(results)
        time.sleep(0.05)
    assert len(begun) < 50


def test_a_lone_task_stays_on_the_callers_thread():
    assert list(Workers(2).stream(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


def test_a_free_thread_helps_with_a_long_recording():
    threads, deadline = set(), time.monotonic() + PATIENCE

    def hear(_):
        threads.add(threading.get_ident())
        time.sleep(0.001)

    def job(group, workers):
        if group[0].name == "0":
            pieces = iter(lambda: len(threads) < 2 and time.monotonic() < deadline, False)
            list(workers.stream(hear, pieces))
            assert len(threads) == 2
        return [Result(name=each.name) for each in group]

    utterances = [Utterance(Path(name), name, None, "") for name in "012"]
    results = run_batch(job, utterances, Workers(2), by_speakers=False)
    assert [result.name for result in results] == list("012")


@pytest.mark.parametrize("jobs", [2, 5])
def test_nested_tasks_keep_their_order_and_the_number_of_threads(jobs):
    workers, threads = Workers(jobs), set()

    def grow(seed, depth):
        chance = random.Random(seed)
        return [grow(chance.random(), depth - 1) for _ in range(chance.randint(0, 6) * (depth > 0))]

    def copy(tree):
        threads.add(threading.get_ident())
        time.sleep(len(tree) % 2 / 1e4)
        return list(workers.stream(copy, tree))

    forest = [grow(seed, 3) for seed in range(20)]
    assert list(workers.stream(copy, forest)) == forest
    assert len(threads) <= jobs


def test_an_error_comes_in_its_turn_and_ends_the_other_work():
    stopped = threading.Event()

    def work(number, workers):
        if number == 2:
            try:
                return list(workers.stream(time.sleep, [0.01] * 100 * PATIENCE * 4))
            finally:
                stopped.set()
        time.sleep(0.05)
        return 1 / (1 - number)

    with workers_for(3) as workers:
        results = workers.stream(work, range(3), workers)
        assert next(results) == 1
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert stopped.wait(PATIENCE)


def test_columns_share_one_allowance_of_memory(monkeypatch):
    monkeypatch.setattr(spilling, "IN_MEMORY", 1_000_000)
    workers = Workers(2)
    shards = workers.column(range(40))
    tracemalloc.start()
    kept = [workers.keep(lambda n: np.full(10_000, n), shards) for _ in range(5)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 900_000 < held < 1_400_000
    for column in kept:
        assert list(workers.each(np.sum, column)) == [10_000 * n for n in range(40)]


def test_a_dropped_column_frees_its_allowance(monkeypatch):
    monkeypatch.setattr(spilling, "IN_MEMORY", 100_000)
    workers = Workers(1)
    for _ in range(3):
        value = np.zeros(10_000)
        assert workers.keep(lambda v: v, workers.column([value])).cells[0] is value


def test_spilling_does_not_change_the_model(monkeypatch, demo_model, tmp_path):
    monkeypatch.setattr(spilling, "IN_MEMORY", 0)
    train(DEMO / "corpus", lexicon=DEMO / "words.dict", out=tmp_path / "a.model", jobs=2)
    assert (tmp_path / "a.model").read_bytes() == demo_model.read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_temporary_disk_gets_one_line_and_spares_the_old_model(
    demo_model, features, tmp_path
):
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))\n"
        "from phonotrellis import commands; from phonotrellis.parallel import spilling\n"
        "spilling.IN_MEMORY = 0; commands.main()"
    )
    (out := tmp_path / "a.model").write_bytes(demo_model.read_bytes())
    arguments = "train", DEMO / "corpus", "--lexicon", DEMO / "words.dict", "--out", out
    arguments += "--features", features
    command, env = [sys.executable, "-c", program, *arguments], os.environ | {"TMPDIR": tmp_path}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    progress, error = done.stderr.splitlines()
    assert (done.returncode, progress.split()[0]) == (1, "reading")
    assert error.startswith(f"error: {tmp_path}: cannot store features: File too large; ")
    assert (list(tmp_path.iterdir()), out.read_bytes()) == ([out], demo_model.read_bytes())
