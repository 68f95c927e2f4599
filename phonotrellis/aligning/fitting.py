"""Paths through known text: strict at first, and forgiving where the sound disagrees."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.graphs import (
    NOISY,
    SHARED,
    STRAY,
    STRAY_PHONE,
    Sentence,
    Transcripts,
    chains,
    forgiving,
)
from phonotrellis.aligning.pronouncing import with_noise
from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.tying import Tying
from phonotrellis.decoder.search.beam_search import Pruning
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lexical_tree import Weights
from phonotrellis.lexicon.text.transcripts import Token, has_noise, may_be_noise, spoken_words
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.config import DecoderConfig
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.passes import adapt_features
from phonotrellis.recognition.speaker_groups import adaptable

_WEIGHTS = Weights(pause=-3.0)
_ENCODER_SCALE = 0.35  # Brings an encoder's log-likelihoods to the scale of the costs here.
_ROUGH = Pruning(beam=120.0, max_active=400)  # Adapting can bear a few wrong frames.
_STRICT = Pruning(beam=300.0, max_active=40_000, word_end_beam=0.8)
_FORGIVING = _ROUGH._replace(beam=200.0)
_FORGIVING_NOISE = _FORGIVING._replace(max_active=2000)  # A noise's loop would crowd words out.
_ALLOWANCE = 3.0  # Nats a frame that a right path may lose to the background for a while.
# Nats lost beyond that, in one run of frames, before a second search may skip words, and before it
# may also stray from them, which takes far longer.
_MAY_SKIP, _MAY_STRAY = 75.0, 140.0
_LOUD_SILENCE = 15.0  # Nats a frame.
_NOISE_PHONE = 25.0  # Nats for each phone that a tag is heard as. 10 to 25 serve alike.
_SLOWEST_PHONE = 0.25  # Seconds, as the mean over a word.


@dataclass(frozen=True)
class Fit:
    """A path whose words are positions in the sentence, `PAUSE`, `STRAY` or `NOISY`, if any.

    `losses` are the nats by which each frame fits worse than usual. `forced` words have been laid
    over speech that sounds like something else.
    """

    decoder: Decoder
    hypothesis: Hypothesis
    losses: NDArray[np.float32]
    forced: Collection[int] = ()


class Fitter:
    """Finds the paths of one speaker's sentences. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._acoustic = model.acoustic
        self._lexicon = with_noise(model.lexicon, model.acoustic.phones[1:])
        self._background = Background.of(model.acoustic.final_gmms)
        self._scale = _ENCODER_SCALE if model.acoustic.projection.from_encoder else 1.0
        self._strictly, self._forgivingly, self._noisily = (
            DecoderConfig("alignment", (_ROUGH,), each._replace(acoustic_scale=self._scale))
            for each in (_STRICT, _FORGIVING, _FORGIVING_NOISE)
        )

    def fit(
        self, group: Sequence[Frames], sentences: Sequence[Sequence[Token]], speaker: str
    ) -> list[Fit]:
        """Adapt to the group, and follow each sentence through its recording."""
        sayable = [self._sayable(words) for words in sentences]
        transcripts = chains(sayable, _NOISE_PHONE)
        decoder, starts = self._decoder(transcripts, self._strictly), transcripts.starts.tolist()
        first = [decoder.first_pass(*each) for each in zip(group, starts, strict=True)]
        parts = adaptable(first, speaker, (" ".join(spoken_words(each)) for each in sentences))
        adapted = [
            hypothesis for part in parts for hypothesis in adapt_features(self._acoustic, part)
        ]
        paths = [
            _by_position(decoder.final_pass(hypothesis, start), transcripts, words)
            for hypothesis, start, words in zip(adapted, starts, sayable, strict=True)
        ]
        crude = [self._background.scores(hypothesis.features) for hypothesis in paths]
        usual = _usual_gap(paths, crude)
        return [
            self._reconsider(decoder, hypothesis, scores - usual, words)
            for hypothesis, scores, words in zip(paths, crude, sayable, strict=True)
        ]

    def _reconsider(
        self,
        decoder: Decoder,
        hypothesis: Hypothesis,
        expected: NDArray[np.float32],
        words: Sentence,
    ) -> Fit:
        """Keep a strict path, unless it falls well short of the `expected` scores somewhere."""
        if not len(expected):
            return Fit(decoder, hypothesis, expected)
        losses = self._scale * (expected[: len(hypothesis.scores)] - hypothesis.scores)
        losses[_noisy_frames(hypothesis)] = 0
        worst = _worst_run(hypothesis, losses, self._acoustic.tying) if len(losses) else np.inf
        if worst > _MAY_SKIP:
            noisy = int((hypothesis.lattice.spans["word"] == NOISY).sum())
            other = self._forgive(hypothesis, words, straying=worst > _MAY_STRAY or noisy > 0)
            if self._merit(other) > self._merit(hypothesis) - noisy * (STRAY_PHONE - _NOISE_PHONE):
                other, forced = self._force_skipped(other, words)
                return Fit(decoder, other, self._scale * (expected - other.scores), forced)
        return Fit(decoder, hypothesis, losses)

    def _merit(self, hypothesis: Hypothesis) -> float:
        """A path's score, less a cost for calling loud frames silence, which also takes noise."""
        quiet = ~self._acoustic.tying.is_speech(hypothesis.path)
        return hypothesis.lattice.score - _LOUD_SILENCE * int(
            (quiet & hypothesis.frames.speech).sum()
        )

    def _sayable(self, tokens: Sequence[Token]) -> Sentence:
        return {
            at: token
            for at, token in enumerate(tokens)
            if not isinstance(token, str) or token in self._lexicon
        }

    def _decoder(
        self, transcripts: Transcripts, config: DecoderConfig, *, open_ended: bool = False
    ) -> Decoder:
        graph, said = transcripts.graph, transcripts.said(self._lexicon, self._acoustic.phones)
        return Decoder.build(self._acoustic, graph, said, _WEIGHTS, config, open_ended=open_ended)

    def _forgive(self, hypothesis: Hypothesis, words: Sentence, *, straying: bool) -> Hypothesis:
        """The best path that may skip words, and perhaps stray from the text between them."""
        transcripts = forgiving(words, straying=straying)
        config = self._noisily if any(map(has_noise, words.values())) else self._forgivingly
        # With no strict path to fall back on, one that stops in the middle of a word will do.
        decoder = self._decoder(transcripts, config, open_ended=not len(hypothesis.scores))
        return _by_position(decoder.final_pass(hypothesis), transcripts, words)

    def _force_skipped(
        self, hypothesis: Hypothesis, words: Sentence
    ) -> tuple[Hypothesis, set[int]]:
        """Lay skipped words over any stray speech in their place: they were probably said oddly."""
        spans = hypothesis.lattice.spans
        said, edges = spans["word"], np.append(0, spans["end"])
        places, forced = np.r_[-1, said, max(words, default=0) + 1], set[int]()
        for before, after in pairwise([-1, *np.flatnonzero(said >= 0).tolist(), len(said)]):
            between = range(places[before + 1] + 1, places[after + 1])
            skipped = {at: words[at] for at in between if at in words}
            if any(map(may_be_noise, skipped.values())):
                continue  # That speech is the noise's.
            gap = slice(before + 1, after)
            stray = np.diff(edges)[gap] @ (said[gap] == STRAY)
            phones = sum(
                len(self._lexicon[word][0].phones) for word in spoken_words(skipped.values())
            )
            if phones and 0 < stray * hypothesis.frames.step <= _SLOWEST_PHONE * (phones + 1):
                patched = self._patch(hypothesis, edges[before + 1], edges[after], skipped)
                if patched:
                    hypothesis = patched
                    forced.update(skipped)
        return hypothesis, forced

    def _patch(
        self, hypothesis: Hypothesis, first: int, end: int, words: Sentence
    ) -> Hypothesis | None:
        """The path with `words` in place of all between two frames, if there is room for them."""
        transcripts = chains([words], _NOISE_PHONE)
        decoder = self._decoder(transcripts, self._strictly)
        patch = decoder.final_pass(Hypothesis(hypothesis.frames, hypothesis.features[first:end]))
        if not len(patch.scores):
            return None
        old, new = hypothesis.lattice.best, _by_position(patch, transcripts, words).lattice.best
        new["end"] += first
        links = np.concatenate([old[old["end"] <= first], new, old[old["end"] > end]])
        scores = np.concatenate([hypothesis.scores[:first], patch.scores, hypothesis.scores[end:]])
        return replace(hypothesis, scores=scores).following(links)


