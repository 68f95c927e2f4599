"""Log-likelihoods of frames by states, worked out a block of frames at a time, when asked for.

Inference sees this module alone: it calls `begin_block`, and then `score` for the states in reach.
Each frame has its own lane, so a score does not depend on where the blocks are cut.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel, int32
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import aligned, multiply


class Scorer(NamedTuple):
    """A model's terms, and one thread's working memory."""

    first: NDArray[np.int32]
    pairs: NDArray[np.float32]
    constants: NDArray[np.float32]
    family: NDArray[np.int32]
    rotations: NDArray[np.float32]
    shifts: NDArray[np.float32]  # Added to each state's means, unless there are no rows.
    views: NDArray[np.float32]  # The block as each family sees it, as it is, and shifted.
    view_ready: NDArray[np.bool_]
    parts: NDArray[np.float32]  # The last state's Gaussians, relative to the likeliest.
    table: NDArray[np.float32]  # States by lanes.
    ready: NDArray[np.bool_]


def make_scorer(mixtures: Mixtures) -> Scorer:
    """Working memory for scoring with `mixtures`."""
    families, dimensions, _ = mixtures.rotations.shape
    return Scorer(
        mixtures.first,
        *mixtures.terms,
        mixtures.family,
        mixtures.rotations,
        shifts=np.zeros((0, dimensions), np.float32),
        views=aligned(families + 2, dimensions, WIDTH),
        view_ready=np.zeros(families, np.bool_),
        parts=aligned(int(np.diff(mixtures.first).max()), WIDTH),
        table=aligned(mixtures.states, WIDTH),
        ready=np.zeros(mixtures.states, np.bool_),
    )


@bare_kernel
def begin_block(scorer: Scorer, frames: NDArray[np.float32], first: int, end: int) -> None:
    """Make the frames from `first`, up to `WIDTH` and short of `end`, the current ones."""
    plain = len(scorer.rotations)
    for lane in range(min(WIDTH, end - first)):
        for d in range(frames.shape[1]):
            scorer.views[plain, d, lane] = frames[first + lane, d]
    for family in range(plain):
        scorer.view_ready[family] = False
    for state in range(len(scorer.ready)):
        scorer.ready[state] = False


@inlined_kernel
def score(scorer: Scorer, state: int, lane: int) -> np.float32:
    """The log-likelihood of one frame of the current block."""
    if not scorer.ready[np.uint32(state)]:
        score_block(scorer, state)
    value: np.float32 = scorer.table[np.uint32(state), np.uint32(lane)]
    return value


@bare_kernel
def score_block(scorer: Scorer, state: int) -> int:
    """Fill the state's row of the table, and `parts`. Returns the view that the state saw."""
    view = 0
    if len(scorer.rotations):
        view = scorer.family[state]
        if not scorer.view_ready[view]:
            _rotate(scorer.rotations, view, scorer.views)
            scorer.view_ready[view] = True
    views, pairs, parts = scorer.views, scorer.pairs, scorer.parts
    dimensions = views.shape[1]
    if len(scorer.shifts):
        for n in range(dimensions):
            row = lanes.load(views, (view * dimensions + n) * WIDTH)
            row = lanes.subtract(row, lanes.repeat(scorer.shifts, state * dimensions + n))
            lanes.store(views, ((len(views) - 1) * dimensions + n) * WIDTH, row)
        view = len(views) - 1
    first, count = scorer.first[state], scorer.first[state + 1] - scorer.first[state]
    best = lanes.constant(-np.inf)
    for g in range(count):
        a = b = c = d = lanes.constant(0.0)  # Four sums hide the latency of the additions.
        x, p = view * dimensions * WIDTH, (first + g) * dimensions * 2
        for _ in range(dimensions // 4):
            lanes.prefetch(pairs, p + 6 * dimensions)
            a = _add_square(a, views, x, pairs, p)
            b = _add_square(b, views, x + WIDTH, pairs, p + 2)
            c = _add_square(c, views, x + 2 * WIDTH, pairs, p + 4)
            d = _add_square(d, views, x + 3 * WIDTH, pairs, p + 6)
            x, p = x + 4 * WIDTH, p + 8
        distance = lanes.add(lanes.add(a, b), lanes.add(c, d))
        part = lanes.subtract(lanes.repeat(scorer.constants, first + g), distance)
        lanes.store(parts, g * WIDTH, part)
        best = lanes.maximum(best, part)
    total = lanes.constant(0.0)
    for g in range(count):
        part = lanes.exp(lanes.subtract(lanes.load(parts, g * WIDTH), best))
        lanes.store(parts, g * WIDTH, part)
        total = lanes.add(total, part)
    lanes.store(scorer.table, state * WIDTH, lanes.add(best, lanes.log(total)))
    scorer.ready[state] = True
    return view


@bare_kernel
def _add_square(
    total: object, views: NDArray[np.float32], x: int, pairs: NDArray[np.float32], p: int
) -> object:
    scale, shift = lanes.repeat(pairs, p), lanes.repeat(pairs, p + 1)
    term = lanes.multiply_add(lanes.load(views, x), scale, shift)
    return lanes.multiply_add(term, term, total)


@bare_kernel
def _rotate(rotations: NDArray[np.float32], family: int, views: NDArray[np.float32]) -> None:
    size, area = views.shape[1], views.shape[1] * WIDTH
    layout, shape = (family * size * size, 1, size), (size, size, WIDTH)
    multiply(rotations, layout, views, len(rotations) * area, views, family * area, shape)


def path_scores(
    scorer: Scorer, frames: NDArray[np.float32], states: NDArray[np.int32]
) -> NDArray[np.float32]:
    """The log-likelihood of each frame in the state given for it."""
    scores = np.empty(len(frames), np.float32)
    _follow(scorer, frames, states, scores)
    return scores


@bare_kernel
def _follow(
    scorer: Scorer, frames: NDArray[np.float32], states: NDArray[np.int32], out: NDArray[np.float32]
) -> None:
    for t in range(len(frames)):
        if t % WIDTH == 0:
            begin_block(scorer, frames, t, len(frames))
        out[t] = score(scorer, states[t], t % WIDTH)


def all_scores(mixtures: Mixtures, frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """The whole table of log-likelihoods: frames by states."""
    scores = np.empty((len(frames), mixtures.states), np.float32)
    _tabulate(make_scorer(mixtures), frames, scores)
    return scores


@bare_kernel
def _tabulate(scorer: Scorer, frames: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for t in range(len(frames)):
        if t % WIDTH == 0:
            begin_block(scorer, frames, t, len(frames))
        for state in range(out.shape[1]):
            out[t, state] = score(scorer, int32(state), t % WIDTH)
