"""The chance that each word heard is right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lattice import Lattice, lengths

_TEMPERATURE = 1.4  # In units of the language weight.
_RAREST = -13.0
# A logistic regression on held-out speakers, for the evidence in the order that it is listed below.
_WEIGHTS, _BIAS = np.array([0.76, 0.77, 0.2, 0.16, 0.08, 0.56]), -0.94


def confidences(
    lattice: Lattice, leads: NDArray[np.float32], language: Sequence[float], weight: float
) -> NDArray[np.float64]:
    """One chance for each word of the best path, from its posterior.

    The right word may be missing from the lattice, so other evidence counts too. `leads` is how
    much better each frame fits the path than the background. `language` is the log-probability of
    each word and of the end, and `weight` is the language weight.
    """
    spoken, ends = lattice.spans["word"] >= 0, lattice.spans["end"]
    belief = lattice.posteriors(_TEMPERATURE * max(weight, 1.0))[spoken]
    beside = np.concatenate([[1], belief, [1]])
    fit = lengths(leads.cumsum(dtype=float)[ends - 1]) / lengths(ends)
    steps = lengths(np.flatnonzero(lattice.best["flags"] & CLOSES) + 1)
    expected = np.maximum(language, _RAREST)
    evidence = (
        np.log(belief / (1.02 - belief)),
        np.minimum(beside[:-2], beside[2:]),
        fit[spoken].clip(-15, 15),
        expected[:-1],
        expected[1:],
        np.log(steps[spoken] / STEPS),
    )
    return np.asarray(1 / (1 + np.exp(-_BIAS - _WEIGHTS @ evidence)))
