"""Models that are answered by a first-order HMM of more states, and reported in their own."""

from collections.abc import Mapping
from typing import Any

from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.queries import Beliefs, Queries
from phonotrellis.errors import PhonotrellisError

MOST_ARCS = 50_000_000
_DENSE_SHARE = 0.05  # The dense kernels win until nearly all the transitions are zero.


def check_size(arcs: int) -> None:
    if arcs > MOST_ARCS:
        raise PhonotrellisError(
            f"the first-order model would have {arcs:,} transitions or more, and the limit is "
            f"{MOST_ARCS:,}; use fewer states, or a ParticleFilter"
        )


def as_matrix(sources: Integers, targets: Integers, probabilities: Floats, states: int) -> Any:
    """Arcs as a dense or a sparse matrix, whichever is quicker to use."""
    from scipy import sparse

    matrix = sparse.csr_array((probabilities, (sources, targets)), shape=(states, states))
    return matrix.toarray() if len(probabilities) > _DENSE_SHARE * states**2 else matrix


class Reduced(Queries):
    """A model with an equivalent `HMM`, `first_order`, which has the queries that this lacks."""

    _expanded = True

    def marginals(self, beliefs: Any) -> Beliefs:
        """Beliefs over the states of `first_order`, as beliefs over this model's.

        Args:
            beliefs: Probabilities whose last axis is the states of `first_order`.
        """
        return self._beliefs(checks.as_floats(beliefs, "beliefs"), beliefs)


def checked_tables(tables: Any, name: str, shape: tuple[int, ...], axes: str) -> Any:
    """A table of probabilities of this shape, or a dictionary of one for each action."""
    if isinstance(tables, Mapping):
        if not tables:
            raise PhonotrellisError(f"{name} is empty; give a table for each action")
        return {
            action: checked_tables(table, f"{name}[{action!r}]", shape, axes)
            for action, table in tables.items()
        }
    table = checks.parameters(tables, name)
    if table.shape != shape:
        raise PhonotrellisError(f"{name} has shape {table.shape}; it must be {shape}: {axes}")
    return checks.read_only(checks.distributions(table, name))
