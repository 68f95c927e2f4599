"""However a run ends, the old files are whole, and training can be taken up again."""

import os
import resource
import shutil
import signal
import subprocess

import pytest

from phonotrellis import Recognizer, train
from phonotrellis.training.checkpoint import Checkpoint
from phonotrellis.training.stages import STAGES

# Kills itself when the Nth file is complete but has not yet taken its place.
DYING = """
import os, signal, sys
from phonotrellis.commands import main
left = iter(range(int(sys.argv[1]), 0, -1))
os.fsync = lambda _: next(left) == 1 and os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[2:])
"""
# Never puts its model in place, so that it cannot finish before it is stopped.
ENDLESS = """
import os, sys, threading
from phonotrellis.commands import main
replace = os.replace
os.replace = lambda a, b: threading.Event().wait() if str(b).endswith(".model") else replace(a, b)
main(sys.argv[1:])
"""
HUNG_SECONDS = 900


@pytest.fixture
def out(demo_model, tmp_path):
    """Where an earlier model lies."""
    (tmp_path / "models").mkdir()
    return shutil.copy(demo_model, tmp_path / "models/a.model")


@pytest.fixture(scope="module")
def corpus(demo):
    """Enough speech for every stage, and for some of it to be held out."""
    return [demo / "corpus" / speaker for speaker in ("f1", "f2", "m1", "m2")]


@pytest.fixture(scope="module")
def unbroken(corpus, demo, tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "a.model"
    train(*corpus, lexicon=demo / "words.dict", out=path, features="mfcc")
    return path.read_bytes()


@pytest.fixture
def training(corpus, demo, out):
    return (
        "train",
        *corpus,
        "--lexicon",
        demo / "words.dict",
        "--out",
        out,
        "--jobs",
        2,
        "--features",
        "mfcc",
    )


def read_until(stream, text):
    assert any(text in line for line in stream), f"{text!r} never came"


@pytest.mark.parametrize("files", range(1, len(STAGES) + 1))
def test_killed_while_writing_any_file(start, command, training, out, demo_model, unbroken, files):
    assert start("-c", DYING, files, *training).wait() == -signal.SIGKILL
    assert out.read_bytes() == demo_model.read_bytes()
    log = command(*training).stderr
    assert f"resuming after the {STAGES[files - 2]} " in log if files > 1 else "resuming" not in log
    assert out.read_bytes() == unbroken
    assert os.listdir(out.parent) == [out.name]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill", "Ctrl-C"])
def test_stopped_in_the_middle_of_a_stage(
    start, command, training, out, demo_model, unbroken, ending
):
    process = start("-c", ENDLESS, *training, preexec_fn=heed_interrupts)
    read_until(process.stderr, "tri:")
    process.send_signal(ending)
    log = process.communicate()[1]
    if ending == signal.SIGINT:
        assert (
            process.returncode == 130 and log.endswith("interrupted\n") and "Traceback" not in log
        )
    assert out.read_bytes() == demo_model.read_bytes()
    assert "resuming" in command(*training).stderr and out.read_bytes() == unbroken


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits ignoring them.


@pytest.mark.parametrize("change", ["nothing", "audio", "text", "lexicon", "rate", "checkpoint"])
def test_changed_inputs_start_afresh(command, demo, out, tmp_path, monkeypatch, change):
    corpus = [shutil.copytree(demo / "corpus" / name, tmp_path / name) for name in ("f1", "m1")]
    lexicon = shutil.copy(demo / "words.dict", tmp_path / "words.dict")
    training = ["train", *corpus, "--lexicon", lexicon, "--out", out, "--until", "tri"]
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "remove", lambda self: None)
        command(*training)
    match change:
        case "audio":
            shutil.copy(demo / "gun.flac", corpus[0] / "f1-01.flac")
        case "text":
            (corpus[0] / "f1-01.txt").write_text("give me all gold")
        case "lexicon":
            lexicon.write_text(lexicon.read_text().replace("all AO L", "all AA L"))
        case "rate":
            training += ["--rate", 8000]
        case "checkpoint":
            (saved,) = out.parent.glob(".*")
            saved.write_bytes(saved.read_bytes()[:5000])
    done = command(*training)
    assert done.returncode == 0
    assert ("resuming" in done.stderr) == (change == "nothing") != ("afresh" in done.stderr)


