"""A shard's frames, in the compact form in which training stores them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.training.augmentation import Copy

_LEVELS = 255


@dataclass(frozen=True)
class Clips:
    """The frames of every utterance, then of each augmented copy of them, end to end.

    An encoder's states are most of what training stores, so they are kept apart from `frames`, in
    a byte each: a state is `lowest + unit * codes`, channel by channel.

    Each frame is aligned as if it were its `guide`. In a noisy copy that is the clean frame of the
    same moment, since noise would mislead the alignment and babble would be taken for the words.
    """

    utterances: int
    first_frame: NDArray[np.int64]
    frames: Frames
    guide: NDArray[np.int32]
    problems: dict[int, str]
    codes: NDArray[np.uint8]
    lowest: NDArray[np.float32]
    unit: NDArray[np.float32]

    @classmethod
    def of(cls, clips: list[Frames], copies: Sequence[Copy], problems: dict[int, str]) -> "Clips":
        """Join and pack some clips: the utterances in each of the `copies`, the plain one first."""
        frames, first_frame = Frames.joined(clips), np.cumsum([0, *map(len, clips)])
        utterances, guide = len(clips) // len(copies), np.arange(len(frames), dtype=np.int32)
        for number, clip in enumerate(clips):
            copy, clean = copies[number // utterances], number % utterances
            if copy.noisy:
                own, twins = _simultaneous(clip.starts * copy.speed, clips[clean])
                guide[first_frame[number] + own] = first_frame[clean] + twins
        hidden = frames.hidden.astype(np.float32, copy=False)
        lowest = hidden.min(axis=0, initial=0)
        unit = (hidden.max(axis=0, initial=1e-6) - lowest) / _LEVELS
        hidden -= lowest - unit / 2
        hidden /= unit
        bare = replace(frames, hidden=np.zeros((len(frames), 0), np.float32))
        codes = hidden.astype(np.uint8)
        return cls(utterances, first_frame, bare, guide, problems, codes, lowest, unit)

    def span(self, clip: int) -> slice:
        """Where a clip's frames lie."""
        return slice(self.first_frame[clip], self.first_frame[clip + 1])

    def cepstra(self, clip: int) -> Frames:
        """A clip without its encoder's states."""
        return self.frames[self.span(clip)]

    def __getitem__(self, clip: int) -> Frames:
        hidden = self.codes[self.span(clip)] * self.unit
        hidden += self.lowest
        return replace(self.cepstra(clip), hidden=hidden)


def _simultaneous(
    starts: NDArray[np.float64], clean: Frames
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Which of some times begin within half a step of a clean frame, and those frames."""
    twins = np.searchsorted(clean.starts, starts - clean.step / 2)
    found = np.flatnonzero(np.append(clean.starts, np.inf)[twins] - starts < 0.51 * clean.step)
    return found, twins[found]
