"""A shard's frames, in the compact form in which training stores them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames

_LEVELS = 255


@dataclass(frozen=True)
class Clips:
    """The frames of every utterance, then of each augmented copy of them, end to end.

    An encoder's states are most of what training stores, so they are kept apart from `frames`, in
    a byte each: a state is `lowest + unit * codes`, channel by channel.
    """

    utterances: int
    first_frame: NDArray[np.int64]
    frames: Frames
    problems: dict[int, str]
    codes: NDArray[np.uint8]
    lowest: NDArray[np.float32]
    unit: NDArray[np.float32]

    @classmethod
    def of(cls, clips: list[Frames], utterances: int, problems: dict[int, str]) -> "Clips":
        """Join and pack some clips, of which the first are the `utterances` themselves."""
        frames, first_frame = Frames.joined(clips), np.cumsum([0, *map(len, clips)])
        hidden = frames.hidden.astype(np.float32)
        lowest = hidden.min(axis=0, initial=0)
        unit = (hidden.max(axis=0, initial=1e-6) - lowest) / _LEVELS
        hidden -= lowest - unit / 2
        hidden /= unit
        bare = replace(frames, hidden=np.zeros((len(frames), 0), np.float32))
        return cls(utterances, first_frame, bare, problems, hidden.astype(np.uint8), lowest, unit)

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
