"""Exact inference: filtering, smoothing, decoding and sampling.

Dense transitions go to `scaling.py` first. Sparse ones, and the sequences in which scaling could
lose something, are done in logarithms.
"""

from typing import NamedTuple

import numpy as np

from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, groups
from phonotrellis.decoder.hmm.kernels import abreast, dense, logs, paths
from phonotrellis.decoder.hmm.kernels.panels import unrolled
from phonotrellis.decoder.hmm.scaling import Evidence as Evidence
from phonotrellis.decoder.hmm.scaling import Expectations, scaled, unfinished
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.errors import PhonotrellisError

_MOST_RANKED = 10**9  # Steps times states times paths: 8 GB of back-pointers.


def impossible(step: int, where: str = "") -> PhonotrellisError:
    """The error for evidence that has probability zero."""
    return PhonotrellisError(
        f"{where}step {step}: the observation is impossible in every state that can be reached; "
        "check it, or the zeros in the model"
    )


class ViterbiTable(NamedTuple):
    """The tables of Viterbi's algorithm, steps by states.

    `log_probabilities[t, j]` belongs to the best path that ends in j at step t, with the
    observations to t. `back_pointers[t, j]` is that path's state at t - 1, or -1 if it has none.
    """

    log_probabilities: Floats
    back_pointers: Integers


def _steps(evidence: Evidence, sequence: int) -> tuple[Floats, Integers, Integers]:
    """The `logs`, `rows` and `moves` that the kernels for one sequence take."""
    span = evidence.span(sequence)
    return evidence.table.logs, evidence.rows[span], evidence.moves[span]


def _log_forward(
    evidence: Evidence, sequence: int, filtered: Floats, *, strict: bool = True
) -> Floats:
    """Fill `filtered` with logs, and return log P(observation | those before) for each step."""
    chain = evidence.chain
    table, rows, moves = _steps(evidence, sequence)
    terms = np.zeros(len(rows))
    step = logs.forward(chain.log_start, chain.incoming, table, rows, moves, filtered, terms)
    if step >= 0:
        if strict:
            numbers = evidence.numbers
            raise impossible(step, "" if numbers is None else f"sequence {numbers[sequence]}: ")
        filtered[step:] = -np.inf
    return terms


def log_likelihoods(evidence: Evidence, *, strict: bool = False) -> Floats:
    """log P(observations) of each sequence. If `strict`, minus infinity is an error."""
    totals = scaled(evidence, keep=False).totals
    for sequence in unfinished(totals):
        last = np.empty((1, evidence.chain.states))
        totals[sequence] = _log_forward(evidence, sequence, last, strict=strict).sum()
    return totals


def filtered(evidence: Evidence) -> Floats:
    """P(state t | observations to t), steps by states."""
    totals, beliefs, _ = scaled(evidence)
    for sequence in unfinished(totals):
        part = beliefs[evidence.span(sequence)]
        _log_forward(evidence, sequence, part)
        np.exp(part, out=part)
    return beliefs


def last_belief(evidence: Evidence) -> Floats:
    """The last row of `filtered` for one sequence. A large sparse model keeps no other row."""
    chain = evidence.chain
    if not chain.sparse:
        return np.array(filtered(evidence)[-1])
    last = np.empty((1, chain.states))
    _log_forward(evidence, 0, last)
    return np.exp(last.ravel())


def expectations(evidence: Evidence, *, count: bool) -> Expectations:
    """The forward-backward algorithm. Transitions are counted only if `count`."""
    chain, (totals, beliefs, counts) = evidence.chain, scaled(evidence, smooth=True, count=count)
    if left := unfinished(totals):
        arc_counts = np.zeros(len(chain.outgoing.ends) if count else 0)
        for sequence in left:
            part = beliefs[evidence.span(sequence)]
            totals[sequence] = _log_forward(evidence, sequence, part).sum()
            logs.backward(chain.outgoing, *_steps(evidence, sequence), part, arc_counts)
        if chain.sparse:
            counts = arc_counts
        elif count:
            counts[np.flatnonzero(chain.matrices)] += arc_counts
    return Expectations(totals, beliefs, counts)


def smoothed(evidence: Evidence) -> Floats:
    """P(state t | all observations), steps by states."""
    return expectations(evidence, count=False).beliefs


def lagged(evidence: Evidence, lag: int) -> Floats:
    """P(state t | observations to t + lag) for one sequence."""
    chain = evidence.chain
    beliefs = np.empty((len(evidence.rows), chain.states))
    _log_forward(evidence, 0, beliefs)
    logs.fixed_lag(chain.outgoing, *_steps(evidence, 0), beliefs, min(lag, len(beliefs)))
    return beliefs


def forward_messages(evidence: Evidence) -> Floats:
    """log P(observations to t, state t) for one sequence."""
    messages = np.empty((len(evidence.rows), evidence.chain.states))
    terms = _log_forward(evidence, 0, messages, strict=False)
    messages += np.cumsum(terms)[:, None]
    return messages


def backward_messages(evidence: Evidence) -> Floats:
    """log P(observations after t | state t) for one sequence."""
    chain = evidence.chain
    messages = np.zeros((len(evidence.rows), chain.states))
    logs.backward_messages(chain.outgoing, *_steps(evidence, 0), messages)
    return messages


