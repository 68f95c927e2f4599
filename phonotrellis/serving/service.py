"""What the protocols share: the limits, the threads that decode, and one client's live audio."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.recognition.streaming import Stream
from phonotrellis.recognizer import Recognizer
from phonotrellis.results import Result

_log = logging.getLogger(__name__)
_Value = TypeVar("_Value")
_LOWEST_RATE, _HIGHEST_RATE = 8000, 192_000
_GRAMMARS_KEPT = 8  # Most clients send the same phrases each time they connect.


@dataclass(frozen=True)
class Limits:
    """What clients may ask of a server.

    Attributes:
        clients: Connections at once, over all the protocols.
        message_bytes: The size of one message.
        idle_seconds: The time that a client has to send a whole message, or to take a reply.
        closing_seconds: The time that a client has to read the last message.
        phrase_words: The words in a phrase list.
        word_characters: The length of each of those words.
        request_seconds: The audio behind one Wyoming transcript, whose words wait until its end.
    """

    clients: int = 64
    message_bytes: int = 1 << 20
    idle_seconds: float = 60
    closing_seconds: float = 2
    phrase_words: int = 5000
    word_characters: int = 50
    request_seconds: float = 3600


class Refusal(Exception):
    """Why a connection is being closed, in one line for its client."""


class Unavailable(Refusal):
    """A refusal that is no fault of the client's, which may try again later."""


class Service:
    """A recogniser shared among clients. Use it from the event loop's thread.

    Args:
        recognizer: What clients are heard with, unless they send phrases of their own.
        limits: What clients may ask.
        jobs: The number of threads that decode. By default, one for each core.
        pause: The seconds of quiet that end an utterance. By default, each protocol's own.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        limits: Limits,
        jobs: int | None = None,
        pause: float | None = None,
    ) -> None:
        self.recognizer, self.limits, self.pause = recognizer, limits, pause
        self.stopping = False
        self._clients = 0
        self._decoding = ThreadPoolExecutor(jobs or os.cpu_count())
        self._compiling = ThreadPoolExecutor(1)  # Apart, so that it holds up no one's audio.
        self._using = lru_cache(_GRAMMARS_KEPT)(lambda text: recognizer.using(grammar=text))
        # Wyoming's clients ask for a wake phrase, and then for a transcript, as two requests.
        searches = recognizer._searches
        self.transcriber = recognizer.using(wake=None) if "wake" in searches.options else recognizer
        self.wake_phrases = sorted(" ".join(phrase) for phrase in searches.spotted)
        self._spotting = lru_cache(_GRAMMARS_KEPT)(
            lambda said: recognizer.using(keywords=said, threshold=searches.spotter.threshold)
        )

    @contextmanager
    def client(self) -> Iterator[None]:
        """Hold one client's place, and turn whatever goes wrong for it into a `Refusal`."""
        if self._clients >= self.limits.clients:
            raise Unavailable(f"the server is at its limit of {self.limits.clients} clients")
        self._clients += 1
        try:
            yield
        except TimeoutError:
            raise Refusal(f"idle for over {self.limits.idle_seconds:g} seconds") from None
        except PhonotrellisError as error:
            raise Refusal(str(error)) from None
        finally:
            self._clients -= 1

    def patience(self) -> asyncio.Timeout:
        """Return a context that limits one wait for a client."""
        return asyncio.timeout(self.limits.idle_seconds)

    async def run(self, work: Callable[[], _Value]) -> _Value:
        """Do some decoding off the event loop. Clients take turns, in order of arrival."""
        return await self._submit(self._decoding, work)

    async def using(self, grammar: str) -> Recognizer:
        """Return the recogniser for the text of a JSGF grammar."""
        return await self._submit(self._compiling, lambda: self._using(grammar))

    async def spotting(self, names: Sequence[str]) -> Recognizer:
        """Return the recogniser that spots some of `wake_phrases`, or all if none is named."""
        if not self.wake_phrases:
            raise Refusal("there are no wake phrases; start the server with --wake")
        wanted = set(names or self.wake_phrases)
        if unknown := wanted.difference(self.wake_phrases):
            known = some(self.wake_phrases)
            raise Refusal(f"no wake phrase {min(unknown)[:60]!r}; the server has {known}")
        return await self._submit(self._compiling, lambda: self._spotting(frozenset(wanted)))

    def close(self) -> None:
        """End the threads."""
        self._decoding.shutdown()
        self._compiling.shutdown()

    async def _submit(self, threads: ThreadPoolExecutor, work: Callable[[], _Value]) -> _Value:
        def unless_stopping() -> _Value:
            if self.stopping:
                raise Unavailable("the server is stopping")
            return work()

        return await asyncio.get_running_loop().run_in_executor(threads, unless_stopping)


class Listening:
    """One client's stream, decoded off the event loop. It has had `seconds` of audio."""

    def __init__(self, service: Service, stream: Stream, rate: int) -> None:
        self._service, self._stream = service, stream
        self.rate, self.seconds = rate, 0.0

    @classmethod
    async def start(
        cls, service: Service, recognizer: Recognizer, rate: int, pause: float
    ) -> "Listening":
        """Open a stream. `pause` holds unless the service has its own."""
        pause = service.pause or pause
        stream = await service.run(lambda: recognizer.stream(rate, pause=pause, keep=False))
        return cls(service, stream, rate)

    async def feed(self, audio: bytes | NDArray[np.int16]) -> list[Result]:
        """Take 16-bit mono bytes, or frames by channels, and return the utterances that end.

        A long message is decoded a second at a time, so that other clients get their turns.
        """
        second, results = self.rate * (2 if isinstance(audio, bytes) else 1), []
        for first in range(0, len(audio), second):
            part = audio[first : first + second]
            results += await self._service.run(partial(self._stream.feed, part))
        self.seconds += len(audio) / second
        return results

    async def partial(self) -> str:
        """Return the words so far of the open utterance."""
        return await self._service.run(lambda: self._stream.partial)

    async def end(self) -> list[Result]:
        """Return the remaining utterances."""
        return await self._service.run(self._stream.end)


def checked_rate(rate: Any) -> int:
    """Return a client's sample rate in whole hertz, or refuse it."""
    if not isinstance(rate, int | float) or not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise Refusal(f"the sample rate must be a number from {_LOWEST_RATE} to {_HIGHEST_RATE}")
    return round(rate)


def report(peer: Any, refusal: Refusal) -> None:
    """Log why the client at a socket address was turned away."""
    _log.warning("closed the connection from %s: %s", peer[0] if peer else "a client", refusal)
