"""Aligning one speaker's recordings, a few minutes of them at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np

from phonotrellis.aligning import anchors
from phonotrellis.aligning.boundaries import refined_ends
from phonotrellis.aligning.corpus import Prepared
from phonotrellis.aligning.fitting import Fitter
from phonotrellis.aligning.words import aligned
from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.lexicon.text.transcripts import Token
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.spilling import Room, Spilled
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.speaker_groups import grouped_results
from phonotrellis.results import Result

_SHELF_BYTES = 1 << 24  # For frames, of which more go to a temporary file.


@dataclass(frozen=True)
class _Part:
    """A minute or less of one recording, its start and end, and its tokens as typed."""

    frames: Frames
    span: tuple[float, float]
    tokens: list[tuple[str, Token]]

    @property
    def seconds(self) -> float:
        return self.frames.seconds


@dataclass(frozen=True)
class Aligning:
    """Aligns the transcripts that a model has been `prepared` for."""

    prepared: Prepared
    channel: int | None = None

    @property
    def model(self) -> Model:
        return self.prepared.model

    def __call__(self, group: Sequence[Utterance], workers: Workers) -> list[Result]:
        recordings = [Recording(self.model.acoustic, each, None, self.channel) for each in group]
        return self.results(recordings, [each.text or "" for each in group], workers)

    def results(
        self, recordings: Sequence[Recording], texts: Sequence[str], workers: Workers
    ) -> list[Result]:
        """A result for each recording of one speaker, with an error if it cannot be read."""
        parts = (self._parts(*pair, workers) for pair in zip(recordings, texts, strict=True))
        results = grouped_results(
            recordings, parts, lambda groups, speaker: workers.stream(self._align, groups, speaker)
        )
        return list(map(_to_the_sample, results, recordings))

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.model)

    def _parts(self, recording: Recording, text: str, workers: Workers) -> Iterator[_Part]:
        """A short recording whole, or a long one and its text cut at the same places."""
        tokens = self.prepared.typed(text)
        pieces = anchors.sounding(recording)
        head = list(islice(pieces, 2))
        if len(head) < 2:
            whole = head[0] if head else self.model.acoustic.front_end.frames(np.zeros(0, "f4"))
            yield _Part(whole, (recording.start, recording.result().duration), tokens)
            return
        words = [token for _, token in tokens]
        shelf = Spilled(Room(_SHELF_BYTES), 1)
        shelf.places = [shelf.store(piece) for piece in chain(head, pieces)]
        duration, shelved = recording.result().duration, iter(shelf)
        for stretch in anchors.stretches(self.model, shelf, words, workers):
            frames = Frames.joined(list(islice(shelved, stretch.pieces)))
            yield _Part(frames, (stretch.start, min(stretch.end, duration)), tokens[stretch.words])

    def _align(self, group: list[_Part], speaker: str) -> list[Result]:
        sentences = [[token for _, token in part.tokens] for part in group]
        fits = self._fitter.fit([part.frames for part in group], sentences, speaker)
        ends = refined_ends([fit.hypothesis for fit in fits], self.model.acoustic)
        return [
            aligned(fit, own, part.tokens, part.span)
            for part, fit, own in zip(group, fits, ends, strict=True)
        ]


def _to_the_sample(result: Result, recording: Recording) -> Result:
    """Give a file its own length, which resampling rounds, so that tiers cover it exactly."""
    if result.error or not recording.utterance or not os.path.isfile(recording.utterance.path):
        return result
    seconds = audio_info(recording.utterance.path).seconds
    if abs(seconds - result.duration) > 1e-3:  # Only a part of it, or its header is an estimate.
        return result
    return replace(result, duration=seconds, words=Result.join([result], duration=seconds).words)
