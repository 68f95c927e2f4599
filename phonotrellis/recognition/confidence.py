"""Word confidence: a logistic regression on the lattice posterior and other evidence.

The right word may be missing from the lattice, so the posterior alone is too sure. Wessel and
others, "Confidence measures for large vocabulary continuous speech recognition", 2001.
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
_PRIOR_PRECISION = 0.3  # Of a model's calibration.
# From scripts/fit_confidence.py: one for each column of `evidence`, on cepstra and on an encoder.
_WEIGHTS = {
    False: np.array([0.664, -0.039, 0.256, 0.088, 0.053, -0.008, 0.21]),
    True: np.array([0.547, 1.018, 0.116, 0.263, 0.064, 0.472, 0.445]),
}

Floats = NDArray[np.float64]


def confidences(decoder: Decoder, hypothesis: Hypothesis, language: Sequence[float]) -> Floats:
    """The chance that each word of the best path is right."""
    weights = _WEIGHTS[decoder.acoustic.projection.from_encoder]
    return sigmoid(evidence(decoder, hypothesis, language) @ weights + decoder.calibration)


def evidence(decoder: Decoder, hypothesis: Hypothesis, language: Sequence[float]) -> Floats:
    """A row for each word. `language` is the log-probability of each word and of the end."""
    lattice = hypothesis.lattice
    spoken, ends = lattice.spans["word"] >= 0, lattice.spans["end"]
    posterior = lattice.posteriors(_TEMPERATURE * max(decoder.weights.language, 1.0))[spoken]
    beside = np.concatenate([[1], posterior, [1]])
    leads = hypothesis.scores - decoder.background.scores(hypothesis.features)
    fit = hypothesis.span_sums(leads) / lengths(ends)
    last_steps = lattice.best[decoder.acoustic.tying.ends_phone[lattice.best["state"]]]
    phones = lengths(np.flatnonzero(last_steps["flags"] & CLOSES) + 1)
    expected = np.maximum(language, _RAREST)
    columns = (
        np.log(posterior / (1.02 - posterior)),
        np.minimum(beside[:-2], beside[2:]),  # The less sure neighbour's posterior.
        fit[spoken].clip(-15, 15),  # The nats a frame by which it beats the background model.
        expected[:-1],
        expected[1:],
        np.log(phones[spoken]),
        np.ones(len(posterior)),
    )
    return np.column_stack(columns)


def calibration(confidence: Sequence[float], right: Sequence[bool]) -> float:
    """The shift of the log-odds that makes some held-out words' confidences true (Platt, 1999)."""
    chances = np.clip(confidence, 1e-6, 1 - 1e-6)
    shifts = np.linspace(-8, 8, 321)
    odds = np.log(chances / (1 - chances)) + shifts[:, None]
    loss = np.logaddexp(0, np.where(right, -odds, odds)).sum(axis=1)
    return round(float(shifts[(loss + _PRIOR_PRECISION * shifts**2 / 2).argmin()]), 2)


def sigmoid(log_odds: Floats) -> Floats:
    """Log-odds as probabilities."""
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -30, 30))))
