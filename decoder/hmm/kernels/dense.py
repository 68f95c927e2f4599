"""The scaled forward-backward algorithm and Viterbi's algorithm, for dense transition matrices.

See Rabiner (1989), "A tutorial on hidden Markov models and selected applications in speech
recognition", sections III and V.A.

Scaled probabilities can still underflow, so the forward pass proves at each step that nothing which
matters was lost. Once a state has fallen out of range, as in any long left-to-right model, it also
carries an upper bound on the probability of all the paths that it dropped. If that comes anywhere
near mattering, it gives the sequence up, and `logs.py` does it again in logarithms.

Step t's log-likelihoods are `logs[rows[t]]`. The move out of it follows transition matrix number
`moves[t]`, or the only matrix if `moves` is empty. Sequence s runs from `bounds[s]` to
`bounds[s + 1]`. `few` comes from `panels.unrolled`.
"""

import math

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers
from phonotrellis.decoder.hmm.kernels.panels import (
    FEW_STATES,
    Unrolled,
    best_of_sums,
    product_of_few,
    sum_of_products,
)
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel

# Underflow costs a product at most 1e-304. Rescaling magnifies that by at most 1 / LEAST_TOTAL,
# which leaves it 1e-74 of the smallest prediction that is trusted.
_LEAST_PREDICTION = 1e-150
LEAST_TOTAL = 1e-80
_RESCALE_BELOW = 1e-30
_UNDERFLOW = 1e-300
_MOST_DROPPED = 1e-70  # As a share of the paths that were kept.


@bare_kernel
def _lost_range(
    predicted: Floats, earlier: Floats, logs: Floats, belief: Floats, least_transition: float
) -> bool:
    """Whether any small prediction might be other than a true zero.

    `belief` is the last step's, made from its prediction `earlier` and its `logs`.
    """
    for state in range(len(logs)):
        if 0 < predicted[state] < _LEAST_PREDICTION:
            return True
        possible = earlier[state] > 0 and logs[state] > -np.inf
        if possible and belief[state] * least_transition < _UNDERFLOW:
            return True
    return False


@inlined_kernel
def _drop_small(
    states: int, panels: Floats, weights: Floats, predicted: Floats, dropped: Floats, moved: Floats
) -> float:
    """Take the bound `dropped` one step on, moving small predictions to it. Returns its sum."""
    sum_of_products(dropped, panels, moved, states)
    total = 0.0
    for state in range(states):
        small = predicted[state] < _LEAST_PREDICTION
        predicted[state] = 0.0 if small else predicted[state]
        dropped[state] = (moved[state] + 2 * _LEAST_PREDICTION * small) * weights[state]
        total += dropped[state]
    return total


@bare_kernel
def forward(
    few: Unrolled,
    start: Floats,
    panels: Floats,
    least_transition: float,
    logs: Floats,
    weights: Floats,
    peaks: Floats,
    rows: Integers,
    moves: Integers,
    bounds: Integers,
    work: Floats,
    filtered: Floats,
    gains: Floats,
    totals: Floats,
) -> None:
    """Fill `totals` with each sequence's log-likelihood, or NaN where range was lost.

    Unless they are empty, `filtered[t]` gets P(state t | observations to t), and `gains[t]` the
    factor that normalised it. `work` is five rows of zeros, with room for whole panels.
    """
    states = len(few) or len(start)
    belief, dropped, moved = work[2], work[3], work[4]
    four = lanes.load_four(work, 0)  # Few states go from step to step in this, not through memory.
    for sequence in range(len(totals)):
        first = bounds[sequence]
        total, log_total, carry = 1.0, 0.0, 0.0
        dropping, lost = False, 0.0
        for step in range(first, bounds[sequence + 1]):
            predicted, row = work[step & 1], np.uint64(rows[step])
            if step == first:
                for state in range(states):
                    predicted[state] = start[state]
                four = lanes.load_four(predicted, 0)
            else:
                action = moves[step - 1] if len(moves) else 0
                if len(few):
                    four = product_of_few(four, panels[action], states)
                    lanes.store(predicted, 0, four)
                else:
                    sum_of_products(belief, panels[action], predicted, states)
                least = 1.0
                for state in range(states):
                    least = min(least, predicted[state])
                if least < _LEAST_PREDICTION and not dropping:
                    dropping = _lost_range(
                        predicted, work[~step & 1], logs[rows[step - 1]], belief, least_transition
                    )
                    for state in range(states):
                        dropped[state] = 0.0
                if dropping:
                    lost = _drop_small(
                        states, panels[action], weights[row], predicted, dropped, moved
                    )
                    four = lanes.load_four(predicted, 0)
            if len(few):
                four = lanes.multiply(four, lanes.load_four(weights, rows[step] * states))
            before, total = total, 0.0
            for state in range(states):
                belief[state] = value = predicted[state] * weights[row, state]
                total += value
            if dropping and lost > _MOST_DROPPED * total:
                total = np.nan
                break
            if len(filtered):
                inverse = 1 / total
                gains[step] = before * inverse
                for state in range(states):
                    filtered[step, state] = belief[state] * inverse
            term = peaks[row] - carry
            # Rescaling only now and then keeps the division and the logarithm out of most steps.
            if total < _RESCALE_BELOW:
                if total < LEAST_TOTAL:
                    total = np.nan
                    break
                for state in range(states):
                    belief[state] /= total
                for state in range(states if dropping else 0):
                    dropped[state] /= total
                term += math.log(total)
                total, four = 1.0, lanes.load_four(belief, 0)
            grown = log_total + term  # Kahan's summation: a long sequence does not drift.
            carry = (grown - log_total) - term
            log_total = grown
        totals[sequence] = log_total + math.log(total)


