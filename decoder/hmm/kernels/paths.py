"""Finding and drawing whole paths, over lists of arcs. Arguments are as in `logs.py`.

The k best paths come from the parallel list Viterbi algorithm of Seshadri and Sundberg (1994).
Paths from the posterior come from forward filtering, backward sampling (Chib 1996).
"""

import math

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Arcs, Floats, Integers
from phonotrellis.decoder.jit.kernel import bare_kernel, kernel


@kernel
def rank_paths(
    log_start: Floats,
    incoming: Arcs,
    logs: Floats,
    rows: Integers,
    moves: Integers,
    table: Floats,
    back: Integers,
) -> None:
    """Viterbi's recursion, keeping the k best paths into each state.

    `table[t, state, rank]` gets their log-probabilities; with two rows, they are used in turn.
    `back[t, state, rank]` gets the state before, times k, plus the rank there; or -1 for no path.
    """
    _, states, count = back.shape
    taken = np.zeros(states, np.int64)  # How many of each source's paths have been extended.
    for step in range(len(rows)):
        before, now = table[(step - 1) % len(table)], table[step % len(table)]
        action = moves[step - 1] if len(moves) else 0
        pointers = incoming.pointers[action * states :]
        for state in range(states):
            for rank in range(count):
                now[state, rank], back[step, state, rank] = -np.inf, -1
            score = logs[rows[step], state]
            if step == 0:
                now[state, 0] = log_start[state] + score
            if step == 0 or score == -np.inf:
                continue
            for rank in range(count):
                peak, chosen = -np.inf, -1
                for arc in range(pointers[state], pointers[state + 1]):
                    source = incoming.ends[arc]
                    candidate = before[source, taken[source]] + incoming.logs[arc]
                    if candidate > peak:
                        peak, chosen = candidate, source
                if chosen < 0:
                    break
                now[state, rank] = peak + score
                back[step, state, rank] = chosen * count + taken[chosen]
                taken[chosen] += 1
            for rank in range(count):
                if back[step, state, rank] >= 0:
                    taken[back[step, state, rank] // count] = 0


@bare_kernel
def trace_back(back: Integers, end: int, path: Integers) -> None:
    """Follow the back-pointers of `rank_paths` from `end`, a state times k plus a rank."""
    count = back.shape[2]
    for step in range(len(path) - 1, -1, -1):
        path[step] = end // count
        end = back[step, end // count, end % count]


@bare_kernel
def _pick(weights: Floats, target: float) -> int:
    """The index at which the running sum passes `target`. Never one of weight zero."""
    chosen = 0
    for index in range(len(weights)):
        if weights[index] > 0:
            chosen = index
            target -= weights[index]
            if target < 0:
                break
    return chosen


@bare_kernel
def walk(outgoing: Arcs, states: int, moves: Integers, chances: Floats, paths: Integers) -> None:
    """Continue each of `paths` from its first state. `chances` are uniform, one for each move."""
    for path in range(len(paths)):
        for step in range(paths.shape[1] - 1):
            line = (moves[step] if len(moves) else 0) * states + paths[path, step]
            first, end = outgoing.pointers[line], outgoing.pointers[line + 1]
            arc = first + _pick(outgoing.probabilities[first:end], chances[path, step])
            paths[path, step + 1] = outgoing.ends[arc]


@kernel
def walk_back(
    incoming: Arcs, filtered: Floats, moves: Integers, chances: Floats, paths: Integers
) -> None:
    """Draw each of `paths` from the posterior, backwards from its last state."""
    states = filtered.shape[1]
    weights = np.empty(states)
    for step in range(paths.shape[1] - 2, -1, -1):
        for path in range(len(paths)):
            line = (moves[step] if len(moves) else 0) * states + paths[path, step + 1]
            first = incoming.pointers[line]
            arcs = incoming.pointers[line + 1] - first
            peak, total = -np.inf, 0.0
            for arc in range(arcs):
                weights[arc] = filtered[step, incoming.ends[first + arc]]
                weights[arc] += incoming.logs[first + arc]
                peak = max(peak, weights[arc])
            for arc in range(arcs):
                weights[arc] = math.exp(weights[arc] - peak)
                total += weights[arc]
            chosen = _pick(weights[:arcs], chances[path, step] * total)
            paths[path, step] = incoming.ends[first + chosen]
