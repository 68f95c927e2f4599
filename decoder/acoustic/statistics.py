"""Sufficient statistics for Baum-Welch: weighted sums over frames, which add across shards."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import Scorer, make_scorer, score_block
from phonotrellis.decoder.jit.kernel import bare_kernel, int32
from phonotrellis.decoder.jit.lanes import WIDTH

_NEGLIGIBLE = 1e-3  # Of a frame.


@dataclass(frozen=True)
class Occupancy:
    """Sparse posteriors: state `s` has `weight[i]` of `frame[i]`, `i` in `first[s]:first[s+1]`."""

    first: NDArray[np.int64]
    frame: NDArray[np.int32]
    weight: NDArray[np.float32]

    @classmethod
    def sort(
        cls,
        frame: NDArray[np.integer],
        state: NDArray[np.integer],
        weight: NDArray[np.floating],
        states: int,
    ) -> "Occupancy":
        """Group shares by state."""
        order = np.argsort(state.astype(np.min_scalar_type(states)), kind="stable")
        first = np.concatenate([[0], np.cumsum(np.bincount(state, minlength=states))])
        return cls(first, frame[order].astype(np.int32), weight[order].astype(np.float32))

    @classmethod
    def of_path(cls, path: NDArray[np.integer], states: int) -> "Occupancy":
        """Give each frame wholly to one state, or to none if its state is -1."""
        frame = np.flatnonzero(path >= 0)
        return cls.sort(frame, path[frame], np.ones(len(frame)), states)


class Moments(NamedTuple):
    """Weighted counts, sums and sums of squares of frames: one row for each Gaussian or class."""

    counts: NDArray[np.float64]
    sums: NDArray[np.float64]
    squares: NDArray[np.float64]

    @classmethod
    def zeros(cls, rows: int, dimensions: int) -> "Moments":
        """No frames yet."""
        return cls(np.zeros(rows), np.zeros((rows, dimensions)), np.zeros((rows, dimensions)))

    def pooled(self, group: NDArray[np.integer], groups: int) -> "Moments":
        """The rows added up by `group`."""
        total = Moments.zeros(groups, self.sums.shape[1])
        if len(group):
            order = np.argsort(group, kind="stable")
            present, first = np.unique(group[order], return_index=True)
            for out, rows in zip(total, self, strict=True):
                out[present] = np.add.reduceat(rows[order], first)
        return total


def gaussian_moments(gmms: Gmms, frames: NDArray[np.float32], occupancy: Occupancy) -> Moments:
    """Share each state's frames among its Gaussians. The moments are in the semi-tied spaces."""
    moments = Moments.zeros(*gmms.means.shape)
    row = np.empty(frames.shape[1])
    shares = occupancy.first, occupancy.frame, occupancy.weight
    _share_out(make_scorer(gmms), frames, *shares, moments, row)
    return moments


@bare_kernel
def _share_out(
    scorer: Scorer,
    frames: NDArray[np.float32],
    first: NDArray[np.int64],
    frame: NDArray[np.int32],
    weight: NDArray[np.float32],
    moments: Moments,
    row: NDArray[np.float64],
) -> None:
    dimensions, plain = frames.shape[1], len(scorer.semi_tied)
    for state in range(len(first) - 1):
        low, count = scorer.first[state], scorer.first[state + 1] - scorer.first[state]
        for at in range(first[state], first[state + 1], WIDTH):
            used = min(WIDTH, first[state + 1] - at)
            for lane in range(used):
                source = np.uint32(frame[at + lane])
                for d in range(dimensions):
                    scorer.views[plain, d, lane] = frames[source, d]
            if plain:
                scorer.view_ready[scorer.monophone_state[state]] = False
            view = np.uint32(score_block(scorer, int32(state)))
            for lane in range(used):
                least = _NEGLIGIBLE / weight[at + lane]
                total = 0.0
                for g in range(count):
                    total += scorer.parts[g, lane] if scorer.parts[g, lane] > least else 0.0
                for d in range(dimensions):
                    row[d] = scorer.views[view, d, lane]
                for g in range(count):
                    if scorer.parts[g, lane] > least:
                        share = weight[at + lane] * scorer.parts[g, lane] / total
                        gaussian = np.uint32(low + g)
                        moments.counts[gaussian] += share
                        for d in range(dimensions):
                            term = share * row[d]
                            moments.sums[gaussian, d] += term
                            moments.squares[gaussian, d] += term * row[d]


def class_moments(frames: NDArray[np.float32], occupancy: Occupancy) -> Moments:
    """The moments of each state's frames, in the features' own space."""
    moments = Moments.zeros(len(occupancy.first) - 1, frames.shape[1])
    _add_up(frames, occupancy.first, occupancy.frame, occupancy.weight, moments)
    return moments


@bare_kernel
def _add_up(
    frames: NDArray[np.float32],
    first: NDArray[np.int64],
    frame: NDArray[np.int32],
    weight: NDArray[np.float32],
    moments: Moments,
) -> None:
    for state in range(len(first) - 1):
        for at in range(first[state], first[state + 1]):
            share, source = np.float64(weight[at]), np.uint32(frame[at])
            moments.counts[state] += share
            for d in range(frames.shape[1]):
                term = share * frames[source, d]
                moments.sums[state, d] += term
                moments.squares[state, d] += term * frames[source, d]


def semi_tied_scatter(
    frames: NDArray[np.float32], occupancy: Occupancy, monophone_state: NDArray[np.int32]
) -> NDArray[np.float64]:
    """The weighted sum of outer products of each monophone state's frames."""
    bounds = occupancy.first[np.searchsorted(monophone_state, np.arange(monophone_state[-1] + 2))]
    scatter = np.zeros((len(bounds) - 1, frames.shape[1], frames.shape[1]))
    roots = np.sqrt(occupancy.weight)[:, None]
    for number in np.flatnonzero(np.diff(bounds)):
        rows = slice(bounds[number], bounds[number + 1])
        weighted = frames.take(occupancy.frame[rows], axis=0)
        weighted *= roots[rows]
        scatter[number] = weighted.T @ weighted
    return scatter
