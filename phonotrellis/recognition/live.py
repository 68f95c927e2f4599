"""What every listener to live audio needs: the recent samples, their features, and a search."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.reading.samples import Samples
from phonotrellis.decoder.acoustic.scorer import make_scorer
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.model.acoustic_model import AcousticModel, Features
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.results import Result

# What a frame has heard before it, on cepstra and on an encoder, and after it.
_CONTEXT_SECONDS = {False: 4.0, True: 0.96}
_LOOK_AHEAD_SECONDS = 0.1


class Tape:
    """The recent samples of a stream at `rate`. Positions count from its first, up to `end`."""

    def __init__(self, rate: int, end: int = 0) -> None:
        self.rate, self.end = rate, end
        self._buffer = np.zeros(0, np.float32)
        self._origin = self._first = end  # Where the buffer begins, and what is still needed.

    def __getitem__(self, span: slice) -> Samples:
        return self._buffer[span.start - self._origin : span.stop - self._origin]

    def position(self, seconds: float) -> int:
        """The number of samples in some seconds."""
        return round(seconds * self.rate)

    def append(self, samples: Samples) -> None:
        """Add to the end."""
        if self.end + len(samples) > self._origin + len(self._buffer):
            kept = self[self._first : self.end]
            self._buffer = np.pad(kept, (0, len(kept) // 2 + len(samples) + self.rate))
            self._origin = self._first
        self[self.end : self.end + len(samples)][:] = samples
        self.end += len(samples)

    def forget(self, position: int) -> None:
        """Let go of what lies before a position."""
        self._first = max(self._first, position)


class Listener(Protocol):
    """Turns a tape, from some position on, into results.

    It works in steps of its own length, so the size of the chunks that fill the tape cannot matter.
    """

    @property
    def needed(self) -> int:
        """The first position that it may yet read."""

    @property
    def busy(self) -> bool:
        """Whether it is in the middle of a sentence."""

    def partial(self) -> str:
        """The words so far of that sentence."""

    def advance(self, until: int) -> list[Result]:
        """Listen up to a position. Each result's `duration` is the time at which it ends."""

    def finish(self, until: int) -> list[Result]:
        """Take the audio to end at the position that it last advanced to."""


class LiveFeatures:
    """The features of a tape from position `first` on, each frame's given once.

    An encoder is not causal, and the level and the cepstral mean need some speech. So each step
    runs the front end on a window that reaches back, and keeps only the new frames.
    """

    def __init__(self, acoustic: AcousticModel, tape: Tape, first: int) -> None:
        self._acoustic, self._tape, self._first = acoustic, tape, first
        self._context = tape.position(_CONTEXT_SECONDS[acoustic.projection.from_encoder])
        self.settled = first  # The position up to which frames have been given.

    @property
    def needed(self) -> int:
        """The first position of the next window."""
        return max(self._first, self.settled - self._context)

    def advance(self, until: int, *, last: bool = False) -> tuple[Features, NDArray[np.float64]]:
        """The new features, and when each begins. Unless they are the `last`, the latest wait."""
        tape, first, before = self._tape, self.needed, self.settled
        frames = self._acoustic.front_end.frames(tape[first:until], first / tape.rate)
        self.settled = max(before, until - (0 if last else tape.position(_LOOK_AHEAD_SECONDS)))
        bounds = np.array([before, self.settled]) / tape.rate - frames.step / 4
        new = slice(*np.searchsorted(frames.starts, bounds))
        return self._acoustic.projection.features([frames])[0][new], frames.starts[new]


class LiveSearch:
    """A rough search that stays open. It has its own memory, since threads may take turns at it."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._search = decoder, Search(decoder.tree)
        self._scorer = make_scorer(decoder.acoustic.gmms)
        self.restart()

    def restart(self, pruning: Pruning | None = None) -> None:
        """Begin a sentence."""
        decoder = self._decoder
        pruning = pruning or decoder.config.adaptation_passes[0]
        self._search.start(decoder.graph.start, self._scorer, decoder.acoustic.transitions, pruning)

    def advance(self, features: Features) -> Lattice:
        """Take some frames, and return the best path so far."""
        self._search.advance(features)
        return self._search.lattice(finished=False)
