"""The front end's protocol: from samples to frames, with their own step and size."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.reading.samples import Samples


@dataclass(frozen=True)
class Frames:
    """A recording as a front end sees it: at a standard level, and without digital silence.

    Attributes:
        values: Frames by the front end's `size`.
        starts: When each frame begins, in seconds on the recording's clock.
        speech: Whether each frame is loud enough to count toward the channel's mean.
        step: The seconds that a frame lasts.
        hidden: Frames by the front end's `hidden_size`: the states of its encoder, if it has one.
    """

    values: NDArray[np.float32]
    starts: NDArray[np.float64]
    speech: NDArray[np.bool_]
    step: float
    hidden: NDArray[np.floating]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, span: slice) -> "Frames":
        return Frames(
            self.values[span], self.starts[span], self.speech[span], self.step, self.hidden[span]
        )

    @property
    def seconds(self) -> float:
        """How long the frames last."""
        return len(self) * self.step

    @staticmethod
    def joined(parts: "list[Frames]") -> "Frames":
        """The frames of one or more recordings, end to end."""
        columns = zip(
            *((each.values, each.starts, each.speech, each.hidden) for each in parts), strict=True
        )
        values, starts, speech, hidden = map(np.concatenate, columns)
        return Frames(values, starts, speech, parts[0].step, hidden)


class FrontEnd(Protocol):
    """Turns audio into frames. Its settings and arrays travel in the model."""

    @property
    def name(self) -> str:
        """What users call it."""

    @property
    def rate(self) -> int:
        """The sample rate that it takes, in hertz."""

    @property
    def frame_seconds(self) -> float:
        """The time from one frame to the next."""

    @property
    def size(self) -> int:
        """The number of cepstral values in a frame."""

    @property
    def hidden_size(self) -> int:
        """The number of an encoder's values that come with each frame."""

    def frames(self, samples: Samples, start: float = 0.0) -> Frames:
        """The frames of mono audio that begins `start` seconds in. Steady noise alone has none."""

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The settings and the arrays to save."""
