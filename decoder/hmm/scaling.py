"""The scaled forward-backward algorithm, by whichever kernels suit the model and the sequences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.emissions.base import Table
from phonotrellis.decoder.hmm.kernels import abreast, dense, lockstep
from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers, aligned
from phonotrellis.decoder.hmm.kernels.panels import FEW_STATES, unrolled
from phonotrellis.decoder.jit.lanes import WIDTH

_NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))


class Evidence(NamedTuple):
    """What inference sees. Step t has the scores `table.logs[rows[t]]`.

    The move out of it follows `chain.matrices[moves[t]]`, or the only matrix if `moves` is empty.
    Sequence s runs from `bounds[s]` to `bounds[s + 1]`, and errors call it `numbers[s]`.
    """

    chain: Chain
    table: Table
    rows: Integers
    moves: Integers
    bounds: Integers
    numbers: Sequence[int] | Integers | None

    def span(self, sequence: int) -> slice:
        return slice(self.bounds[sequence], self.bounds[sequence + 1])


class Expectations(NamedTuple):
    """Log-likelihoods by sequence, beliefs, and expected uses of the chain's entries."""

    totals: Floats
    beliefs: Floats
    counts: Floats


def unfinished(totals: Floats) -> list[int]:
    """The sequences that `scaled` left to be done in logarithms."""
    return list(np.isnan(totals).nonzero()[0])


def scaled(
    evidence: Evidence, *, keep: bool = True, smooth: bool = False, count: bool = False
) -> Expectations:
    """What rescaled probabilities give. A sequence that is still to do has a total of NaN.

    Beliefs are filtered unless `smooth`, and have no rows unless `keep`.
    """
    chain, table, rows, moves, bounds, _ = evidence
    states, few, totals = chain.states, unrolled(chain.states), np.empty(len(bounds) - 1)
    beliefs, counts = np.empty((len(rows) * keep, states)), _NOTHING
    if chain.sparse:
        totals.fill(np.nan)
        return Expectations(totals, beliefs, counts)
    matrix = chain.matrices[0]
    if (plan := abreast.prepared(chain.matrices, bounds)) and lockstep.keeps_range(matrix):
        pairs = aligned(matrix.size * WIDTH) if count else _NOTHING
        given = few, chain.start, matrix, table.logs, rows, bounds
        abreast.forward_backward(*given, *plan, smooth, pairs, beliefs, totals)
        if count:
            counts = matrix.ravel() * pairs.reshape(-1, WIDTH).sum(axis=1)
        return Expectations(totals, beliefs, counts)
    gains = np.empty(len(beliefs))
    if lockstep.suits(chain.matrices, bounds):
        lockstep.forward(chain.start, matrix, *table.scaled, rows, bounds, beliefs, gains, totals)
    else:
        model = few, chain.start, chain.panels, chain.least_transition
        work, out = np.zeros((5, states + WIDTH)), (beliefs, gains, totals)
        dense.forward(*model, table.logs, *table.scaled, rows, moves, bounds, work, *out)
    if smooth:
        beliefs, counts = _backward(evidence, totals, beliefs, gains, count=count)
    return Expectations(totals, beliefs, counts)


def _backward(
    evidence: Evidence, totals: Floats, filtered: Floats, gains: Floats, *, count: bool
) -> tuple[Floats, Floats]:
    """The smoothed beliefs and the counts. It may overwrite `filtered`."""
    chain, table, rows, moves, bounds, _ = evidence
    states, few = chain.states, unrolled(chain.states)
    smoothed, ratios, pairs = filtered, _NO_ROWS, _NO_ROWS
    if count and few and len(chain.matrices) == 1:
        pairs = np.zeros((states, FEW_STATES))
    elif count:
        smoothed, ratios = np.empty_like(filtered), np.empty_like(filtered)
    weights, out = table.scaled[0], (filtered, gains, smoothed, ratios)
    if lockstep.suits(chain.matrices, bounds):
        lockstep.backward(chain.matrices[0], weights, rows, bounds, *out)
    else:
        steps, work = (weights, rows, moves, bounds), np.zeros((2, states + WIDTH))
        dense.backward(few, chain.reversed_panels, *steps, totals, work, *out, pairs)
    if not count:
        return smoothed, _NOTHING
    if len(pairs):
        return smoothed, np.ravel(chain.matrices * pairs[:, :states])
    for span in map(evidence.span, unfinished(totals)):
        filtered[span] = ratios[span] = 0
    return smoothed, chain.expected_counts(filtered, ratios, moves)
