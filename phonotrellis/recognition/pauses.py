"""People pause where a sentence could end, and seldom after a word such as "the"."""

import numpy as np
from numpy.typing import NDArray

_ODDS = 0.25  # Of a pause after an ordinary word.
_ANYWHERE = 0.08  # The share of those that have nothing to do with the words.
_WEIGHT = 0.75  # Of the language weight.


def pause_scores(endings: NDArray[np.floating], usual: float, weight: float) -> NDArray[np.float32]:
    """For each history, what a word that leads to it gains by a pause after it, and by none.

    `endings` are the log-probabilities that a sentence ends there, and `usual` that it ends at all.
    """
    likelier = _ANYWHERE + (1 - _ANYWHERE) * np.exp(np.clip(endings - usual, -20, 5))
    onward = np.log((1 + _ODDS) / (1 + _ODDS * likelier))
    return np.asarray(_WEIGHT * weight * np.stack([onward + np.log(likelier), onward]), np.float32)
