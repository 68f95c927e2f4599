"""The one large HMM, composed on the fly from triphones, the lexical tree and a word graph.

A node is an emitting state. It stands for a history of the word graph, a branch of the lexical
tree, a tied state, and the set of next phones that are still open. Three things keep them few:

- The set of next phones splits only where a decision tree tells its members apart.
- A history backs off as soon as none of its own arcs lies below the branch, which is exact.
- A word is settled, and the history moves on, as soon as only one entry is left.

Arc weights include a language-model look-ahead (Ortmanns, Ney and Eiden, 1996) to the best word
still open, and take it back later, so that every whole path has exactly the word graph's score.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import BEGINS, CONTEXTS, ENDS, LEFT, PLACE, RIGHT, SILENCE
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel, int32, int64
from phonotrellis.decoder.jit.lanes import prefetch, trailing_zeros
from phonotrellis.decoder.search.lexical_tree import PAUSE, ROOT, LexicalTree
from phonotrellis.decoder.search.network import (
    ARCS,
    FULL,
    MEMOS,
    MIXER,
    NEAR,
    NEVER,
    NODES,
    Network,
    first_bucket,
    intern,
    make_network,
)

EVERY_CONTEXT = (1 << CONTEXTS) - 1
CLOSES = 4  # A flag beside the place in the word: the last state of a word, or of silence.
PHONE_SHIFT = 3  # The bits above the flags hold the phone, which its state may share with others.
_PAST_THE_END = 1 << 8  # A step beyond the last of any phone.


def explore_all(tree: LexicalTree, starts: NDArray[np.int32]) -> Network:
    """Everything that can be reached from some distinct histories, whose nodes come first."""
    capacity = 1 << max(10, (32 * min(len(tree.arc_entry), 1 << 13)).bit_length())
    while True:
        network = make_network(capacity)
        for history in starts:
            start_node(network, history)
        if _explore_all(tree, network):
            nodes, arcs, _ = network.counts
            return network._replace(nodes=network.nodes[:nodes], arcs=network.arcs[:arcs])
        capacity *= 4


def start_node(network: Network, history: int) -> int:
    """The node, emitting nothing, from which sentences start in `history`; -1 if out of room."""
    return intern(
        network, int(history), PAUSE, 0, SILENCE, _PAST_THE_END, EVERY_CONTEXT, -1, 0, 0.0
    )


@bare_kernel
def _explore_all(tree: LexicalTree, network: Network) -> bool:
    number = 0
    while number < network.counts[NODES]:
        if not explore(tree, network, int32(number)):
            return False
        number += 1
    return True


@bare_kernel
def explore(tree: LexicalTree, network: Network, number: int) -> bool:
    """Give a node its arcs. False if the network ran out of room, and must be replaced."""
    branches, node, key = tree.branches, network.nodes[number], network.keys[number]
    first = network.counts[ARCS]
    history, branch, entry = int64(key["history"]), int64(key["branch"]), node["entry"]
    base = -np.float64(node["ahead"])
    if key["step"] < tree.states_per_phone - 1:
        left, step = int64(key["left"]), key["step"] + 1
        _emit(tree, network, history, branch, int64(entry), left, step, key["open"], base)
        if step == 1 and tree.skip > NEVER and branch != PAUSE:
            base += tree.skip
            _emit(tree, network, history, branch, int64(entry), left, step + 1, key["open"], base)
    else:
        left, parent, settled = int64(branches[branch]["context"]), branch, int64(entry)
        if 0 <= entry < branches[branch]["own"]:
            parent, settled = ROOT, -1
            if key["open"] >> SILENCE & 1:
                node["final"] = base + tree.histories[history]["final"]
        child = parent + 1
        while child < branches[parent]["after"]:
            if key["open"] >> branches[child]["context"] & 1:
                _enter(tree, network, history, child, settled, left, base)
            child = int64(branches[child]["after"])
    if network.counts[FULL]:
        return False
    node["first"], node["end"] = first, network.counts[ARCS]
    _heaviest_first(network.arcs, first, network.counts[ARCS])
    return True


@inlined_kernel
def _heaviest_first(arcs: NDArray[Any], first: int, end: int) -> None:
    """Sort a node's arcs, so that a search can stop at the first that falls outside its beam."""
    for number in range(first + 1, end):
        arc, at = arcs[number], number
        target, state, weight = arc["target"], arc["state"], arc["weight"]
        while at > first and arcs[at - 1]["weight"] < weight:
            arcs[at] = arcs[at - 1]
            at -= 1
        arcs[at]["target"], arcs[at]["state"], arcs[at]["weight"] = target, state, weight


