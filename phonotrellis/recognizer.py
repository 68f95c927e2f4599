"""The recogniser as programs use it."""

import logging
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
from phonotrellis.corpora import Corpus, find_audio, read_corpus
from phonotrellis.corpora.reading import TierNames
from phonotrellis.decoder.jit import notice
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.acoustic_model import Features
from phonotrellis.model.built_in import english
from phonotrellis.model.speech_model import Model
from phonotrellis.outputs.guard import check_destination
from phonotrellis.outputs.recordings import join_recordings
from phonotrellis.parallel.choosing import workers_for
from phonotrellis.parallel.workers import one_thread_each
from phonotrellis.recognition import passes, tasks
from phonotrellis.recognition.batches import Job, as_corpus, run_batch
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.decoding import Recognising
from phonotrellis.recognition.recordings import AudioLike, Recording
from phonotrellis.recognition.searches import Searches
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
    """A trained model, and what it listens for.

    It never changes, threads may share it, and it pickles.

    `report` is the training report, if the recogniser came straight from `train`.
    """

    def __init__(
        self, model: Model, options: Options | None = None, report: "Report | None" = None
    ) -> None:
        self._options, self.report = tasks.checked(options or {}), report
        self._searches = Searches(*tasks.prepare(model, self._options), self._options)
        self._model = self._searches.model

    @classmethod
    def load(
        cls,
        path: PathLike | None = None,
        *,
        features: PathLike | None = None,
        **options: Unpack[Options],
    ) -> "Recognizer":
        """Open a model.

        Args:
            path: A model file. By default, the built-in English model.
            features: Which built-in model: "whisper-base", a folder that holds that encoder, or
                "mfcc". By default the encoder's, unless it cannot be downloaded.
            options: What to listen for, and how. See `Options`.
        """
        given = tasks.checked(options)  # Before any download.
        model = english(features) if path is None else Model.load(path)
        name = model.acoustic.front_end.name
        if path is not None and features is not None and os.fspath(features) != name:
            raise PhonotrellisError(f"{path}: its features are {name}; leave out --features")
        return cls(model, given)

    def using(self, **options: Unpack[Options]) -> "Recognizer":
        """The same acoustic model, with other words, weights, language model or grammar.

        Args:
            options: See `Options`. Those not given stay as they are. `wake=None` drops the
                wake phrases.
        """
        given = tasks.checked(options)
        dropped: tuple[str, ...] = (
            (*tasks.LANGUAGES, "rule") if given.keys() & set(tasks.LANGUAGES) else ()
        )
        if not tasks.uses_ngram(given):
            dropped += ("open_vocabulary",)
        if "keywords" in given or "wake" in options:
            dropped += ("wake",)
        if "wake" in given:
            dropped += ("keywords",)
        return Recognizer(self._model, self._lasting(*dropped) | given)

    def save(self, path: PathLike) -> None:
        """Write the model, with any dictionary, n-gram and weights given since, but no grammar.

        Args:
            path: The file to write.
        """
        check_destination(path, "model")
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
        """The model's settings and sizes, and the decoder's passes."""
        spells = tasks.is_open(self._model, self._options)
        config = tasks.configured(self._options, self._model.lm_weight, spells=spells)
        rough = config.adaptation_passes if self._model.acoustic.fmllr_prior else ()
        passes = [{"pass": "adaptation", **each._asdict()} for each in rough]
        passes.append({"pass": "final", **config.final_pass._asdict()})
        return self._model.describe() | {"preset": config.name, "passes": passes}

    def pronounce(self, text: str) -> Lexicon:
        """The entries for some words, guessed where the dictionary lacks them.

        Args:
            text: The words.
        """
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
        """The words in one recording.

        Args:
            audio: A path, an open binary file, or samples: an array, or 16-bit bytes.
            rate: The sample rate of samples, in hertz.
            channel: The one channel to use, from 1.
            nbest: How many of the best transcripts to list.
            adapt: Whether a long recording's pieces are adapted to together, as one speaker's.
            jobs: The number of threads. By default, one for each core.
        """
        recording = Recording(self._model.acoustic, audio, rate, channel)
        with workers_for(jobs) as workers:
            return _only(self._decoding(adapt, nbest).results([recording], workers))

    def decode_files(
        self,
        *paths: PathLike | Iterable[PathLike] | Corpus,
        tier: TierNames = None,
        adapt: bool = False,
        nbest: int = 0,
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> Iterator[Result]:
        """A result for each file of some files, folders and manifests, in order.

        A file that cannot be used is logged, and its result has an `error`.

        Args:
            paths: Files, folders and manifests, a list of them, or one `Corpus`.
            tier: The TextGrid or ELAN tiers to use: names, or patterns.
            adapt: Whether each speaker's files are adapted to together.
            nbest: How many of the best transcripts to list.
            channel: The one channel to use, from 1.
            jobs: The number of threads. By default, one for each core.
            cluster: The address of a Dask scheduler whose workers do the work.
        """
        job = self._decoding(adapt, nbest, channel)
        corpus = as_corpus(find_audio, paths, tier, channel)
        results = _batch(job, corpus, adapt, jobs, cluster)
        return join_recordings(corpus.utterances, results) if tier else results

    def align(
        self,
        audio: AudioLike,
        text: str,
        rate: int | None = None,
        *,
        channel: int | None = None,
        jobs: int | None = None,
    ) -> Result:
        """The times of the words and phones of a known text.

        Args:
            audio: A path, an open binary file, or samples: an array, or 16-bit bytes.
            text: The transcript. Its words come back as it spells them.
            rate: The sample rate of samples, in hertz.
            channel: The one channel to use, from 1.
            jobs: The number of threads. By default, one for each core.
        """
        from phonotrellis.aligning.aligner import Aligning
        from phonotrellis.aligning.corpus import knowing

        recording = Recording(self._model.acoustic, audio, rate, channel)
        with workers_for(jobs) as workers:
            return _only(
                Aligning(knowing(self._model, [text])).results([recording], [text], workers)
            )

    def align_files(
        self,
        *corpora: PathLike | Corpus,
        tier: TierNames = None,
        channel: int | None = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> Iterator[Result]:
        """An alignment for each recording of some corpora, adapted to each speaker.

        Args:
            corpora: Folders and manifests of transcribed audio, or one `Corpus`.
            tier: The TextGrid or ELAN tiers to use: names, or patterns.
            channel: The one channel to use, from 1.
            jobs: The number of threads. By default, one for each core.
            cluster: The address of a Dask scheduler whose workers do the work.
        """
        from phonotrellis.aligning.aligner import Aligning
        from phonotrellis.aligning.corpus import by_recording, knowing

        corpus = as_corpus(read_corpus, corpora, tier, channel)
        job = Aligning(
            knowing(self._model, (each.text or "" for each in corpus.utterances)), channel
        )
        return by_recording(corpus.utterances, _batch(job, corpus, True, jobs, cluster))

    def adapt(
        self,
        *corpora: PathLike | Corpus,
        tier: TierNames = None,
        jobs: int | None = None,
        cluster: str | None = None,
    ) -> "Recognizer":
        """A recogniser fitted to one speaker or microphone.

        Args:
            corpora: Folders and manifests of transcribed audio, or one `Corpus`.
            tier: The TextGrid or ELAN tiers to use: names, or patterns.
            jobs: The number of threads. By default, one for each core.
            cluster: The address of a Dask scheduler whose workers do the work.
        """
        from phonotrellis.training.adapting import adapt

        with workers_for(jobs, cluster) as workers:
            model, report = adapt(self._model, as_corpus(read_corpus, corpora, tier), workers)
        return Recognizer(model, self._lasting(), report)

    def stream(self, rate: int, *, pause: float = PAUSE_SECONDS, keep: bool = True) -> "Stream":
        """Start listening to live audio.

        Args:
            rate: The sample rate of samples, in hertz.
            pause: The seconds of quiet that end an utterance. Where a grammar may go on, twice
                that is needed, and where it must, three times.
            keep: Whether `finish` repeats the results already given. If not, memory stays flat.
        """
        from phonotrellis.recognition.streaming import Stream

        return Stream(self, rate, pause, keep)

    def explain(
        self,
        audio: AudioLike,
        rate: int | None = None,
        *,
        versus: str | None = None,
        channel: int | None = None,
    ) -> "Explanation":
        """Why the words that were recognised beat some others.

        Args:
            audio: A path, an open binary file, or samples: an array, or 16-bit bytes.
            rate: The sample rate of samples, in hertz.
            versus: The competing sentence. By default, the nearest that the search finds.
            channel: The one channel to use, from 1.
        """
        from phonotrellis.explaining import explain

        recording = Recording(self._model.acoustic, audio, rate, channel)
        with one_thread_each():
            return explain(self._searches, recording, versus)

    def hmm(self) -> "HMM":
        """The composed graph as a general HMM, whose observations are `features`."""
        from phonotrellis.explaining.exporting import composed_hmm

        return composed_hmm(self._decoder)

    def features(self, audio: AudioLike, rate: int | None = None) -> Features:
        """The features that the last pass scores, adapted to the speaker: frames by dimensions.

        Args:
            audio: A path, an open binary file, or samples: an array, or 16-bit bytes.
            rate: The sample rate of samples, in hertz.
        """
        decoder, pieces = self._decoder, Recording(self._model.acoustic, audio, rate).pieces()
        none = np.zeros((0, self._model.acoustic.projection.matrix.shape[1]), np.float32)
        with one_thread_each():
            return np.concatenate([none, *(passes.decode(decoder, p).features for p in pieces)])

    @property
    def _decoder(self) -> Decoder:
        return self._searches.decoder

    def _lasting(self, *dropped: str) -> Options:
        """The options that are not part of the model by now."""
        spent = {"lexicon", "add_words", "lm", "text", *dropped}
        kept = {name: value for name, value in self._options.items() if name not in spent}
        return cast(Options, kept)

    def _decoding(self, adapt: bool, nbest: int, channel: int | None = None) -> Recognising:
        if not 0 <= nbest <= _MOST_ALTERNATIVES:
            raise PhonotrellisError(f"nbest is {nbest}; it must be from 0 to {_MOST_ALTERNATIVES}")
        return self._searches.job(adapt, nbest, channel)


def _only(results: list[Result]) -> Result:
    if results[0].error:
        raise PhonotrellisError(results[0].error)
    return results[0]


def _batch(
    job: Job, corpus: Corpus, by_speakers: bool, jobs: int | None, cluster: str | None
) -> Iterator[Result]:
    with workers_for(jobs, cluster) as workers:
        yield from run_batch(job, corpus.utterances, workers, by_speakers=by_speakers)
    for problem in corpus.problems:
        _log.error("error: %s", problem)
        yield Result(error=problem)
