"""Solving the likelihood equations that have no closed form, by safeguarded Newton steps."""

from collections.abc import Callable

import numpy as np

from phonotrellis.decoder.hmm.inputs.checks import Floats

_NUDGE = 1e-4
_TOLERANCE = 1e-6  # Of the last step. A Newton step leaves an error far smaller than itself.
_MOST_STEPS = 100


def falling_root(
    function: Callable[[Floats], Floats], start: Floats, least: float, most: float
) -> Floats:
    """Where each element of `function` falls through zero, or the bound nearest to there.

    The bounds are positive, and widen to hold `start`, so that the old value is always allowed.
    The search is in logarithms, and bisects wherever a step would leave what is bracketed.
    """
    start = np.where(start > 0, start, least)
    low, high = np.log(np.minimum(start, least)), np.log(np.maximum(start, most))
    point = np.log(start)
    for _ in range(_MOST_STEPS):
        value = function(np.exp(point))
        slope = (function(np.exp(point + _NUDGE)) - value) / _NUDGE
        low, high = np.where(value >= 0, point, low), np.where(value <= 0, point, high)
        newton = point - value / np.where(slope < 0, slope, np.nan)
        following = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
        point, change = following, np.abs(following - point).max()
        if change < _TOLERANCE:
            break
    return np.asarray(np.exp(point))
