"""The network: the nodes and arcs that composition has explored, and the table that finds them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import CONTEXTS
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel

UNEXPLORED = -1
NODES, ARCS, FULL = range(3)  # The counters.
NEVER = np.float32(-np.inf)

# What inference reads. `entry` is -1 until the word is settled, and `slot` is the search's own.
NODE = np.dtype(
    [
        *((name, "i4") for name in ("state", "first", "end", "slot", "entry", "flags")),
        ("final", "f4"),
        ("ahead", "f4"),
    ],
    align=True,
)
ARC = np.dtype([("target", "i4"), ("state", "i4"), ("weight", "f4")], align=True)
# What only composition reads.
KEY = np.dtype(
    [("open", "i8"), ("history", "i4"), ("branch", "i4"), ("left", "i4"), ("step", "i4")],
    align=True,
)
# A look-ahead: the best weight below each of a branch's children, by the child's context. The bits
# of `possible` mark the contexts that have any.
MEMO = np.dtype([("key", "i8"), ("possible", "i8")], align=True)
MEMOS = 1 << 12
NEAR = 15  # How far apart the buckets of one phone's nodes may lie.
MIXER = 0x2545F4914F6CDD1D


class Network(NamedTuple):
    """The part of the HMM explored so far. It belongs to one thread."""

    nodes: NDArray[Any]
    arcs: NDArray[Any]
    keys: NDArray[Any]
    buckets: NDArray[np.int32]  # A hash table of node + 1, with a mark in the bits to spare.
    counts: NDArray[np.int64]
    memo: NDArray[Any]
    ahead: NDArray[np.float32]
    pending: NDArray[np.int64]


def make_network(capacity: int = 1 << 12) -> Network:
    """An unexplored network with room for `capacity` nodes, a power of two."""
    return Network(
        nodes=np.zeros(capacity, NODE),
        arcs=np.zeros(3 * capacity, ARC),
        keys=np.zeros(capacity, KEY),
        buckets=np.zeros(2 * capacity, np.int32),
        counts=np.zeros(3, np.int64),
        memo=np.zeros(MEMOS, MEMO),
        ahead=np.zeros((MEMOS, CONTEXTS + 1), np.float32),
        pending=np.zeros((CONTEXTS + 1, 2), np.int64),
    )


def carried_over(old: Network, kept: NDArray[np.int32], capacity: int) -> Network:
    """A network that knows only the `kept` nodes, which must differ, numbered in that order.

    It takes over the old one's memory if that is of the right size.
    """
    new = old if capacity == len(old.nodes) else make_network(capacity)
    new.buckets[:], new.counts[:] = 0, 0
    new.nodes[: len(kept)], new.keys[: len(kept)] = old.nodes[kept], old.keys[kept]
    new.nodes["first"][: len(kept)] = UNEXPLORED
    _reindex(new, len(kept))
    return new


@bare_kernel
def _reindex(network: Network, count: int) -> None:
    last = len(network.buckets) - 1
    for number in range(count):
        key, node = network.keys[number], network.nodes[number]
        at, mark = _hash(key["history"], key["branch"], key["left"], key["open"], node["state"])
        while network.buckets[at & last]:
            at += 1
        network.buckets[at & last] = mark & ~last | number + 1
    network.counts[NODES] = count


@inlined_kernel
def _hash(history: int, branch: int, left: int, open_: int, state: int) -> tuple[int, int]:
    """A bucket and a mark. One phone's nodes are wanted together, so their buckets lie near."""
    mixed = ((history * 1000003 + branch) * 1000003 + state) * 67 + left
    mark = ((mixed ^ open_ ^ open_ >> 29) * MIXER) >> 33 & 0x7FFFFFFF
    return first_bucket(history, branch) + (mark & NEAR), mark


@inlined_kernel
def first_bucket(history: int, branch: int) -> int:
    return (history * 1000003 + branch) * MIXER >> 32


@bare_kernel
def intern(
    network: Network,
    history: int,
    branch: int,
    entry: int,
    left: int,
    step: int,
    open_: int,
    state: int,
    flags: int,
    ahead: float,
) -> int:
    """The number of a node, made if it is new; -1 if out of room."""
    last = len(network.buckets) - 1
    at, mark = _hash(history, branch, left, open_, state)
    at, mark = at & last, mark & ~last
    while network.buckets[at]:
        number = int((network.buckets[at] & last) - 1)
        key, node = network.keys[np.uint64(number)], network.nodes[np.uint64(number)]
        if (
            network.buckets[at] & ~last == mark
            and key["history"] == history
            and key["branch"] == branch
            and key["open"] == open_
            and key["left"] == left
            and node["state"] == state
            and node["entry"] == entry
        ):
            return number
        at = at + 1 & last
    number = int(network.counts[NODES])
    if number == len(network.nodes):
        return -1
    network.counts[NODES] += 1
    network.buckets[at] = mark | number + 1
    key, node = network.keys[number], network.nodes[number]
    key["history"], key["branch"], key["open"] = history, branch, open_
    key["left"], key["step"] = left, step
    node["state"], node["entry"], node["flags"], node["ahead"] = state, entry, flags, ahead
    node["first"], node["final"] = UNEXPLORED, NEVER
    return number
