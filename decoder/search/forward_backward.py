"""The expectation step of Baum-Welch: scaled forward-backward over an explored HMM, within a beam.

Rabiner, "A tutorial on hidden Markov models", 1989.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.scorer import BLOCK, Scorer, begin_block, score
from phonotrellis.decoder.acoustic.statistics import Occupancy
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.search.network import ARC, NODE

_CELL = np.dtype([("node", "i4"), ("state", "i4"), ("alpha", "f8"), ("emission", "f8")], align=True)
_SHARE = np.dtype([("frame", "i4"), ("state", "i4"), ("weight", "f4")], align=True)
_WIDEST = 600.0  # What double precision can hold.


@dataclass(frozen=True)
class Posteriors:
    """What one pass learnt about some clips.

    `log_likelihood` is minus infinity for a clip with no path, or one that was not asked for.
    `likeliest` is each frame's likeliest node, or -1. `stays` and `visits` are expected counts, for
    each node, of self-transitions and of frames.
    """

    occupancy: Occupancy
    log_likelihood: NDArray[np.float64]
    likeliest: NDArray[np.int32]
    stays: NDArray[np.float64]
    visits: NDArray[np.float64]


def forward_backward(
    nodes: NDArray[Any],
    arcs: NDArray[Any],
    starts: NDArray[np.int32],
    scorer: Scorer,
    transitions: TransitionModel,
    frames: NDArray[np.float32],
    first_frame: NDArray[np.int64],
    *,
    scale: float = 1.0,
    beam: float = _WIDEST,
    least: float = 0.0,
) -> Posteriors:
    """Clip `c` is `frames[first_frame[c]:first_frame[c + 1]]`, from node `starts[c]` (-1 skips it).

    Log-likelihoods are multiplied by `scale`. A clip that has no path within `beam` is tried with
    wider ones. Shares of a frame that are not above `least` are left out of the occupancy.
    """
    self_loop = transitions.self_loop.astype(np.float64)
    chances = np.exp(arcs["weight"].astype(np.float64))
    cells, shares = np.empty(1 << 18, _CELL), np.empty(4 * len(frames) + 1, _SHARE)
    first_cell = np.zeros(np.diff(first_frame).max(initial=0) + 2, np.int64)
    carried = np.zeros(len(nodes))
    totals = np.full(len(starts), -np.inf)
    likeliest = np.full(len(frames), -1, np.int32)
    counts = np.zeros((len(nodes), 2))
    used = 0
    for clip in np.flatnonzero((starts >= 0) & (np.diff(first_frame) > 0)):
        first, end = first_frame[clip : clip + 2].tolist()
        trellis = nodes, arcs, chances, self_loop, first_cell, carried
        width = min(beam, _WIDEST)
        while True:
            clip_frames, start = frames[first:end], int(starts[clip])
            total = _forward(*trellis, cells, scorer, clip_frames, start, scale, math.exp(-width))
            if math.isnan(total):
                cells = np.empty(4 * len(cells), _CELL)
            elif total == -np.inf and width < _WIDEST:
                width = min(3 * width, _WIDEST)
            else:
                break
        if total > -np.inf:
            totals[clip] = total
            most = used + min(first_cell[end - first + 1], (end - first) / max(least, 1e-9))
            if most > len(shares):
                shares = np.concatenate([shares[:used], np.empty(int(most), _SHARE)])
            used = _backward(*trellis, cells, first, end, least, shares, used, likeliest, counts)
    shares = shares[:used]
    occupancy = Occupancy.sort(shares["frame"], shares["state"], shares["weight"], len(self_loop))
    return Posteriors(occupancy, totals, likeliest, *counts.T)


def expected_ends(
    paths: Sequence[NDArray[np.int32]],
    scorer: Scorer,
    transitions: TransitionModel,
    clips: Sequence[NDArray[np.float32]],
    *,
    scale: float,
    beam: float,
) -> list[NDArray[np.float64]]:
    """For each clip's states, in the order visited, the frame at which each is expected to end.

    Averaging over every timing gives boundaries finer than a frame.
    """
    first = np.cumsum([0, *(len(path) + 1 for path in paths)])
    nodes = np.zeros(first[-1], NODE)
    nodes["state"] = np.concatenate([np.append(-1, path) for path in paths])
    nodes["first"], nodes["final"] = np.arange(len(nodes)), -np.inf
    nodes["end"] = nodes["first"] + 1
    nodes["end"][first[1:] - 1], nodes["final"][first[1:] - 1] = first[1:] - 1, 0
    arcs = np.zeros(len(nodes), ARC)
    arcs["target"], arcs["state"] = nodes["first"] + 1, np.roll(nodes["state"], -1)
    frames = np.concatenate(clips), np.cumsum([0, *map(len, clips)])
    starts = first[:-1].astype(np.int32)
    found = forward_backward(
        nodes, arcs, starts, scorer, transitions, *frames, scale=scale, beam=beam, least=1
    )
    return [visits[1:].cumsum() for visits in np.split(found.visits, first[1:-1])]


@bare_kernel
def _forward(
    nodes: NDArray[Any],
    arcs: NDArray[Any],
    chances: NDArray[np.float64],
    self_loop: NDArray[np.float64],
    first_cell: NDArray[np.int64],
    carried: NDArray[np.float64],
    cells: NDArray[Any],
    scorer: Scorer,
    frames: NDArray[np.float32],
    start: int,
    scale: float,
    floor: float,
) -> float:
    """The clip's log-likelihood, or NaN if out of room. `carried` is left as zeros."""
    cells[0]["node"], cells[0]["state"], cells[0]["alpha"] = start, -1, 1.0
    low, high, total = 0, 1, 0.0
    for t in range(len(frames)):
        if t % BLOCK == 0:
            begin_block(scorer, frames, t, len(frames))
        first_cell[t] = count = high
        room = True
        for c in range(low, high):
            cell = cells[c]
            node = nodes[cell["node"]]
            if count + node["end"] - node["first"] >= len(cells):
                room = False
                break
            leaving = cell["alpha"]
            if t:
                staying = leaving * self_loop[cell["state"]]
                leaving -= staying
                count = _add(cells, count, carried, cell["node"], cell["state"], staying)
            for a in range(node["first"], node["end"]):
                arc = arcs[a]
                count = _add(
                    cells, count, carried, arc["target"], arc["state"], leaving * chances[a]
                )
        peak = -np.inf
        for c in range(high, count):
            cell = cells[c]
            cell["alpha"], carried[cell["node"]] = carried[cell["node"]], 0.0
            cell["emission"] = scale * score(scorer, cell["state"], t % BLOCK)
            peak = max(peak, cell["emission"])
        if not room:
            return np.nan
        best = 0.0
        for c in range(high, count):
            cell = cells[c]
            cell["emission"] = math.exp(cell["emission"] - peak)
            best = max(best, cell["alpha"] * cell["emission"])
        if best < 1e-300:
            return -np.inf
        total += peak + math.log(best)
        low, inverse = high, 1 / best
        for c in range(low, count):
            emission = cells[c]["emission"] * inverse
            alpha = cells[c]["alpha"] * emission
            if alpha > floor:
                cell = cells[high]
                cell["node"], cell["state"] = cells[c]["node"], cells[c]["state"]
                cell["alpha"], cell["emission"] = alpha, emission
                high += 1
    first_cell[len(frames)] = first_cell[len(frames) + 1] = high
    ending = 0.0
    for c in range(low, high):
        cell = cells[c]
        ending += cell["alpha"] * (1 - self_loop[cell["state"]]) * _final(nodes, cell["node"])
    return total + math.log(ending) if ending > 1e-290 else -np.inf


