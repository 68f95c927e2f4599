"""The half of a model that knows sound: from cepstra to the features that its states score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import Cepstra, channel_mean, splice
from phonotrellis.decoder.acoustic.fmllr import SpeakerSpace, apply
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.tying import STEPS, Tying

Frames = NDArray[np.float32]
SILENCE_NAME = "<sil>"


@dataclass(frozen=True)
class Projection:
    """Cepstra, less their channel's mean, are spliced and mapped by the affine `matrix`."""

    prior_mean: NDArray[np.float32]
    firmness: NDArray[np.float32]
    matrix: NDArray[np.float32]

    def spliced(self, recording: Cepstra) -> Frames:
        """What the matrix multiplies, for a recording on its own."""
        return splice(recording.frames - channel_mean([recording], self.prior_mean, self.firmness))

    def features(self, pool: Sequence[Cepstra]) -> list[Frames]:
        """The features of recordings that share a channel."""
        mean = channel_mean(pool, self.prior_mean, self.firmness)
        return [apply(self.matrix, splice(recording.frames - mean)) for recording in pool]


@dataclass(frozen=True)
class Acoustics:
    """`mixtures` score features as they come; `adapted` score them once mapped by `speakers`.

    Phone 0 is silence. `lowest_rate` is the lowest sample rate that the model has learnt to hear.
    """

    front_end: FrontEnd
    lowest_rate: int
    phones: tuple[str, ...]
    projection: Projection
    tying: Tying
    mixtures: Mixtures
    speakers: SpeakerSpace | None = None
    adapted: Mixtures | None = None

    @property
    def final(self) -> Mixtures:
        """The mixtures of the last pass."""
        return self.adapted or self.mixtures


def without_offset(matrix: NDArray[np.floating]) -> NDArray[np.float32]:
    """A linear map as an affine one."""
    return np.pad(matrix, [(0, 1), (0, 0)]).astype(np.float32)


def speaker_change(
    speakers: SpeakerSpace,
    features: Sequence[Frames],
    states: Sequence[NDArray[np.int32]],
    enough: int = 20_000,
) -> Frames:
    """The change that suits one speaker's recordings, given each frame's state or -1.

    Neighbouring frames say much the same, so beyond `enough` of them a sample serves.
    """
    path = np.concatenate(states)
    speech = np.flatnonzero(path >= STEPS)  # Silence says nothing about the speaker.
    stride = max(1, len(speech) // enough)
    return speakers.estimate(
        np.concatenate(features)[speech[::stride]], path[speech[::stride]], stride
    )


def mapped(speakers: SpeakerSpace, change: Frames, features: Sequence[Frames]) -> list[Frames]:
    """One speaker's features as the adapted mixtures expect them."""
    matrix = speakers.matrix(change)
    return [apply(matrix, frames) for frames in features]
