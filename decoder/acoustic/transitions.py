"""The transition model: how long each state of a left-to-right phone HMM lasts.

A state either stays, with its self-loop probability, or moves on. Its duration is geometric.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

STAY, LEAVE = 0, 1  # The columns of `TransitionModel.scores`.
_SELF_LOOP_RANGE = 0.05, 0.97


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """Tied state `s` stays for another frame with probability `self_loop[s]`."""

    self_loop: NDArray[np.float32]

    @classmethod
    def flat(cls, states: int) -> "TransitionModel":
        """The same duration for every state, as a start."""
        return cls(np.full(states, 0.7, np.float32))

    @classmethod
    def estimate(
        cls, stays: NDArray[np.float64], visits: NDArray[np.float64], smoothing: float
    ) -> "TransitionModel":
        """Baum-Welch's update, from each state's expected self-loops and frames.

        Each state is pulled toward the average, as if by `smoothing` more frames.
        """
        weight = smoothing + 1e-9
        self_loop = (stays + weight * stays.sum() / visits.sum()) / (visits + weight)
        return cls(self_loop.clip(*_SELF_LOOP_RANGE).astype(np.float32))

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """Each state's log-probabilities of staying and of leaving."""
        self_loop = self.self_loop.astype(float)
        return np.asarray(np.log(np.stack([self_loop, 1 - self_loop], axis=1)), np.float32)
