"""The inner loops of emission distributions: log densities and weighted sufficient statistics.

`weights[t, state]` is the posterior probability of a state at step t. `few` comes from
`panels.unrolled`.
"""

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers
from phonotrellis.decoder.hmm.kernels.panels import Unrolled
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH

# Steps that the linear kernels take at once, one in each SIMD lane. Rows whose length was a power
# of two would compete for the same lines of the cache.
BLOCK = 7 * WIDTH
_SHORT_LOOP = 8  # A loop over fewer states than this gains nothing from vectors.


@bare_kernel
def add_rows(few: Unrolled, table: Floats, rows: Integers, scores: Floats) -> None:
    """scores[t] += table[rows[t]]"""
    for step in range(len(rows)):
        row = np.uint64(rows[step])
        for state in range(len(few) or table.shape[1]):
            scores[step, state] += table[row, state]


@bare_kernel
def tally(few: Unrolled, rows: Integers, weights: Floats, counts: Floats) -> None:
    """counts[rows[t]] += weights[t]"""
    for step in range(len(rows)):
        row = np.uint64(rows[step])
        for state in range(len(few) or weights.shape[1]):
            counts[row, state] += weights[step, state]


@bare_kernel
def pair_statistics(first: Floats, second: Floats, out: Floats) -> None:
    """out[n] = (1, first[n], second[n]), or zeros where they are NaN."""
    for at in range(len(first)):
        seen = not np.isnan(first[at])
        out[at, 0], out[at, 1], out[at, 2] = (
            (1.0, first[at], second[at]) if seen else (0.0, 0.0, 0.0)
        )


@bare_kernel
def score_diagonal(
    few: Unrolled, values: Floats, means: Floats, scales: Floats, heights: Floats, scores: Floats
) -> None:
    """The parameters are dimensions by states. Differences come first, so nothing cancels."""
    dimensions, states = len(means), len(few) or means.shape[1]
    if len(few):  # Each sum stays in a register.
        for step in range(len(values)):
            for state in range(states):
                total = 0.0
                for dimension in range(dimensions):
                    distance = values[step, dimension] - means[dimension, state]
                    distance *= scales[dimension, state]
                    term = heights[dimension, state] - distance * distance
                    total += 0.0 if np.isnan(term) else term
                scores[step, state] = total
        return
    for step in range(len(values)):
        for state in range(states):
            scores[step, state] = 0.0
        for dimension in range(dimensions):
            value = values[step, dimension]
            if not np.isnan(value):
                for state in range(states):
                    distance = (value - means[dimension, state]) * scales[dimension, state]
                    scores[step, state] += heights[dimension, state] - distance * distance


@bare_kernel
def add_moments(values: Floats, weights: Floats, centres: Floats, moments: Floats) -> None:
    """Add weighted powers 0, 1 and 2 of (value - centre) to moments[power, dimension, state]."""
    dimensions, states = centres.shape
    if states < _SHORT_LOOP:
        for dimension in range(dimensions):
            for state in range(states):
                mass = first = second = 0.0
                for step in range(len(values)):
                    distance = values[step, dimension] - centres[dimension, state]
                    if not np.isnan(distance):
                        mass += weights[step, state]
                        first += weights[step, state] * distance
                        second += weights[step, state] * distance * distance
                moments[0, dimension, state] += mass
                moments[1, dimension, state] += first
                moments[2, dimension, state] += second
        return
    for step in range(len(values)):
        for dimension in range(dimensions):
            value = values[step, dimension]
            if not np.isnan(value):
                for state in range(states):
                    weight, distance = weights[step, state], value - centres[dimension, state]
                    moments[0, dimension, state] += weight
                    moments[1, dimension, state] += weight * distance
                    moments[2, dimension, state] += weight * distance * distance


@bare_kernel
def add_plain_moments(values: Floats, centres: Floats, moments: Floats) -> None:
    """Add powers 0, 1 and 2 of flat values, less the centres, which repeat, to moments[power]."""
    for first in range(0, len(values), len(centres)):
        for at in range(min(len(centres), len(values) - first)):
            distance = values[np.uint64(first + at)] - centres[at]
            seen = not np.isnan(distance)
            distance = distance if seen else 0.0
            moments[0, at] += seen
            moments[1, at] += distance
            moments[2, at] += distance * distance


# The linear kernels model y as `coefficients[state, dimension] @ x` plus noise, where x starts with
# a 1. They read `values[steps, columns] - centres`, which is the rest of x and then y. The rows of
# `work`, each `BLOCK` long, are x, then the residuals, then y, then two more. At first they are
# zeros, but for that 1.


