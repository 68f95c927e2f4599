"""States made of several variables: a discrete dynamic Bayesian network, flattened to an HMM.

With no parents but itself for each variable, it is the factorial HMM of Ghahramani and Jordan
(1997). Inference is exact, on the product of the variables' values.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import product
from typing import Any

import numpy as np

from phonotrellis.decoder.hmm.emissions.base import Emissions, check_emissions
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Names
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.decoder.hmm.reduced import Reduced, as_matrix, check_size, checked_tables
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False)
class Variable:
    """One variable of a `FactoredHMM`'s state.

    Args:
        start: The probability of each value at the first step.
        transitions: P(next value | the parents' values), indexed by each parent's value and then
            the next value. For actions, a dictionary of such arrays.
        parents: The variables at the step before that it depends on. By default, itself alone.
        values: Names for its values.
    """

    start: Any
    transitions: Any
    _: KW_ONLY
    parents: Sequence[str] | None = None
    values: Iterable[Hashable] | None = None


@dataclass(frozen=True, eq=False, init=False)
class FactoredHMM(Reduced):
    """An HMM whose state is several variables. Results are dictionaries, with an entry for each.

    Args:
        variables: Each variable's name and its `Variable`.
        emissions: Emissions with a state for every combination of values, in the order of
            `itertools.product`: the last variable changes fastest.

    Attributes:
        first_order: The equivalent `HMM`, whose states are those combinations.

    Raises:
        PhonotrellisError: If a table is malformed, or the equivalent model would be too large.
    """

    variables: dict[str, Variable]
    emissions: Emissions
    first_order: HMM = field(init=False, repr=False)
    _values: dict[str, Names] = field(init=False, repr=False)

    def __init__(self, variables: Mapping[str, Variable], emissions: Emissions) -> None:
        given = variables.values() if isinstance(variables, Mapping) else []
        if not given or not all(isinstance(variable, Variable) for variable in given):
            raise PhonotrellisError("variables must be a dictionary from each name to a Variable")
        starts = {
            name: checks.distributions(variable.start, f"{name}.start", ["values"])
            for name, variable in variables.items()
        }
        sizes = {name: len(start) for name, start in starts.items()}
        check_size(math.prod(sizes.values()))
        check_emissions(emissions, math.prod(sizes.values()))
        names = {
            name: Names(f"{name} value", sizes[name], variable.values)
            for name, variable in variables.items()
        }
        checked = {}
        for name, variable in variables.items():
            parents = (name,) if variable.parents is None else variable.parents
            parents = (parents,) if isinstance(parents, str) else tuple(parents)
            for parent in set(parents) - sizes.keys():
                raise PhonotrellisError(
                    f"{name} has the unknown parent {parent!r}; the variables are {list(sizes)}"
                )
            shape = tuple(sizes[each] for each in (*parents, name))
            axes = " by ".join(map(str, (*parents, f"next {name}")))
            tables = checked_tables(variable.transitions, f"{name}.transitions", shape, axes)
            start = checks.read_only(starts[name])
            checked[name] = Variable(start, tables, parents=parents, values=names[name].names)
        matrices = {action: _matrix(checked, action) for action in _actions(checked) or [None]}
        first_order = HMM(
            np.ravel(math.prod(np.ix_(*starts.values()))),
            matrices.get(None, matrices),
            emissions,
            states=list(product(*(each.spell(range(each.count)) for each in names.values()))),
        )
        vars(self).update(
            variables=checked,
            emissions=emissions,
            first_order=first_order,
            _values=names,
            _reader=first_order._reader,
        )

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(names.count for names in self._values.values())

    def names(self, path: Any) -> dict[str, Any]:
        """The name of each value on a path.

        Args:
            path: Each variable's value numbers, as the queries return them.
        """
        numbers = self._path(self._states_on(path))
        return {
            name: frames.like_steps(self._values[name].spell(values), path[name])
            for name, values in numbers.items()
        }

    def likeliest_states(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> dict[str, Any]:
        """The likeliest value of each variable at each step, taken alone.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        smoothed = self.smooth(observations, actions=actions, covariates=covariates)
        return {
            name: frames.by_step(np.asarray(beliefs).argmax(axis=1), observations)
            for name, beliefs in smoothed.items()
        }

    def _beliefs(self, beliefs: Floats, like: Any = None) -> dict[str, Any]:
        grid = beliefs.reshape(*beliefs.shape[:-1], *self._shape)
        axes = range(-len(self._shape), 0)
        label = frames.by_step if beliefs.ndim == 2 else frames.by_state
        return {
            name: label(grid.sum(axis=tuple(set(axes) - {kept})), like, values.names)
            for (name, values), kept in zip(self._values.items(), axes, strict=True)
        }

    def _path(self, path: Integers, like: Any = None) -> dict[str, Any]:
        paths = zip(self.variables, np.unravel_index(path, self._shape), strict=True)
        return {name: frames.by_step(values.T, like).T for name, values in paths}

    def _states_on(self, path: Any) -> Integers:
        if isinstance(path, Mapping) and path.keys() == self.variables.keys():
            values = [names.path(path[name]) for name, names in self._values.items()]
            if len(set(map(len, values))) == 1:
                return np.asarray(np.ravel_multi_index(values, self._shape))
        raise PhonotrellisError(
            f"a path must be a dictionary of equally long sequences for {list(self.variables)}"
        )


def _actions(variables: dict[str, Variable]) -> list[Any]:
    """The actions, which every variable that depends on them must share."""
    tables = {name: each.transitions for name, each in variables.items()}
    tables = {name: each for name, each in tables.items() if isinstance(each, dict)}
    actions = list(dict.fromkeys(action for each in tables.values() for action in each))
    for (name, each), action in product(tables.items(), actions):
        if action not in each:
            raise PhonotrellisError(f"{name}.transitions has no table for the action {action!r}")
    return actions


def _matrix(variables: dict[str, Variable], action: Any) -> Any:
    """The joint transitions. Each variable in turn splits every arc among its next values."""
    from scipy import sparse

    shape = [len(variable.start) for variable in variables.values()]
    states = math.prod(shape)
    sources, targets, probabilities = np.arange(states), np.zeros(states, int), np.ones(states)
    values = dict(zip(variables, np.unravel_index(sources, shape), strict=True))
    for variable, size in zip(variables.values(), shape, strict=True):
        table = variable.transitions
        table = table[action] if isinstance(table, dict) else table
        rows = np.zeros(states, int)
        for parent in variable.parents or ():
            rows = rows * len(variables[parent].start) + values[parent]
        choices = sparse.csr_array(table.reshape(-1, size))
        check_size(int(np.diff(choices.indptr)[rows[sources]].sum()))
        split = choices[rows[sources]].tocoo()
        sources, targets = sources[split.row], targets[split.row] * size + split.col
        probabilities = probabilities[split.row] * split.data
    return as_matrix(sources, targets, probabilities, states)