@inlined_kernel
def _enter(
    tree: LexicalTree,
    network: Network,
    history: int,
    branch: int,
    entry: int,
    left: int,
    base: float,
) -> None:
    """Add the arcs into the first state of a branch's phone."""
    here, histories = tree.branches[branch], tree.histories
    step, anything = int64(0), int64(EVERY_CONTEXT)
    settled_end = here["first"]
    if branch == PAUSE:
        entry, base = 0, base + float(tree.pause)
    elif entry < 0:
        while not _has_arcs(tree, history, branch):
            base += histories[history]["backoff"]
            history = int64(histories[history]["shorter"])
            if history < 0:
                return
        settled_end = here["end"] if here["end"] - here["first"] == 1 else here["own"]
    for settled in range(here["first"], settled_end):
        at, paid, found = history, base, False
        while at >= 0 and not found:
            arc = _first_arc(tree, at, settled)
            while arc < histories[at]["end"] and tree.arc_entry[arc] == settled:
                target, weight = int64(tree.arc_target[arc]), tree.arc_weight[arc]
                cost = paid + weight
                _emit(tree, network, target, branch, settled, left, step, anything, cost)
                arc, found = arc + 1, True
            at, paid = int64(histories[at]["shorter"]), paid + histories[at]["backoff"]
    if settled_end < here["end"]:
        _emit(tree, network, history, branch, entry, left, step, anything, base)


@bare_kernel
def _emit(
    tree: LexicalTree,
    network: Network,
    history: int,
    branch: int,
    entry: int,
    left: int,
    step: int,
    allowed: int,
    base: float,
) -> None:
    """Add an arc to each tied state that one step of a phone has for the `allowed` next phones."""
    branches, pending = tree.branches, network.pending
    here = branches[branch]
    bucket = first_bucket(history, branch) & len(network.buckets) - 1
    prefetch(network.buckets, bucket)
    prefetch(network.buckets, bucket + NEAR)
    ends = 0 <= entry < here["own"]
    memo = -1
    if ends or entry < 0:
        memo = _look_ahead(tree, network, history, int64(ROOT) if ends else branch)
        possible = allowed & network.memo[memo]["possible"]
    else:
        possible = 1 << branches[branch + 1]["context"]

    monophone_state = here["base"] * tree.states_per_phone + step
    last = step == tree.states_per_phone - 1
    place = BEGINS * (here["depth"] == 1) + ENDS * ends
    if entry >= 0:
        place &= tree.edges[entry]
    flags = place + CLOSES * (ends and last) + (int64(here["phone"]) << PHONE_SHIFT)
    later_left = int64(0 if last else tree.alike_left[monophone_state + 1, left])
    pending[0, 0], pending[0, 1] = tree.root[monophone_state], possible
    waiting = 1 if possible else 0
    while waiting:
        waiting -= 1
        at, part = pending[waiting, 0], pending[waiting, 1]
        while at >= 0:
            question = tree.questions[at]
            if question["about"] == RIGHT:
                yes = part & question["members"]
                if yes and yes != part:
                    pending[waiting, 0], pending[waiting, 1] = question["no"], part ^ yes
                    waiting, part = waiting + 1, yes
            else:
                about = question["about"]
                fact = left if about == LEFT else place if about == PLACE else here["tone"]
                yes = question["members"] >> fact & 1
            at = question["yes"] if yes else question["no"]
        best, rest = (np.float32(0), 0) if memo < 0 else (NEVER, part)
        while rest:
            best = max(best, network.ahead[memo, trailing_zeros(rest)])
            rest &= rest - 1
        look = np.float64(best)
        target = intern(network, history, branch, entry, later_left, step, part, ~at, flags, look)
        if target < 0 or network.counts[ARCS] == len(network.arcs):
            network.counts[FULL] = 1
            return
        arc = network.arcs[network.counts[ARCS]]
        arc["target"], arc["state"], arc["weight"] = target, ~at, base + look
        network.counts[ARCS] += 1


