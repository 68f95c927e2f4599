"""The Baum-Welch algorithm (Baum, Petrie, Soules and Weiss 1970), and estimation from labels.

Baum-Welch is expectation-maximisation (EM). Its E step is the forward-backward algorithm, and its M
step re-estimates each part of the model from the expected counts.
"""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import inference, threads
from phonotrellis.decoder.hmm.chain import Chain
from phonotrellis.decoder.hmm.emissions.base import Emissions, Table
from phonotrellis.decoder.hmm.emissions.repeated import pooled
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Seed
from phonotrellis.decoder.hmm.inputs.constraints import (
    FLAT,
    Constraints,
    estimate_rows,
    free_entries,
    log_dirichlet,
)
from phonotrellis.decoder.hmm.kernels import sequences
from phonotrellis.decoder.hmm.queries import Queries
from phonotrellis.decoder.hmm.reader import Batch, Data, for_each
from phonotrellis.errors import PhonotrellisError

_UNLABELLED_SHARE = 0.1  # In a guess, the weight of all unlabelled steps beside the labelled.
_LEAST_THREADED = 20_000  # Steps times states. A smaller pass is mostly Python, which takes turns.


@dataclass(frozen=True, eq=False, init=False)
class Estimable(Queries):
    """A model whose parameters EM can estimate. The methods here concern all but its emissions."""

    start: Floats
    transitions: Any
    emissions: Emissions
    _chain: Chain = field(init=False, repr=False)  # Over the model's own states.

    def _estimated(
        self, counts: Floats, moves: NDArray[Any], constraints: Constraints
    ) -> dict[str, Any]:
        """The M step of the transitions, from the counts of the reader's chain's entries."""
        if "transitions" in constraints.fixed:
            return {}
        return {"transitions": self._chain.estimated(counts, moves, constraints)}

    def _guessed(self, random: np.random.Generator, constraints: Constraints) -> dict[str, Any]:
        """Random transitions with the same zeros."""
        return {"transitions": self._chain.guessed(random, constraints)}

    def _parameter_counts(self) -> dict[str, int]:
        return {"start": free_entries(self.start), "transitions": self._chain.parameter_count}

    def _log_prior(self, constraints: Constraints) -> float:
        pseudocounts = constraints.pseudocounts("start", self.start.shape)
        return log_dirichlet(self.start, pseudocounts) + self._chain.log_prior(constraints)

    def _labelled_path(self, labels: Integers, firsts: Integers) -> Integers:
        """The reader's states for labelled sequences that begin at `firsts`."""
        return labels


_Model = TypeVar("_Model", bound=Estimable)


