"""Every exact query, against the sum or the maximum over all paths."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from phonotrellis import PhonotrellisError

close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-60)
close_logs = partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-10)


def test_working_and_likelihood(case):
    model, scores, actions = case.model, case.scores, case.actions()
    close_logs(model.log_likelihood(scores, actions=actions), case.paths().total)
    forward = model.log_forward(scores, actions=actions)
    backward = model.log_backward(scores, actions=actions)
    table, back = model.viterbi_table(scores, actions=actions)
    for step in range(case.steps):
        so_far = case.paths(scores[: step + 1])
        close_logs(forward[step], so_far.log_joint(step))
        rest = np.vstack([np.zeros(case.states), scores[step + 1 :]])
        close_logs(backward[step], case.paths(rest, np.ones(case.states), step).log_joint(0))
        for state in range(case.states):
            ending = np.where(so_far.paths[:, step] == state, so_far.logs, -np.inf)
            close_logs(table[step, state], ending.max())
            if step and ending.max() > -np.inf:
                through = so_far.paths[:, step - 1] == back[step, state]
                close_logs(ending[through].max(), ending.max())
            else:
                assert back[step, state] == -1
    every = case.paths()
    for path, expected in list(zip(every.paths, every.logs, strict=True))[::97]:
        close_logs(model.log_joint(path, scores, actions=actions), expected)


def test_queries(case):
    model, scores, actions = case.model, case.scores, case.actions()
    prefixes = [case.paths(scores[: step + 1]) for step in range(case.steps)]
    if prefixes[-1].total == -np.inf:
        step = [prefix.total for prefix in prefixes].index(-np.inf)
        best_three, lagged = partial(model.best_paths, count=3), partial(model.smooth, lag=1)
        queries = [model.filter, model.smooth, model.viterbi, model.sample_posterior]
        for query in [*queries, best_three, lagged]:
            with pytest.raises(PhonotrellisError, match=f"^step {step}: .* impossible"):
                query(scores, actions=actions)
        return
    check_beliefs(case, prefixes)
    check_tracker(case, prefixes)
    check_paths(case, prefixes[-1])
    check_one_pass(case, prefixes[-1])


def check_beliefs(case, prefixes):
    model, scores, actions = case.model, case.scores, case.actions()
    close(model.filter(scores, actions=actions), [prefix.marginal(-1) for prefix in prefixes])
    smoothed = [prefixes[-1].marginal(step) for step in range(case.steps)]
    close(model.smooth(scores, actions=actions), smoothed)
    assert list(model.likeliest_states(scores, actions=actions)) == list(np.argmax(smoothed, 1))
    for lag in (0, 1, 2, 9):
        expected = [prefixes[min(t + lag, case.steps - 1)].marginal(t) for t in range(case.steps)]
        close(model.smooth(scores, actions=actions, lag=lag), expected)
    unseen = np.zeros((3, case.states))
    ahead = case.paths(np.vstack([scores, unseen[:2]])).marginal(-1)
    close(model.predict(scores, steps=2, actions=case.actions(case.steps + 1)), ahead)
    close(model.predict(steps=2, actions=case.actions(2)), case.paths(unseen).marginal(-1))


def check_tracker(case, prefixes):
    tracker = case.model.tracker(lag=2)
    for step, prefix in enumerate(prefixes):
        action = case.moves[step - 1] if step and case.actions() is not None else None
        close(tracker.step(case.scores[step], action), prefix.marginal(step))
        close_logs(tracker.log_likelihood, prefix.total)
        if step < 2:
            assert tracker.smoothed is None
        else:
            close(tracker.smoothed, prefix.marginal(step - 2))


def check_paths(case, every):
    ranked = np.sort(every.logs[every.logs > -np.inf])[::-1][:12]
    found = case.model.best_paths(case.scores, 12, actions=case.actions())
    close_logs([score for _, score in found], ranked)
    assert len({tuple(path) for path, _ in found}) == len(found)
    best = case.model.viterbi(case.scores, actions=case.actions())
    close_logs(best[1], ranked[0])
    shape = (case.states,) * case.steps
    for path, score in [best, *found]:
        close_logs(every.logs[np.ravel_multi_index(path, shape)], score)
    drawn = case.model.sample_posterior(case.scores, 4000, actions=case.actions(), seed=0)
    counts = np.bincount(np.ravel_multi_index(drawn.T, shape), minlength=len(every.logs))
    expected = 4000 * np.exp(every.logs - every.total)
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected) + 3).all()
    assert not counts[every.logs == -np.inf].any()


def check_one_pass(case, every):
    actions = case.actions()
    fit = case.model.fit(
        [case.scores], actions=None if actions is None else [actions], iterations=1
    )
    close(fit.model.start, every.marginal(0))
    counts = np.zeros(case.tables.shape)
    for step in range(case.steps - 1):
        pairs = every.paths[:, step], every.paths[:, step + 1]
        np.add.at(counts[case.moves[step]], pairs, np.exp(every.logs - every.total))
    learnt = [fit.model.transitions] if actions is None else fit.model.transitions
    for matrix, counted in zip(learnt, counts, strict=False):
        matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
        close(matrix * counted.sum(axis=1, keepdims=True), counted)
