"""The ways in which users fit a model: from a model, from data alone, or from labelled states."""

import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from phonotrellis.decoder.hmm import learning, templates
from phonotrellis.decoder.hmm.inputs.checks import Seed
from phonotrellis.decoder.hmm.inputs.constraints import FLAT, Constraints, Dirichlet
from phonotrellis.decoder.hmm.learning import Estimable, Fit, Schedule
from phonotrellis.decoder.hmm.reader import Data
from phonotrellis.errors import PhonotrellisError

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, init=False)
class Trainable(Estimable):
    """What `HMM` and `SemiMarkovHMM` share."""

    states: tuple[Hashable, ...] | None
    columns: tuple[Hashable, ...] | None
    covariate_columns: tuple[Hashable, ...] | None

    @classmethod
    def _blank(cls, parts: dict[str, Any], max_duration: int | None) -> Self:
        """A model with nothing learnt yet, from the arguments of `HMM`."""
        if max_duration is not None:
            raise PhonotrellisError("an HMM has no explicit durations; use SemiMarkovHMM")
        return cls(**parts)

    def _named_after(self, data: Data) -> Self:
        """This model, with any column names that it lacks taken from the data."""
        reader = self._reader.named_after(data)
        if (reader.columns, reader.covariate_columns) == (self.columns, self.covariate_columns):
            return self
        return replace(self, columns=reader.columns, covariate_columns=reader.covariate_columns)

    def fit(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        labels: Any = None,
        fixed: str | Iterable[str] = (),
        prior: Dirichlet = FLAT,
        iterations: int = Schedule.iterations,
        tolerance: float = Schedule.tolerance,
        restarts: int = 0,
        seed: Seed = Schedule.seed,
        probability_floor: float = Constraints.probability_floor,
        variance_floor: float | None = Constraints.variance_floor,
        jobs: int | None = None,
    ) -> Fit[Self]:
        """Run Baum-Welch, starting from this model. Probabilities of zero stay zero.

        Args:
            sequences: A list of sequences. A DataFrame or a Series alone is one sequence.
            actions: For each sequence, the action of each move.
            covariates: For each sequence, a row of covariates for each step.
            labels: For each sequence, the state at each step, or None where it is unknown.
            fixed: What to keep: "start", "transitions", "durations", "emissions", or one of the
                emissions' parameters, such as "means".
            prior: Makes the estimates maximum a posteriori.
            iterations: The most passes in a run.
            tolerance: A run has converged when a pass gains less than this, in nats a step.
            restarts: Further runs, from random guesses. The best run wins.
            seed: Of those guesses.
            probability_floor: The least probability in any table.
            variance_floor: The least variance of a Gaussian. By default it suits the data.
            jobs: The number of threads; by default, one for each core. It changes no result.

        Returns:
            The new model, with its likelihoods and information criteria.

        Raises:
            PhonotrellisError: If the data are malformed, or impossible under this model.
        """
        kept = learning.fixed_names(self, fixed)
        constraints = Constraints(kept, probability_floor, variance_floor, prior=prior)
        schedule = Schedule(iterations, tolerance, restarts, seed, jobs)
        data = Data.of(sequences, actions, covariates, labels)
        model = self._named_after(data)
        return learning.fit(model, learning.gather(model, data), constraints, schedule)

    @classmethod
    def learn(
        cls,
        sequences: Any,
        states: int | range | Sequence[Hashable],
        emissions: Any = "gaussian",
        *,
        components: int = 1,
        lags: int = 0,
        transitions: str | None = None,
        max_duration: int | None = None,
        actions: Any = None,
        covariates: Any = None,
        labels: Any = None,
        prior: Dirichlet = FLAT,
        iterations: int = Schedule.iterations,
        tolerance: float = Schedule.tolerance,
        restarts: int = 4,
        seed: Seed = Schedule.seed,
        probability_floor: float = Constraints.probability_floor,
        variance_floor: float | None = Constraints.variance_floor,
        jobs: int | None = None,
    ) -> Fit[Self]:
        """Run Baum-Welch from random guesses, with no model to start from.

        Args:
            sequences: As for `fit`.
            states: Their number; a list of their names; or a `range` of numbers to try, of which
                the least BIC wins.
            emissions: "categorical", "gaussian" (diagonal), "full", "tied", "spherical",
                "poisson", "negative_binomial", "gamma", "von_mises" or "regression"; or a function
                from the number of states to an `Emissions`; or a list or dictionary of those.
            components: Above 1, each Gaussian becomes a mixture.
            lags: How many earlier observations a regression depends on.
            transitions: "constant", or "logistic" to depend on the covariates. By default they are
                logistic if there are covariates and no regression takes them.
            max_duration: The longest stay in a state. `SemiMarkovHMM` needs it.
            actions, covariates, labels, prior, iterations, tolerance: As for `fit`.
            restarts, seed, probability_floor, variance_floor, jobs: As for `fit`.

        Returns:
            As `fit` does. After a `range`, its `candidates` holds the fit for each number.
        """
        constraints = Constraints(frozenset(), probability_floor, variance_floor, prior=prior)
        schedule = Schedule(iterations, tolerance, restarts, seed, jobs, from_guess=True)
        data = templates.listed(Data.of(sequences, actions, covariates, labels))
        structure = templates.Structure(emissions, components, lags, transitions)

        def fit(states: Any) -> Fit[Self]:
            blank = cls._blank(structure.uniform(data, states), max_duration)._named_after(data)
            return learning.fit(blank, learning.gather(blank, data), constraints, schedule)

        if not isinstance(states, range):
            return fit(states)
        if min(states, default=0) < 1:
            raise PhonotrellisError(
                f"states is {states}, the numbers of states to try, which must be 1 or more; "
                "for names, give a list"
            )
        fits: dict[int, Fit[Self]] = {count: fit(count) for count in states}
        best = min(fits.values(), key=lambda found: found.bic)
        model = best.model
        if not variance_floor and model.emissions._collapsed(model._reader.many(data).values):
            _log.warning(
                "with %d states a variance has collapsed, as it can on repeated values, so BIC "
                "misleads; give a variance_floor, such as the square of the data's resolution",
                len(model.start),
            )
        return replace(best, candidates=fits)

    @classmethod
    def from_labels(
        cls,
        sequences: Any,
        labels: Any,
        emissions: Any,
        *,
        states: int | Sequence[Hashable] | None = None,
        lags: int = 0,
        transitions: str | None = None,
        max_duration: int | None = None,
        actions: Any = None,
        covariates: Any = None,
        pseudocount: float = Constraints.pseudocount,
        variance_floor: float | None = Constraints.variance_floor,
    ) -> Self:
        """Estimate a model by counting, where the state at every step is known.

        Args:
            sequences: As for `fit`.
            labels: For each sequence, the state at each step.
            emissions, lags, transitions, max_duration: As for `learn`.
            states: Their number or their names. By default, the labels seen, sorted.
            actions, covariates, variance_floor: As for `fit`.
            pseudocount: Added to every count in a table of probabilities.

        Returns:
            The model.
        """
        if labels is None:
            raise PhonotrellisError("labels is None; give each step's state, or use HMM.learn")
        data = templates.listed(Data.of(sequences, actions, covariates, labels))
        states = templates.distinct(data.labels, "label") if states is None else states
        parts = templates.Structure(emissions, 1, lags, transitions).uniform(data, states)
        blank = cls._blank(parts, max_duration)._named_after(data)
        constraints = Constraints(variance_floor=variance_floor, pseudocount=pseudocount)
        return learning.count(blank, learning.gather(blank, data), constraints)
