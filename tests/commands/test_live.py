import json
import os
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from select import select
from threading import Timer

import pytest
import soundfile
import soxr

from phonotrellis import read_corpus

FAKE = Path(__file__).parent / "fake"
ROOT = Path(__file__).parents[2]
OPEN_ENDED = struct.pack(
    "<4sI8sIHHIIHH4sI", b"RIFF", 0, b"WAVEfmt ", 16, 1, 1, 16000, 32000, 2, 16, b"data", 2**32 - 1
)
HUNG_SECONDS = 900
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def raw(samples):
    return (samples * 32768).clip(max=32767).astype("<i2").tobytes()


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A background job inherits ignoring them.


@contextmanager
def running(*arguments, env=None, **streams):
    """A command with open pipes. If it hangs it is ended, and the test fails on its output."""
    command = [sys.executable, "-m", "phonotrellis", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    prepare = heed_interrupts if os.name == "posix" else None
    with subprocess.Popen(command, env=env, preexec_fn=prepare, **pipes) as process:
        (watchdog := Timer(HUNG_SECONDS, process.kill)).start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@pytest.fixture
def microphone(tmp_path):
    """The environment in which each opening of the microphone hears the next of these."""

    def play(*recordings, fault=""):
        paths = [str(tmp_path / f"played-{number}.wav") for number in range(len(recordings))]
        for path, samples in zip(paths, recordings, strict=True):
            soundfile.write(path, soxr.resample(samples, 16000, 44100), 44100)
        return {
            "PYTHONPATH": f"{FAKE}{os.pathsep}{ROOT}",
            "MICROPHONE": os.pathsep.join(paths),
            "MICROPHONE_FAULT": fault,
        }

    return play


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_a_complete_file_on_a_pipe_is_the_plain_file(
    cli, demo_model, recognizer, scene, tmp_path, suffix
):
    soundfile.write(path := tmp_path / f"a.{suffix}", scene()[0][:80000], 16000)
    arguments = "decode", "-", "--model", demo_model, "--format", "json"
    heard = json.loads(cli(*arguments, input=path.read_bytes(), encoding=None).stdout)
    expected = recognizer.decode(path)
    assert (heard["path"], heard["text"]) == ("-", expected.text)
    assert heard["acoustic"] == pytest.approx(expected.acoustic)


@pytest.mark.parametrize(("header", "options"), [(OPEN_ENDED, []), (b"", ["--rate", 16000])])
def test_a_live_pipe_prints_each_utterance_before_the_next(demo_model, clips, header, options):
    with running("decode", "-", "--model", demo_model, *options) as process:
        process.stdin.write(header)
        for samples, text in clips[0], clips[3]:
            process.stdin.write(raw(samples) + bytes(32000))
            process.stdin.flush()
            assert process.stdout.readline().decode() == f"-\t{text}\n"
        rest, errors = process.communicate(raw(clips[2][0]))
    assert (rest.decode(), errors, process.returncode) == (f"-\t{clips[2][1]}\n", b"", 0)


def test_a_live_pipe_makes_one_file_of_subtitles(cli, demo_model, scene, clips):
    arguments = "decode", "-", "--model", demo_model, "--rate", 16000, "--format", "vtt"
    subtitles = cli(*arguments, input=raw(scene()[0]), encoding=None).stdout.decode()
    assert subtitles.count("WEBVTT") == 1
    assert all(text in " ".join(subtitles.split()) for _, text in clips)


def test_a_silent_pipe_is_no_error(cli, demo_model):
    done = cli("decode", "-", "--model", demo_model, "--rate", 16000, input="\0" * 64000)
    assert (done.stdout, done.returncode) == ("-\t\n", 0)


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        (["-"], "", "standard input: empty"),
        (["-"], "\1" * 4000, "give the rate"),
        (["-"], "RIFF\0\0\0\0WAVEfmt ", "standard input: the WAV header"),
        (["-", "a.wav"], "", "on its own"),
        (["a.wav", "--rate", 8000], "", "for standard input"),
    ],
    ids=range(5),
)
def test_bad_pipes_get_one_line(cli, demo_model, arguments, given, cause):
    done = cli("decode", *arguments, "--model", demo_model, input=given)
    assert (done.returncode > 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
    assert cause in done.stderr


@posix
def test_listen_prints_utterances_and_shows_partials_on_a_terminal(
    demo_model, microphone, scene, clips
):
    screen, terminal = os.openpty()
    arguments = "listen", "--model", demo_model, "--device", 3
    with running(*arguments, env=microphone(scene()[0]), stderr=terminal) as process:
        lines = [process.stdout.readline().decode() for _ in clips]
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 0)
    assert lines == [f"microphone\t{text}\n" for _, text in clips]
    shown = os.read(screen, 1 << 16).decode().split("\r\x1b[K")
    os.close(screen), os.close(terminal)
    assert any(words and clips[0][1].startswith(f"{words} ") for words in shown)
    assert shown[-1] == ""