@inlined_kernel
def _transpose(
    values: Floats, steps: Integers, columns: Integers, centres: Floats, terms: int, work: Floats
) -> None:
    dimensions = len(columns) + 1 - terms
    for index in range(len(columns)):
        row = 1 + index + (dimensions if index + 1 >= terms else 0)
        column, centre = np.uint64(columns[index]), centres[index]
        for lane in range(len(steps)):
            work[np.uint64(row), lane] = values[np.uint64(steps[lane]), column] - centre


@inlined_kernel
def _residuals(coefficients: Floats, count: int, work: Floats) -> None:
    dimensions, terms = coefficients.shape
    for dimension in range(dimensions):
        for lane in range(0, count, WIDTH):
            mean = lanes.repeat(coefficients, dimension * terms)
            for term in range(1, terms):
                slope = lanes.repeat(coefficients, dimension * terms + term)
                mean = lanes.multiply_add(slope, lanes.load(work, term * BLOCK + lane), mean)
            at = (terms + dimension) * BLOCK + lane
            lanes.store(work, at, lanes.subtract(lanes.load(work, at + dimensions * BLOCK), mean))


@bare_kernel
def score_linear(
    values: Floats,
    steps: Integers,
    columns: Integers,
    centres: Floats,
    coefficients: Floats,
    whiteners: Floats,
    heights: Floats,
    work: Floats,
    scores: Floats,
) -> None:
    """scores[t, state] = heights[state] - |whiteners[state] @ residual|² / 2, at `steps`.

    The whiteners are lower triangular.
    """
    states, dimensions, terms = coefficients.shape
    spare = len(work) - 1
    for first in range(0, len(steps), BLOCK):
        block = steps[first : first + BLOCK]
        _transpose(values, block, columns, centres, terms, work)
        for state in range(states):
            _residuals(coefficients[state], len(block), work)
            for lane in range(0, len(block), WIDTH):
                residuals = terms * BLOCK + lane
                squares = zero = lanes.double(0.0)
                for row in range(dimensions):
                    white, at = zero, (state * dimensions + row) * dimensions
                    for column in range(row + 1):
                        residual = lanes.load(work, residuals + column * BLOCK)
                        factor = lanes.repeat(whiteners, at + column)
                        white = lanes.multiply_add(factor, residual, white)
                    squares = lanes.multiply_add(white, white, squares)
                score = lanes.multiply_add(
                    squares, lanes.double(-0.5), lanes.repeat(heights, state)
                )
                # Parameters at the edge of the range can overflow to inf - inf, which is NaN.
                lanes.store(work, spare * BLOCK + lane, lanes.maximum(score, lanes.double(-np.inf)))
            for lane in range(len(block)):
                scores[np.uint64(block[lane]), state] = work[np.uint64(spare), lane]


@bare_kernel
def add_linear_moments(
    values: Floats,
    steps: Integers,
    columns: Integers,
    centres: Floats,
    coefficients: Floats,
    weights: Floats,
    work: Floats,
    moments: Floats,
) -> None:
    """Add the weighted outer products of (x, residuals) to moments[state]."""
    states, dimensions, terms = coefficients.shape
    own, weighted = len(work) - 2, (len(work) - 1) * BLOCK
    zero = lanes.double(0.0)
    for first in range(0, len(steps), BLOCK):
        block = steps[first : first + BLOCK]
        _transpose(values, block, columns, centres, terms, work)
        for lane in range(len(block), BLOCK):
            work[own, lane] = 0.0
        for state in range(states):
            _residuals(coefficients[state], BLOCK, work)
            for lane in range(len(block)):
                work[np.uint64(own), lane] = weights[np.uint64(block[lane]), state]
            for row in range(terms + dimensions):
                for lane in range(0, BLOCK, WIDTH):
                    weight = lanes.load(work, own * BLOCK + lane)
                    value = lanes.load(work, row * BLOCK + lane)
                    lanes.store(work, weighted + lane, lanes.multiply(weight, value))
                for column in range(row + 1):
                    total = zero
                    for lane in range(0, BLOCK, WIDTH):
                        value = lanes.load(work, column * BLOCK + lane)
                        total = lanes.multiply_add(lanes.load(work, weighted + lane), value, total)
                    moments[state, row, column] += lanes.total(total)
                    moments[state, column, row] = moments[state, row, column]


@bare_kernel
def autoregress(coefficients: Floats, path: Integers, values: Floats) -> None:
    """Add coefficients[state, lag] @ values[t - 1 - lag] to each values[t] in turn."""
    _, lags, dimensions, _ = coefficients.shape
    for step in range(len(path)):
        for lag in range(min(lags, step)):
            matrix, earlier = coefficients[path[step], lag], values[step - 1 - lag]
            for row in range(dimensions):
                for column in range(dimensions):
                    values[step, row] += matrix[row, column] * earlier[column]
