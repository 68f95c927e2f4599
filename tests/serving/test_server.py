import asyncio
import functools
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from phonotrellis import PhonotrellisError
from phonotrellis.serving.addresses import Address
from phonotrellis.serving.server import running
from phonotrellis.serving.service import Limits, Service
from phonotrellis.serving.vosk import serving_vosk
from phonotrellis.serving.wyoming import serving_wyoming

GRAMMAR = "public <demand> = give me all your money {what} i have a (gun | club) {weapon};"
QUIET = bytes(32000)


def asynchronous(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 300))

    return run


@pytest.fixture(scope="module")
def commands(recognizer):
    return recognizer.using(grammar=GRAMMAR)


@pytest.fixture(scope="module")
def speech(gun):
    return (gun[0] * 32767).astype("<i2").tobytes()


@pytest.fixture
def server(commands, caplog):
    """Start both servers, and give Wyoming's address and Vosk's URI. No handler may crash."""

    @asynccontextmanager
    async def start(recognizer=commands, **limits):
        service, anywhere = Service(recognizer, Limits(**limits), jobs=2), Address.parse("0")
        servers = {
            "tcp": serving_wyoming(service, anywhere, ["en"]),
            "ws": serving_vosk(service, anywhere, 16000),
        }
        async with running(service, servers) as bound:
            yield bound["tcp"][0], f"ws://{bound['ws'][0]}"

    yield start
    assert not [each for each in caplog.get_records("call") if each.levelname == "ERROR"]


def vosk(uri, **options):
    return connect(uri, proxy=None, **options)


async def replies(socket, audio, size=8000):
    answers = []
    for first in range(0, len(audio), size):
        await socket.send(audio[first : first + size])
        answers.append(json.loads(await socket.recv()))
    return answers


async def ask(socket, **request):
    await socket.send(json.dumps(request))
    return None if "config" in request else json.loads(await socket.recv())


async def closing(socket):
    with pytest.raises(ConnectionClosed) as closed:
        await socket.recv()
    return closed.value.rcvd


async def transcribe(client, audio, width=2, channels=1):
    await client.write_event(Transcribe(language="en").event())
    await client.write_event(AudioStart(16000, width, channels).event())
    for first in range(0, len(audio), 2048):
        await client.write_event(
            AudioChunk(16000, width, channels, audio[first : first + 2048]).event()
        )
    await client.write_event(AudioStop().event())
    return await client.read_event()


async def wyoming_error(address, data):
    """Send some bytes, and return the error, which must be the only reply."""
    reader, writer = await asyncio.open_connection(*address)
    writer.write(data)
    error = Error.from_event(await async_read_event(reader))
    assert await reader.read() == b""
    writer.close()
    return error.text


def chunk(payload=b"", **changes):
    data = {"rate": 16000, "width": 2, "channels": 1} | changes
    header = {"type": "audio-chunk", "data": data, "payload_length": len(payload)}
    return json.dumps(header).encode() + b"\n" + payload


def test_addresses_are_loopback_unless_a_host_is_named():
    assert Address.parse("2700") == Address.parse(":2700") == ("127.0.0.1", 2700)
    assert Address.parse("0.0.0.0:1") == ("0.0.0.0", 1)
    assert Address.parse("[::1]:5") == ("::1", 5) and str(Address("::1", 5)) == "[::1]:5"
    for text in "", "host", "host:", "65536", "-1", "::1:5", "[]:5", "tcp://host:5":
        with pytest.raises(PhonotrellisError, match="HOST:PORT"):
            Address.parse(text)


@asynchronous
async def test_wyoming_describes_itself_and_transcribes(server, speech, gun):
    wide = np.repeat(np.frombuffer(speech, "<i2").astype("<i4") << 16, 2).tobytes()
    async with server() as (address, _), AsyncTcpClient(*address) as client:
        await client.write_event(Describe().event())
        (program,) = Info.from_event(await client.read_event()).asr
        assert program.installed and program.models[0].languages == ["en"]
        await client.write_event(Ping("hello").event())
        assert Pong.from_event(await client.read_event()).text == "hello"
        for audio, text in ([speech], gun[1]), ([b""], ""), ([QUIET], ""), ([wide, 4, 2], gun[1]):
            assert Transcript.from_event(await transcribe(client, *audio)).text == text


