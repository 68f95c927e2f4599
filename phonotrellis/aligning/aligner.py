"""Aligning one speaker's recordings, a few minutes of them at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from tempfile import SpooledTemporaryFile

from phonotrellis.aligning import anchors
from phonotrellis.aligning.boundaries import refined_ends
from phonotrellis.aligning.fitting import Fitter
from phonotrellis.aligning.words import aligned
from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.lexicon.text.normalising import tokenise
from phonotrellis.model.acoustic_model import Frames
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.speaker_groups import pooled_results
from phonotrellis.results import Result

_SHELF_BYTES = 1 << 24  # Over half an hour of cepstra; more go to a temporary file.


@dataclass(frozen=True)
class _Part:
    """A minute or less of one recording, its start and end, and its (typed, normal) words."""

    cepstra: Cepstra
    span: tuple[float, float]
    tokens: list[tuple[str, str]]

    @property
    def frames(self) -> Frames:
        return self.cepstra.frames


@dataclass(frozen=True)
class Aligning:
    """A model whose dictionary already has what can be guessed of the transcripts' words."""

    model: Model
    channel: int | None = None

    def __call__(self, group: Sequence[Utterance], workers: Workers) -> list[Result]:
        recordings = [Recording(self.model.acoustics, each, None, self.channel) for each in group]
        return self.results(recordings, [each.text or "" for each in group], workers)

    def results(
        self, recordings: Sequence[Recording], texts: Sequence[str], workers: Workers
    ) -> list[Result]:
        """A result for each recording of one speaker, with an error if it cannot be read."""
        parts = (self._parts(*pair, workers) for pair in zip(recordings, texts, strict=True))
        results = pooled_results(
            recordings, parts, lambda pools, speaker: workers.stream(self._align, pools, speaker)
        )
        return list(map(_to_the_sample, results, recordings))

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.model)

    def _parts(self, recording: Recording, text: str, workers: Workers) -> Iterator[_Part]:
        """A short recording whole, or a long one and its text cut at the same places."""
        tokens = tokenise(text, self.model.lexicon)
        pieces = anchors.sounding(recording)
        head = list(islice(pieces, 2))
        if len(head) < 2:
            whole = head[0] if head else Cepstra.none(self.model.acoustics.front_end)
            yield _Part(whole, (recording.start, recording.result().duration), tokens)
            return
        words = [word for _, word in tokens]
        with SpooledTemporaryFile(_SHELF_BYTES) as shelf:
            everything = anchors.shelved(chain(head, pieces), shelf)
            plan = anchors.stretches(self.model, everything, words, workers)
            shelf.seek(0)
            duration = recording.result().duration
            for stretch in plan:
                cepstra = anchors.unshelved(shelf, stretch.pieces)
                span = stretch.start, min(stretch.end, duration)
                yield _Part(cepstra, span, tokens[stretch.words])

    def _align(self, pool: list[_Part], speaker: str) -> list[Result]:
        sentences = [[word for _, word in part.tokens] for part in pool]
        fits = self._fitter.fit([part.cepstra for part in pool], sentences, speaker)
        ends = refined_ends([fit.heard for fit in fits], self.model.acoustics)
        return [
            aligned(fit, own, [typed for typed, _ in part.tokens], part.span)
            for part, fit, own in zip(pool, fits, ends, strict=True)
        ]


def _to_the_sample(result: Result, recording: Recording) -> Result:
    """Give a file its own length, which resampling rounds, so that tiers cover it exactly."""
    if result.error or not recording.utterance or not os.path.isfile(recording.utterance.path):
        return result
    seconds = audio_info(recording.utterance.path).seconds
    if abs(seconds - result.duration) > 1e-3:  # Only a part of it, or its header is an estimate.
        return result
    return Result.join([result], duration=seconds, path=result.path, name=result.name)
