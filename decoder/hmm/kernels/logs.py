"""The forward-backward algorithm in logarithms, for one sequence, over lists of arcs.

It cannot underflow. It serves sparse transitions, and the sequences that `dense.py` gives up. The
arguments `logs`, `rows` and `moves` are as there.
"""

import math

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Arcs, Floats, Integers
from phonotrellis.decoder.jit.kernel import bare_kernel, kernel

_TRUSTED_SUM = 1e-250  # Terms lost to underflow are far below the rounding of such a sum.
_LEAST_EXPONENT = -746.0
_LEAST_TERM = -60.0


@bare_kernel
def _exp(exponent: float) -> float:
    """The C library takes a slow path to report underflow."""
    return math.exp(exponent) if exponent > _LEAST_EXPONENT else 0.0


@bare_kernel
def _beside_one(exponent: float) -> float:
    """exp of a term in a sum whose largest term is 1. Most are that 1, or are lost in rounding."""
    if exponent == 0:
        return 1.0
    return math.exp(exponent) if exponent > _LEAST_TERM else 0.0


@bare_kernel
def propagate(arcs: Arcs, action: int, source: Floats, out: Floats, plain: Floats) -> None:
    """out[i] = log of the sum, over state i's arcs, of probability * exp(source[other end]).

    `source` is at most about 0. `plain` is work space.
    """
    states = len(source)
    for state in range(states):
        plain[state] = _exp(source[state])
    pointers = arcs.pointers[action * states :]
    for state in range(states):
        first, end = np.uint64(pointers[state]), np.uint64(pointers[state + 1])
        total = 0.0
        for arc in range(first, end):
            total += arcs.probabilities[arc] * plain[np.uint64(arcs.ends[arc])]
        if total > _TRUSTED_SUM:
            out[state] = math.log(total)
            continue
        peak = -np.inf
        for arc in range(first, end):
            peak = max(peak, arcs.logs[arc] + source[arcs.ends[arc]])
        if peak > -np.inf:
            total = 0.0
            for arc in range(first, end):
                total += _beside_one(arcs.logs[arc] + source[arcs.ends[arc]] - peak)
            if total > 1:
                peak += math.log(total)
        out[state] = peak


@bare_kernel
def weigh(prior: Floats, logs: Floats, out: Floats) -> float:
    """Bayes' rule in logarithms. Returns the log of the evidence; `out` is void if that is -inf."""
    # Taking the shared part out first keeps a huge log-likelihood from rounding the prior away.
    shared = -np.inf
    for state in range(len(prior)):
        if prior[state] > -np.inf:
            shared = max(shared, logs[state])
    if shared == -np.inf:
        return shared
    peak = -np.inf
    for state in range(len(prior)):
        out[state] = prior[state] + (logs[state] - shared)
        peak = max(peak, out[state])
    total = 0.0
    for state in range(len(prior)):
        total += _beside_one(out[state] - peak)
    log_total = math.log(total)
    for state in range(len(prior)):
        out[state] = out[state] - peak - log_total
    return shared + peak + log_total


@kernel
def forward(
    log_start: Floats,
    incoming: Arcs,
    logs: Floats,
    rows: Integers,
    moves: Integers,
    filtered: Floats,
    evidence: Floats,
) -> int:
    """Return the first impossible step, or -1.

    `filtered[t]` gets log P(state t | observations to t); with one row, it keeps only the last.
    `evidence[t]` gets log P(observation t | those before).
    """
    predicted, plain = log_start.copy(), np.empty(len(log_start))
    for step in range(len(rows)):
        belief = filtered[step % len(filtered)]
        evidence[step] = weigh(predicted, logs[rows[step]], belief)
        if evidence[step] == -np.inf:
            return step
        if step + 1 < len(rows):
            propagate(incoming, moves[step] if len(moves) else 0, belief, predicted, plain)
    return -1


@kernel
def backward(
    outgoing: Arcs, logs: Floats, rows: Integers, moves: Integers, beliefs: Floats, counts: Floats
) -> None:
    """Turn the `beliefs` that `forward` filled into smoothed, plain probabilities, in place.

    Unless it is empty, `counts` gains the expected number of uses of each arc.
    """
    states = beliefs.shape[1]
    message, ahead = np.zeros(states), np.empty(states)
    smoothed, plain = np.empty(states), np.empty(states)
    for step in range(len(rows) - 1, -1, -1):
        belief = beliefs[step]
        if step + 1 < len(rows):
            action = moves[step] if len(moves) else 0
            propagate(outgoing, action, ahead, message, plain)
            weigh(belief, message, smoothed)
            if len(counts):
                _count(outgoing, action, smoothed, message, ahead, counts)
        else:
            for state in range(states):
                smoothed[state] = belief[state]
        for state in range(states):
            if belief[state] == -np.inf:
                message[state] = -np.inf
            belief[state] = _exp(smoothed[state])
        weigh(message, logs[rows[step]], ahead)


@bare_kernel
def _count(
    outgoing: Arcs, action: int, smoothed: Floats, message: Floats, ahead: Floats, counts: Floats
) -> None:
    """Share each state's probability among the arcs that leave it."""
    pointers = outgoing.pointers[action * len(smoothed) :]
    for state in range(len(smoothed)):
        if smoothed[state] > _LEAST_EXPONENT:
            for arc in range(pointers[state], pointers[state + 1]):
                share = outgoing.logs[arc] + ahead[outgoing.ends[arc]] - message[state]
                counts[arc] += _exp(smoothed[state] + share)


@kernel
def fixed_lag(
    outgoing: Arcs, logs: Floats, rows: Integers, moves: Integers, beliefs: Floats, lag: int
) -> None:
    """As `backward`, but each step sees only the next `lag` observations."""
    no_counts = np.empty(0)
    tail = max(len(rows) - lag - 1, 0)
    for step in range(tail):
        end = step + lag + 1
        window = beliefs[step:end].copy()
        backward(outgoing, logs, rows[step:end], moves[step:end], window, no_counts)
        for state in range(beliefs.shape[1]):
            beliefs[step, state] = window[0, state]
    backward(outgoing, logs, rows[tail:], moves[tail:], beliefs[tail:], no_counts)


@kernel
def backward_messages(
    outgoing: Arcs, logs: Floats, rows: Integers, moves: Integers, messages: Floats
) -> None:
    """Fill `messages`, whose last row is zeros, with log P(observations after t | state t)."""
    states = messages.shape[1]
    message, ahead, plain = np.zeros(states), np.empty(states), np.empty(states)
    log_scale = 0.0
    for step in range(len(rows) - 2, -1, -1):
        log_scale += weigh(message, logs[rows[step + 1]], ahead)
        if log_scale > -np.inf:
            propagate(outgoing, moves[step] if len(moves) else 0, ahead, message, plain)
        for state in range(states):
            messages[step, state] = message[state] + log_scale