@asynchronous
async def test_wyoming_detects_wake_phrases_and_then_transcribes(server, commands, speech, gun):
    waking = commands.using(wake=["your money", "open the door"])
    async with server(waking) as (address, _), AsyncTcpClient(*address) as client:
        await client.write_event(Describe().event())
        (program,) = Info.from_event(await client.read_event()).wake
        assert [model.name for model in program.models] == ["open the door", "your money"]
        for event in Detect(), AudioStart(16000, 2, 1), AudioChunk(16000, 2, 1, speech, 7):
            await client.write_event(event.event())
        assert Detection.from_event(await client.read_event()) == Detection("your money", 7)
        for event in AudioStop(), Detect(["open the door"]), AudioChunk(16000, 2, 1, speech):
            await client.write_event(event.event())
        await client.write_event(AudioStop().event())
        assert NotDetected.is_type((await client.read_event()).type)
        assert Transcript.from_event(await transcribe(client, speech)).text == gun[1]
        for names, cause in (["club"], "no wake phrase 'club'"), ([1], "list of strings"):
            request = json.dumps({"type": "detect", "data": {"names": names}})
            assert cause in await wyoming_error(address, request.encode() + b"\n")


@asynchronous
async def test_wyoming_refuses_a_bad_client_and_serves_the_rest(server, speech, gun):
    faults = {
        b'POST / HTTP/1.1\r\nHost: localhost\r\n\r\n{"type": "describe"}\n': "neither HTTP",
        b'{"type": "detect"}\n': "start the server with --wake",
        b"[1]\n": "not a Wyoming event",
        b"{}\n": "not a Wyoming event",
        b"[" * 5000 + b"\n": "not a Wyoming event",
        b'{"type": "ping", "data": 3}\n': "not a Wyoming event",
        b'{"type": "ping", "payload_length": 1.5}\n{}': "not a Wyoming event",
        b'{"type": "audio-chunk", "payload_length": 99999999999}\n': "limit of 10,000 bytes",
        b"x" * 10_001: "limit of 10,000 bytes",
        chunk(rate=1): "sample rate must be",
        chunk(width=0): "width of 1 to 4",
        chunk(b"abc", channels=2): "whole samples",
        chunk() + chunk(rate=48000): "rate changed",
        chunk(bytes(8000)) * 41: "limit of 10 seconds",
    }
    async with (
        server(message_bytes=10_000, request_seconds=10) as (address, _),
        AsyncTcpClient(*address) as good,
    ):
        for data, cause in faults.items():
            assert cause in await wyoming_error(address, data)
        _, vanishing = await asyncio.open_connection(*address)
        vanishing.write(chunk(speech[:8000])[:-100])
        vanishing.transport.abort()
        assert Transcript.from_event(await transcribe(good, speech)).text == gun[1]


@asynchronous
async def test_vosk_gives_partial_and_final_results(server, speech, gun):
    async with server() as (_, uri), vosk(uri) as socket:
        await ask(socket, config={"sample_rate": 16000.0})
        answers = await replies(socket, speech + QUIET, size=7999)
        assert any(each.get("partial", "").startswith("give me") for each in answers)
        (first,) = [each for each in answers if "text" in each]
        assert " ".join(word["word"] for word in first["result"]) == first["text"] == gun[1]
        assert (first["intent"], first["slots"]) == ("demand", {"what": "money", "weapon": "gun"})
        assert await ask(socket, reset=1) == {"text": ""}
        await replies(socket, speech, size=len(speech))
        last = await ask(socket, eof=1)
        later = last["result"][1]["start"] - first["result"][1]["start"]
        assert later == pytest.approx(len(speech + QUIET) / 32000, abs=0.05)
        assert (await closing(socket)).code == 1000


@asynchronous
async def test_a_phrase_list_holds_for_its_own_client_until_it_changes(server, speech, gun):
    async def heard(socket, **config):
        await ask(socket, config={"words": 0} | config)
        await replies(socket, speech, size=len(speech))
        return await ask(socket, reset=1)

    vocabulary = " ".join(sorted(gun[1].split()))
    async with server() as (_, uri), vosk(uri) as one, vosk(uri) as other:
        phrases = [gun[1], 'a"; import <b.*>; \\', "[unk]"]
        assert await heard(one, phrase_list=phrases) == {"text": gun[1]}
        assert (await heard(other))["intent"] == "demand"
        assert await heard(one, phrase_list=["pub", "[unk]"]) == {"text": ""}
        assert await heard(one, phrase_list=[vocabulary]) == {"text": gun[1]}
        (best,) = (await heard(one, phrase_list=[], max_alternatives=3))["alternatives"]
        assert (best["text"], best["intent"]) == (gun[1], "demand")


