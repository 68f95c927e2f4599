"""What the commands that take live audio share: the microphone, Ctrl-C, and prompt output."""

import logging
import queue
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from phonotrellis.commands import _output
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs.writing import SUFFIXES, Output
from phonotrellis.results import Result

if TYPE_CHECKING:
    from phonotrellis.audio.features.voice_activity import Samples
    from phonotrellis.recognition.streaming import Stream

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5
_LIST_DEVICES = "`python -m sounddevice` lists the choices for --device"

device = click.option(
    "--device", metavar="NAME", help="A microphone's number or name.  [default: the system's]"
)
pause = click.option(
    "--pause", type=click.FloatRange(0.1, 10), metavar="S", help="Quiet that ends an utterance."
)


class Microphone:
    """An input device, at its own `rate`."""

    def __init__(self, name: str | None) -> None:
        try:
            import sounddevice
        except ImportError as error:
            raise PhonotrellisError(
                "a microphone needs sounddevice; install it with:"
                " pip install 'phonotrellis[microphone]'"
            ) from error
        except OSError as error:
            raise PhonotrellisError(
                "a microphone needs the PortAudio library; install libportaudio2 or portaudio"
            ) from error
        self._waiting: queue.SimpleQueue[tuple[Samples, Any]] = queue.SimpleQueue()
        self._library, self._device = sounddevice, int(name) if name and name.isdecimal() else name
        with self._explaining("no microphone found"):
            self.rate = round(
                sounddevice.query_devices(self._device, "input")["default_samplerate"]
            )

    @contextmanager
    def opened(self) -> Iterator[Iterator["Samples"]]:
        """Start recording. Blocks wait in a queue, so none is lost while the decoder is busy."""
        waiting = self._waiting = queue.SimpleQueue()
        with self._explaining("cannot open the microphone"):
            source = self._library.InputStream(
                device=self._device,
                samplerate=self.rate,
                channels=1,
                dtype="float32",
                callback=lambda block, _, __, status: waiting.put((block[:, 0].copy(), status)),
            )
            source.start()
        try:
            yield self._blocks()
        finally:
            source.close()

    def backlog(self) -> Iterator["Samples"]:
        """Yield the blocks that are waiting when the first is asked for, and no later ones."""
        for _ in range(self._waiting.qsize()):
            yield self._waiting.get()[0]

    def _blocks(self) -> Iterator["Samples"]:
        count, doubtful = 0, True
        while True:
            try:
                block, status = self._waiting.get(timeout=_PATIENCE_SECONDS)
            except queue.Empty:
                raise PhonotrellisError("the microphone has stopped; is it plugged in?") from None
            count, doubtful = count + len(block), doubtful and not block.any()
            if status:
                _log.warning("the microphone lost some audio at %.1f s", count / self.rate)
            if doubtful and count > _PATIENCE_SECONDS * self.rate:
                _log.warning("the microphone gives only zeros; unmute it, or allow access to it")
                doubtful = False
            yield block

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except (self._library.PortAudioError, ValueError) as error:
            raise PhonotrellisError(f"{what} ({error}); {_LIST_DEVICES}") from error


def transcribe(
    stream: "Stream",
    blocks: Iterable["Samples"],
    output: Output,
    source: Result,
    backlog: Iterable["Samples"] = (),
    *,
    partials: bool = False,
) -> int:
    """Print each utterance as it ends, under the path and name of `source`.

    Ctrl-C ends `blocks`, and then `backlog` gives what was recorded but not yet decoded. A file, or
    a format that holds one recording, is written at the end. Only then do results pile up, so the
    stream need not keep them.
    """
    at_end = output.format in SUFFIXES or output.out is not None
    blocks = chain(_until_interrupted(blocks), _until_interrupted(backlog))

    def results() -> Iterator[Result]:
        count, said, wordless = 0, [], Result()
        for result in _utterances(stream, blocks, partials):
            if not result.words:
                wordless = Result.join([wordless, result], duration=0)
            elif at_end:
                said.append(result)
            else:
                count += 1  # A trn file cannot repeat an id.
                name = f"{source.name}-{count:04}" if output.format == "trn" else source.name
                yield replace(result, path=source.path, name=name)
        if not count:
            seconds = stream.finish().duration
            yield Result.join(
                [*said, wordless], duration=seconds, path=source.path, name=source.name
            )

    return _output.write(results(), output)


def _utterances(stream: "Stream", blocks: Iterable["Samples"], partials: bool) -> Iterator[Result]:
    """Yield each result. A terminal shows rejections and, with `partials`, the words so far."""
    shown, watched = "", sys.stderr.isatty()

    def show(text: str) -> None:
        nonlocal shown
        if text != shown:
            room = shutil.get_terminal_size().columns - 1
            click.echo(f"\r\x1b[K{(shown := text)[-room:]}", nl=False, file=sys.stderr)

    try:
        for block in blocks:
            for result in stream.feed(block):
                show("")
                if watched and not result.words and (near := result.nearest):
                    _log.info("rejected; the nearest was %r, at %.2f", near.text, near.score)
                yield result
            if watched and partials:
                show((f"{stream.awake.word}: " if stream.awake else "") + stream.partial)
    finally:
        show("")
    yield from stream.end()


def _until_interrupted(blocks: Iterable["Samples"]) -> Iterator["Samples"]:
    """Ctrl-C ends the audio. It waits for the block in hand, so that no utterance is half done."""
    pressed: list[int] = []
    with suppress(KeyboardInterrupt):
        for block in blocks:
            usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
            try:
                yield block
            finally:
                signal.signal(signal.SIGINT, usual)
            if pressed:
                return
