"""Exact inference, as functions of a chain and evidence. Here the kernels are chosen.

Dense transitions go to the fast kernels first. Sparse ones, and the sequences that the fast
kernels give up, are done in logarithms.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.checks import Floats, Integers
from phonotrellis.decoder.hmm.emissions import Emissions, groups
from phonotrellis.decoder.hmm.evidence import Evidence, encode
from phonotrellis.decoder.hmm.kernels import dense, logs, paths
from phonotrellis.decoder.hmm.kernels.panels import unrolled
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.errors import PhonotrellisError

_NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))
_MOST_RANKED = 10**9  # Steps times states times paths: 8 GB of back-pointers.


class ViterbiTable(NamedTuple):
    """Viterbi's working, steps by states.

    `log_probabilities[t, j]` belongs to the best path that ends in j at step t, with the
    observations to t. `back_pointers[t, j]` is that path's state at t - 1, or -1 if it has none.
    """

    log_probabilities: Floats
    back_pointers: Integers


@dataclass(frozen=True)
class Expectations:
    """Log-likelihoods by sequence, smoothed beliefs, and expected uses of `Chain.entries`."""

    totals: Floats
    beliefs: Floats
    counts: Floats


def _fast_forward(chain: Chain, evidence: Evidence, kept: int) -> tuple[Floats, Floats, Floats]:
    """Totals (NaN for sequences still to do), then beliefs and gains for `kept` steps."""
    totals = np.empty(len(evidence.bounds) - 1)
    filtered, gains = np.empty((kept, chain.states)), np.empty(kept)
    if chain.sparse:
        totals.fill(np.nan)
        return totals, filtered, gains
    dense.forward(
        unrolled(chain.states),
        chain.start,
        chain.panels,
        chain.least_transition,
        evidence.table.logs,
        *evidence.table.scaled,
        evidence.rows,
        evidence.moves,
        evidence.bounds,
        np.empty((5, chain.states + WIDTH)),
        filtered,
        gains,
        totals,
    )
    return totals, filtered, gains


def _unfinished(totals: Floats) -> list[int]:
    return list(np.isnan(totals).nonzero()[0])


def _steps(evidence: Evidence, sequence: int) -> tuple[Floats, Integers, Integers]:
    """The `logs`, `rows` and `moves` that the kernels for one sequence take."""
    span = evidence.span(sequence)
    return evidence.table.logs, evidence.rows[span], evidence.moves[span]


def _log_forward(
    chain: Chain, evidence: Evidence, sequence: int, filtered: Floats, *, strict: bool = True
) -> Floats:
    """Fill `filtered` with logs, and return log P(observation | those before) for each step."""
    table, rows, moves = _steps(evidence, sequence)
    terms = np.zeros(len(rows))
    step = logs.forward(chain.log_start, chain.incoming, table, rows, moves, filtered, terms)
    if step >= 0:
        if strict:
            raise evidence.impossible(sequence, step)
        filtered[step:] = -np.inf
    return terms


def log_likelihoods(chain: Chain, evidence: Evidence, *, strict: bool = False) -> Floats:
    """log P(observations) of each sequence. If `strict`, minus infinity is an error."""
    totals = _fast_forward(chain, evidence, 0)[0]
    for sequence in _unfinished(totals):
        last = np.empty((1, chain.states))
        totals[sequence] = _log_forward(chain, evidence, sequence, last, strict=strict).sum()
    return totals


def filtered(chain: Chain, evidence: Evidence) -> Floats:
    """P(state t | observations to t), steps by states."""
    totals, beliefs, _ = _fast_forward(chain, evidence, len(evidence.rows))
    for sequence in _unfinished(totals):
        part = beliefs[evidence.span(sequence)]
        _log_forward(chain, evidence, sequence, part)
        np.exp(part, out=part)
    return beliefs


def _last_belief(chain: Chain, evidence: Evidence) -> Floats:
    """The last row of `filtered` for one sequence. A large sparse model keeps no other row."""
    if not chain.sparse:
        return np.array(filtered(chain, evidence)[-1])
    last = np.empty((1, chain.states))
    _log_forward(chain, evidence, 0, last)
    return np.exp(last.ravel())


def expectations(chain: Chain, evidence: Evidence, *, count: bool) -> Expectations:
    """The forward-backward algorithm. Transitions are counted only if `count`."""
    totals, forward, gains = _fast_forward(chain, evidence, len(evidence.rows))
    unfinished = _unfinished(totals)
    beliefs, counts = forward, _NOTHING
    if not chain.sparse:
        ratios = _NO_ROWS
        if count:
            beliefs, ratios = np.empty_like(forward), np.empty_like(forward)
        dense.backward(
            unrolled(chain.states),
            chain.reversed_panels,
            evidence.table.scaled[0],
            evidence.rows,
            evidence.moves,
            evidence.bounds,
            totals,
            np.empty((2, chain.states + WIDTH)),
            forward,
            gains,
            beliefs,
            ratios,
        )
        if count:
            for span in map(evidence.span, unfinished):
                forward[span] = ratios[span] = 0
            counts = np.zeros(chain.matrices.shape)
            by_action: list[tuple[int, Any]] = groups(evidence.moves)
            for action, steps in by_action or [(0, slice(None))]:
                counts[action] = chain.matrices[action] * (forward[steps].T @ ratios[steps])
            counts = counts.ravel()
    if unfinished:
        arc_counts = np.zeros(len(chain.outgoing.ends) if count else 0)
        for sequence in unfinished:
            part = beliefs[evidence.span(sequence)]
            totals[sequence] = _log_forward(chain, evidence, sequence, part).sum()
            logs.backward(chain.outgoing, *_steps(evidence, sequence), part, arc_counts)
        if chain.sparse:
            counts = arc_counts
        elif count:
            counts[np.flatnonzero(chain.matrices)] += arc_counts
    return Expectations(totals, beliefs, counts)


def lagged(chain: Chain, evidence: Evidence, lag: int) -> Floats:
    """P(state t | observations to t + lag) for one sequence."""
    beliefs = np.empty((len(evidence.rows), chain.states))
    _log_forward(chain, evidence, 0, beliefs)
    logs.fixed_lag(chain.outgoing, *_steps(evidence, 0), beliefs, min(lag, len(beliefs)))
    return beliefs


def forward_messages(chain: Chain, evidence: Evidence) -> Floats:
    """log P(observations to t, state t) for one sequence."""
    messages = np.empty((len(evidence.rows), chain.states))
    terms = _log_forward(chain, evidence, 0, messages, strict=False)
    messages += np.cumsum(terms)[:, None]
    return messages


def backward_messages(chain: Chain, evidence: Evidence) -> Floats:
    """log P(observations after t | state t) for one sequence."""
    messages = np.zeros((len(evidence.rows), chain.states))
    logs.backward_messages(chain.outgoing, *_steps(evidence, 0), messages)
    return messages


def viterbi(chain: Chain, evidence: Evidence) -> tuple[Integers, Floats]:
    """The best path of each sequence, joined, and log P(path, observations) for each."""
    path, totals = np.empty(len(evidence.rows), np.int64), np.empty(len(evidence.bounds) - 1)
    if chain.sparse:
        for sequence in range(len(totals)):
            best = best_paths(chain, evidence, 1, sequence)[0]
            path[evidence.span(sequence)], totals[sequence] = best
        return path, totals
    steps = evidence.table.logs, evidence.rows, evidence.moves, evidence.bounds
    if few := unrolled(chain.states):
        rows = np.empty((2, chain.states))
        dense.viterbi_of_few(few, chain.log_start, chain.log_reversed, *steps, rows, path, totals)
    else:
        longest = (evidence.bounds[1:] - evidence.bounds[:-1]).max(initial=0)
        work, table = np.empty(chain.states + WIDTH), np.empty((longest, chain.states))
        dense.viterbi(
            chain.log_start, chain.log_panels, chain.log_reversed, *steps, work, table, path, totals
        )
    if totals.min(initial=0) == -np.inf:
        log_likelihoods(chain, evidence, strict=True)  # This finds the step to blame.
    return path, totals


def _rank(
    chain: Chain, evidence: Evidence, sequence: int, count: int, *, kept: int
) -> tuple[Floats, Integers]:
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


def best_paths(
    chain: Chain, evidence: Evidence, count: int, sequence: int = 0
) -> list[tuple[Integers, float]]:
    """Up to `count` possible paths, best first, each with log P(path, observations)."""
    steps = len(evidence.rows[evidence.span(sequence)])
    if not steps:
        return [(np.empty(0, np.int64), 0.0)]
    count = min(count, chain.states ** min(steps, 64))
    table, back = _rank(chain, evidence, sequence, count, kept=2)
    ends = table[(steps - 1) % 2].ravel()
    found = []
    for end in np.argsort(-ends, kind="stable")[:count]:
        if ends[end] > -np.inf:
            path = np.empty(steps, np.int64)
            paths.trace_back(back, end, path)
            found.append((path, float(ends[end])))
    if not found:
        _log_forward(chain, evidence, sequence, np.empty((1, chain.states)))
        raise PhonotrellisError("the log-likelihoods overflow when they are added; scale them down")
    return found


def viterbi_table(chain: Chain, evidence: Evidence) -> ViterbiTable:
    table, back = _rank(chain, evidence, 0, 1, kept=len(evidence.rows))
    return ViterbiTable(table[:, :, 0], back[:, :, 0])


def log_joint(chain: Chain, evidence: Evidence, path: Integers) -> float:
    """log P(path, observations) for one sequence."""
    if len(path) != len(evidence.rows):
        raise PhonotrellisError(
            f"the path has {len(path)} steps, but there are {len(evidence.rows)} observations"
        )
    total = chain.log_start[path[:1]].sum() + evidence.table.logs[evidence.rows, path].sum()
    moves = evidence.moves[:-1] if chain.actions else np.zeros_like(path[1:])
    for action, steps in groups(moves):
        with np.errstate(divide="ignore"):
            total += np.log(chain.matrices[action][path[steps], path[steps + 1]]).sum()
    return float(total)


def prior_path(chain: Chain, steps: int, moves: Integers, random: np.random.Generator) -> Integers:
    path = np.empty((1, steps), np.int64)
    path[:, :1] = random.choice(chain.states, p=chain.start)
    paths.walk(chain.outgoing, chain.states, moves, random.random(path.shape), path)
    return path.ravel()


def posterior_paths(
    chain: Chain, evidence: Evidence, count: int, random: np.random.Generator
) -> Integers:
    """Paths drawn from P(path | observations), `count` by steps."""
    beliefs = np.empty((len(evidence.rows), chain.states))
    _log_forward(chain, evidence, 0, beliefs)
    drawn = np.empty((count, len(beliefs)), np.int64)
    if len(beliefs):
        drawn[:, -1] = random.choice(chain.states, count, p=np.exp(beliefs[-1]))
        paths.walk_back(chain.incoming, beliefs, evidence.moves, random.random(drawn.shape), drawn)
    return drawn


def predicted(
    chain: Chain, emissions: Emissions, observations: Any, actions: Any, steps: int
) -> Floats:
    """P(state `steps` moves after the last observation, or after the start if there is none)."""
    codes = () if observations is None else encode(emissions, chain.states, observations)
    past = max(len(codes) - 1, 0)
    moves = chain.moves(actions, past + steps + 1, exact=True)
    belief = chain.start
    if len(codes):
        table, rows = emissions.tabulate(np.asarray(codes))
        belief = _last_belief(chain, Evidence(table, rows, moves, np.array([0, len(rows)]), None))
    return _advance(chain, belief, steps, moves[past:])


def _advance(chain: Chain, belief: Floats, steps: int, moves: Integers) -> Floats:
    """A distribution over states, `steps` moves later."""
    if chain.sparse or chain.actions or steps <= 8 * chain.states:
        for step in range(steps):
            belief = belief @ chain.matrices[moves[step] if chain.actions else 0]
    else:
        power = chain.matrices[0]
        for digit in reversed(f"{steps:b}"):
            if digit == "1":
                belief = belief @ power
            power = power @ power
            power /= power.sum(axis=1, keepdims=True)  # Squaring doubles any error in the sums.
    return belief / float(belief.sum())
