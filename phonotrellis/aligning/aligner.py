"""Aligning one speaker's utterances: strictly, and then forgivingly where the text does not fit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning import anchors
from phonotrellis.aligning.graphs import chains, forgiving
from phonotrellis.audio.features import FRAME_SECONDS
from phonotrellis.audio.normalisation import Cepstra
from phonotrellis.corpora import Utterance
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.search.forward_backward import expected_ends
from phonotrellis.decoder.search.vocabulary import Pronunciations, Weights
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text import tokenise
from phonotrellis.listener import Heard, Listener
from phonotrellis.model import Model
from phonotrellis.pools import POOL_SECONDS, is_varied
from phonotrellis.recordings import Recording
from phonotrellis.results import Result, Word
from phonotrellis.tune import T
from phonotrellis.workers import Workers

_WEIGHTS = Weights(pause=-3.0)
_STRICT_BEAM, _FORGIVING_BEAM = 160.0, 300.0


@dataclass(frozen=True)
class _Part:
    """Up to a minute of one recording, and its words as (typed, normalised)."""

    recording: int
    cepstra: Cepstra
    tokens: list[tuple[str, str]]

    @property
    def words(self) -> list[str]:
        return [word for _, word in self.tokens]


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
        errors: dict[int, str] = {}
        parts = defaultdict(list)
        speaker = recordings[0].utterance.speaker if recordings[0].utterance else ""
        pools = self._pools(recordings, texts, errors, workers)
        for pool in workers.stream(self._align, pools, speaker):
            for number, result in pool:
                parts[number].append(result)
        return [
            recording.result(error=errors[number])
            if number in errors
            else recording.result(parts[number])
            for number, recording in enumerate(recordings)
        ]

    @cached_property
    def _background(self) -> Background:
        return Background.of(self.model.acoustics.final)

    def _pools(
        self,
        recordings: Sequence[Recording],
        texts: Sequence[str],
        errors: dict[int, str],
        workers: Workers,
    ) -> Iterator[list[_Part]]:
        pool: list[_Part] = []
        seconds = 0.0
        for number, (recording, text) in enumerate(zip(recordings, texts, strict=True)):
            try:
                for part in self._parts(number, recording, text, workers):
                    pool.append(part)
                    seconds += len(part.cepstra.frames) * FRAME_SECONDS
                    if seconds > 1.5 * POOL_SECONDS:
                        yield pool
                        pool, seconds = [], 0.0
            except PhonotrellisError as error:
                errors[number] = str(error)
        if pool:
            yield pool

    def _parts(
        self, number: int, recording: Recording, text: str, workers: Workers
    ) -> Iterator[_Part]:
        lexicon = self.model.lexicon
        tokens = tokenise(text, lexicon)
        pieces = _sounding(recording)
        head = list(islice(pieces, 2))
        sayable = [at for at, (_, word) in enumerate(tokens) if word in lexicon]
        if len(head) < 2 or not sayable:
            yield _Part(
                number, head[0] if head else Cepstra.none(self.model.acoustics.front_end), tokens
            )
            yield from (_Part(number, piece, []) for piece in chain(head[1:], pieces))
            return
        words = [tokens[at][1] for at in sayable]
        plan = anchors.stretches(self.model, chain(head, pieces), words, workers)
        bounds = [0, *sayable[1:], len(tokens)]
        again = _sounding(recording)  # Reading twice keeps the memory flat.
        for stretch in plan:
            own = tokens[bounds[stretch.words.start] : bounds[stretch.words.stop]]
            yield _Part(number, anchors.joined(again, stretch.pieces), own)
        next(again, None)  # To the end, where the recording's length is known.

    def _align(self, pool: list[_Part], speaker: str) -> list[tuple[int, Result]]:
        acoustics, lexicon = self.model.acoustics, self.model.lexicon
        graph, starts = chains([part.words for part in pool])
        said = Pronunciations(*lexicon.table(graph.words, acoustics.phones))
        strict = Listener(acoustics, graph, said, _WEIGHTS, beam=_STRICT_BEAM)
        first = [strict.first_pass(part.cepstra, at) for part, at in zip(pool, starts, strict=True)]
        if is_varied(speaker, [" ".join(part.words) for part in pool]):
            adapted = strict.adapt(first)
        else:
            adapted = [strict.adapt([heard])[0] for heard in first]
        heard = [strict.final_pass(each, at) for each, at in zip(adapted, starts, strict=True)]
        crude = [self._background.scores(each.features) for each in heard]
        # An unfamiliar voice or microphone lowers the fit everywhere, and is no reason for doubt.
        gaps = [
            scores - each.scores
            for each, scores in zip(heard, crude, strict=True)
            if len(each.scores)
        ]
        usual = float(np.clip(np.median(np.concatenate(gaps)), -np.inf, 0)) if gaps else 0.0
        listeners = [strict] * len(pool)
        for at, part in enumerate(pool):
            if (
                not len(heard[at].scores)
                or (_doubts(heard[at], crude[at] + -usual) > T("suspect", 2.5)).any()
            ):
                listeners[at] = self._forgiving(part.words)
                heard[at] = listeners[at].final_pass(heard[at])
        paths = [each.lattice.best["state"] for each in heard]
        clips = [each.features[: len(each.scores)] for each in heard]
        ends = expected_ends(paths, acoustics.final, clips, scale=T("ascale", 0.1), beam=15.0)
        return [
            (part.recording, _result(part, listener, each, end, scores - usual, listener is strict))
            for part, listener, each, end, scores in zip(
                pool, listeners, heard, ends, crude, strict=True
            )
        ]

    def _forgiving(self, words: list[str]) -> Listener:
        acoustics = self.model.acoustics
        said = Pronunciations(*self.model.lexicon.table(words, acoustics.phones))
        graph, said = forgiving(len(words), said, len(acoustics.phones))
        return Listener(acoustics, graph, said, _WEIGHTS, beam=_FORGIVING_BEAM, open_ended=True)


def _sounding(recording: Recording) -> Iterator[Cepstra]:
    return (piece for piece in recording.pieces() if len(piece.frames))


def _doubts(heard: Heard, crude: NDArray[np.float32]) -> NDArray[np.float64]:
    """For each word and silence, the nats a frame by which it loses to the crude scores."""
    edges = np.append(0, heard.lattice.spans["end"])
    lost = np.diff(np.append(0, (crude - heard.scores).cumsum(dtype=float))[edges])
    # A brief word may lose by chance, and a long silence must not dilute a word hidden in it.
    return np.asarray(lost / (np.minimum(np.diff(edges), 50) + 10))


def _result(
    part: _Part,
    listener: Listener,
    heard: Heard,
    ends: NDArray[np.float64],
    crude: NDArray[np.float32],
    strict: bool,
) -> Result:
    found: dict[int, Word] = {}
    unexplained: list[tuple[float, float]] = []
    if len(heard.scores):
        doubts, said = _doubts(heard, crude), heard.lattice.spans["word"]
        timings = listener.timings(heard, ends if ends[-1] else None)
        for count, (span, phones, sound) in enumerate(timings):
            at, start, end = count if strict else int(said[span]), phones[0].start, phones[-1].end
            if at < len(part.tokens):
                trust = float(1 / (1 + np.exp(np.clip(doubts[span] - T("doubt", 4.0), -30, 30))))
                found[at] = Word(
                    part.tokens[at][0], start, end, trust, sound, 0.0, phones, trust < 0.5
                )
            elif (
                unexplained
                and said[timings[count - 1][0]] >= len(part.tokens)
                and start < unexplained[-1][1] + 1
            ):
                unexplained[-1] = unexplained[-1][0], end
            else:
                unexplained.append((start, end))
    words = []
    clock = float(part.cepstra.starts[0]) if len(part.cepstra.starts) else 0.0
    for at, (typed, _) in enumerate(part.tokens):
        words.append(found.get(at) or Word(typed, clock, clock, 0.0, doubtful=True))
        clock = words[-1].end
    total = float(heard.scores.sum(dtype=float))
    return replace(Result(tuple(words)), acoustic=total, unexplained=tuple(unexplained))