@bare_kernel
def _add(
    cells: NDArray[Any],
    count: int,
    carried: NDArray[np.float64],
    node: int,
    state: int,
    mass: float,
) -> int:
    if mass > 0:
        if carried[node] == 0:
            cells[count]["node"], cells[count]["state"] = node, state
            count += 1
        carried[node] += mass
    return count


@bare_kernel
def _final(nodes: NDArray[Any], node: int) -> float:
    return math.exp(np.float64(nodes[node]["final"]))


@bare_kernel
def _backward(
    nodes: NDArray[Any],
    arcs: NDArray[Any],
    chances: NDArray[np.float64],
    self_loop: NDArray[np.float64],
    first_cell: NDArray[np.int64],
    carried: NDArray[np.float64],
    cells: NDArray[Any],
    first: int,
    end: int,
    least: float,
    shares: NDArray[Any],
    used: int,
    likeliest: NDArray[np.int32],
    counts: NDArray[np.float64],
) -> int:
    """Add the clip's shares of frames, and its counts. Returns how many shares there now are."""
    last = end - first - 1
    norm = 0.0
    for c in range(first_cell[last], first_cell[last + 1]):
        norm += (
            cells[c]["alpha"] * (1 - self_loop[cells[c]["state"]]) * _final(nodes, cells[c]["node"])
        )
    for t in range(last, -1, -1):
        best = 0.0
        for c in range(first_cell[t], first_cell[t + 1]):
            cell = cells[c]
            node, state = nodes[cell["node"]], cell["state"]
            onward = _final(nodes, cell["node"]) / norm if t == last else 0.0
            for a in range(node["first"], node["end"]):
                onward += chances[a] * carried[arcs[a]["target"]]
            staying = self_loop[state] * carried[cell["node"]]
            beta = staying + (1 - self_loop[state]) * onward
            share = cell["alpha"] * beta
            cell["emission"] *= beta
            counts[cell["node"], 0] += cell["alpha"] * staying
            counts[cell["node"], 1] += share
            if share > least:
                out = shares[used]
                out["frame"], out["state"], out["weight"] = first + t, state, share
                used += 1
            if share > best:
                best, likeliest[first + t] = share, cell["node"]
        for c in range(first_cell[t + 1], first_cell[t + 2]):
            carried[cells[c]["node"]] = 0.0
        if t:
            for c in range(first_cell[t], first_cell[t + 1]):
                carried[cells[c]["node"]] = cells[c]["emission"]
    return used
