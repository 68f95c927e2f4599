"""The WebSocket protocol of vosk-server.

A client sends `config` as text and 16-bit mono audio as binary messages. Each message of audio, and
each `reset` or `eof`, gets exactly one reply: a partial result, or a final one.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode

from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
from phonotrellis.lexicon.grammar.compiling import UNKNOWN_SPEECH
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.results import Result
from phonotrellis.serving.addresses import Address
from phonotrellis.serving.service import (
    Limits,
    Listening,
    Refusal,
    Service,
    Unavailable,
    checked_rate,
    report,
)

_PARTIAL_SECONDS = 0.2  # The audio between searches for a partial result, however small the chunks.
_REASON_BYTES = 123  # All that a WebSocket's closing frame holds.
_PHRASE_RULE = "vosk:phrase_list"


@asynccontextmanager
async def serving_vosk(
    service: Service, address: Address, rate: int
) -> AsyncIterator[list[Address]]:
    """Serve until the context ends, and give the addresses that were bound.

    `rate` is the sample rate of clients that state none.
    """
    logging.getLogger(__name__).setLevel(logging.WARNING)  # The library notes each connection.
    async with serve(
        partial(_connection, service, checked_rate(rate)),
        *address,
        origins=[None],  # A browser always names the page's origin, and other clients need not.
        compression=None,
        max_size=service.limits.message_bytes,
        max_queue=4,
        ping_interval=None,  # A pong would wait behind the audio of a client that sends ahead.
        close_timeout=service.limits.closing_seconds,
        logger=logging.getLogger(__name__),
    ) as server:
        yield [Address(*each.getsockname()[:2]) for each in server.sockets]


async def _connection(service: Service, rate: int, socket: ServerConnection) -> None:
    peer, code, reason = socket.remote_address, CloseCode.NORMAL_CLOSURE, ""
    try:
        with service.client():
            session = _Session(service, rate)
            while not session.ended:
                async with service.patience():
                    message = await socket.recv()
                if (reply := await session.answer(message)) is not None:
                    async with service.patience():
                        await socket.send(json.dumps(reply, ensure_ascii=False))
    except ConnectionClosed:
        pass
    except Refusal as refusal:
        report(peer, refusal)
        later = isinstance(refusal, Unavailable)
        code = CloseCode.TRY_AGAIN_LATER if later else CloseCode.POLICY_VIOLATION
        reason = str(refusal).encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
    with suppress(TimeoutError):  # Closing would wait for ever on a client that reads nothing.
        async with asyncio.timeout(service.limits.closing_seconds):
            await socket.close(code, reason)
    socket.transport.abort()


class _Session:
    """One client's settings and stream. Times run on when either is replaced."""

    def __init__(self, service: Service, rate: int) -> None:
        self._service, self._recognizer, self._rate = service, service.recognizer, rate
        self._words, self._alternatives = True, False
        self._listening: Listening | None = None
        self._offset = 0.0  # The seconds of audio before this stream.
        self._unsent: list[tuple[float, Result]] = []  # Each with its stream's offset.
        self._partial, self._partial_at = "", 0.0
        self.ended = False

    async def answer(self, message: str | bytes) -> dict[str, Any] | None:
        if isinstance(message, bytes):
            return await self._feed(message)
        request: Any = None
        with suppress(ValueError, RecursionError):
            request = json.loads(message)
        match request:
            case {"config": dict(config)}:
                await self._configure(config)
                return None
            case {"eof": _} | {"reset": _}:
                self.ended = "eof" in request
                await self._end_stream()
                return self._final()
        raise Refusal('text must be JSON with "config", "reset" or "eof"; send audio as binary')

    async def _configure(self, config: dict[str, Any]) -> None:
        before = self._recognizer, self._rate
        if "model" in config:
            raise Refusal("a client cannot choose the model; start the server with --model")
        if "sample_rate" in config:
            rate = config["sample_rate"]
            with suppress(ValueError):
                rate = float(rate) if isinstance(rate, str) else rate
            self._rate = checked_rate(rate)
        if "phrase_list" in config:
            service = self._service
            grammar = await service.run(partial(_grammar, config["phrase_list"], service.limits))
            self._recognizer = await service.using(grammar) if grammar else service.recognizer
        self._words = bool(config.get("words", self._words))
        self._alternatives = bool(config.get("max_alternatives", self._alternatives))
        if (self._recognizer, self._rate) != before:
            await self._end_stream()

    async def _feed(self, audio: bytes) -> dict[str, Any]:
        listening = self._listening = self._listening or await Listening.start(
            self._service, self._recognizer, self._rate, PAUSE_SECONDS
        )
        self._unsent += [(self._offset, result) for result in await listening.feed(audio)]
        if self._unsent:
            return self._final()
        if listening.seconds - self._partial_at >= _PARTIAL_SECONDS:
            self._partial, self._partial_at = await listening.partial(), listening.seconds
        return {"partial": self._partial}

    async def _end_stream(self) -> None:
        if listening := self._listening:
            self._unsent += [(self._offset, result) for result in await listening.end()]
            self._offset += listening.seconds
            self._listening, self._partial, self._partial_at = None, "", 0.0

    def _final(self) -> dict[str, Any]:
        """Return all the utterances that have ended since the last reply, as one result."""
        ended, self._unsent, self._partial = self._unsent, [], ""
        words = [
            {
                "conf": round(word.confidence, 6),
                "start": round(offset + word.start, 3),
                "end": round(offset + word.end, 3),
                "word": word.word,
            }
            for offset, result in ended
            for word in result.words
        ]
        reply: dict[str, Any] = {"result": words} if words and self._words else {}
        reply["text"] = " ".join(result.text for _, result in ended if result.words)
        matches = (match for _, result in ended for match in result.matches)
        if match := next((each for each in matches if each.intent != _PHRASE_RULE), None):
            reply |= {"intent": match.intent, "slots": match.slots}
        if self._alternatives:
            lowest = min((w.confidence for _, result in ended for w in result.words), default=1.0)
            return {"alternatives": [reply | {"confidence": round(lowest, 6)}]}
        return reply


