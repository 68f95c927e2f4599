"""Keyword spotting: Viterbi search of chains of states that may begin and end at any frame.

Each chain's score is a likelihood ratio against a background model, so a new path starts from 0
(Rose and Paul, "A hidden Markov model based keyword recognition system", 1990). A path also carries
the mean loss of each of its phones, so that a long vowel cannot make up for a missing consonant
(Bernardis and Bourlard, "Improving posterior based confidence measures", 1998).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit.kernel import bare_kernel

# A node scores `column` of the losses. It is entered from the node before it or, at the weight
# `jump`, from the one before that. `phone` counts the chain's phones from 0, and is -1 in a pause.
NODE = np.dtype([("column", "i4"), ("phone", "i4"), ("jump", "f4")], align=True)
# The best path into a node. `total` is the sum of the mean losses of its finished phones, and
# `loss` is the sum over the `held` frames of its present one.
PATH = np.dtype(
    [*((n, "f4") for n in ("score", "total", "loss")), ("held", "i4"), ("frames", "i4")],
    align=True,
)


def no_paths(*shape: int) -> NDArray[Any]:
    """Paths that have not begun."""
    paths = np.zeros(shape, PATH)
    paths["score"] = -np.inf
    return paths


def advance(
    nodes: NDArray[Any],
    first: NDArray[np.int32],
    paths: NDArray[Any],
    losses: NDArray[np.float32],
    rewards: NDArray[np.float32],
) -> NDArray[Any]:
    """Extend `paths`, one for each node, and return those that end: frames by chains.

    Args:
        nodes: The chains, end to end.
        first: Where each chain begins among the nodes, and where the last one ends.
        paths: The best path into each node so far.
        losses: Frames by columns: how far each falls short of the background model.
        rewards: What a path gains for each frame that it explains, and pays for one of pause.
    """
    ended = no_paths(len(losses), len(first) - 1)
    _advance(nodes, first, paths, losses, rewards, ended, np.zeros((0, 0), np.int8))
    return ended


def trace(
    chain: NDArray[Any], losses: NDArray[np.float32], rewards: NDArray[np.float32]
) -> NDArray[np.intp]:
    """The node at each frame of one chain's best path to the last frame; -1 before it begins."""
    moves, bounds = np.zeros((len(losses), len(chain)), np.int8), np.array([0, len(chain)], "i4")
    _advance(chain, bounds, no_paths(len(chain)), losses, rewards, no_paths(len(losses), 1), moves)
    visited, node = np.full(len(losses), -1), len(chain) - 1
    for frame in reversed(range(len(losses))):
        visited[frame] = node
        if (node := node - int(moves[frame, node])) < 0:
            break
    return visited


@bare_kernel
def _advance(
    nodes: NDArray[Any],
    first: NDArray[np.int32],
    paths: NDArray[Any],
    losses: NDArray[np.float32],
    rewards: NDArray[np.float32],
    ended: NDArray[Any],
    moves: NDArray[np.int8],
) -> None:
    """If `moves` has rows, they are given how many nodes back each path came from."""
    for t in range(len(losses)):
        for chain in range(len(first) - 1):
            for n in range(first[chain + 1] - 1, first[chain] - 1, -1):
                node, path, place = nodes[n], paths[n], n - first[chain]
                move, score = 0, path["score"]
                entering = paths[n - 1]["score"] if place else np.float32(0)
                if entering > score:
                    move, score = 1, entering
                if place > 1 and paths[n - 2]["score"] + node["jump"] > score:
                    move, score = 2, paths[n - 2]["score"] + node["jump"]
                if move > place:
                    path["total"] = path["loss"] = 0
                    path["held"] = path["frames"] = 0
                elif move:
                    paths[n] = paths[n - move]
                    if nodes[n - move]["phone"] != node["phone"]:
                        _finish_phone(path)
                loss, speaking = losses[t, node["column"]], node["phone"] >= 0
                path["score"] = score - loss + (rewards[t] if speaking else -rewards[t])
                path["frames"] += 1
                if speaking:
                    path["loss"] += loss
                    path["held"] += 1
                if len(moves):
                    moves[t, n] = move
            ended[t, chain] = paths[first[chain + 1] - 1]
            _finish_phone(ended[t, chain])


@bare_kernel
def _finish_phone(path: Any) -> None:
    path["total"] += path["loss"] / max(path["held"], 1)
    path["loss"], path["held"] = 0, 0
