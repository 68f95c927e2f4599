"""The acoustic model: a front end, a projection to features, and phone HMMs that emit those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
    """Frames to features, by an affine `matrix` whose last row is the offset: deltas, or LDA.

    If `from_encoder`, it multiplies the encoder's states. Otherwise it multiplies spliced cepstra,
    less their channel's mean, for which `prior_mean` and `prior_weight` are as in `channel_mean`.
    """

    prior_mean: NDArray[np.float32]
    prior_weight: NDArray[np.float32]
    matrix: NDArray[np.float32]
    from_encoder: bool = False

    def inputs(self, group: Sequence[Frames]) -> Iterator[Features]:
        """What the matrix multiplies, for recordings that share a microphone."""
        if self.from_encoder:
            return (each.hidden.astype(np.float32, copy=False) for each in group)
        mean = channel_mean(group, self.prior_mean, self.prior_weight)
        reach = (len(self.matrix) - 1) // len(mean) // 2
        return (splice(each.values - mean, reach) for each in group)

    def features(self, group: Sequence[Frames]) -> list[Features]:
        """The features of recordings that share a microphone."""
        return [apply(self.matrix, each) for each in self.inputs(group)]

    def then(self, transform: NDArray[np.floating]) -> "Projection":
        """This projection followed by an affine transform."""
        matrix = self.matrix @ transform[:-1]
        matrix[-1] += transform[-1]
        return replace(self, matrix=matrix.astype(np.float32))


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
    def base_phones(self) -> tuple[str, ...]:
        """A name for each phone HMM: that of the first of the phones that share it."""
        return tuple(self.phones[n] for n in np.unique(self.tying.base, return_index=True)[1])

    @property
    def final_gmms(self) -> Gmms:
        """The GMMs of the last pass."""
        return self.adapted_gmms or self.gmms