def _grammar(phrase_list: Any, limits: Limits) -> str:
    """Return a `phrase_list` as the text of a JSGF grammar, or "" if the list is empty.

    Vosk makes a language model of the list, and clients rely on it: they send "one two three" to
    hear any string of those words. So such strings are allowed, and whole phrases are likelier.
    With `[unk]` in the list, other speech may come among the words.
    """
    if not phrase_list:
        return ""
    if not isinstance(phrase_list, list) or not all(isinstance(p, str) for p in phrase_list):
        raise Refusal("phrase_list must be a list of strings")
    too_long = Refusal(f"phrase_list is over the limit of {limits.phrase_words:,} words")
    if len(phrase_list) > limits.phrase_words:
        raise too_long
    phrases = [said for each in phrase_list if (said := UNKNOWN_SPEECH.sub(" ", each).split())]
    words = [word for phrase in phrases for word in phrase]
    if not words:
        raise Refusal("phrase_list has no words")
    if len(words) > limits.phrase_words:
        raise too_long
    if max(map(len, words)) > limits.word_characters:
        raise Refusal(f"a word is over the limit of {limits.word_characters} characters")
    if len(normalise(" ".join(words))) > limits.phrase_words:  # Punctuation parts words too.
        raise too_long
    whole, single = _any_of([" ".join(phrase) for phrase in phrases]), _any_of(words)
    if any(map(UNKNOWN_SPEECH.search, phrase_list)):
        single = f"(/9/ {single} | /1/ [unk])"
    return f"#JSGF V1.0; public <{_PHRASE_RULE}> = /9/ {whole} | /1/ {single}+;"


def _any_of(texts: list[str]) -> str:
    """Return a choice in JSGF, quoted so that nothing in a client's text is taken for syntax."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in dict.fromkeys(texts))
    return '("' + '" | "'.join(escaped) + '")'
