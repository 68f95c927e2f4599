import os
import shutil
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl

from phonotrellis import PhonotrellisError, Recognizer, train
from phonotrellis.parallel.choosing import workers_for
from phonotrellis.parallel.workers import Workers

DEMO = Path(__file__).parents[2] / "examples/demo"


def trained(folder, **where):
    """The bytes of a model of the demo corpus, which is named by a relative path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(DEMO)
        train("corpus", lexicon="words.dict", out=folder / "a.model", **where)
    return (folder / "a.model").read_bytes()


def test_training_matches_a_local_run_and_moves_no_features(cluster, demo_model, tmp_path):
    from distributed import Client

    def start_watching(dask_worker):
        from phonotrellis.parallel.cluster import _Parcel

        dask_worker.left, pack = set(), _Parcel.__reduce__

        def watched(parcel):
            dask_worker.left.add(type(parcel.value).__name__)
            return pack(parcel)

        _Parcel.__reduce__ = watched

    with Client(cluster.address, set_as_default=False) as client:
        client.run(start_watching)
        assert trained(tmp_path, cluster=cluster.address) == demo_model.read_bytes()
        left = set().union(*client.run(lambda dask_worker: dask_worker.left).values())
    assert "Moments" in left
    assert not left & {"Clips", "Features", "Alignment", "Graphs"}


def test_training_matches_when_a_worker_dies_in_a_pass(cluster, demo_model, tmp_path, monkeypatch):
    from phonotrellis.parallel.cluster import _Cluster

    fetch, sums = _Cluster._fetch, []

    def fetch_after_a_death(workers, future):
        if future.key.startswith("_sum"):
            sums.append(future.key)
            if len(sums) == 20:  # This pass's tasks have been sent, and their sum is awaited.
                cluster.workers[0].kill()
        return fetch(workers, future)

    monkeypatch.setattr(_Cluster, "_fetch", fetch_after_a_death)
    assert trained(tmp_path, cluster=cluster.address) == demo_model.read_bytes()
    assert cluster.workers[0].poll() is not None


def test_alignment_matches_a_local_run_when_a_worker_dies(cluster, demo_model, monkeypatch):
    monkeypatch.chdir(DEMO)
    recognizer = Recognizer.load(demo_model)
    remote = recognizer.align_files("corpus", cluster=cluster.address)
    first = next(remote)
    cluster.workers[0].kill()
    cluster.workers[0].wait()
    assert [first, *remote] == list(recognizer.align_files("corpus", jobs=1))
    assert first.words[0].phones


@pytest.mark.parametrize("adapt", [False, True])
def test_decoding_matches_a_local_run(cluster, demo_model, monkeypatch, adapt):
    monkeypatch.chdir(DEMO)
    recognizer = Recognizer.load(demo_model)
    local = list(recognizer.decode_files("corpus", adapt=adapt, nbest=2, jobs=1))
    remote = recognizer.decode_files("corpus", adapt=adapt, nbest=2, cluster=cluster.address)
    first = next(remote)
    if not adapt:
        cluster.workers[1].kill()
        cluster.workers[1].wait()
    assert [first, *remote] == local
    assert first.words
    assert first.path.startswith("corpus")


def test_a_list_of_phrases_and_adaptation_match_a_local_run(cluster, demo_model, tmp_path):
    speaker = min((DEMO / "corpus").iterdir())
    phrases = [path.read_text().strip() for path in sorted(speaker.glob("*.txt"))[::2]]
    recognizer = Recognizer.load(demo_model, phrases=phrases)

    def run(**where):
        adapted = recognizer.adapt(speaker, **where)
        return list(adapted.decode_files(speaker, **where))

    results = run(cluster=cluster.address)
    assert results == run(jobs=1)
    assert results[0].words


def test_a_bad_file_costs_only_itself(cluster, cli, demo_model, tmp_path):
    shutil.copy(DEMO / "gun.flac", tmp_path)
    (tmp_path / "bad.wav").write_text("no audio")
    arguments = "decode", "bad.wav", "gun.flac", "--model", demo_model
    done = cli(*arguments, "--cluster", cluster.address, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, cli(*arguments, cwd=tmp_path).stdout)
    assert done.stdout.startswith("gun.flac\t")
    assert ["bad.wav" in line for line in done.stderr.splitlines()] == [False, True]


def test_sums_round_as_local_ones_do(cluster):
    def total(workers):
        terms = workers.column(np.random.default_rng(0).lognormal(0, 9, (40, 50)))
        return workers.total(lambda scale, term: (scale * term, 1), 3.0, terms)

    with workers_for(cluster=cluster.address) as workers:
        sums, count = total(workers)
    assert (sums.tobytes(), count) == (total(Workers(1))[0].tobytes(), 40)


def test_kept_values_stay_on_the_workers_and_are_recomputed_if_lost(cluster):
    with workers_for(cluster=cluster.address) as workers:
        kept = workers.keep(lambda n: (os.getpid(), np.full(10**6, n)), workers.column(range(4)))
        makers = list(workers.each(lambda value: value[0], kept))
        assert set(makers) == {worker.pid for worker in cluster.workers}
        assert list(workers.each(lambda _: os.getpid(), kept)) == makers
        cluster.workers[0].kill()
        cluster.workers[0].wait()
        assert workers.total(lambda value: value[1].sum(), kept) == 6 * 10**6


def test_an_idle_worker_does_not_take_anothers_shards(cluster):
    def work(number):
        time.sleep(0.2 * (number < 8))
        return os.getpid()

    with workers_for(cluster=cluster.address) as workers:
        makers = list(workers.each(work, workers.column(range(16))))
    assert makers == makers[:1] * 8 + makers[-1:] * 8


def test_workers_multiply_on_one_thread(cluster):
    with workers_for(cluster=cluster.address) as workers:
        found = workers.each(lambda _: threadpoolctl.threadpool_info(), workers.column(range(2)))
        pools = [pool for each in found for pool in each if "numpy" in pool["filepath"]]
    assert all(pool["num_threads"] == 1 for pool in pools)


def test_a_workers_error_arrives_as_it_was_raised(cluster):
    def refuse(number):
        raise PhonotrellisError(f"shard {number} is bad")

    with workers_for(cluster=cluster.address) as workers:
        kept = workers.keep(refuse, workers.column([7]))
        with pytest.raises(PhonotrellisError, match=r"^shard 7 is bad$"):
            workers.total(abs, kept)


def test_another_version_on_the_workers_is_refused(cluster, monkeypatch):
    from phonotrellis.parallel import cluster as module

    monkeypatch.setattr(module, "source_fingerprint", lambda: "other")
    with pytest.raises(PhonotrellisError, match="runs another version"):
        workers_for(cluster=cluster.address).__enter__()


def test_a_worker_without_the_package_is_refused(bare_scheduler):
    (bare_scheduler.folder / "phonotrellis.py").write_text("raise ImportError('not installed')")
    bare_scheduler.fill(1)
    with pytest.raises(PhonotrellisError, match="cannot import phonotrellis"):
        workers_for(cluster=bare_scheduler.address).__enter__()


def test_no_workers_and_a_lost_scheduler_are_explained(bare_scheduler, monkeypatch):
    from phonotrellis.parallel import cluster as module

    monkeypatch.setattr(module, "WORKER_SECONDS", 0.3)
    monkeypatch.setattr(module, "CONNECT_SECONDS", 2)
    with pytest.raises(PhonotrellisError, match="no workers; start some"):
        workers_for(cluster=bare_scheduler.address).__enter__()
    bare_scheduler.fill(1)
    with (
        pytest.raises(PhonotrellisError, match="lost the scheduler"),
        workers_for(cluster=bare_scheduler.address) as workers,
    ):
        results = workers.each(time.sleep, workers.column([60]))
        bare_scheduler.scheduler.kill()
        next(results)


def test_an_unreachable_scheduler_is_explained(monkeypatch):
    module = pytest.importorskip("phonotrellis.parallel.cluster")
    monkeypatch.setattr(module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in "", "nonsense://", f"tcp://127.0.0.1:{deaf.getsockname()[1]}":
            with pytest.raises(PhonotrellisError, match=r"empty|cannot reach a Dask scheduler"):
                workers_for(cluster=address).__enter__()


def test_a_missing_extra_gets_one_line(cli, demo_model, tmp_path):
    (tmp_path / "distributed.py").write_text("raise ImportError('not installed')")
    env = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{DEMO.parents[1]}"}
    done = cli("decode", DEMO / "gun.flac", "--model", demo_model, "--cluster", "", env=env)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "phonotrellis[cluster]" in done.stderr


def test_dask_still_has_the_private_names_that_we_use():
    import dask
    from distributed import stealing

    moved = "Dask has moved it; mend parallel/cluster.py"
    assert isinstance(getattr(stealing, "fast_tasks", None), set), moved
    assert dask.config.get("distributed.admin.large-graph-warning-threshold", None), moved


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_model_is_sent_without_a_warning(cluster):
    with workers_for(cluster=cluster.address) as workers:
        assert list(workers.stream(lambda n, model: len(model), [1], bytes(1 << 25))) == [1 << 25]
