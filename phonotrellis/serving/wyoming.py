"""The Wyoming protocol, which Home Assistant speaks: events of JSON and audio over plain TCP.

Each of Wyoming's services is a program in `_info` and a class that answers its events. A client's
`transcribe` event chooses speech to text, and its `detect` event wake words. Both are optional, so
until one comes the audio goes to every service.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import cast

import numpy as np
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioChunkConverter, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.recognizer import Recognizer
from phonotrellis.results import Result
from phonotrellis.serving.addresses import Address
from phonotrellis.serving.service import Listening, Refusal, Service, checked_rate, report

_NAME = "phonotrellis"
_PAUSE_SECONDS = 2.0  # The client says where a command ends, so a hesitation need not cut it.
_MAX_CHANNELS = 8


@asynccontextmanager
async def serving_wyoming(
    service: Service, address: Address, languages: Sequence[str]
) -> AsyncIterator[list[Address]]:
    """Serve until the context ends, and give the addresses that were bound."""
    info = _info(languages, service.wake_phrases).event()
    clients: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(_connection(service, info, reader, writer))
        clients[task] = writer
        task.add_done_callback(clients.pop)

    server = await asyncio.start_server(accept, *address, limit=service.limits.message_bytes)
    try:
        yield [Address(*each.getsockname()[:2]) for each in server.sockets]
    finally:
        server.close()
        for writer in clients.values():
            writer.transport.abort()
        await asyncio.gather(*clients, return_exceptions=True)


def _info(languages: Sequence[str], wake_phrases: Sequence[str]) -> Info:
    whose = Attribution(_NAME, ""), True
    about = _NAME, *whose, "Speech recognition with HMMs", None
    phrases = [WakeModel(each, *whose, each, None, list(languages), each) for each in wake_phrases]
    return Info(
        asr=[AsrProgram(*about, models=[AsrModel(*about, languages=list(languages))])],
        wake=[WakeProgram(*about, models=phrases)] if phrases else [],
    )


async def _connection(
    service: Service, info: Event, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        with service.client():
            await _converse(service, info, reader, writer)
    except Refusal as refusal:
        report(writer.get_extra_info("peername"), refusal)
        with suppress(OSError):  # A TimeoutError is one.
            async with asyncio.timeout(service.limits.closing_seconds):
                await async_write_event(Error(str(refusal)).event(), writer)
                writer.write_eof()
                while await reader.read(1 << 16):  # Unread data would reset the connection.
                    pass
    except (OSError, asyncio.IncompleteReadError, UnicodeError):
        pass  # The client has vanished, or its ping has text that cannot be sent back.
    finally:
        writer.transport.abort()


async def _converse(
    service: Service, info: Event, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    programs: list[_SpeechToText | _WakeWords] = [_SpeechToText(service)]
    if service.wake_phrases:
        programs.append(_WakeWords(service, await service.spotting([]), {}))
    while True:
        await asyncio.sleep(0)  # Reading events that have already arrived gives no one else a turn.
        async with service.patience():
            event = await _read(reader, service.limits.message_bytes)
        if event is None:
            return
        if Transcribe.is_type(event.type):
            programs = [_SpeechToText(service)]
        elif Detect.is_type(event.type):
            names = await service.run(partial(_names, event, service))
            programs = [_WakeWords(service, await service.spotting([*names]), names)]
        if Describe.is_type(event.type):
            replies = [info]
        elif Ping.is_type(event.type):
            replies = [Pong(Ping.from_event(event).text).event()]
        else:
            replies = [reply for each in programs for reply in await each.answer(event)]
        for reply in replies:
            async with service.patience():
                await async_write_event(reply, writer)


async def _read(reader: asyncio.StreamReader, most_bytes: int) -> Event | None:
    """Return the next event, or None at the end.

    Anything else is refused, and the connection with it. So nothing in the body of an HTTP request,
    which any web page can send, is ever taken for an event.
    """
    bounded = _BoundedReader(reader, most_bytes)
    with suppress(AttributeError, KeyError, TypeError, RecursionError):
        event = await async_read_event(cast(asyncio.StreamReader, bounded))
        if bounded.ended or (event and isinstance(event.data, dict)):
            return event
    raise Refusal("not a Wyoming event; this port speaks neither HTTP nor WebSocket")


class _BoundedReader:
    """A reader for one event, since the library would read any length that a client declares."""

    def __init__(self, reader: asyncio.StreamReader, most_bytes: int) -> None:
        self._reader, self._left = reader, most_bytes
        self._too_long = f"a message is over the limit of {most_bytes:,} bytes"
        self.ended = False

    async def readline(self) -> bytes:
        try:
            line = await self._reader.readline()
        except ValueError:
            raise Refusal(self._too_long) from None
        self._left, self.ended = self._left - len(line), not line
        return line

    async def readexactly(self, size: int) -> bytes:
        if size > self._left:
            raise Refusal(self._too_long)
        self._left -= size
        return await self._reader.readexactly(size)


class _SpeechToText:
    """One `transcript` for the audio up to each `audio-stop`. Unknown events are dropped."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._listening: Listening | None = None
        self._texts: list[str] = []

    async def answer(self, event: Event) -> list[Event]:
        if AudioStart.is_type(event.type):
            self._listening, self._texts = None, []
        elif AudioChunk.is_type(event.type):
            await self._feed(_chunk(event))
        elif AudioStop.is_type(event.type):
            last = await self._listening.end() if self._listening else []
            text = " ".join(self._texts + [result.text for result in last if result.words])
            self._listening, self._texts = None, []
            return [Transcript(text).event()]
        return []

    async def _feed(self, chunk: AudioChunk) -> None:
        service = self._service
        listening = self._listening = self._listening or await Listening.start(
            service, service.transcriber, chunk.rate, _PAUSE_SECONDS
        )
        if listening.seconds + chunk.seconds > (most := service.limits.request_seconds):
            raise Refusal(f"over the limit of {most:g} seconds of audio before audio-stop")
        self._texts += [result.text for result in await _fed(listening, chunk) if result.words]


