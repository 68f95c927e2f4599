"""The recogniser as programs use it."""

import logging
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from phonotrellis.audio.features.pace import nearest
from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
from phonotrellis.corpora import Corpus, find_audio, read_corpus
from phonotrellis.decoder.jit import notice
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.acoustic_model import Frames
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import one_thread_each, workers_for
from phonotrellis.recognition import tasks
from phonotrellis.recognition.batches import run_batch
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.decoding import Decoding
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.recordings import AudioLike, Recording
from phonotrellis.recognition.rejection import THRESHOLD, Verifier
from phonotrellis.recognition.tasks import Options, PathLike
from phonotrellis.results import Result

if TYPE_CHECKING:
    from phonotrellis.decoder.hmm import HMM
    from phonotrellis.explaining import Explanation
    from phonotrellis.recognition.streaming import Stream
    from phonotrellis.training.report import Report

_log = logging.getLogger(__name__)
_MOST_ALTERNATIVES = 1000

notice.announce()


class Recognizer:
    """A trained model, and what it listens for. It never changes, and threads may share it.

    `report` is the training report, if the recogniser came straight from `train`.
    """

    def __init__(
        self, model: Model, options: Options | None = None, report: "Report | None" = None
    ) -> None:
        self._options, self.report = tasks.checked(options or {}), report
        self._model, self._graph, self._keywords = tasks.prepare(model, self._options)

    @classmethod
    def load(cls, path: PathLike | None = None, **options: Unpack[Options]) -> "Recognizer":
        """Open a model file or, with no path, the built-in English model."""
        return cls(Model.load(path), options)

    def using(self, **options: Unpack[Options]) -> "Recognizer":
        """The same sounds, with other words, weights, language model or grammar."""
        given = tasks.checked(options)
        dropped = (*tasks.LANGUAGES, "rule") if given.keys() & set(tasks.LANGUAGES) else ()
        return Recognizer(self._model, self._lasting(*dropped) | given)

    def save(self, path: PathLike) -> None:
        """Write the model, with any dictionary, n-gram and weights given since, but no grammar."""
        self._model.save(path)

    @property
    def lexicon(self) -> Lexicon:
        """The whole dictionary."""
        return self._model.lexicon

    @property
    def language_model(self) -> NgramModel:
        """The n-gram that is used where there is no grammar."""
        return self._model.language

    def info(self) -> dict[str, Any]:
        """The model's settings and sizes."""
        return self._model.describe()

    def pronounce(self, text: str) -> Lexicon:
        """The entries for the words of `text`, guessed where the dictionary lacks them."""
        return self._model.pronounce(normalise(text, self.lexicon))

    def decode(
        self,
        audio: AudioLike,
        rate: int | None = None,
        *,
        channel: int | None = None,
        nbest: int = 0,
        adapt: bool = False,
        jobs: int | None = None,
    ) -> Result:
        """The words in a file, or in samples at `rate`. `adapt` pools a long recording's pieces."""
        recording = Recording(self._model.acoustics, audio, rate, channel)
        with workers_for(jobs) as workers:
            return _only(self._decoding(adapt, nbest).results([recording], workers))

    def decode_files(
        self,
        *paths: PathLike,
        adapt: bool = False,
        nbest: int = 0,
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> Iterator[Result]:
        """A result for each file of some files, folders and manifests, in order.

        A file that cannot be used is logged, and its result has an `error`.
        """
        job = self._decoding(adapt, nbest, channel)
        return _batch(job, find_audio(*paths), adapt, jobs, cluster)

    def align(
        self,
        audio: AudioLike,
        text: str,
        rate: int | None = None,
        *,
        channel: int | None = None,
        jobs: int | None = None,
    ) -> Result:
        """The times of the words of `text`, as it spells them, in a file or samples at `rate`."""
        from phonotrellis.aligning.aligner import Aligning
        from phonotrellis.aligning.corpus import knowing

        recording = Recording(self._model.acoustics, audio, rate, channel)
        with workers_for(jobs) as workers:
            return _only(
                Aligning(knowing(self._model, [text])).results([recording], [text], workers)
            )

    def align_files(
        self,
        *corpora: PathLike,
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> Iterator[Result]:
        """A result for each recording of some corpora, adapted to each speaker."""
        from phonotrellis.aligning.aligner import Aligning
        from phonotrellis.aligning.corpus import by_recording, knowing

        corpus = read_corpus(*corpora)
        job = Aligning(
            knowing(self._model, (each.text or "" for each in corpus.utterances)), channel
        )
        results = _batch(job, corpus, True, jobs, cluster)
        return chain(by_recording(corpus.utterances, results), results)

    def adapt(
        self, *corpora: PathLike, jobs: int | None = None, cluster: str | None = None
    ) -> "Recognizer":
        """A recogniser fitted to some transcribed audio of one speaker or microphone."""
        from phonotrellis.training.adapting import adapt

        with workers_for(jobs, cluster) as workers:
            model, report = adapt(self._model, read_corpus(*corpora), workers)
        return Recognizer(model, self._lasting(), report)

    def stream(self, rate: int, *, pause: float = PAUSE_SECONDS) -> "Stream":
        """Start listening to live samples. An utterance ends after `pause` seconds of quiet."""
        from phonotrellis.recognition.streaming import Stream

        return Stream(self._listener, self._read, rate, pause)

    def explain(
        self,
        audio: AudioLike,
        rate: int | None = None,
        *,
        versus: str | None = None,
        channel: int | None = None,
    ) -> "Explanation":
        """Why the words heard beat `versus`, or else their nearest rival."""
        from phonotrellis.explaining import explain

        recording = Recording(self._model.acoustics, audio, rate, channel)
        with one_thread_each():
            return explain(self._model, self._listener, self._read, recording, versus)

    def hmm(self) -> "HMM":
        """The composed graph as a general HMM, whose observations are `features`."""
        from phonotrellis.explaining.exporting import composed_hmm

        return composed_hmm(self._listener)

    def features(self, audio: AudioLike, rate: int | None = None) -> Frames:
        """The frames that the last pass scores, adapted to the speaker: frames by dimensions."""
        listener, pieces = self._listener, Recording(self._model.acoustics, audio, rate).pieces()
        none = np.zeros((0, self._model.acoustics.projection.matrix.shape[1]), np.float32)
        paced = ((listener.hear(piece).features, len(piece.frames)) for piece in pieces)
        with one_thread_each():
            return np.concatenate([none, *(f[nearest(len(f), count)] for f, count in paced)])

    @cached_property
    def _listener(self) -> Listener:
        beam = self._options.get("beam")
        if self._options.get("phones"):
            return tasks.phone_listener(self._model, beam, self._options.get("word_penalty") or 0.0)
        return tasks.word_listener(self._model, self._graph, beam, self._keywords)

    @cached_property
    def _read(self) -> Callable[[Heard, int], Result]:
        if self._graph is None and not self._keywords:
            return self._listener.result
        threshold = self._options.get("threshold")
        phones = tasks.phone_listener(self._model)
        return Verifier(
            self._listener, phones, THRESHOLD if threshold is None else threshold, self._keywords
        )

    def _lasting(self, *dropped: str) -> Options:
        """The options that are not part of the model by now."""
        spent = {"lexicon", "add_words", "lm", "text", *dropped}
        kept = {name: value for name, value in self._options.items() if name not in spent}
        return cast(Options, kept)

    def _decoding(self, adapt: bool, nbest: int, channel: int | None = None) -> Decoding:
        if not 0 <= nbest <= _MOST_ALTERNATIVES:
            raise PhonotrellisError(f"nbest is {nbest}; it must be from 0 to {_MOST_ALTERNATIVES}")
        listener = self._listener.thorough() if nbest > 1 else self._listener
        return Decoding(listener, self._read, adapt, nbest, channel)


def _only(results: list[Result]) -> Result:
    if results[0].error:
        raise PhonotrellisError(results[0].error)
    return results[0]


def _batch(
    job: Any, corpus: Corpus, pooled: bool, jobs: int | None, cluster: str | None
) -> Iterator[Result]:
    with workers_for(jobs, cluster) as workers:
        yield from run_batch(job, corpus.utterances, workers, pooled=pooled)
    for problem in corpus.problems:
        _log.error("error: %s", problem)
        yield Result(error=problem)
