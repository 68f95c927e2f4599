"""The acoustic scorer: log p(frame | state), worked out only for the states that are asked for.

This is all that a search knows of the emissions, like Kaldi's "decodable" interface. It calls
`begin_block` for every `BLOCK` frames, and then `score` for the states in its beam. A state is
scored for the whole block at once, one frame to a SIMD lane, so no score depends on where the
blocks are cut.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel, int32
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import aligned, multiply

BLOCK = WIDTH


class Scorer(NamedTuple):
    """A model's terms, and one thread's working memory."""

    first: NDArray[np.int32]
    pairs: NDArray[np.float32]
    constants: NDArray[np.float32]
    monophone_state: NDArray[np.int32]
    semi_tied: NDArray[np.float32]
    shifts: NDArray[np.float32]  # Added to each state's means, unless there are no rows.
    views: NDArray[np.float32]  # The block in each semi-tied space, as it is, and shifted.
    view_ready: NDArray[np.bool_]
    parts: NDArray[np.float32]  # The last state's Gaussians, relative to the likeliest.
    table: NDArray[np.float32]  # States by lanes.
    ready: NDArray[np.bool_]


def make_scorer(gmms: Gmms) -> Scorer:
    """Working memory for scoring with `gmms`."""
    monophone_states, dimensions, _ = gmms.semi_tied.shape
    return Scorer(
        gmms.first,
        *gmms.terms,
        gmms.monophone_state,
        gmms.semi_tied,
        shifts=np.zeros((0, dimensions), np.float32),
        views=aligned(monophone_states + 2, dimensions, WIDTH),
        view_ready=np.zeros(monophone_states, np.bool_),
        parts=aligned(int(np.diff(gmms.first).max()), WIDTH),
        table=aligned(gmms.states, WIDTH),
        ready=np.zeros(gmms.states, np.bool_),
    )


@bare_kernel
def begin_block(scorer: Scorer, frames: NDArray[np.float32], first: int, end: int) -> None:
    """Make the frames from `first`, up to `WIDTH` and short of `end`, the current ones."""
    plain = len(scorer.semi_tied)
    for lane in range(min(WIDTH, end - first)):
        for d in range(frames.shape[1]):
            scorer.views[plain, d, lane] = frames[first + lane, d]
    for monophone_state in range(plain):
        scorer.view_ready[monophone_state] = False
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
    if len(scorer.semi_tied):
        view = scorer.monophone_state[state]
        if not scorer.view_ready[view]:
            _rotate(scorer.semi_tied, view, scorer.views)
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
def _rotate(
    semi_tied: NDArray[np.float32], monophone_state: int, views: NDArray[np.float32]
) -> None:
    size, area = views.shape[1], views.shape[1] * WIDTH
    layout, shape = (monophone_state * size * size, 1, size), (size, size, WIDTH)
    multiply(semi_tied, layout, views, len(semi_tied) * area, views, monophone_state * area, shape)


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


def all_scores(gmms: Gmms, frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """The whole table of log-likelihoods: frames by states."""
    scores = np.empty((len(frames), gmms.states), np.float32)
    _tabulate(make_scorer(gmms), frames, scores)
    return scores


@bare_kernel
def _tabulate(scorer: Scorer, frames: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    for t in range(len(frames)):
        if t % WIDTH == 0:
            begin_block(scorer, frames, t, len(frames))
        for state in range(out.shape[1]):
            out[t, state] = score(scorer, int32(state), t % WIDTH)
