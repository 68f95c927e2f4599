"""The acoustic model: a front end, a projection to features, and phone HMMs that emit those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames, FrontEnd
from phonotrellis.audio.features.normalisation import channel_mean, splice
from phonotrellis.decoder.acoustic.fmllr import FmllrPrior, apply
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import Tying

Features = NDArray[np.float32]  # Frames by dimensions, as the GMMs score them.
SILENCE_NAME = "<sil>"


@dataclass(frozen=True)
class Projection:
    """Frames to features: mean normalisation, splicing, and an affine `matrix` of deltas or LDA.

    `prior_mean` and `prior_weight` are as for `channel_mean`. The matrix's last row is the offset.
    """

    prior_mean: NDArray[np.float32]
    prior_weight: NDArray[np.float32]
    matrix: NDArray[np.float32]

    def inputs(self, frames: Frames) -> Features:
        """What the matrix multiplies, for a recording on its own."""
        return splice(frames.values - channel_mean([frames], self.prior_mean, self.prior_weight))

    def features(self, group: Sequence[Frames]) -> list[Features]:
        """The features of recordings that share a microphone."""
        mean = channel_mean(group, self.prior_mean, self.prior_weight)
        return [apply(self.matrix, splice(frames.values - mean)) for frames in group]


@dataclass(frozen=True)
class AcousticModel:
    """All that a model knows of sound.

    Attributes:
        lowest_rate: The lowest sample rate that it has learnt to recognise.
        phones: Their names. Phone 0 is silence.
        gmms: The speaker-independent GMMs, which score features as they come.
        fmllr_prior: How speakers differ, if training was speaker-adaptive.
        adapted_gmms: The GMMs for features that fMLLR has transformed, likewise.
    """

    front_end: FrontEnd
    lowest_rate: int
    phones: tuple[str, ...]
    projection: Projection
    tying: Tying
    transitions: TransitionModel
    gmms: Gmms
    fmllr_prior: FmllrPrior | None = None
    adapted_gmms: Gmms | None = None

    @property
    def final_gmms(self) -> Gmms:
        """The GMMs of the last pass."""
        return self.adapted_gmms or self.gmms