def test_two_runs_at_once(start, training, out, unbroken):
    for process in [start("-m", "phonotrellis", *training) for _ in range(2)]:
        log = process.communicate()[1]
        assert process.returncode == 0, log
    assert out.read_bytes() == unbroken and os.listdir(out.parent) == [out.name]


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_in_training(cli, training, out, demo_model):
    done = cli(*training, "--until", "mono", preexec_fn=disk_of(300_000))
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith(f"error: {out}: cannot write")
    assert out.read_bytes() == demo_model.read_bytes() and os.listdir(out.parent) == [out.name]


def test_a_full_disk_in_decoding(cli, demo, demo_model, write):
    Recognizer.load(demo_model).decode(demo / "gun.flac")  # The kernels' cache needs room too.
    out = write("earlier results", "results/heard.tsv")
    decoding = "decode", demo / "corpus/f1", "--model", demo_model
    done = cli(*decoding, "--out", out, preexec_fn=disk_of(100))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "heard.tsv" in done.stderr
    assert out.read_text() == "earlier results" and os.listdir(out.parent) == [out.name]
    with out.open("w") as file:
        streams = {"capture_output": False, "stdout": file, "stderr": subprocess.PIPE}
        done = cli(*decoding, **streams, preexec_fn=disk_of(100))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


@pytest.mark.parametrize("format", ["tsv", "srt"])
def test_the_next_run_clears_up_after_a_killed_decode(
    start, command, demo, demo_model, tmp_path, format
):
    out = "--format", format, "--out", tmp_path / "out"
    decoding = "decode", demo / "gun.flac", "--model", demo_model, *out
    assert start("-c", DYING, 1, *decoding).wait() == -signal.SIGKILL
    assert len(list(tmp_path.rglob("*.part"))) == 1
    assert command(*decoding).returncode == 0
    assert not list(tmp_path.rglob("*.part"))


@pytest.mark.parametrize("ending", ["closed pipe", "Ctrl-C"])
def test_decoding_is_stopped(start, demo, demo_model, ending):
    # More output than a pipe holds, so that it cannot finish first.
    decoding = (
        "decode",
        demo / "corpus",
        "--model",
        demo_model,
        "--format",
        "json",
        "--jobs",
        2,
    )
    process = start("-m", "phonotrellis", *decoding, preexec_fn=heed_interrupts)
    read_until(process.stdout, "text")
    if ending == "Ctrl-C":
        process.send_signal(signal.SIGINT)
        complaint = process.communicate(timeout=HUNG_SECONDS)[1]
        assert (complaint.strip(), process.returncode) == ("error: interrupted", 130)
    else:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_a_closed_standard_error_does_no_harm(cli, write):
    path = write("one-1 a b\n")
    done = cli("score", path, path, preexec_fn=lambda: os.close(2))
    assert done.returncode == 0 and "0.00%" in done.stdout


# Presses Ctrl-C just as the main thread has taken its Nth lock, before it is ready to let go.
UNLUCKY = """
import os, signal, sys, time
from phonotrellis.parallel.choosing import workers_for
left = iter(range(int(sys.argv[1]), 0, -1))
def watch(frame, event, function):
    if event == "c_return" and function.__name__ in ("acquire", "__enter__") and next(left) == 1:
        sys.setprofile(None)
        os.kill(os.getpid(), signal.SIGINT)
with workers_for(2) as workers:
    results = workers.stream(time.sleep, [0.01] * 100)
    next(results)
    sys.setprofile(watch)
    list(results)
"""


@pytest.mark.parametrize("locks", range(1, 9))
def test_a_program_ends_wherever_ctrl_c_finds_it(start, locks):
    process = start("-c", UNLUCKY, locks, preexec_fn=heed_interrupts)
    assert process.communicate(timeout=HUNG_SECONDS)[1].endswith("KeyboardInterrupt\n")
