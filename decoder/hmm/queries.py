"""The questions that every kind of HMM answers, asked and answered in the user's own states."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import inference, threads
from phonotrellis.decoder.hmm.emissions.repeated import pooled
from phonotrellis.decoder.hmm.inference import Evidence
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Names, Seed
from phonotrellis.decoder.hmm.reader import Batch, Data, Reader, all_plain
from phonotrellis.decoder.hmm.stationary import stationary_distributions

# Arrays; pandas objects if the observations were one; or a dictionary of those for each variable.
Beliefs: TypeAlias = Any
Path: TypeAlias = Any
_Result = TypeVar("_Result")


class Queries:
    """Exact inference. Steps count from 0, logarithms are natural, and beliefs are steps by states.

    A query raises `PhonotrellisError` if its input is malformed, or if it must condition on an
    observation that is impossible. If the observations are a pandas object, so is the result.
    """

    _reader: Reader
    _names: Names
    _expanded: ClassVar[bool] = False  # Whether the reader's chain has other states than these.

    def _beliefs(self, beliefs: Floats, like: Any = None) -> Beliefs:
        """Beliefs over the reader's states, as beliefs over this model's."""
        label = frames.by_step if beliefs.ndim == 2 else frames.by_state
        return label(pooled(beliefs, self._names.count), like, self._names.names)

    def _path(self, path: Integers, like: Any = None) -> Path:
        """Paths through the reader's states, as paths through this model's."""
        return frames.by_step((path % self._names.count if self._expanded else path).T, like).T

    def _states_on(self, path: Any) -> Integers:
        """The inverse of `_path`, which also takes names."""
        return self._names.path(path)

    def names(self, path: Any) -> Any:
        """The name of each state on a path: a list, or a Series if the path is one.

        Args:
            path: State numbers, as the queries return them.
        """
        return frames.like_steps(self._names.spell(self._names.path(path)), path)

    def log_likelihood(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> float:
        """log P(observations), by the forward algorithm; minus infinity if they are impossible.

        Args:
            observations: One sequence. None, NaN or NA marks what is missing.
            actions: If the model has actions, one for each move: action t leads from t to t + 1.
            covariates: If the model has covariates, a row for each step.
        """
        evidence = self._reader.one(observations, actions, covariates)
        return float(inference.log_likelihoods(evidence)[0])

    def log_joint(
        self, path: Any, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> float:
        """log P(path, observations).

        Args:
            path: The state at each step: an array of numbers, or a list of names.
            observations, actions, covariates: As for `log_likelihood`.
        """
        evidence = self._reader.one(observations, actions, covariates)
        return inference.log_joint(evidence, self._states_on(path))

    def filter(self, observations: Any, *, actions: Any = None, covariates: Any = None) -> Beliefs:
        """P(state at t | observations up to t), as steps by states.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        evidence = self._reader.one(observations, actions, covariates)
        return self._beliefs(inference.filtered(evidence), observations)

    def smooth(
        self,
        observations: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        lag: int | None = None,
    ) -> Beliefs:
        """P(state at t | all observations), as steps by states, by the forward-backward algorithm.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
            lag: If given, condition only on the observations up to t + `lag`.
        """
        evidence = self._reader.one(observations, actions, covariates)
        if lag is None:
            return self._beliefs(inference.smoothed(evidence), observations)
        beliefs = inference.lagged(evidence, checks.whole_number(lag, "lag", 0))
        return self._beliefs(beliefs, observations)

    def likeliest_states(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> Path:
        """Posterior decoding: the likeliest state at each step, which may be an impossible path.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        smoothed = self.smooth(observations, actions=actions, covariates=covariates)
        return frames.by_step(np.asarray(smoothed).argmax(axis=1), observations)

    def viterbi(
        self, observations: Any, *, actions: Any = None, covariates: Any = None
    ) -> tuple[Path, float]:
        """The likeliest path, as state numbers, and log P(path, observations).

        Args:
            observations, actions, covariates: As for `log_likelihood`.
        """
        path, totals = inference.viterbi(self._reader.one(observations, actions, covariates))
        return self._path(path, observations), float(totals[0])

    def best_paths(
        self, observations: Any, count: int, *, actions: Any = None, covariates: Any = None
    ) -> list[tuple[Path, float]]:
        """The likeliest paths, best first, each as `viterbi` gives one.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
            count: How many. There are fewer if fewer are possible.
        """
        count = checks.whole_number(count, "count", 1)
        found = inference.best_paths(self._reader.one(observations, actions, covariates), count)
        return [(self._path(path, observations), score) for path, score in found]

    def predict(
        self,
        observations: Any = None,
        steps: int = 1,
        *,
        actions: Any = None,
        covariates: Any = None,
    ) -> Beliefs:
        """The probability of each state, some moves after the last observation.

        Args:
            observations: One sequence. With none, the moves are counted from `start`.
            steps: The number of moves.
            actions: Exactly one for each move, past and future.
            covariates: A row for each step, past and future.
        """
        belief = self._ahead(observations, steps, actions, covariates)[0]
        return self._beliefs(belief, observations)

    def predict_observation(
        self,
        observations: Any = None,
        steps: int = 1,
        *,
        actions: Any = None,
        covariates: Any = None,
    ) -> Any:
        """What the state that `predict` gives would emit.

        Args:
            observations, steps, actions, covariates: As for `predict`.

        Returns:
            Each symbol's probability, or `Moments`, or one of those for each sensor.
        """
        reader, emissions = self._reader, self._reader.emissions
        belief, past, rows = self._ahead(observations, steps, actions, covariates)
        if not (emissions._lags or emissions._covariate_count):
            return emissions.forecast(belief)
        unseen = min(steps + (not len(past)), emissions._lags + 1)
        recent = [past[-1 - emissions._lags :]] * bool(len(past))
        row = reader.last_step([*recent, *[reader.encode_step(None)] * unseen], rows)
        return emissions._forecast(belief, row)

    def _ahead(
        self, observations: Any, steps: int, actions: Any, covariates: Any
    ) -> tuple[Floats, Any, Floats | None]:
        """The predicted belief, the encoded observations, and all the covariates."""
        reader, steps = self._reader, checks.whole_number(steps, "steps", 0)
        past = np.empty(0) if observations is None else reader.encode(observations)
        now = max(len(past) - 1, 0)
        rows = reader.covariates(covariates, now + steps + 1, observations)
        moves = reader.moves(actions, rows, now + steps + 1, exact=True)
        belief = reader.chain.start
        if len(past):
            bounds, known = np.array([0, len(past)]), None if rows is None else rows[: len(past)]
            values = reader.emissions._condition(past, known, bounds)
            batch = Batch(values, moves[: len(past)], bounds, None)
            belief = inference.last_belief(reader.evidence(batch))
        return inference.advance(*reader.chain.resolve(moves[now:]), belief, steps), past, rows

    def sample(
        self, steps: int, *, actions: Any = None, covariates: Any = None, seed: Seed = None
    ) -> tuple[Path, Any]:
        """A path drawn from the model, and observations drawn along it.

        Args:
            steps: The length of the sequence.
            actions, covariates: As for `log_likelihood`.
            seed: An integer or a numpy generator, for repeatable results.
        """
        steps, random = checks.whole_number(steps, "steps", 0), np.random.default_rng(seed)
        reader = self._reader
        rows = reader.covariates(covariates, steps)
        chain, moves = reader.chain.resolve(reader.moves(actions, rows, steps))
        path = inference.prior_path(chain, moves, steps, random)
        drawn = reader.emissions._sample(path, random, rows)
        return self._path(path, covariates), frames.like_steps(drawn, covariates, reader.columns)

    def sample_posterior(
        self,
        observations: Any,
        count: int = 1,
        *,
        actions: Any = None,
        covariates: Any = None,
        seed: Seed = None,
    ) -> Path:
        """Paths drawn from P(path | observations), as paths by steps.

        Args:
            observations, actions, covariates: As for `log_likelihood`.
            count: How many paths.
            seed: As for `sample`.
        """
        count, random = checks.whole_number(count, "count", 1), np.random.default_rng(seed)
        evidence = self._reader.one(observations, actions, covariates)
        return self._path(inference.posterior_paths(evidence, count, random), observations)

    def stationary(self, *, action: Any = None, covariates: Any = None) -> Beliefs:
        """The distribution over states that a move leaves unchanged.

        Args:
            action: The action taken at every step, if the model has actions.
            covariates: One row, held for ever, if the transitions depend on covariates.

        Raises:
            PhonotrellisError: If there are several such distributions.
        """
        return self._beliefs(self._stationary(action, covariates, unique=True)[0])

    def _stationary(self, action: Any, covariates: Any, *, unique: bool) -> Floats:
        chain, moves = self._reader.chain.resolve(self._reader.move(action, covariates))
        names = Names("state", chain.states, self._reader.states)
        return stationary_distributions(chain.matrices[moves[0]], names, unique=unique)

    def _each(
        self, query: Callable[[Evidence], _Result], data: Data, jobs: int | None
    ) -> list[tuple[Batch, _Result]]:
        """Each shard of the sequences, with the result of a query on it."""
        reader = self._reader.named_after(data)
        shards = reader.many(data).shards(reader.chain)
        with threads.serial_blas() if shards[1:] else nullcontext():
            return threads.in_order(
                lambda shard: (shard, query(reader.evidence(shard))),
                shards,
                threads.job_count(jobs),
            )

    def _reported(
        self, report: Callable[..., Any], parts: list[tuple[Batch, NDArray[Any]]], data: Data
    ) -> Any:
        """Each shard's rows, as a result for each sequence in this model's own states."""
        if parts and not self._expanded and isinstance(data.sequences, np.ndarray):
            rows = np.concatenate([each for _, each in parts]) if parts[1:] else parts[0][1]
            if len(rows) == len(data.sequences) * data.sequences.shape[1]:
                return rows.reshape(*data.sequences.shape[:2], *rows.shape[1:])
        results = [part for shard, each in parts for part in shard.split(each)]
        if not self._expanded and all_plain(data.sequences):
            return results
        return list(map(report, results, data.sequences))

    def _beliefs_each(
        self, query: Callable[[Evidence], Floats], data: Data, jobs: int | None
    ) -> Sequence[Beliefs]:
        found: Sequence[Beliefs] = self._reported(
            self._beliefs, self._each(query, data, jobs), data
        )
        return found

    def log_likelihood_each(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        jobs: int | None = None,
    ) -> Floats:
        """`log_likelihood` of each of many sequences, without the cost of a call for each.

        Args:
            sequences: A list of sequences, or an array of sequences by steps by dimensions.
            actions, covariates: As for `log_likelihood`, for each sequence.
            jobs: The number of threads; by default, one for each core. It changes no result.
        """
        found = self._each(inference.log_likelihoods, Data.of(sequences, actions, covariates), jobs)
        return np.concatenate([np.empty(0), *(totals for _, totals in found)])

    def filter_each(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        jobs: int | None = None,
    ) -> Sequence[Beliefs]:
        """`filter` of each of many sequences: a list, or an array if they are one.

        Args:
            sequences, actions, covariates, jobs: As for `log_likelihood_each`.
        """
        return self._beliefs_each(inference.filtered, Data.of(sequences, actions, covariates), jobs)

    def smooth_each(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        jobs: int | None = None,
    ) -> Sequence[Beliefs]:
        """`smooth` of each of many sequences: a list, or an array if they are one.

        Args:
            sequences, actions, covariates, jobs: As for `log_likelihood_each`.
        """
        return self._beliefs_each(inference.smoothed, Data.of(sequences, actions, covariates), jobs)

    def viterbi_each(
        self,
        sequences: Any,
        *,
        actions: Any = None,
        covariates: Any = None,
        jobs: int | None = None,
    ) -> Sequence[tuple[Path, float]]:
        """`viterbi` of each of many sequences.

        Args:
            sequences, actions, covariates, jobs: As for `log_likelihood_each`.

        Returns:
            A list of pairs; or, for an array, records with the fields `path` and `log_probability`.
        """
        data = Data.of(sequences, actions, covariates)
        found = self._each(inference.viterbi, data, jobs)
        paths = self._reported(self._path, [(shard, path) for shard, (path, _) in found], data)
        scores = np.concatenate([np.empty(0), *(totals for _, (_, totals) in found)])
        if isinstance(paths, list):
            return list(zip(paths, scores.tolist(), strict=True))
        fields = [("path", paths.dtype, paths.shape[1:]), ("log_probability", scores.dtype)]
        pairs = np.empty(len(paths), fields)
        pairs["path"], pairs["log_probability"] = paths, scores
        return cast(Sequence[Any], pairs)
