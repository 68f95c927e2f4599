"""Leaving out the utterances that would teach the model wrongly, each with its reason."""

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE
from phonotrellis.lexicon.text.transcripts import has_noise
from phonotrellis.training.material import Material, label

_WEAKEST = 5
_LEAST_TO_COMPARE = 10
# The least and the most for the bar, in nats a frame beyond the usual; it rises in a varied corpus.
# Another recording's transcript loses 4 to 10 on cepstra, and 10 to 80 on an encoder.
_MISFIT = {False: (2.5, 5.0), True: (5.0, 25.0)}
_MOSTLY_NOISE = 0.5  # Of a transcript's tokens. It could then stand for any audio.
_BORROWED_NOISE = 1.5  # Times the bar, where the phones of speech must stand for a tag's noise.
_LUCK = 80.0  # Nats in all, which a brief utterance may lose by chance.


class Screen:
    """Which utterances are still `usable`, given their numbers of frames and reading problems."""

    def __init__(
        self, material: Material, lengths: NDArray[np.int64], problems: dict[int, str]
    ) -> None:
        self._material, self.lengths = material, lengths
        self.unreadable = tuple(problems.values())
        self.left_out: list[str] = []
        self.weakest: tuple[str, ...] = ()
        self.usable = np.ones(len(lengths), bool)
        self.usable[list(problems)] = False
        self._drop(lengths == 0, "no speech in the audio")

    def judge(self, misfits: NDArray[np.float64], *, from_encoder: bool = False) -> None:
        """Drop the transcripts that cannot be aligned, or fit far worse than the others do."""
        self._drop(np.isnan(misfits), "the transcript is too long for the audio")
        transcripts = self._material.transcripts
        noise = np.array([sum(map(has_noise, each)) / len(each) for each in transcripts])
        if (compared := self.usable & (noise < _MOSTLY_NOISE)).sum() < _LEAST_TO_COMPARE:
            return
        beyond = np.where(compared, misfits - np.median(misfits[compared]), -np.inf)
        bar = np.clip(5 * np.quantile(beyond[compared], 0.85), *_MISFIT[from_encoder])
        excess = beyond / (bar + _LUCK / np.maximum(self.lengths, 1))
        if SPOKEN_NOISE not in self._material.phones:
            excess[noise > 0] /= _BORROWED_NOISE
        self._drop(excess > 1, "the audio does not match the transcript")
        worst = np.argsort(np.where(self.usable, -excess, np.inf), kind="stable")[:_WEAKEST]
        self.weakest = tuple(label(self._material.utterances[number]) for number in worst)

    def _drop(self, bad: NDArray[np.bool_], reason: str) -> None:
        for number in np.flatnonzero(bad & self.usable):
            self.left_out.append(f"{label(self._material.utterances[number])}: {reason}")
        self.usable = self.usable & ~bad
        if not self.usable.any():
            raise PhonotrellisError(f"nothing to train on: {[*self.left_out, *self.unreadable][0]}")
