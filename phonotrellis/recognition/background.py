"""The background model of spotting and rejection: at each frame, whichever state fits it best.

Words are judged by their loss against it. A monophone state scores as the best of its tied states,
since a new voice often has the right phone and another context's colour. Boite and others, "A new
approach towards keyword spotting", 1993, call this on-line garbage modelling.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import all_scores
from phonotrellis.model.acoustic_model import Features

_FRAMES_AT_ONCE = 256
_EXTRA = 8  # Dimensions come in eights.
_CEILING = np.float32(1000)  # Above any frame's log-likelihood.


class Units(NamedTuple):
    """Sets of one monophone state's tied states. Set `u` begins at `states[first[u]]`."""

    states: NDArray[np.int32]
    first: NDArray[np.intp]


@dataclass(frozen=True)
class Losses:
    """How the states of an acoustic model fit some frames.

    Attributes:
        best: Each frame's greatest log-likelihood.
        table: Frames by monophone states, and then by any units: how far each falls short of that.
        contrast: Each frame's loss for a state taken at random. Noise lowers it, as it does all.
    """

    best: NDArray[np.float32]
    table: NDArray[np.float32]
    contrast: NDArray[np.float32]

    @classmethod
    def of(cls, gmms: Gmms, features: Features, units: Units | None = None) -> "Losses":
        """Score every state. A unit scores halfway between its own best and its monophone's."""
        firsts, blocks = np.flatnonzero(np.diff(gmms.monophone_state, prepend=-1)), []
        for first in range(0, max(1, len(features)), _FRAMES_AT_ONCE):
            scores = all_scores(gmms, features[first : first + _FRAMES_AT_ONCE])
            parts = [np.maximum.reduceat(scores, firsts, axis=1)]
            if units:
                own = np.maximum.reduceat(scores[:, units.states], units.first, axis=1)
                parts.append(
                    (own + parts[0][:, gmms.monophone_state[units.states[units.first]]]) / 2
                )
            blocks.append(np.hstack(parts))
        table = np.ascontiguousarray(np.vstack(blocks))
        best = table.max(axis=1)
        table = best[:, None] - table
        return cls(best, table, table[:, : len(firsts)].mean(axis=1))

    def __getitem__(self, span: slice) -> "Losses":
        return Losses(self.best[span], self.table[span], self.contrast[span])

    def then(self, later: "Losses") -> "Losses":
        """These frames, and some more."""
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Losses(*map(np.concatenate, pairs))

    def with_filler(self, features: Features, handicap: float | NDArray[np.floating]) -> Features:
        """Features for `filler_gmms`. The filler's loss is `handicap` times the contrast."""
        extended = np.pad(features, [(0, 0), (0, _EXTRA)])
        extended[:, -1] = np.sqrt((_CEILING - self.best + handicap * self.contrast).clip(0))
        return extended


@dataclass(frozen=True, eq=False)
class _GivenTerms(Gmms):
    given: tuple[NDArray[np.float32], NDArray[np.float32]]

    @cached_property
    def terms(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self.given


_with_filler: WeakKeyDictionary[Gmms, Gmms] = WeakKeyDictionary()


def filler_gmms(gmms: Gmms, silence_states: int) -> Gmms:
    """GMMs whose silence is also a filler: it may take any sound, at a loss set for each frame.

    So a search can pass over other people's speech wherever it allows a pause. Each state of
    silence gains a component that sees only one extra feature, and scores a ceiling less that
    feature's square. No other component sees it. These GMMs serve only for scoring.
    """
    if gmms not in _with_filler:
        at, (pairs, constants) = gmms.first[1 : silence_states + 1], gmms.terms
        filler = np.zeros((pairs.shape[1] + _EXTRA, 2), np.float32)
        filler[-1, 0] = 1
        pairs = np.insert(np.pad(pairs, [(0, 0), (0, _EXTRA), (0, 0)]), at, filler, axis=0)
        semi_tied = np.pad(gmms.semi_tied, [(0, 0), (0, _EXTRA), (0, _EXTRA)])
        semi_tied[:, -1, -1] = 1
        first = gmms.first + np.arange(len(gmms.first), dtype=np.int32).clip(0, silence_states)
        parts = {each.name: getattr(gmms, each.name) for each in fields(gmms)}
        parts |= {"first": first, "semi_tied": semi_tied}
        given = pairs, np.insert(constants, at, _CEILING)
        _with_filler[gmms] = _GivenTerms(**parts, given=given)
    return _with_filler[gmms]
