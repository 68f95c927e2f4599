"""Baum-Welch, and counting from labelled states."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import checks, inference
from phonotrellis.decoder.hmm.checks import Floats, Integers, Seed
from phonotrellis.decoder.hmm.emissions import Table
from phonotrellis.decoder.hmm.estimates import Limits, estimate_entries, estimate_rows
from phonotrellis.decoder.hmm.evidence import Evidence, for_each, join, one_each
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from phonotrellis.decoder.hmm.model import HMM

_GUESS_EVENNESS = 10.0  # The gamma shape of guessed transitions: near uniform, but never tied.
_UNLABELLED_SHARE = 0.1  # In a guess, the weight of all unlabelled steps beside the labelled.


@dataclass(frozen=True, eq=False)
class Fit:
    """What Baum-Welch found.

    `log_likelihoods` is the total over all sequences before the first pass and after each pass,
    so the last belongs to `model`. `converged` is False if the run ran out of iterations.
    """

    model: "HMM"
    log_likelihoods: list[float]
    converged: bool


@dataclass(frozen=True)
class Schedule:
    """How long to run, and from where. `HMM.fit` describes the fields."""

    iterations: int = 200
    tolerance: float = 1e-7
    restarts: int = 0
    seed: Seed = 0
    from_guess: bool = False

    def __post_init__(self) -> None:
        checks.whole_number(self.iterations, "iterations", 0)
        checks.whole_number(self.restarts, "restarts", 0)
        if np.isnan(self.tolerance):
            raise PhonotrellisError("tolerance is nan; give a number of nats a step")


@dataclass(frozen=True)
class Lessons:
    """Training sequences, joined as in `Evidence`. A label equal to the state count is unknown."""

    codes: NDArray[Any]
    moves: Integers
    labels: Integers | None
    bounds: Integers
    numbers: list[int]

    @property
    def firsts(self) -> Integers:
        """The first step of each sequence that has one."""
        return self.bounds[:-1][np.diff(self.bounds) > 0]


def fixed_names(model: "HMM", fixed: str | Iterable[str]) -> frozenset[str]:
    names = frozenset([fixed] if isinstance(fixed, str) else fixed)
    known = {"start", "transitions", "emissions", *model.emissions.learnable()}
    for name in names - known:
        raise PhonotrellisError(f"cannot fix {name!r}; this model has {', '.join(sorted(known))}")
    return names | model.emissions.learnable() if "emissions" in names else names


def gather(model: "HMM", sequences: Any, actions: Any, labels: Any) -> Lessons:
    """Check the sequences, and sort them, so that their order cannot change even the rounding."""
    codes, moves, bounds = join(model._chain, model.emissions, sequences, actions)
    if not len(codes):
        raise PhonotrellisError("there are no observations to learn from")
    lengths = np.diff(bounds)

    def numbered(states: Any, length: int) -> Integers:
        states = [None] * length if states is None else states
        numbers = model._names.numbers(states, allow_missing=True)
        if len(numbers) != length:
            raise PhonotrellisError(
                f"there are {len(numbers)} labels for {length} steps; give None where unknown"
            )
        return numbers

    if labels is not None:
        each = for_each(numbered, one_each(labels, len(lengths), "labels"), lengths.tolist())
        labels = np.concatenate(each)
    if len(lengths) == 1:
        return Lessons(codes, moves, labels, bounds, [0])
    spans = [slice(*pair) for pair in pairwise(bounds.tolist())]
    columns = [column for column in (codes, moves, labels) if column is not None and len(column)]
    keys = list(
        zip(*([column[span].tobytes() for span in spans] for column in columns), strict=True)
    )
    order = sorted(range(len(keys)), key=keys.__getitem__)
    new_bounds = np.concatenate([[0], np.cumsum(lengths[order])])
    steps = np.arange(len(codes)) + np.repeat(bounds[order] - new_bounds[:-1], lengths[order])
    moves = moves[steps] if len(moves) else moves
    labels = None if labels is None else labels[steps]
    return Lessons(codes.take(steps, axis=0), moves, labels, new_bounds, order)


def fit(model: "HMM", lessons: Lessons, limits: Limits, schedule: Schedule) -> Fit:
    """The best of the runs that the schedule asks for."""
    random = np.random.default_rng(schedule.seed)
    fits = []
    for run in range(schedule.restarts + 1):
        first = model
        if run or schedule.from_guess:
            first = _guess(model, lessons, limits, random)
        fits.append(_climb(first, lessons, limits, schedule))
    return max(fits, key=lambda found: found.log_likelihoods[-1])


def _climb(model: "HMM", lessons: Lessons, limits: Limits, schedule: Schedule) -> Fit:
    totals: list[float] = []

    def converged() -> bool:
        return len(totals) > 1 and totals[-1] - totals[-2] < schedule.tolerance * len(lessons.codes)

    for _ in range(schedule.iterations):
        expected = inference.expectations(model._chain, _evidence(model, lessons), count=True)
        totals.append(float(expected.totals.sum()))
        if converged():
            return Fit(model, totals, True)
        model = _update(model, lessons, expected.beliefs, expected.counts, limits)
        del expected  # Otherwise two passes' beliefs would be held at once.
    last = inference.log_likelihoods(model._chain, _evidence(model, lessons), strict=True)
    totals.append(float(last.sum()))
    return Fit(model, totals, converged())


def _evidence(model: "HMM", lessons: Lessons) -> Evidence:
    table, rows = model.emissions.tabulate(lessons.codes)
    if lessons.labels is not None:  # A label is one more observation, which rules other states out.
        labels, states = lessons.labels[:, None], len(model.start)
        allowed = (labels == np.arange(states)) | (labels == states)
        table, rows = Table(np.where(allowed, table.logs[rows], -np.inf)), np.arange(len(rows))
    return Evidence(table, rows, lessons.moves, lessons.bounds, lessons.numbers)


def _with_counts(model: "HMM", start: Floats, moves: Floats, limits: Limits) -> dict[str, Any]:
    """The start and transitions that these counts give, except those that are fixed."""
    changes: dict[str, Any] = {}
    if "start" not in limits.fixed:
        changes["start"] = estimate_rows(start, model.start, limits)
    if "transitions" not in limits.fixed:
        entries = estimate_entries(moves, *model._chain.entries(), limits)
        changes["transitions"] = model._chain.with_entries(entries)
    return changes


def _update(
    model: "HMM", lessons: Lessons, beliefs: Floats, counts: Floats, limits: Limits
) -> "HMM":
    changes = _with_counts(model, beliefs[lessons.firsts].sum(axis=0), counts, limits)
    if "emissions" not in limits.fixed:
        changes["emissions"] = model.emissions.refit(lessons.codes, beliefs, limits)
    return replace(model, **changes)


def _guess(model: "HMM", lessons: Lessons, limits: Limits, random: np.random.Generator) -> "HMM":
    """A model with the same zeros and fixed tables, and the rest drawn afresh."""
    entries = model._chain.entries()[0]
    counts = np.sign(entries) * random.gamma(_GUESS_EVENNESS, size=len(entries))
    changes = _with_counts(model, np.sign(model.start), counts, limits)
    emissions = model.emissions.guess(lessons.codes, random, limits)
    states = len(model.start)
    if lessons.labels is not None and (known := lessons.labels < states).any():
        # A labelled state must start near its labelled steps, or it would learn another's part.
        beliefs = Table(emissions.score(lessons.codes)).scaled[0]
        beliefs *= _UNLABELLED_SHARE * known.mean() / states
        beliefs[known, lessons.labels[known]] = 1
        emissions = emissions.refit(lessons.codes, beliefs, limits)
    return replace(model, emissions=emissions, **changes)


def count(blank: "HMM", lessons: Lessons, limits: Limits) -> "HMM":
    """The likeliest model of the shape of `blank`, where every step has a label."""
    labels, states = lessons.labels, len(blank.start)
    assert labels is not None
    for step in np.flatnonzero(labels == states)[:1]:
        sequence = np.searchsorted(lessons.bounds, step, side="right") - 1
        raise PhonotrellisError(
            f"sequence {lessons.numbers[sequence]}: step {step - lessons.bounds[sequence]} "
            "has no label; for partly labelled states, pass the labels to HMM.learn"
        )
    moved = np.ones(len(labels), bool)
    moved[lessons.firsts] = False
    arrivals = np.flatnonzero(moved)
    actions = lessons.moves[arrivals - 1] if len(lessons.moves) else 0
    entries = (actions * states + labels[arrivals - 1]) * states + labels[arrivals]
    counts = np.bincount(entries, minlength=blank._chain.matrices.size).astype(float)
    beliefs = np.eye(states)[labels]
    # Pooled parameters come first: they are what a state keeps if it has no labels.
    rough = blank.emissions.guess(lessons.codes, np.random.default_rng(0), limits)
    model = replace(blank, emissions=rough.refit(lessons.codes, np.ones_like(beliefs), limits))
    before = -np.inf
    # Full covariances with gaps in the data have no closed form; all else settles at once.
    for _ in range(Schedule.iterations):
        model = _update(model, lessons, beliefs, counts, limits)
        table, rows = model.emissions.tabulate(lessons.codes)
        after = table.logs[rows, labels].mean()
        if after - before < Schedule.tolerance:
            break
        before = after
    return model