@dataclass(frozen=True, eq=False)
class Fit(Generic[_Model]):
    """What Baum-Welch found.

    Attributes:
        model: The fitted model.
        log_likelihoods: The total over all sequences, before the first pass and after each pass.
        converged: False if the run ran out of iterations.
        log_posteriors: `log_likelihoods` plus the log prior, up to a constant. It never falls.
        parameters: The number of free parameters: those not fixed, zero, or set by a sum of one.
        steps: The number of steps at which anything was observed.
        candidates: After a choice among numbers of states, the fit for each.
    """

    model: _Model
    log_likelihoods: list[float]
    converged: bool
    log_posteriors: list[float] = field(default_factory=list, repr=False)
    parameters: int = 0
    steps: int = 0
    candidates: dict[int, "Fit[_Model]"] = field(default_factory=dict, repr=False)

    @property
    def aic(self) -> float:
        """Akaike's information criterion, 2 parameters - 2 log L. Lower is better."""
        return 2 * self.parameters - 2 * self.log_likelihoods[-1]

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, parameters log(steps) - 2 log L. Lower is better."""
        return self.parameters * math.log(max(self.steps, 1)) - 2 * self.log_likelihoods[-1]


@dataclass(frozen=True)
class Schedule:
    """How long to run, and from where. `HMM.fit` describes the fields."""

    iterations: int = 200
    tolerance: float = 1e-7
    restarts: int = 0
    seed: Seed = 0
    jobs: int | None = None
    from_guess: bool = False

    def __post_init__(self) -> None:
        checks.whole_number(self.iterations, "iterations", 0)
        checks.whole_number(self.restarts, "restarts", 0)
        if np.isnan(self.tolerance):
            raise PhonotrellisError("tolerance is nan; give a number of nats a step")


def fixed_names(model: Estimable, fixed: str | Iterable[str]) -> frozenset[str]:
    names = frozenset([fixed] if isinstance(fixed, str) else fixed)
    if not names:
        return names
    emitting = model.emissions.parameter_counts().keys()
    known = {"emissions", *model._parameter_counts(), *emitting}
    for name in names - known:
        raise PhonotrellisError(f"cannot fix {name!r}; this model has {', '.join(sorted(known))}")
    return names.union(emitting) if "emissions" in names else names


def gather(model: Estimable, data: Data) -> Batch:
    """Check the sequences, and sort them, so that their order cannot change even the rounding."""
    batch = model._reader.many(data)
    if not len(batch.values):
        raise PhonotrellisError("there are no observations to learn from")
    lengths = np.diff(batch.bounds)

    def numbered(states: Any, length: int, observations: Any) -> Integers:
        if frames.is_reordered(states, observations):
            raise PhonotrellisError(
                "the labels' index is in another order than the observations'; "
                "align them, as with reindex"
            )
        states = [None] * length if states is None else states
        numbers = model._names.numbers(states, allow_missing=True)
        if len(numbers) != length:
            raise PhonotrellisError(
                f"there are {len(numbers)} labels for {length} steps; give None where unknown"
            )
        return numbers

    if data.labels is not None:
        labels = np.concatenate(for_each(numbered, data.labels, lengths.tolist(), data.sequences))
        batch = replace(batch, labels=labels)
    if len(lengths) == 1:
        return batch
    digests = lengths.astype(np.uint64)
    for column in (batch.values, batch.moves, batch.labels):
        if column is not None and column.size:
            words = sequences.as_words(np.ascontiguousarray(column))
            sequences.mix(words.ravel(), batch.bounds * words.shape[1], digests)
    return batch.reordered(np.argsort(digests))


def _check_prior(model: Estimable, constraints: Constraints) -> None:
    """Refuse a prior on a table that the model lacks, which would be ignored in silence."""
    model._log_prior(constraints)
    applied = {"emissions"} if model.emissions.log_prior(constraints) else set()
    for name in sorted(constraints._unused_priors - applied):
        raise PhonotrellisError(
            f"the prior's {name} would have no effect, as this model has no such table of "
            "probabilities; leave it out"
        )


def fit(model: _Model, batch: Batch, constraints: Constraints, schedule: Schedule) -> Fit[_Model]:
    """The best of the runs that the schedule asks for."""
    if constraints.prior is not FLAT:
        _check_prior(model, constraints)
    runs, jobs, stop = schedule.restarts + 1, threads.job_count(schedule.jobs), threading.Event()
    abreast = min(jobs, runs) if len(batch.values) * len(model.start) >= _LEAST_THREADED else 1
    each = replace(schedule, jobs=-(-jobs // abreast))
    with threads.serial_blas():
        starts = [] if schedule.from_guess else [model]
        if guesses := runs - len(starts):
            random = np.random.default_rng(schedule.seed)
            starts += [_guess(model, batch, constraints, random) for _ in range(guesses)]
        fits = threads.in_order(
            lambda first: _run(first, batch, constraints, each, stop), starts, abreast, stop
        )
    counts = [*model._parameter_counts().items(), *model.emissions.parameter_counts().items()]
    return replace(
        max(fits, key=lambda found: found.log_posteriors[-1]),
        parameters=sum(count for name, count in counts if name not in constraints.fixed),
        steps=int(np.count_nonzero(model._reader.emissions._observed(batch.values))),
    )


def _run(
    model: _Model, batch: Batch, constraints: Constraints, schedule: Schedule, stop: threading.Event
) -> Fit[_Model]:
    """One run of EM."""
    shards, states, jobs = batch.shards(model._reader.chain), len(model.start), schedule.jobs or 1
    likelihoods: list[float] = []
    posteriors: list[float] = []

    def converged(totals: Iterable[Floats]) -> bool:
        likelihoods.append(float(sum(each.sum() for each in totals)))
        posteriors.append(likelihoods[-1] + model.emissions.log_prior(constraints))
        if constraints.prior is not FLAT:
            posteriors[-1] += model._log_prior(constraints)
        least = schedule.tolerance * len(batch.values)
        return len(posteriors) > 1 and posteriors[-1] - posteriors[-2] < least

    def expect(shard: Batch) -> tuple[Floats, Floats, Floats]:
        found = inference.expectations(model._reader.evidence(shard, states), count=True)
        return found.totals, pooled(found.beliefs, states), found.counts

    def score(shard: Batch) -> Floats:
        return inference.log_likelihoods(model._reader.evidence(shard, states), strict=True)

    for _ in range(schedule.iterations):
        totals, beliefs, counts = zip(*threads.in_order(expect, shards, jobs), strict=True)
        if converged(totals) or stop.is_set():
            return Fit(model, likelihoods, True, posteriors)
        weights = np.concatenate(beliefs) if beliefs[1:] else beliefs[0]
        summed = model._reader.chain.gathered(list(counts))
        del beliefs, counts
        model = _maximise(model, batch, weights, summed, constraints)
        del weights  # Otherwise two passes' beliefs would be held at once.
    return Fit(model, likelihoods, converged(threads.in_order(score, shards, jobs)), posteriors)


def _changed(model: _Model, changes: dict[str, Any], constraints: Constraints) -> _Model:
    return replace(model, **{name: changes[name] for name in changes.keys() - constraints.fixed})


def _maximise(
    model: _Model, batch: Batch, weights: Floats, counts: Floats, constraints: Constraints
) -> _Model:
    """The M step."""
    changes = model._estimated(counts, batch.moves, constraints)
    firsts = weights.take(batch.firsts, axis=0).sum(axis=0)
    changes["start"] = estimate_rows(firsts, model.start, "start", constraints)
    if "emissions" not in constraints.fixed:
        changes["emissions"] = model.emissions._refit(batch.values, weights, constraints)
    return _changed(model, changes, constraints)


def _guess(
    model: _Model, batch: Batch, constraints: Constraints, random: np.random.Generator
) -> _Model:
    """A model with the same zeros and fixed parameters, and the rest drawn afresh."""
    changes, states = model._guessed(random, constraints), len(model.start)
    changes["start"] = estimate_rows(np.ones(states), model.start, "start", constraints)
    if "emissions" not in constraints.fixed:
        emissions = model.emissions._guess(batch.values, random, constraints)
        if batch.labels is not None and (known := batch.labels < states).any():
            # A labelled state must start near its labelled steps, or it would learn another's part.
            weights = Table(emissions._score(batch.values)).scaled[0]
            weights *= _UNLABELLED_SHARE * known.mean() / states
            weights[known, batch.labels[known]] = 1
            emissions = emissions._refit(batch.values, weights, constraints)
        changes["emissions"] = emissions
    return _changed(model, changes, constraints)


def count(blank: _Model, batch: Batch, constraints: Constraints) -> _Model:
    """The likeliest model of the shape of `blank`, where every step has a label."""
    labels, states = batch.labels, len(blank.start)
    assert labels is not None and batch.numbers is not None
    for step in np.flatnonzero(labels == states)[:1]:
        sequence = np.searchsorted(batch.bounds, step, side="right") - 1
        raise PhonotrellisError(
            f"sequence {batch.numbers[sequence]}: step {step - batch.bounds[sequence]} "
            "has no label; for partly labelled states, pass the labels to HMM.learn"
        )
    moved = np.ones(len(labels), bool)
    moved[batch.firsts] = False
    chain, moves = blank._reader.chain.resolve(batch.moves)
    path = blank._labelled_path(labels, batch.firsts)
    counts = chain.counted(path, moves, np.flatnonzero(moved) - 1)
    weights = np.eye(states)[labels]
    # Pooled parameters come first: they are what a state keeps if it has no labels.
    rough = blank.emissions._guess(batch.values, np.random.default_rng(0), constraints)
    rough = rough._refit(batch.values, np.ones_like(weights), constraints)
    model, before = (
        _maximise(replace(blank, emissions=rough), batch, weights, counts, constraints),
        0.0,
    )
    # Full covariances with gaps in the data have no closed form; all else settles at once.
    for iteration in range(Schedule.iterations):
        table, rows = model.emissions._tabulate(batch.values)
        after = table.logs[rows, labels].mean()
        if iteration and after - before < Schedule.tolerance:
            break
        emissions = model.emissions._refit(batch.values, weights, constraints)
        model, before = replace(model, emissions=emissions), after
    return model
