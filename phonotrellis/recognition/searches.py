"""What a recogniser searches with, each part built when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.compiling import GrammarGraph
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers, one_thread_each
from phonotrellis.recognition import tasks
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.decoding import Decoding, Reader, Recognising, Spotting
from phonotrellis.recognition.endpointing import CommandListener
from phonotrellis.recognition.intents import GrammarReader
from phonotrellis.recognition.keywords import Spotter
from phonotrellis.recognition.listeners import KeywordListener, SpeechListener
from phonotrellis.recognition.live import Listener, Tape
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.rejection import THRESHOLD, Rejector
from phonotrellis.recognition.tasks import Options, Phrases
from phonotrellis.recognition.transcribing import transcribe
from phonotrellis.recognition.waking import WakeListener
from phonotrellis.results import Result, Word


@dataclass(frozen=True)
class Searches:
    """A model, any grammar's `graph`, and any `spotted` keywords or wake phrases."""

    model: Model
    graph: WordGraph | None
    spotted: Phrases
    options: Options

    def __reduce__(self) -> tuple[Any, ...]:
        return Searches, (self.model, self.graph, self.spotted, self.options)

    @cached_property
    def decoder(self) -> Decoder:
        """The decoder of the grammar, the phone loop or the n-gram."""
        if self.options.get("phones"):
            return tasks.phone_decoder(self.model, self.options)
        return tasks.word_decoder(self.model, self.graph, self.options)

    @cached_property
    def spotter(self) -> Spotter:
        """The spotter of the keywords or the wake phrases."""
        options = self.options
        given = options.get("wake_threshold") if "wake" in options else options.get("threshold")
        return Spotter.build(self.model, self.spotted, _or_default(given))

    @cached_property
    def read(self) -> Reader:
        """What makes a result of the decoder's hypothesis."""
        if "keywords" in self.options:
            return lambda hypothesis, _: self.spotter(hypothesis.frames)
        if self.graph is None:
            return partial(transcribe, self.decoder)
        parser = self.graph.parser if isinstance(self.graph, GrammarGraph) else None
        return GrammarReader(
            Rejector(self.decoder, _or_default(self.options.get("threshold"))), parser
        )

    def job(self, adapt: bool, nbest: int, channel: int | None) -> Recognising:
        """What recognises whole recordings."""
        if "wake" in self.options:
            if adapt or nbest:
                raise PhonotrellisError(
                    "--wake hears one sentence at a time; drop --adapt and --nbest"
                )
            return _Streaming(self, channel)
        if "keywords" in self.options:
            return Spotting(self.spotter, channel)
        decoder = self.decoder
        if nbest > 1:
            decoder = replace(decoder, config=decoder.config.for_nbest())
        return Decoding(decoder, self.read, adapt, nbest, channel)

    def listener(self, tape: Tape, first: int, pause: float, awake: Word | None = None) -> Listener:
        """What recognises live audio, from position `first`. It may be `awake` already."""
        if "keywords" in self.options:
            return KeywordListener(self.spotter, tape, first)
        listen = partial(self._sentence_listener, tape, pause)
        if "wake" not in self.options:
            return listen(first)
        return WakeListener(self.spotter, listen, self._vocabulary, tape, first, awake)

    def warm_up(self) -> bool:
        """Load the compiled code, which takes a second that the first utterance must not wait."""
        return self._warm

    @cached_property
    def _warm(self) -> bool:
        tape = Tape(self.model.acoustic.front_end.rate)
        swell = np.random.default_rng(0).normal(size=tape.rate) * np.linspace(0, 1, tape.rate) ** 2
        tape.append(swell.astype(np.float32))
        with one_thread_each():
            listener = self.listener(tape, 0, PAUSE_SECONDS, Word("", 0, 0))
            listener.advance(tape.end)
            listener.finish(tape.end)
        return True

    @cached_property
    def _vocabulary(self) -> set[str]:
        return set(self.decoder.graph.words)

    def _sentence_listener(self, tape: Tape, pause: float, first: int) -> Listener:
        if isinstance(self.read, GrammarReader):
            return CommandListener(self.read, tape, first, pause)
        return SpeechListener(self.decoder, self.read, tape, first, pause)


def _or_default(threshold: float | None) -> float:
    return THRESHOLD if threshold is None else threshold


@dataclass(frozen=True)
class _Streaming(Recognising):
    """Hears each recording as live audio."""

    searches: Searches
    channel: int | None

    @property
    def acoustic(self) -> AcousticModel:
        return self.searches.model.acoustic

    def _results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]:
        return [self._result(each) for each in recordings]

    def _result(self, recording: Recording) -> Result:
        rate, results = self.acoustic.front_end.rate, []
        tape = Tape(rate, round(recording.start * rate))
        listener = self.searches.listener(tape, tape.end, PAUSE_SECONDS)
        try:
            for block in recording.blocks():
                tape.append(block)
                results += listener.advance(tape.end)
                tape.forget(listener.needed)
        except PhonotrellisError as error:
            return recording.result(error=str(error))
        return recording.result(results + listener.finish(tape.end))
