"""Stationary distributions: the left eigenvectors of the transitions for the eigenvalue 1.

Each closed class of states has exactly one. No method here waits for the chain to settle, so a
periodic chain is no different from any other.
"""

from typing import Any

import numpy as np

from phonotrellis.decoder.hmm.inputs.checks import Floats, Names, groups
from phonotrellis.errors import PhonotrellisError

_MOST_ELIMINATED = 600  # Elimination is the most accurate method, but its cost is cubic.
_ARNOLDI_RESTARTS = 20
_SHIFT = 1e-14
_INVERSE_ITERATIONS = 30


def stationary_distributions(matrix: Any, names: Names, *, unique: bool) -> Floats:
    """A row for each closed class, in order of first state. If `unique`, several is an error."""
    if isinstance(matrix, np.ndarray) and len(matrix) <= _MOST_ELIMINATED and matrix.all():
        return _eliminate(matrix.copy())[None]  # Every state leads to every other.
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    matrix = sparse.csr_array(matrix)
    _, classes = connected_components(matrix, connection="strong")
    sources, targets = (classes[ends] for ends in matrix.nonzero())
    closed = np.flatnonzero(~np.isin(classes, sources[sources != targets]))
    members = sorted((closed[inside] for _, inside in groups(classes[closed])), key=min)
    if unique and len(members) > 1:
        one, other = names.spell([members[0][0], members[1][0]])
        raise PhonotrellisError(
            f"the chain has several stationary distributions: it has {len(members)} closed "
            f"classes, and states {one!r} and {other!r} never reach each other; "
            "stationary_distributions() gives one for each class"
        )
    found = np.zeros((len(members), len(classes)))
    for row, states in zip(found, members, strict=True):
        inner = matrix[states][:, states]
        small = len(states) <= _MOST_ELIMINATED
        row[states] = _eliminate(inner.toarray()) if small else _eigenvector(inner)
    return found


def _eliminate(matrix: Floats) -> Floats:
    """The method of Grassmann, Taksar and Heyman. It never subtracts, so tiny rates stay exact."""
    leaving = np.ones(len(matrix))
    for state in range(len(matrix) - 1, 0, -1):
        leaving[state] = matrix[state, :state].sum()
        if leaving[state]:
            onward = matrix[state, :state] / leaving[state]
            matrix[:state, :state] += matrix[:state, state, None] * onward
    vector = np.ones(len(matrix))
    for state in range(1, len(matrix)):
        arriving = vector[:state] @ matrix[:state, state]
        # Staying normalised avoids overflow where each state is far likelier than the last.
        vector[:state] *= leaving[state] / (leaving[state] + arriving)
        vector[state] = arriving / (leaving[state] + arriving)
    return vector


def _eigenvector(matrix: Any) -> Floats:
    """Arnoldi's method suits chains that mix fast, and factorising suits those with local moves."""
    from scipy import sparse
    from scipy.sparse import linalg

    # The chain of jumps, without its stays, loses no digits to a diagonal that is nearly 1.
    jumps = matrix - sparse.diags_array(matrix.diagonal())
    leaving = jumps.sum(axis=1)
    jumps = (sparse.diags_array(1 / leaving) @ jumps).T
    vector = np.full(len(leaving), 1 / len(leaving))
    try:
        _, vectors = linalg.eigs(jumps, k=1, which="LR", v0=vector, maxiter=_ARNOLDI_RESTARTS)
        vector = (vectors[:, 0] / vectors.sum()).real
        settled = np.abs(jumps @ vector - vector).sum() < 1e-12
    except linalg.ArpackError:
        settled = False
    if not settled:
        vector = np.full(len(leaving), 1 / len(leaving))
        factors = linalg.splu(((1 + _SHIFT) * sparse.eye_array(len(leaving)) - jumps).tocsc())
        for _ in range(_INVERSE_ITERATIONS):
            vector = factors.solve(vector)
            vector /= vector.sum()
    vector = np.maximum(vector, 0) / leaving
    return np.asarray(vector / vector.sum())
