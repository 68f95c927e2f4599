"""The linear Gaussian model y = B x + noise in each state: its density, and weighted least squares.

x starts with a 1, so with nothing more this is a Gaussian with a full covariance. A row of `values`
is the rest of x, and then y. `coefficients` is B, as [state, dimension, term].

Missing dimensions of y are marginalised out of the density. In estimation each counts as its
conditional distribution given the rest, which is the EM algorithm of Little and Rubin (2002),
chapter 11. A step with anything missing from x is left out.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, groups
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT
from phonotrellis.decoder.hmm.kernels import densities, sequences
from phonotrellis.decoder.hmm.kernels.arrays import aligned

LOG_TWO_PI = math.log(2 * math.pi)
MOST_CANCELLED = 1e3  # A variance found as the difference of larger terms is worked out again.
_COLLINEAR = 1e-13


def patterns(values: Floats, regressors: int) -> Iterator[tuple[Integers, Integers]]:
    """Each set of dimensions of y that were observed together, and the steps at which they were."""
    missing, dimensions = np.isnan(values), np.arange(values.shape[1] - regressors)
    if not missing.any():
        yield dimensions, np.arange(len(values))
        return
    whole, partial = np.empty((2, len(values)), np.int64)
    gaps = np.flatnonzero(missing)
    wholes, partials = sequences.sort_steps(gaps, values.shape[1], regressors, whole, partial)
    yield dimensions, whole[:wholes]
    if not len(steps := partial[:partials]):
        return
    present = np.ascontiguousarray(~missing[steps, regressors:])
    for _, members in groups(present.view(f"V{present.shape[1]}")[:, 0]):
        if present[members[0]].any():
            yield np.flatnonzero(present[members[0]]), steps[members]


def _layout(seen: Integers, centre: Floats) -> tuple[Integers, Floats, Floats]:
    """The `columns`, `centres` and `work` of the linear kernels."""
    columns = np.concatenate([np.arange(len(centre)), len(centre) + seen])
    work = aligned((len(columns) + len(seen) + 3) * densities.BLOCK).reshape(-1, densities.BLOCK)
    work[0] = 1
    return columns, np.concatenate([centre, np.zeros(len(seen))]), work


def score(values: Floats, coefficients: Floats, covariances: Floats) -> Floats:
    """log P(y | x, state), as steps by states."""
    scores, origin = np.zeros((len(values), len(coefficients))), np.zeros(coefficients.shape[2] - 1)
    for seen, steps in patterns(values, len(origin)):
        roots = np.linalg.cholesky(covariances[:, seen[:, None], seen])
        heights = -(np.log(np.diagonal(roots, axis1=1, axis2=2)) + LOG_TWO_PI / 2).sum(axis=1)
        columns, centres, work = _layout(seen, origin)
        model = coefficients.take(seen, axis=1), np.ascontiguousarray(np.linalg.inv(roots)), heights
        densities.score_linear(values, steps, columns, centres, *model, work, scores)
    return scores


def _expected_moments(
    values: Floats, weights: Floats, coefficients: Floats, covariances: Floats, centre: Floats
) -> Floats:
    """Each state's weighted sum of z zᵀ, where z is (1, x - centre, y - B x)."""
    states, dimensions, terms = coefficients.shape
    centred = coefficients.copy()
    centred[:, :, 0] += coefficients[:, :, 1:] @ centre
    total = np.zeros((states, terms + dimensions, terms + dimensions))
    for seen, steps in patterns(values, terms - 1):
        sums = np.zeros((states, terms + len(seen), terms + len(seen)))
        columns, centres, work = _layout(seen, centre)
        own = centred.take(seen, axis=1)
        densities.add_linear_moments(values, steps, columns, centres, own, weights, work, sums)
        if len(seen) < dimensions:
            slopes = np.linalg.solve(covariances[:, seen[:, None], seen], covariances[:, seen])
            fill = np.zeros((states, terms + len(seen), terms + dimensions))
            fill[:, :terms, :terms], fill[:, terms:, terms:] = np.eye(terms), slopes
            doubt = covariances - covariances[:, :, seen] @ slopes
            total[:, terms:, terms:] += sums[:, :1, :1] * doubt
            sums = fill.mT @ sums @ fill
        total += sums
    return total


def estimate(
    values: Floats,
    weights: Floats,
    coefficients: Floats,
    covariances: Floats,
    free: NDArray[np.bool_],
    mean: Floats,
) -> tuple[Floats, Floats, Floats]:
    """An M step for the terms that are `free`. `mean` is that of x, without its 1.

    Returns:
        The new coefficients, each state's weight, and its residuals' mean outer product.
    """
    terms, chosen = coefficients.shape[2], np.flatnonzero(free)
    centre = mean * free[0]  # Centring moves the intercept.
    for _ in range(2):
        sums = _expected_moments(values, weights, coefficients, covariances, centre)
        mass = sums[:, :1, 0].copy()
        sums /= np.where(mass > LEAST_WEIGHT, mass, np.inf)[..., None]
        gram, cross = sums[:, chosen[:, None], chosen], sums[:, chosen, terms:]
        lengths = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))[..., None]
        lengths = np.where(lengths > 0, lengths, 1)
        spreads, axes = np.linalg.eigh(gram / lengths / lengths.mT)
        spreads[spreads <= _COLLINEAR * spreads[:, -1:]] = np.inf  # For the pseudo-inverse.
        inverse = axes / spreads[:, None] @ axes.mT
        change = np.zeros_like(coefficients)
        change[:, :, chosen] = (inverse @ (cross / lengths) / lengths).mT
        before = sums[:, terms:, terms:]
        scatter = before - change[:, :, chosen] @ cross
        change[:, :, 0] -= change[:, :, 1:] @ centre
        coefficients = coefficients + change
        if (np.diagonal(before - MOST_CANCELLED * scatter, axis1=1, axis2=2) <= 0).all():
            break
    return coefficients, mass, scatter
