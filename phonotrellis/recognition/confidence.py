"""Word confidence: a logistic regression on the lattice posterior and other evidence.

Wessel and others, "Confidence measures for large vocabulary continuous speech recognition", 2001.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lattice import lengths
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis

_TEMPERATURE = 1.4  # In units of the language weight.
_RAREST = -13.0
# A logistic regression on held-out speakers, for the evidence in the order that it is listed below.
_WEIGHTS, _BIAS = np.array([0.76, 0.77, 0.2, 0.16, 0.08, 0.56]), -0.94


def confidences(
    decoder: Decoder, hypothesis: Hypothesis, language: Sequence[float]
) -> NDArray[np.float64]:
    """One chance for each word of the best path, from its posterior.

    The right word may be missing from the lattice, so other evidence counts too. `language` is the
    log-probability of each word and of the end.
    """
    lattice, weight = hypothesis.lattice, decoder.weights.language
    leads = hypothesis.scores - decoder.background.scores(hypothesis.features)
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
        np.log(steps[spoken] / decoder.acoustic.tying.states_per_phone),
    )
    return np.asarray(1 / (1 + np.exp(-_BIAS - _WEIGHTS @ evidence)))
