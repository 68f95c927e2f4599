"""Linear transforms that make features suit diagonal Gaussians. Frames are rows: `x @ matrix`.

Linear discriminant analysis (LDA): Haeb-Umbach and Ney, 1992. The maximum-likelihood linear
transform (MLLT): Gopinath, 1998. Semi-tied covariances: Gales, 1999.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.statistics import Moments

_MLLT_ROUNDS = 20


def lda(
    classes: Moments,
    scatter: NDArray[np.float64],
    dimensions: int,
    ridge: float = 0.0,
) -> NDArray[np.float64]:
    """The directions that best part the classes, each of unit variance.

    `ridge` times the median variance within classes is added to each.
    """
    counts, sums, _ = classes
    total = counts.sum()
    explained = sums.T @ (sums / np.maximum(counts, 1e-9)[:, None]) / total
    within = scatter / total - explained
    between = explained - np.outer(sums.sum(axis=0), sums.sum(axis=0)) / total**2
    # With little speech, some directions would look far steadier than they are.
    within += np.diag(
        np.diag(within) * len(within) / total + ridge * np.median(np.diag(within)) + 1e-8
    )
    whiten = power(within, -0.5)
    _, directions = np.linalg.eigh(whiten @ between @ whiten)
    return np.asarray(whiten @ directions[:, : -dimensions - 1 : -1])


def within_gaussians(
    gmms: Gmms, moments: Moments, scatter: NDArray[np.float64], smoothing: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each monophone state's frames, and their covariance about its means in its semi-tied space.

    `scatter` is in the features' space. Covariances lean by `smoothing` frames on their diagonals.
    """
    if len(gmms.semi_tied):
        scatter = gmms.semi_tied.transpose(0, 2, 1) @ scatter @ gmms.semi_tied
    bounds = gmms.first[np.searchsorted(gmms.monophone_state, np.arange(len(scatter) + 1))]
    scaled = moments.sums / np.sqrt(np.maximum(moments.counts, 1e-9))[:, None]
    within = scatter - np.stack([rows.T @ rows for rows in np.split(scaled, bounds[1:-1])])
    counts = np.add.reduceat(moments.counts, bounds[:-1])
    typical = np.diag(np.diag(within.sum(axis=0)) / counts.sum() + 1e-6)
    return counts, (within + smoothing * typical) / (counts + smoothing)[:, None, None]


def mllt(counts: NDArray[np.float64], covariances: NDArray[np.float64]) -> NDArray[np.float64]:
    """The maximum-likelihood linear transform (MLLT): one map that best diagonalises them all."""
    size = covariances.shape[1]
    matrix, flat = np.eye(size), covariances.reshape(len(counts), -1)
    for _ in range(_MLLT_ROUNDS):
        variances = (covariances @ matrix * matrix).sum(axis=1)
        weighted = ((counts[:, None] / variances).T @ flat).reshape(size, size, size)
        inverse = np.linalg.inv(matrix)
        for d, solver in enumerate(np.linalg.inv(weighted)):
            column = solver @ inverse[d]
            column *= np.sqrt(counts.sum() / (column @ inverse[d]))
            change = inverse @ (column - matrix[:, d])
            inverse -= np.outer(change, inverse[d]) / (1 + change[d])
            matrix[:, d] = column
    pooled = np.tensordot(counts / counts.sum(), covariances, 1)
    return np.asarray(matrix / np.sqrt((pooled @ matrix * matrix).sum(axis=0)))


def update_semi_tied(
    gmms: Gmms, moments: Moments, scatter: NDArray[np.float64], smoothing: float
) -> tuple[Gmms, Moments]:
    """Decorrelate each monophone state's semi-tied space, and carry the moments over to it.

    Of all the maps that do so, this one keeps the axes nearest to where they were, so that each
    Gaussian's variances keep their meaning. Correlations shrink by `smoothing` frames toward zero.
    """
    dimensions = scatter.shape[1]
    counts, covariances = within_gaussians(gmms, moments, scatter, 1.0)
    old = gmms.semi_tied.astype(float) if len(gmms.semi_tied) else np.eye(dimensions)[None]
    back = np.linalg.inv(old)
    plain = back.transpose(0, 2, 1) @ covariances @ back
    spread = np.sqrt(np.diagonal(plain, axis1=1, axis2=2))
    trust = (counts / (counts + smoothing))[:, None, None]
    correlations = trust * plain / spread[:, None] / spread[..., None]
    correlations += (1 - trust) * np.eye(dimensions)
    new = power(correlations, -0.5) * spread[:, None] / spread[..., None]
    change = back @ new
    monophone_state = gmms.monophone_state[gmms.owner]
    bounds = np.searchsorted(monophone_state, np.arange(1, len(new)))

    def moved(rows: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.concatenate([r @ c for r, c in zip(np.split(rows, bounds), change, strict=True)])

    ratio = (covariances @ change * change).sum(axis=1) / np.diagonal(covariances, axis1=1, axis2=2)
    per_frame = 1 / np.maximum(moments.counts, 1e-9)[:, None]
    sums = moved(moments.sums)
    squares = (moments.squares - moments.sums**2 * per_frame) * ratio[
        monophone_state
    ] + sums**2 * per_frame
    means, semi_tied = moved(gmms.means).astype(np.float32), new.astype(np.float32)
    return replace(gmms, means=means, semi_tied=semi_tied), Moments(moments.counts, sums, squares)


def power(matrices: NDArray[np.float64], exponent: float) -> NDArray[np.float64]:
    """A power of symmetric, positive definite matrices."""
    values, vectors = np.linalg.eigh(matrices)
    scaled = vectors * np.maximum(values, 1e-10)[..., None, :] ** exponent
    return np.asarray(scaled @ np.swapaxes(vectors, -1, -2))