class _WakeWords:
    """A `detection` for each phrase as it is said, or `not-detected` at `audio-stop` for none."""

    def __init__(self, service: Service, recognizer: Recognizer, names: dict[str, str]) -> None:
        self._service, self._recognizer, self._names = service, recognizer, names
        self._listening: Listening | None = None
        self._detected = False

    async def answer(self, event: Event) -> list[Event]:
        if AudioChunk.is_type(event.type):
            chunk, stamp = _chunk(event), event.data.get("timestamp")
            listening = self._listening = self._listening or await Listening.start(
                self._service, self._recognizer, chunk.rate, _PAUSE_SECONDS
            )
            return self._detections(await _fed(listening, chunk), stamp)
        replies = []
        if AudioStop.is_type(event.type):
            replies = self._detections(await self._listening.end() if self._listening else [], None)
            replies += [] if self._detected else [NotDetected().event()]
        if AudioStop.is_type(event.type) or AudioStart.is_type(event.type):
            self._listening, self._detected = None, False
        return replies

    def _detections(self, results: list[Result], stamp: object) -> list[Event]:
        """Each has its chunk's timestamp or, with none, the milliseconds up to the phrase's end."""
        self._detected |= bool(results)
        given = stamp if isinstance(stamp, int) else None
        stamps = (round(1000 * each.duration) if given is None else given for each in results)
        names = (self._names.get(each.text, each.text) for each in results)
        return [Detection(*pair).event() for pair in zip(names, stamps, strict=True)]


def _names(event: Event, service: Service) -> dict[str, str]:
    """Return the client's name for each phrase that it wants, which may have capitals."""
    names = event.data.get("names") or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise Refusal("the names to detect must be a list of strings")
    known = service.recognizer.lexicon
    return {" ".join(normalise(name, known)): name for name in names}


async def _fed(listening: Listening, chunk: AudioChunk) -> list[Result]:
    if chunk.rate != listening.rate:
        raise Refusal("the sample rate changed before audio-stop")
    if chunk.channels == 1:
        return await listening.feed(chunk.audio)
    return await listening.feed(np.frombuffer(chunk.audio, "<i2").reshape(-1, chunk.channels))


def _chunk(event: Event) -> AudioChunk:
    """Return the audio of an event, checked, in 16 bits."""
    rate = checked_rate(event.data.get("rate"))
    width, channels = event.data.get("width", 0), event.data.get("channels", 0)
    if width not in range(1, 5) or channels not in range(1, _MAX_CHANNELS + 1):
        raise Refusal(f"audio must have a width of 1 to 4 bytes, and 1 to {_MAX_CHANNELS} channels")
    chunk = AudioChunk(rate, int(width), int(channels), event.payload or b"")
    # A stream of 16-bit mono audio mends a sample that is split between chunks.
    if (width, channels) != (2, 1) and len(chunk.audio) % (chunk.width * chunk.channels):
        raise Refusal("an audio-chunk must hold whole samples of every channel")
    return AudioChunkConverter(width=2).convert(chunk)
