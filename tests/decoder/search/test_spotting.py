"""The spotter's kernel against every path."""

from itertools import product

import numpy as np
import pytest

from phonotrellis.decoder.search import spotting

NEVER = -np.inf
# Two words of one phone each, with a skip in the first and a pause between them.
CHAIN = np.array(
    [(0, 0, NEVER), (1, 0, NEVER), (2, 0, -1.5), (3, -1, NEVER), (4, 1, 0)], spotting.NODE
)


def every_path(losses, rewards, end):
    """The score, nodes and summed mean losses of each way to end after frame `end`."""
    for count in range(1, end + 2):
        for moves in product(range(3), repeat=count - 1):
            if sum(moves) == len(CHAIN) - 1:
                nodes, frames = CHAIN[np.cumsum([0, *moves])], np.arange(end + 1 - count, end + 1)
                lost, phones = losses[frames, nodes["column"]], nodes["phone"]
                score = np.where(phones < 0, -1, 1) @ rewards[frames] - lost.sum()
                score += nodes["jump"][1:][np.array(moves) == 2].sum()
                yield (
                    score,
                    np.cumsum([0, *moves]),
                    sum(lost[phones == n].mean() for n in (0, 1) if n in phones),
                )


@pytest.mark.parametrize("seed", range(5))
def test_each_frame_has_its_best_path_however_the_frames_arrive(seed):
    random = np.random.default_rng(seed)
    losses, rewards = random.exponential(2, (8, 5)).astype("f4"), random.random(8).astype("f4")
    nodes, first = np.tile(CHAIN, 2), np.array([0, 5, 10], "i4")
    paths, spans = spotting.no_paths(10), (slice(0, seed), slice(seed, 8))
    ended = np.vstack([spotting.advance(nodes, first, paths, losses[s], rewards[s]) for s in spans])
    assert (ended["score"][:2] == NEVER).all() and (ended[:, 0] == ended[:, 1]).all()
    for end in range(2, 8):
        score, visited, total = max(every_path(losses, rewards, end), key=lambda each: each[0])
        path = ended[end, 0]
        assert (path["score"], path["total"]) == pytest.approx((score, total), abs=1e-4)
        traced = spotting.trace(CHAIN, losses[: end + 1], rewards[: end + 1])
        assert path["frames"] == len(visited) and traced[traced >= 0].tolist() == visited.tolist()