@posix
def test_ctrl_c_keeps_the_open_utterance(demo_model, clips):
    theirs, ours = os.pipe()
    arguments = "decode", "-", "--model", demo_model, "--rate", 16000
    with running(*arguments, stdin=theirs) as process, open(ours, "wb") as pipe:
        # The last bytes are read only once all before them have been decoded.
        for data in raw(clips[3][0]) + bytes(9000), bytes(2):
            pipe.write(data)
            pipe.flush()
            while select([theirs], [], [], 0)[0] and process.poll() is None:
                time.sleep(0.01)  # Nothing signals that a pipe has emptied, so look again.
        process.send_signal(signal.SIGINT)
        assert process.stdout.read().decode() == f"-\t{clips[3][1]}\n"
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    os.close(theirs)


@posix
def test_ctrl_c_keeps_what_the_microphone_has_already_heard(demo_model, microphone, scene, clips):
    with running("listen", "--model", demo_model, env=microphone(scene()[0])) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        lines = (first + process.stdout.read()).decode().splitlines()
        assert (lines, process.wait()) == ([f"microphone\t{text}" for _, text in clips], 0)


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        ("extra", [], "phonotrellis[microphone]"),
        ("library", [], "PortAudio library"),
        ("device", [], "no microphone found"),
        ("", ["--device", "headset"], "'headset'"),
        ("busy", [], "cannot open the microphone"),
    ],
)
def test_a_missing_microphone_gets_one_line(cli, demo_model, microphone, fault, options, cause):
    done = cli("listen", "--model", demo_model, *options, env=microphone(fault=fault))
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert cause in done.stderr


def test_record_saves_a_corpus_and_continues_it(cli, microphone, recognizer, clips, tmp_path):
    (a, first), (b, second), (c, third) = clips[0], clips[3], clips[2]
    typed = [f"{first.capitalize()}!", second, third]
    (phrases := tmp_path / "list.txt").write_text(
        "\ufeff# Demands\r\n\r\n" + "\r\n".join(typed), "utf-8", newline=""
    )
    (folder := tmp_path / "my corpus/zoë").mkdir(parents=True)
    (folder / "0001.wav").write_bytes(b"someone else's")
    command = "record", phrases, "--out", folder.parent, "--speaker", "zoë"

    done = cli(*command, input="a\n\ns\nq\n", env=microphone(c, a, b, c))
    assert (done.returncode, done.stderr.count(typed[0])) == (0, 2)
    assert "has 1 of the 3" in done.stderr
    before = {path: path.read_bytes() for path in folder.iterdir()}

    done = cli(*command, "--keep-all", "--times", 2, env=microphone(b, c, a, b, c), input="")
    assert "has 6 of the 6" in done.stderr
    assert all(path.read_bytes() == content for path, content in before.items())
    utterances = read_corpus(folder.parent).utterances
    assert sorted(each.text for each in utterances) == sorted(typed * 2)
    assert {each.speaker for each in utterances} == {"zoë"}
    assert [recognizer.decode(each.path).text for each in utterances] == [first, second, third] * 2
    assert "has 3 of the 3" in cli(*command, env=microphone(fault="device")).stderr


def test_record_keeps_to_its_folder(cli, tmp_path):
    done = cli("record", "list.txt", "--out", tmp_path, "--speaker", "../ann")
    assert (done.returncode, "plain name" in done.stderr) == (1, True)


def test_a_pipe_whose_speech_is_all_rejected_says_what_came_nearest(cli, demo_model, clips, write):
    arguments = "decode", "-", "--model", demo_model, "--rate", 16000, "--format", "json"
    given = raw(clips[0][0]) + bytes(64000)
    done = cli(*arguments, "--phrases", write("go left"), input=given, encoding=None)
    heard = json.loads(done.stdout)
    assert (heard["text"], heard["nearest"]["text"], done.stderr) == ("", "go left", b"")
    assert heard["duration"] == pytest.approx(len(given) / 32000)
