"""Rejection (utterance verification): whether a grammar's best sentence is what was said.

A logistic regression judges how far its path falls short of the background model: on average, in
its weakest word, and in its worst stretch, which may be some of the speaker's speech left out. A
filler passes over quieter voices. Sukkar and Lee, "Vocabulary independent discriminative utterance
verification for nonkeyword rejection in subword based speech recognition", 1996.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.search.lattice import lengths
from phonotrellis.recognition.background import Losses, filler_gmms
from phonotrellis.recognition.confidence import sigmoid
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.transcribing import transcribe
from phonotrellis.results import Nearest, Result

THRESHOLD = 0.5
_DECIBELS_A_UNIT = 0.79  # Of the first cepstrum, which is the mean log energy of the mel bands.
_SYLLABLE_SECONDS = 0.2
# The filler's handicap, from so many decibels below the speaker's level to so many.
_HANDICAPS = (-18.0, -6.0), (0.15, 0.4)
_SPEECH_LOSS = 0.4  # A frame is speech if silence loses this share of the contrast on it.
_FOREGROUND, _PROMINENCE = -13.0, 12.0  # Decibels from the speaker's level, and from the noise's.
_WORD_SECONDS = 0.4
# A frame's loss counts where it is prominent and above the first of these decibels, or is below the
# second, and so too quiet to hide a word. It counts in full at the third beyond them.
_AUDIBLE, _INAUDIBLE, _RAMP = -18.0, -28.0, 10.0
_LARGE_LOSS = 36.0  # Nats a frame.
_PHONES = 4, 20  # In a word alone, and in a sentence. Each has its own weights.
_PAUSE_SECONDS = 0.55  # Between the loud parts of two sentences.
_LEAST_STRAY_SECONDS = 0.07
_WIDEST = 20  # Times the beam.
# From scripts/fit_rejection.py: one for each term of `Rejector.evidence`, on cepstra and on an
# encoder.
_WEIGHTS = {
    False: (-6.02, -2.49, 0.26, 1.81, -2.32, 3.01, -79.06, -13.53, -6.4, 4.43, -10.96, 0.78),
    True: (-2.49, -1.28, -0.17, 2.59, -1.79, 1.19, -5.98, -4.35, -6.03, -1.96, 18.54, -0.416),
}


@dataclass(frozen=True)
class Stretch:
    """Some frames, their adapted features, and their losses against the background model."""

    hypothesis: Hypothesis
    losses: Losses
    silence_states: int

    def __getitem__(self, span: slice) -> "Stretch":
        old = self.hypothesis
        new = Hypothesis(old.frames[span], old.features[span], mean_shifts=old.mean_shifts)
        return Stretch(new, self.losses[span], self.silence_states)

    @cached_property
    def silence(self) -> NDArray[np.float32]:
        """Each frame's loss if it is taken for silence."""
        return np.asarray(self.losses.table[:, : self.silence_states].min(axis=1))

    @cached_property
    def speech(self) -> NDArray[np.bool_]:
        """Which frames are anyone's speech."""
        return self.silence > _SPEECH_LOSS * self.losses.contrast

    @cached_property
    def decibels(self) -> NDArray[np.floating]:
        """Each frame's loudness, relative to the loudest speech."""
        loudness = self.hypothesis.frames.values[:, 0] * _DECIBELS_A_UNIT
        spoken = np.sort(loudness[self.speech] if self.speech.any() else loudness)
        return np.asarray(loudness - spoken[-round(0.1 / self.hypothesis.frames.step) :][0])

    @cached_property
    def noise(self) -> float:
        """The loudness of the background."""
        return float(np.sort(self.decibels)[len(self.decibels) // 10])

    @cached_property
    def foreground(self) -> NDArray[np.bool_]:
        """Which frames are speech about as loud as the loudest, and clear of the noise."""
        return self.speech & (self.decibels > max(_FOREGROUND, self.noise + _PROMINENCE))

    @property
    def reliability(self) -> NDArray[np.floating]:
        """From 0 to 1. A word that noise has masked fits badly, and may still be right."""
        above = self.decibels - max(_AUDIBLE, self.noise + _PROMINENCE)
        return np.asarray((np.maximum(above, _INAUDIBLE - self.decibels) / _RAMP).clip(0, 1))

    @property
    def handicap(self) -> NDArray[np.floating]:
        """The filler's. A consonant is quiet, so each frame counts as its syllable does."""
        reach = round(_SYLLABLE_SECONDS / 2 / self.hypothesis.frames.step)
        around = sliding_window_view(np.pad(self.decibels, reach, "edge"), 2 * reach + 1)
        return np.asarray(np.interp(around.max(axis=1), *_HANDICAPS))

    def halves(self) -> list["Stretch"]:
        """What lies before and after the longest pause in the foreground, if there is a pause."""
        loud = np.flatnonzero(self.foreground)
        gaps = np.diff(self.hypothesis.frames.starts[loud])
        if gaps.max(initial=0) < _PAUSE_SECONDS:
            return []
        middle = (loud[gaps.argmax()] + loud[gaps.argmax() + 1] + 1) // 2
        return [self[:middle], self[middle:]]


def with_filler(decoder: Decoder, adapted: bool) -> Decoder:
    """The decoder for `Losses.with_filler`, with its `adapted` GMMs or the others as its only."""
    acoustic = decoder.acoustic
    gmms = acoustic.final_gmms if adapted else acoustic.gmms
    gmms = filler_gmms(gmms, acoustic.tying.states_per_phone)
    return replace(decoder, acoustic=replace(acoustic, gmms=gmms, adapted_gmms=None))


@dataclass(frozen=True)
class Rejector:
    """Finds the sentences of a decoder's grammar whose match reaches a `threshold`."""

    decoder: Decoder
    threshold: float

    def __call__(self, hypothesis: Hypothesis, nbest: int) -> list[Result]:
        """A result for each sentence in a recording, or else one with no words."""
        if not len(hypothesis.features):
            return [Result()]
        return self._sentences(self.stretch(hypothesis), nbest)

    def stretch(self, hypothesis: Hypothesis) -> Stretch:
        """Score a whole recording against the background model."""
        acoustic = self.decoder.acoustic
        losses = Losses.of(acoustic.final_gmms, hypothesis.features)
        return Stretch(hypothesis, losses, acoustic.tying.states_per_phone)

    def search(self, stretch: Stretch, nbest: int = 0) -> Hypothesis:
        """The final pass, with the filler."""
        decoder, plain = with_filler(self.decoder, adapted=True), stretch.hypothesis
        if nbest > 1:
            decoder = replace(decoder, config=decoder.config.for_nbest())
        features, shifts = stretch.losses.with_filler(plain.features, stretch.handicap), None
        if plain.mean_shifts is not None:
            extra = features.shape[1] - plain.features.shape[1]
            shifts = np.pad(plain.mean_shifts, [(0, 0), (0, extra)])
        filled = Hypothesis(plain.frames, features, mean_shifts=shifts)
        found = decoder.final_pass(filled)
        if not len(found.lattice.links):  # Nothing fits, and yet something came nearest.
            final = decoder.config.final_pass
            config = replace(decoder.config, final_pass=final._replace(beam=_WIDEST * final.beam))
            found = replace(decoder, config=config).final_pass(filled)
        return replace(plain, lattice=found.lattice, scores=found.scores)

    def evidence(self, stretch: Stretch, found: Hypothesis) -> NDArray[np.float64]:
        """What a path with some words is judged by."""
        tying, losses, step = self.decoder.acoustic.tying, stretch.losses, found.frames.step
        broad = self._any_speech.scores(found.features)
        lost = (np.maximum(losses.best, broad) - found.scores).clip(0)
        spoken = tying.is_speech(found.path)
        left_out = stretch.silence * (stretch.decibels > _AUDIBLE)
        weighted = np.where(spoken, lost, left_out) * stretch.reliability
        width = round(_WORD_SECONDS / step)
        worst = np.convolve(weighted, np.ones(width) / width).max()
        # Each state counts once, or a long vowel would hide a consonant that was never said.
        visits = lengths(found.lattice.best["end"])
        shares = spoken / visits.repeat(visits)
        mean = np.average(lost, weights=shares)
        contrast = np.log(np.average(losses.contrast, weights=shares))
        stray = np.log1p(self._stray(stretch, found) / _LEAST_STRAY_SECONDS)
        # A word that fills its recording has often lost its ends.
        word = np.array([1.0, np.sqrt(mean), np.sqrt(worst), contrast, stray, spoken.mean()])
        weakest = found.span_sums(shares * lost / losses.contrast)
        weakest /= found.span_sums(shares) + tying.states_per_phone  # Lest "a" be the weakest.
        # A sentence's mean rises with the noise, so it tells little until it is large.
        sentence = np.array(
            [(mean / _LARGE_LOSS) ** 2, worst / _LARGE_LOSS, weakest.max(), contrast, 1.0]
        )
        states = found.lattice.best["state"]
        phones = np.count_nonzero(tying.ends_phone[states] & tying.is_speech(states))
        length = np.interp(np.log(phones), np.log(_PHONES), (0, 1))
        size = np.log(len(tying.monophone_state))  # The more states, the better the best one fits.
        return np.hstack([(1 - length) * word, length * sentence, size])

    @cached_property
    def _any_speech(self) -> Background:
        """A model of a few words has no state for other sounds, so a broad Gaussian stands in."""
        return self.decoder.background.merged(self.decoder.acoustic.tying.states_per_phone)

    def _stray(self, stretch: Stretch, found: Hypothesis) -> float:
        """The seconds of the speaker's speech that a path takes for silence."""
        silent = ~self.decoder.acoustic.tying.is_speech(found.path)
        return float((stretch.foreground & silent).sum() * found.frames.step)

    def _sentences(self, stretch: Stretch, nbest: int) -> list[Result]:
        """What is not one sentence is cut at its longest pause, and each half tried in turn."""
        found = self.search(stretch, nbest)
        whole = transcribe(self.decoder, found, nbest)
        if not self.threshold:
            return [whole]
        whole = self._judged(whole, self.evidence(stretch, found)) if whole.words else Result()
        if whole.words and self._stray(stretch, found) < _LEAST_STRAY_SECONDS:
            return [whole]
        parts = [part for half in stretch.halves() for part in self._sentences(half, nbest)]
        return parts if sum(len(part.words) for part in parts) > len(whole.words) else [whole]

    def _judged(self, result: Result, evidence: NDArray[np.float64]) -> Result:
        weights = _WEIGHTS[self.decoder.acoustic.projection.from_encoder]
        match = float(sigmoid(evidence @ weights))
        if match < self.threshold:
            return Result(nearest=Nearest(result.text, match))
        words = (replace(word, confidence=min(word.confidence, match)) for word in result.words)
        return replace(result, words=tuple(words))
