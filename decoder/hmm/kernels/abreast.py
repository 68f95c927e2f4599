"""Forward-backward and Viterbi for many short sequences of a small model, one in each SIMD lane.

In `dense.py` each step waits on the one before, and a few states leave most lanes empty. Here a
group of sequences takes each step together, and its tables never leave the processor's cache. They
are flat, as [step, state, lane]. The other arguments are those of `dense.py`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers, aligned
from phonotrellis.decoder.hmm.kernels.dense import LEAST_TOTAL
from phonotrellis.decoder.hmm.kernels.panels import Unrolled
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH

_MOST_STATES = 16
_MOST_ENTRIES = 2**12  # Steps times states, in the longest sequence.
_LARGEST_PRODUCT = 1e200  # One more gain cannot make it overflow.


class Group(NamedTuple):
    """Memory for `WIDTH` sequences."""

    scores: Floats  # Log-likelihoods, then likelihoods, then the ratios of `dense.backward`.
    beliefs: Floats
    lengths: Floats
    spare: Floats  # Three vectors.


def prepared(matrices: Floats, bounds: Integers) -> tuple[Integers, Group] | None:
    """The sequences from longest to shortest, and memory; or None if `dense.py` is quicker."""
    states = matrices.shape[1]
    if len(matrices) > 1 or states > _MOST_STATES or len(bounds) <= WIDTH // 2:
        return None
    negated = bounds[:-1] - bounds[1:]
    order = negated.argsort(kind="stable")
    longest = -int(negated[order[0]])
    if longest * states > _MOST_ENTRIES or bounds[-1] < WIDTH // 2 * longest:
        return None
    size = (longest + 1) * states * WIDTH
    memory = aligned(2 * size + 4 * WIDTH)
    tables = memory[:size], memory[size : 2 * size]
    return order, Group(*tables, memory[-4 * WIDTH : -3 * WIDTH], memory[-3 * WIDTH :])


@inlined_kernel
def _gather(
    states: int, logs: Floats, rows: Integers, bounds: Integers, members: Integers, group: Group
) -> int:
    """Fill the lengths, and the scores, with zeros after each sequence. Returns the longest."""
    scores, longest = group.scores, bounds[members[0] + 1] - bounds[members[0]]
    for lane in range(WIDTH):
        first = length = 0
        if lane < len(members):
            first = bounds[members[lane]]
            length = bounds[members[lane] + 1] - first
        group.lengths[lane] = length
        for step in range(length):
            row = np.uint64(rows[np.uint64(first + step)])
            for state in range(states):
                scores[np.uint64((step * states + state) * WIDTH + lane)] = logs[row, state]
        for entry in range(length * states, longest * states):
            scores[entry * WIDTH + lane] = 0.0
    return int(longest)


@inlined_kernel
def _ended(lengths: Floats, step: int) -> Any:
    """1 for each sequence that ends before this step, and 0 for the rest."""
    zero, one = lanes.double(0.0), lanes.double(1.0)
    past = lanes.subtract(lanes.double(step), lanes.load(lengths, 0))
    return lanes.subtract(lanes.maximum(lanes.add(past, one), zero), lanes.maximum(past, zero))


@inlined_kernel
def _forward(states: int, start: Floats, matrix: Floats, steps: int, group: Group) -> None:
    """Filter. The spare vectors get two terms of the log-likelihood, and the largest gain."""
    scores, beliefs, lengths, spare = group
    zero, one = lanes.double(0.0), lanes.double(1.0)
    peaks, product, largest = zero, one, one
    lanes.store(spare, 0, zero)
    for step in range(steps):
        at, total = step * states * WIDTH, zero
        peak = lanes.load(scores, at)
        for state in range(1, states):
            peak = lanes.maximum(peak, lanes.load(scores, at + state * WIDTH))
        for state in range(states):
            predicted = zero if step else lanes.repeat(start, state)
            for source in range(states if step else 0):
                earlier = lanes.load(beliefs, at + (source - states) * WIDTH)
                move = lanes.repeat(matrix, source * states + state)
                predicted = lanes.multiply_add(earlier, move, predicted)
            here = at + state * WIDTH
            weight = lanes.exp(lanes.subtract(lanes.load(scores, here), peak))
            belief = lanes.multiply(predicted, weight)
            lanes.store(scores, here, weight)
            lanes.store(beliefs, here, belief)
            total = lanes.add(total, belief)
        ended, inverse = _ended(lengths, step), lanes.divide(one, total)
        gain = lanes.multiply(inverse, lanes.subtract(one, ended))
        for state in range(states):
            here = at + state * WIDTH
            lanes.store(scores, here, lanes.multiply(lanes.load(scores, here), gain))
            lanes.store(beliefs, here, lanes.multiply(lanes.load(beliefs, here), inverse))
        peaks, largest = lanes.add(peaks, peak), lanes.maximum(gain, largest)
        product = lanes.multiply(product, lanes.add(gain, ended))
        # Multiplying the gains for as long as possible keeps the logarithm out of most steps.
        if step == steps - 1 or not lanes.total(product) < _LARGEST_PRODUCT:
            lanes.store(spare, WIDTH, product)
            for lane in range(WIDTH):
                spare[lane] -= math.log(spare[WIDTH + lane])
            product = one
    lanes.store(spare, WIDTH, peaks)
    lanes.store(spare, 2 * WIDTH, largest)


@inlined_kernel
def _backward(states: int, matrix: Floats, steps: int, group: Group, pairs: Floats) -> None:
    """Smooth the beliefs. Unless it is empty, add to `pairs[i, j]` the beliefs times the ratios."""
    ratios, beliefs, lengths, _ = group
    for state in range(states):
        lanes.store(ratios, (steps * states + state) * WIDTH, lanes.double(0.0))
    for step in range(steps - 1, -1, -1):
        last, later = _ended(lengths, step + 1), (step + 1) * states * WIDTH
        for state in range(states):
            here = (step * states + state) * WIDTH
            message, belief = last, lanes.load(beliefs, here)
            for target in range(states):
                ratio, entry = lanes.load(ratios, later + target * WIDTH), state * states + target
                message = lanes.multiply_add(ratio, lanes.repeat(matrix, entry), message)
                if len(pairs):
                    added = lanes.multiply_add(belief, ratio, lanes.load(pairs, entry * WIDTH))
                    lanes.store(pairs, entry * WIDTH, added)
            lanes.store(ratios, here, lanes.multiply(lanes.load(ratios, here), message))
            lanes.store(beliefs, here, lanes.multiply(belief, message))


@bare_kernel
def forward_backward(
    few: Unrolled,
    start: Floats,
    matrix: Floats,
    logs: Floats,
    rows: Integers,
    bounds: Integers,
    order: Integers,
    group: Group,
    smooth: bool,
    pairs: Floats,
    out: Floats,
    totals: Floats,
) -> None:
    """Fill `totals` as `dense.forward` does, and `out`, unless it is empty, with the beliefs.

    No transition may be tiny: see `lockstep.keeps_range`. If `smooth`, then `pairs[i, j]`, summed
    over its lanes and times the transition, grows by the expected number of moves from i to j.
    """
    states, (scores, beliefs, _, spare) = len(few) or len(start), group
    for leader in range(0, len(order), WIDTH):
        members = order[leader : leader + WIDTH]
        steps = _gather(states, logs, rows, bounds, members, group)
        _forward(states, start, matrix, steps, group)
        for lane in range(len(members)):
            totals[members[lane]] = spare[lane] + spare[WIDTH + lane]
            if spare[2 * WIDTH + lane] > 1 / LEAST_TOTAL:
                totals[members[lane]] = np.nan
                for entry in range(steps * states):
                    scores[entry * WIDTH + lane] = beliefs[entry * WIDTH + lane] = 0.0
        if smooth:
            _backward(states, matrix, steps, group, pairs)
        for lane in range(len(members) if len(out) else 0):
            first = bounds[members[lane]]
            for step in range(bounds[members[lane] + 1] - first):
                for state in range(states):
                    belief = beliefs[np.uint64((step * states + state) * WIDTH + lane)]
                    out[np.uint64(first + step), state] = belief


@bare_kernel
def viterbi(
    few: Unrolled,
    log_start: Floats,
    log_reversed: Floats,
    logs: Floats,
    rows: Integers,
    bounds: Integers,
    order: Integers,
    group: Group,
    path: Integers,
    totals: Floats,
) -> None:
    """As `dense.viterbi`, for one matrix."""
    states, (best, pointers, _, _) = len(few) or len(log_start), group
    for leader in range(0, len(order), WIDTH):
        members = order[leader : leader + WIDTH]
        for step in range(_gather(states, logs, rows, bounds, members, group)):
            earlier = (step - 1) * states * WIDTH
            for state in range(states):
                peak, chosen = lanes.repeat(log_start, state), lanes.double(0.0)
                if step:
                    move = lanes.repeat(log_reversed, state * states)
                    peak = lanes.add(lanes.load(best, earlier), move)
                    for source in range(1, states):
                        move = lanes.repeat(log_reversed, state * states + source)
                        score = lanes.add(lanes.load(best, earlier + source * WIDTH), move)
                        chosen = lanes.where(score, peak, lanes.double(source), chosen)
                        peak = lanes.maximum(score, peak)
                here = (step * states + state) * WIDTH
                lanes.store(best, here, lanes.add(peak, lanes.load(best, here)))
                lanes.store(pointers, here, chosen)
        _trace_back(states, bounds, members, group, path, totals)


@inlined_kernel
def _trace_back(
    states: int, bounds: Integers, members: Integers, group: Group, path: Integers, totals: Floats
) -> None:
    best, pointers, lengths, spare = group
    for lane in range(len(members)):
        last, chosen = (int(lengths[lane]) - 1) * states * WIDTH + lane, 0
        for state in range(1, states if lengths[lane] else 0):
            chosen = state if best[last + state * WIDTH] > best[last + chosen * WIDTH] else chosen
        spare[lane] = chosen
        totals[members[lane]] = best[last + chosen * WIDTH] if lengths[lane] else 0.0
    # Each lane's state takes the place of the first state's back-pointers.
    current, half = lanes.load(spare, 0), lanes.double(0.5)
    for step in range(int(lengths[0]) - 1, -1, -1):
        at = step * states * WIDTH
        source = lanes.load(pointers, at)
        for state in range(1, states):
            pointer = lanes.load(pointers, at + state * WIDTH)
            source = lanes.where(current, lanes.double(state - 0.5), pointer, source)
        lanes.store(pointers, at, current)
        current = lanes.where(_ended(lengths, step), half, current, source)
    for lane in range(len(members)):
        first = bounds[members[lane]]
        for step in range(bounds[members[lane] + 1] - first):
            path[np.uint64(first + step)] = pointers[np.uint64(step * states * WIDTH + lane)]