@bare_kernel
def backward(
    few: Unrolled,
    reversed_panels: Floats,
    weights: Floats,
    rows: Integers,
    moves: Integers,
    bounds: Integers,
    totals: Floats,
    work: Floats,
    filtered: Floats,
    gains: Floats,
    smoothed: Floats,
    ratios: Floats,
    pairs: Floats,
) -> None:
    """Fill `smoothed`, which may be `filtered` itself, for the sequences that kept their range.

    Unless it is empty, `ratios[t]` gets smoothed over predicted probabilities at step t + 1, so
    that P(i at t, j at t + 1) = filtered[t, i] * transitions[i, j] * ratios[t, j]. A model of few
    states needs no such table: unless it is empty, `pairs[i, j]` gains that sum over the steps,
    without the transition. Its rows are `FEW_STATES` long.
    """
    states = len(few) or filtered.shape[1]
    message, ratio = work[0], work[1]
    for sequence in range(len(totals)):
        if np.isnan(totals[sequence]):
            continue
        last = bounds[sequence + 1] - 1
        for state in range(states):
            message[state], ratio[state] = 1.0, 0.0
        for index in range(last, bounds[sequence] - 1, -1):
            step = np.uint64(index)
            if index < last:
                action = moves[step] if len(moves) else 0
                sum_of_products(ratio, reversed_panels[action], message, states)
                for state in range(len(few) if len(pairs) else 0):
                    belief, at = (
                        lanes.repeat_four(filtered, index * states + state),
                        state * FEW_STATES,
                    )
                    added = lanes.multiply(belief, lanes.load_four(ratio, 0))
                    lanes.store(pairs, at, lanes.add(lanes.load_four(pairs, at), added))
            if len(ratios):
                for state in range(states):
                    ratios[step, state] = ratio[state]
            row, gain, total = np.uint64(rows[step]), gains[step], 0.0
            for state in range(states):
                belief = filtered[step, state]
                # The message of a state that cannot be reached could grow without bound.
                ratio[state] = message[state] * (weights[row, state] * gain * (belief > 0))
                total += belief * message[state]
            inverse = 1 / total
            for state in range(states):
                smoothed[step, state] = filtered[step, state] * message[state] * inverse


@inlined_kernel
def _best_source(states: int, scores: Floats, arriving: Floats) -> tuple[int, float]:
    """The first state whose score plus its move is the greatest, and that sum."""
    source, peak = 0, scores[0] + arriving[0]
    for state in range(1, states):
        score = scores[state] + arriving[state]
        source = state if score > peak else source
        peak = max(peak, score)
    return source, peak


@bare_kernel
def viterbi(
    log_start: Floats,
    log_panels: Floats,
    log_reversed: Floats,
    logs: Floats,
    rows: Integers,
    moves: Integers,
    bounds: Integers,
    best: Floats,
    table: Floats,
    path: Integers,
    totals: Floats,
) -> None:
    """Fill `path` and `totals` with each sequence's best path and its log-probability.

    `log_reversed` is [action, to, from]. `table` has a row for each step of the longest sequence.
    Back-pointers are worked out only along the best path, which leaves the inner loop a maximum.
    """
    states = len(log_start)
    for sequence in range(len(totals)):
        first, length = bounds[sequence], bounds[sequence + 1] - bounds[sequence]
        totals[sequence] = 0.0
        if length == 0:
            continue
        for state in range(states):
            table[0, state] = log_start[state] + logs[rows[first], state]
        for step in range(1, length):
            action = moves[first + step - 1] if len(moves) else 0
            best_of_sums(table[step - 1], log_panels[action], best, states)
            row = np.uint64(rows[np.uint64(first + step)])
            for state in range(states):
                table[step, state] = best[state] + logs[row, state]
        chosen = 0
        for state in range(states):
            if table[length - 1, state] > table[length - 1, chosen]:
                chosen = state
        path[first + length - 1], totals[sequence] = chosen, table[length - 1, chosen]
        for step in range(length - 2, -1, -1):
            arriving = log_reversed[moves[first + step] if len(moves) else 0, np.uint64(chosen)]
            chosen, _ = _best_source(states, table[np.uint64(step)], arriving)
            path[np.uint64(first + step)] = chosen


@bare_kernel
def viterbi_of_few(
    few: Unrolled,
    log_start: Floats,
    log_reversed: Floats,
    logs: Floats,
    rows: Integers,
    moves: Integers,
    bounds: Integers,
    work: Floats,
    path: Integers,
    totals: Floats,
) -> None:
    """As `viterbi`, for four states at most. `work` is two rows.

    So small a step only waits on the one before, which leaves time to find every back-pointer.
    They are kept in `path`, two bits each, so there is no table.
    """
    states, best, later = len(few), work[0], work[1]
    for sequence in range(len(totals)):
        first, end = bounds[sequence], bounds[sequence + 1]
        totals[sequence] = 0.0
        if first == end:
            continue
        for state in range(states):
            best[state] = log_start[state] + logs[rows[first], state]
        for step in range(first + 1, end):
            arriving = log_reversed[moves[step - 1] if len(moves) else 0]
            row, pointers = np.uint64(rows[np.uint64(step)]), 0
            for state in range(states):
                source, peak = _best_source(states, best, arriving[state])
                later[state] = peak + logs[row, state]
                pointers |= source << 2 * state
            path[np.uint64(step)] = pointers
            for state in range(states):
                best[state] = later[state]
        chosen = 0
        for state in range(states):
            chosen = state if best[state] > best[chosen] else chosen
        totals[sequence] = best[chosen]
        for step in range(end - 1, first - 1, -1):
            path[np.uint64(step)], chosen = chosen, path[np.uint64(step)] >> 2 * chosen & 3