def _usual_gap(paths: Sequence[Hypothesis], crude: Sequence[NDArray[np.float32]]) -> float:
    """How the background usually scores beside the paths, in nats a frame.

    An unfamiliar voice or microphone narrows the paths' lead everywhere, and is no reason for
    doubt. But no lead at all may mean that the whole text is wrong.
    """
    gaps = [
        s - hypothesis.scores
        for hypothesis, s in zip(paths, crude, strict=True)
        if len(hypothesis.scores)
    ]
    return min(float(np.median(np.concatenate(gaps))), 0.0) if gaps else 0.0


def _worst_run(hypothesis: Hypothesis, losses: NDArray[np.float32], tying: Tying) -> float:
    """The most that any run of frames loses beyond its allowance, leaving out faint noises."""
    counted = hypothesis.frames.speech | tying.is_speech(hypothesis.lattice.states)
    total = np.cumsum(losses * counted - _ALLOWANCE, dtype=float)
    return float((total - np.minimum.accumulate(np.minimum(total, 0))).max())


def _noisy_frames(hypothesis: Hypothesis) -> NDArray[np.bool_]:
    spans = hypothesis.lattice.spans
    return np.repeat(spans["word"] == NOISY, np.diff(spans["end"], prepend=0))


def _by_position(hypothesis: Hypothesis, transcripts: Transcripts, words: Sentence) -> Hypothesis:
    """A path with its words renumbered as their positions. Shared words are never skipped."""
    links = hypothesis.lattice.best.copy()
    links["word"] = transcripts.positions(links["word"])
    if (shared := (links["flags"] & CLOSES > 0) & (links["word"] == SHARED)).any():
        links["word"][shared] = [at for at, token in words.items() if isinstance(token, str)]
    return hypothesis.following(links)