def viterbi(evidence: Evidence) -> tuple[Integers, Floats]:
    """The best path of each sequence, joined, and log P(path, observations) for each."""
    chain = evidence.chain
    path, totals = np.empty(len(evidence.rows), np.int64), np.empty(len(evidence.bounds) - 1)
    if chain.sparse:
        for sequence in range(len(totals)):
            best = best_paths(evidence, 1, sequence)[0]
            path[evidence.span(sequence)], totals[sequence] = best
        return path, totals
    steps = evidence.table.logs, evidence.rows, evidence.moves, evidence.bounds
    few = unrolled(chain.states)
    if plan := abreast.prepared(chain.matrices, evidence.bounds):
        given = evidence.table.logs, evidence.rows, evidence.bounds, *plan
        abreast.viterbi(few, chain.log_start, chain.log_reversed, *given, path, totals)
    elif few:
        rows = np.empty((2, chain.states))
        dense.viterbi_of_few(few, chain.log_start, chain.log_reversed, *steps, rows, path, totals)
    else:
        longest = (evidence.bounds[1:] - evidence.bounds[:-1]).max(initial=0)
        work, table = np.empty(chain.states + WIDTH), np.empty((longest, chain.states))
        dense.viterbi(
            chain.log_start, chain.log_panels, chain.log_reversed, *steps, work, table, path, totals
        )
    if totals.min(initial=0) == -np.inf:
        log_likelihoods(evidence, strict=True)  # This finds the step to blame.
    return path, totals


def _rank(evidence: Evidence, sequence: int, count: int, *, kept: int) -> tuple[Floats, Integers]:
    chain = evidence.chain
    scores, rows, moves = _steps(evidence, sequence)
    if count > 1 and len(rows) * chain.states * count > _MOST_RANKED:
        raise PhonotrellisError(
            f"{count} paths through {len(rows)} steps of {chain.states} states need over "
            f"{_MOST_RANKED:,} back-pointers; ask for fewer"
        )
    table = np.empty((kept, chain.states, count))
    back = np.empty((len(rows), chain.states, count), np.int64)
    paths.rank_paths(chain.log_start, chain.incoming, scores, rows, moves, table, back)
    return table, back


def best_paths(evidence: Evidence, count: int, sequence: int = 0) -> list[tuple[Integers, float]]:
    """Up to `count` possible paths, best first, each with log P(path, observations)."""
    chain = evidence.chain
    steps = len(evidence.rows[evidence.span(sequence)])
    if not steps:
        return [(np.empty(0, np.int64), 0.0)]
    count = min(count, chain.states ** min(steps, 64))
    table, back = _rank(evidence, sequence, count, kept=2)
    ends = table[(steps - 1) % 2].ravel()
    found = []
    for end in np.argsort(-ends, kind="stable")[:count]:
        if ends[end] > -np.inf:
            path = np.empty(steps, np.int64)
            paths.trace_back(back, end, path)
            found.append((path, float(ends[end])))
    if not found:
        _log_forward(evidence, sequence, np.empty((1, chain.states)))
        raise PhonotrellisError("the log-likelihoods overflow when they are added; scale them down")
    return found


def viterbi_table(evidence: Evidence) -> ViterbiTable:
    table, back = _rank(evidence, 0, 1, kept=len(evidence.rows))
    return ViterbiTable(table[:, :, 0], back[:, :, 0])


def log_joint(evidence: Evidence, path: Integers) -> float:
    """log P(path, observations) for one sequence."""
    chain = evidence.chain
    if len(path) != len(evidence.rows):
        raise PhonotrellisError(
            f"the path has {len(path)} steps, but there are {len(evidence.rows)} observations"
        )
    total = chain.log_start[path[:1]].sum() + evidence.table.logs[evidence.rows, path].sum()
    moves = evidence.moves[:-1] if len(evidence.moves) else np.zeros_like(path[1:])
    with np.errstate(divide="ignore"):
        if not chain.sparse:
            return float(total + np.log(chain.matrices[moves, path[:-1], path[1:]]).sum())
        for action, steps in groups(moves):
            total += np.log(chain.matrices[action][path[steps], path[steps + 1]]).sum()
    return float(total)


def prior_path(chain: Chain, moves: Integers, steps: int, random: np.random.Generator) -> Integers:
    path = np.empty((1, steps), np.int64)
    path[:, :1] = random.choice(chain.states, p=chain.start)
    paths.walk(chain.outgoing, chain.states, moves, random.random(path.shape), path)
    return path.ravel()


def posterior_paths(evidence: Evidence, count: int, random: np.random.Generator) -> Integers:
    """Paths drawn from P(path | observations), `count` by steps."""
    chain = evidence.chain
    beliefs = np.empty((len(evidence.rows), chain.states))
    _log_forward(evidence, 0, beliefs)
    drawn = np.empty((count, len(beliefs)), np.int64)
    if len(beliefs):
        drawn[:, -1] = random.choice(chain.states, count, p=np.exp(beliefs[-1]))
        paths.walk_back(chain.incoming, beliefs, evidence.moves, random.random(drawn.shape), drawn)
    return drawn


def advance(chain: Chain, moves: Integers, belief: Floats, steps: int) -> Floats:
    """A distribution over states, `steps` moves later."""
    if chain.sparse or len(moves) or steps <= 8 * chain.states:
        for step in range(steps):
            belief = belief @ chain.matrices[moves[step] if len(moves) else 0]
    else:
        power = chain.matrices[0]
        for digit in reversed(f"{steps:b}"):
            if digit == "1":
                belief = belief @ power
            power = power @ power
            power /= power.sum(axis=1, keepdims=True)  # Squaring doubles any error in the sums.
    return belief / float(belief.sum())
