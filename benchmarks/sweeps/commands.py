"""The command line."""

import asyncio
import os
import re
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hmm import print_row
from measuring import CORPORA, OURS, ROOT, ours
from server_load import cpu_seconds
from websockets.sync.client import connect
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncClient

from sweeps.inputs import (
    CMUDICT,
    RATE,
    arpa,
    call,
    dictionary,
    folder,
    manifest,
    marked,
    new_words,
    recording,
    saved,
    speech,
    systems,
    text,
)
from sweeps.rows import cell, command, process_cost, row
from sweeps.sessions import alignments, session


def first():
    """The first decode on a machine that has the encoder, but has compiled nothing."""

    def cold(arguments, given):
        with TemporaryDirectory() as kernels, patch.dict(os.environ, NUMBA_CACHE_DIR=kernels):
            return process_cost(arguments, given)

    for features in "whisper-base", "mfcc":
        arguments, path = f"decode {{}} --features {features} --jobs 1", recording(3)
        process_cost(arguments, path)  # To fetch the encoder and write the bytecode.
        print_row(f"The first decode, {features}", "", cell(cold(arguments, path)), *[""] * 5)


def commands():
    """The commands that hear little or no speech."""
    Path("cmudict").symlink_to(CMUDICT)
    for arguments in "--help", "--version", "info", "info --dictionary", "info --arpa":
        command(arguments, "", [1], str)
    command("check {}", "files", (100, 5000), folder)
    command("check {} --lexicon cmudict", "files", (100, 5000), manifest)
    command("pronounce --text {}", "new words", (10, 10_000), new_words)
    command("pronounce --text {} --letters", "new words", (10, 10_000), new_words)
    command("pronounce phonotrellis --lexicon {}", "entries", (1000, 130_000), dictionary)
    for out in "", " --out why.png", " --out why.html":
        command("explain {}" + out, "s", (3, 24), recording)
    command("adapt {} --out adapted --jobs 1", "files", (15, 150), manifest)
    command("score {}/said {}/first {}/second", "sentences", (100, 20_000), systems)
    command("score {}/said {}/first --errors", "sentences", (100, 20_000), systems)
    command("score {}/said {}/first --lexicon cmudict", "sentences", (100, 20_000), systems)
    peer = "IRSTLM", "irstlm prune-lm --threshold=1e-6 {} out"
    command("lm --lm {} --prune 1e-6 --out out", "sentences", (1000, 30_000), arpa, peer)
    peer = "IRSTLM", f"irstlm compile-lm {{}} --eval={marked(5000)}"
    command(f"lm --lm {{}} --test {text(5000)}", "sentences", (1000, 30_000), arpa, peer)
    command("score {}/said {}/first --language en", "sentences", (2000, 20_000), systems)
    for suffix in "eaf", "txt":
        command(f"check {{}}/talk.{suffix}", "turns", (500, 5000), partial(session, suffix))
    for format, suffix in ("phone-ctm", "ctm"), ("textgrid", "TextGrid"):
        arguments = f"score {{}}/first.{suffix} {{}}/second.{suffix} --boundaries"
        command(arguments, "words", (3000, 30_000), partial(alignments, format))


def hearing():
    """The commands that decode, align or train."""
    Path("orders.gram").symlink_to(CORPORA / "orders/orders.gram")
    saved("wake.txt", ["hey computer", "jarvis", "open the window"])
    saved("note.gram", ["public <note> = <GARBAGE> it was <DICTATION> {rest};"])
    saved("ng.rules", ["ng ŋ", "th θ"])
    ours("train", manifest(60), "--spelling", "ng.rules", "--out", "letters.model")
    seconds, files, turns = ("s", (12, 120)), ("files", (10, 100)), ("turns", (10, 100))
    for options in (
        *("--features mfcc", "--preset fast", "--preset accurate", "--grammar orders.gram"),
        *("--grammar note.gram", "--keywords wake.txt", "--wake wake.txt --grammar orders.gram"),
        *("--model letters.model --open-vocabulary", "--model letters.model --closed-vocabulary"),
    ):
        command(f"decode {{}} {options} --jobs 1", *seconds, recording)
    command("decode {} --jobs 1", "s of two channels", (6, 60), call)
    command("align {} --format csv --jobs 1", *files, manifest)
    out = "--out results/ --overwrite --jobs 1"
    for suffix, format in ("eaf", "eaf"), ("srt", "srt"), ("txt", "vtt"):
        make = partial(session, suffix, spoken=True)
        command(f"align {{}}/talk.{suffix} --format {format} {out}", *turns, make)
    partly = partial(session, "TextGrid", spoken=True, blanks=True)
    command(f"decode {{}} --tier Ann --format textgrid {out}", *turns, partly)
    make = partial(session, "eaf", spoken=True)
    command("train {} --tier * --letters --features whisper-tiny --out m --jobs 1", *turns, make)
    for protocol in "vosk", "wyoming":
        row(f"`serve --{protocol}`", *seconds, speech, protocol, cost=_serving_cost)


def _serving_cost(protocol, samples):
    """A server's whole life, in which one client sends some audio as fast as it is taken."""
    data = (32767 * samples).astype("<i2").tobytes()
    chunks = [data[first : first + RATE // 5] for first in range(0, len(data), RATE // 5)]
    arguments = [*OURS, "serve", f"--{protocol}", "0", "--rate", str(RATE), "--jobs", "1"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if line.startswith("listening"))
            _CLIENTS[protocol](address.split()[-1], chunks)
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
            return cpu_seconds(server.pid), int(peak[1]) / 1024
        finally:
            server.terminate()


def _send_to_vosk(address, chunks):
    with connect(address, proxy=None) as server:
        for message in [*chunks, '{"eof": 1}']:
            server.send(message)
            server.recv()


def _send_to_wyoming(address, chunks):
    async def send():
        async with AsyncClient.from_uri(address) as server:
            for chunk in chunks:
                await server.write_event(AudioChunk(RATE, 2, 1, chunk).event())
            await server.write_event(AudioStop().event())
            await server.read_event()

    asyncio.run(send())


_CLIENTS = {"vosk": _send_to_vosk, "wyoming": _send_to_wyoming}
