"""Moments and k-means clusters of the data, for learning to start from.

The centres are seeded by k-means++ (Arthur and Vassilvitskii 2007).
"""

import numpy as np

from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, groups
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT
from phonotrellis.decoder.hmm.kernels import densities

_MOST_POINTS = 10_000
_STEPS_ABREAST = 32  # Summed apart, so that even one dimension fills SIMD vectors.
_OTHER_CLUSTERS_SHARE = 0.1  # So that no state starts by ruling an observation out.


def moments(values: Floats, weights: Floats, centres: Floats) -> tuple[Floats, Floats, Floats]:
    """Each state's weight, mean offset from `centres`, and mean squared offset, by dimension."""
    sums = np.zeros((3, *centres.T.shape))
    densities.add_moments(values, weights, centres.T.copy(), sums)
    mass, first, second = sums.transpose(0, 2, 1)
    divisor = np.where(mass > LEAST_WEIGHT, mass, np.inf)
    return mass, first / divisor, second / divisor


def overall(values: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each dimension. A constant dimension is given variance 1."""
    # An observed value as the centre makes a constant's variance exactly zero.
    centre = values[len(values) // 2].copy()
    for dimension in np.flatnonzero(np.isnan(centre)):
        centre[dimension] = np.nan_to_num(np.fmax.reduce(values[:, dimension]))
    sums = np.zeros((3, _STEPS_ABREAST, len(centre)))
    centres = (sums[0] + centre).ravel()
    densities.add_plain_moments(values.ravel(), centres, sums.reshape(3, -1))
    count, first, second = sums.sum(axis=1)
    offset, square = first / np.maximum(count, 1), second / np.maximum(count, 1)
    variance = square - offset**2
    return centre + offset, np.where(variance > LEAST_WEIGHT, variance, 1.0)


def _nearest(points: Floats, centres: Floats) -> Integers:
    return np.asarray((points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1))


def k_means(values: Floats, count: int, random: np.random.Generator, rounds: int) -> Floats:
    """Centres after some rounds of Lloyd's algorithm. With few distinct values, some coincide."""
    mean, variance = overall(values)
    points = values[random.permutation(len(values))[:_MOST_POINTS]]
    points = np.nan_to_num((points - mean) / np.sqrt(variance))
    centres = np.empty((count, points.shape[1]))
    distances = np.full(len(points), np.inf)
    for centre in centres:
        total = distances.sum()
        chances = distances / total if 0 < total < np.inf else None
        centre[:] = points[random.choice(len(points), p=chances)]
        distances = np.minimum(distances, ((points - centre) ** 2).sum(axis=1))
    for _ in range(rounds):
        for index, members in groups(_nearest(points, centres)):
            centres[index] = points[members].mean(axis=0)
    return mean + centres * np.sqrt(variance)


def cluster_weights(values: Floats, states: int, random: np.random.Generator) -> Floats:
    """Weights, steps by states, that give each step mostly to the state of its cluster."""
    mean, variance = overall(values)
    points = np.nan_to_num((values - mean) / np.sqrt(variance))
    # With more rounds, every restart would begin at the same clusters.
    nearest = _nearest(points, k_means(points, states, random, rounds=1))
    shares = (np.bincount(nearest, minlength=states) + 1) / len(points)
    weights = random.exponential(_OTHER_CLUSTERS_SHARE * shares, (len(points), states))
    weights[np.arange(len(points)), nearest] = 1
    return weights