@inlined_kernel
def _look_ahead(tree: LexicalTree, network: Network, history: int, parent: int) -> int:
    """The memo for a history and a branch, made from that of the history that it backs off to."""
    done, last = int64(-1), -1
    while done != history:
        # Go down to the first history that has a memo, or whose shorter one has just been done.
        at = history
        while True:
            key = (at + 1 << 32) + parent
            memo = (key * MIXER >> 40) & MEMOS - 1
            if network.memo[memo]["key"] == key:
                break
            if tree.histories[at]["shorter"] == done:
                network.memo[memo]["key"] = key
                _make_memo(tree, network, at, parent, memo, last)
                break
            at = int64(tree.histories[at]["shorter"])
        done, last = at, memo
    return last


@inlined_kernel
def _make_memo(
    tree: LexicalTree, network: Network, history: int, parent: int, memo: int, shorter: int
) -> None:
    branches, ahead, record = tree.branches, network.ahead, tree.histories[history]
    possible = network.memo[shorter]["possible"] if shorter >= 0 else 0
    rest = possible
    while rest:
        ahead[memo, trailing_zeros(rest)] = ahead[shorter, trailing_zeros(rest)] + record["backoff"]
        rest &= rest - 1
    arc = _first_arc(tree, history, int64(branches[parent]["own"]))
    child = np.uint32(parent + 1)
    while arc < record["end"] and tree.arc_entry[arc] < branches[parent]["end"]:
        while tree.arc_entry[arc] >= branches[child]["end"]:
            child = np.uint32(branches[child]["after"])
        context, end = branches[child]["context"], branches[child]["end"]
        best = ahead[memo, context] if possible >> context & 1 else NEVER
        while arc < record["end"] and tree.arc_entry[np.uint64(arc)] < end:
            best = max(best, tree.arc_weight[np.uint64(arc)])
            arc += 1
        ahead[memo, context], possible = best, possible | 1 << context
    if parent == ROOT:  # Silence leads to any word, or to the end.
        best, rest = record["final"], possible & ~(1 << SILENCE)
        while rest:
            best = max(best, ahead[memo, trailing_zeros(rest)])
            rest &= rest - 1
        ahead[memo, SILENCE] = best = best if record["may_pause"] else NEVER
        possible = possible & ~(1 << SILENCE) | (best > NEVER) << SILENCE
    network.memo[memo]["possible"] = possible


@inlined_kernel
def _has_arcs(tree: LexicalTree, history: int, branch: int) -> bool:
    """Whether any of a history's own arcs lies below a branch."""
    record, here = tree.histories[history], tree.branches[branch]
    arc = _first_arc(tree, history, int64(here["first"]))
    return bool(arc < record["end"] and tree.arc_entry[arc] < here["end"])


@inlined_kernel
def _first_arc(tree: LexicalTree, history: int, entry: int) -> int:
    """The history's first arc whose entry is not below `entry`."""
    low = int(tree.histories[history]["first"])
    high = int(tree.histories[history]["end"])
    guess = low + entry - 1  # Right for a history with one arc for every entry, as the shortest is.
    if low < guess < high and tree.arc_entry[guess - 1] < entry <= tree.arc_entry[guess]:
        return guess
    count = high - low
    while count > 1:
        half = count >> 1
        low += half * (tree.arc_entry[np.uint64(low + half - 1)] < entry)
        count -= half
    return low + int(count == 1 and tree.arc_entry[np.uint64(low)] < entry)