@asynchronous
async def test_vosk_refuses_a_bad_client_and_serves_the_rest(server, speech, gun, write):
    path = str(write("give me all your money"))
    configs = [
        ({"phrase_list": path}, "list of strings"),
        ({"model": path}, "cannot choose the model"),
        ({"phrase_list": ["a b"] * 6}, "limit of 10 words"),
        ({"phrase_list": ["a," * 11]}, "limit of 10 words"),
        ({"phrase_list": ["a" * 51]}, "limit of 50 characters"),
        ({"phrase_list": ["[unk]"]}, "no words"),
        ({"phrase_list": ["?"]}, "no sentence"),
        ({"sample_rate": "fast"}, "sample rate must be"),
        ({"sample_rate": float("nan")}, "sample rate must be"),
        (3, "must be JSON"),
    ]
    faults = [(json.dumps({"config": config}), cause) for config, cause in configs]
    faults += [("[" * 5000, "must be JSON"), (bytes(10_001), "exceeds limit")]
    async with server(message_bytes=10_000, phrase_words=10) as (_, uri), vosk(uri) as good:
        for message, cause in faults:
            async with vosk(uri) as socket:
                await socket.send(message)
                assert cause in (await closing(socket)).reason
        for origin in "https://example.org", "null":
            with pytest.raises(InvalidStatus, match="403"):
                await vosk(uri, origin=origin)
        vanishing = await vosk(uri)
        await vanishing.send(speech[:8000])
        vanishing.transport.abort()
        await replies(good, speech)
        assert (await ask(good, eof=1))["text"] == gun[1]


@asynchronous
async def test_clients_are_limited_and_a_place_is_freed(server):
    async with server(clients=1) as (address, uri), vosk(uri) as first:
        await ask(first, reset=1)
        assert "limit of 1 clients" in await wyoming_error(address, b"")
        async with vosk(uri) as second:
            assert (await closing(second)).code == 1013
        await ask(first, eof=1)
        await closing(first)
        async with vosk(uri) as third:
            assert await ask(third, eof=1) == {"text": ""}


@asynchronous
async def test_an_idle_client_is_dropped(server):
    async with server(idle_seconds=0.05) as (address, uri), vosk(uri) as socket:
        assert "idle" in await wyoming_error(address, b'{"type": "desc')
        assert "idle" in (await closing(socket)).reason


@asynchronous
async def test_a_client_that_reads_no_replies_is_dropped(server):
    async with server(idle_seconds=0.2, closing_seconds=0.05) as (address, _):
        _, writer = await asyncio.open_connection(*address)
        with pytest.raises(ConnectionError):
            while True:
                await async_write_event(Ping("x" * 500_000).event(), writer)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@asynchronous
async def test_the_command_serves_until_a_signal(number, demo_model, speech, gun):
    arguments = "serve", "--wyoming", "0", "--vosk", "0", "--model", demo_model
    with subprocess.Popen(
        [sys.executable, "-m", "phonotrellis", *arguments, "--grammar", GRAMMAR],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            uris = (line.split()[-1] for line in process.stderr if line.startswith("listening"))
            tcp, uri = next(uris), next(uris)
            assert tcp.startswith("tcp://127.0.0.1:") and uri.startswith("ws://127.0.0.1:")
            async with AsyncTcpClient(*Address.parse(tcp[6:])) as client, vosk(uri) as socket:
                assert Transcript.from_event(await transcribe(client, speech)).text == gun[1]
                process.send_signal(number)
                assert (await closing(socket)).code == 1001
                assert await client.read_event() is None
            assert (process.wait(60), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_the_command_needs_an_address_and_its_libraries(command, monkeypatch):
    assert "--wyoming PORT" in command("serve").stderr
    assert "HOST:PORT" in command("serve", "--vosk", "many").stderr
    monkeypatch.delitem(sys.modules, "phonotrellis.serving.vosk")
    monkeypatch.setitem(sys.modules, "websockets.frames", None)
    assert "phonotrellis[server]" in command("serve", "--vosk", "0").stderr


@asynchronous
async def test_wyoming_needs_no_request_and_takes_a_name_in_any_case(server, commands, speech, gun):
    audio = AudioChunk(16000, 2, 1, speech, 7), AudioStop()
    waking = commands.using(wake=["your money"])
    async with server(waking) as (address, _), AsyncTcpClient(*address) as client:
        for event in *audio, Detect(["Your Money"]), *audio:
            await client.write_event(event.event())
        assert Detection.from_event(await client.read_event()).name == "your money"
        assert Transcript.from_event(await client.read_event()).text == gun[1]
        assert Detection.from_event(await client.read_event()).name == "Your Money"
