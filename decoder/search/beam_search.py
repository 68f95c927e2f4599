"""Time-synchronous Viterbi beam search, by token passing, over an HMM that is composed on the fly.

Young, Russell and Thornton, "Token passing", 1989. Tokens are pruned by a beam, a limit on their
number (histogram pruning) and a word-end beam, each with acoustic look-ahead.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.scorer import BLOCK, Scorer, begin_block, score
from phonotrellis.decoder.acoustic.transitions import LEAVE, STAY, TransitionModel
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import prefetch
from phonotrellis.decoder.search.composition import CLOSES, explore, start_node
from phonotrellis.decoder.search.lattice import JOIN, LINK, Lattice, collect
from phonotrellis.decoder.search.lexical_tree import LexicalTree
from phonotrellis.decoder.search.network import (
    NODES,
    UNEXPLORED,
    Network,
    carried_over,
    make_network,
)

# `words` is a hash of the words so far, which tells a competing hypothesis from a change of timing.
# `behind` is what pruning judges: the gap to the most promising token.
TOKEN = np.dtype(
    [*((n, "i4") for n in ("node", "state", "link", "words")), ("score", "f4"), ("behind", "f4")],
    align=True,
)
_PROGRESS = np.dtype(
    [
        *((n, "i8") for n in ("frame", "tokens", "links", "needed")),
        ("offset", "f8"),
        ("width", "f8"),
    ],
    align=True,
)
_MOST_NODES = 1 << 21  # A fuller network is forgotten, and explored again where it is needed.
_BINS = 64
_AHEAD = 4  # Tokens for which memory is fetched in advance.
# Acoustic look-ahead: a path that fits this frame well will fit the next few too.
_TREND, _MOST_LOOK_AHEAD = np.float32(1.7), np.float32(70)


class Pruning(NamedTuple):
    """The settings of one search. By default nothing is pruned, and only the best path is kept.

    Attributes:
        beam: How far, in nats, a path may fall behind the most promising one.
        max_active: About how many paths may be alive at once.
        lattice_beam: How far behind a path that loses a merge may be, and enter the lattice.
        word_end_beam: The share of the beam within which a word that ends may lead to another.
        full_lattice: Whether the lattice also takes losers with the same words as the winner. They
            carry competing hypotheses of their own, which are otherwise lost.
        acoustic_scale: The factor on the acoustic model's scores.
    """

    beam: float = np.inf
    max_active: int = 1 << 30
    lattice_beam: float = 0.0
    word_end_beam: float = 1.0
    full_lattice: bool = False
    acoustic_scale: float = 1.0


class Search:
    """Start, advance by any number of frames, and read the lattice. It belongs to one thread."""

    def __init__(self, tree: LexicalTree) -> None:
        self._vocabulary = tree
        self._network = make_network()
        self._tokens = np.zeros((2, 1 << 10), TOKEN)
        self._links = np.zeros(1 << 14, LINK)
        self._progress = np.zeros(1, _PROGRESS)
        self._bins = np.zeros(_BINS, np.int32)
        self._scorer: Scorer
        self._moves: NDArray[np.float32]

    def start(
        self, history: int, scorer: Scorer, transitions: TransitionModel, pruning: Pruning
    ) -> None:
        """Begin a new utterance, in state `history` of the word graph."""
        # Each field gets its declared type, since any other would compile the kernel again.
        self._pruning = Pruning._make(type(a)(b) for a, b in zip(Pruning(), pruning, strict=True))
        self._scorer = scorer
        self._moves = transitions.scores * np.float32(pruning.acoustic_scale)
        self._progress[0] = 0
        if start_node(self._network, history) < 0:
            self._renew_network()
        self._tokens[0, 0] = start_node(self._network, history), -1, -1, 0, 0.0, 0.0
        self._progress["tokens"] = 1

    @property
    def active(self) -> NDArray[Any]:
        """The tokens at the latest frame, with scores relative to the best."""
        progress = self._progress[0]
        return self._tokens[progress["frame"] % 2, : progress["tokens"]]

    def advance(self, frames: NDArray[np.float32]) -> None:
        """Extend every path by `frames`."""
        progress = self._progress[0]
        base = progress["frame"]
        while (done := progress["frame"] - base) < len(frames):
            model = self._vocabulary, self._scorer, self._moves, self._network
            work = *model, self._tokens, self._links, self._progress, self._bins
            if not _advance(*work, self._pruning, frames[done:]):
                self._make_room()

    def lattice(self, *, finished: bool = True) -> Lattice:
        """The paths so far: those that end a sentence, or all of them if not `finished`."""
        progress = self._progress[0]
        while True:
            memory = self._network, self.active, self._links, self._progress
            best = _close(
                self._vocabulary, self._moves, *memory, self._pruning.lattice_beam, finished
            )
            if not np.isnan(best):
                break
            self._make_room()
        links = self._links[: progress["needed"] if best > -np.inf else 0]
        kept = np.empty(len(links), LINK)
        count = collect(links, np.array([len(links) - 1], np.int32), kept)
        return Lattice(kept[:count].copy(), float(best + progress["offset"]))

    def _make_room(self) -> None:
        progress = self._progress[0]
        needed = progress["needed"]
        if needed < 0:
            self._renew_network()
            return
        if needed > self._tokens.shape[1]:
            self._tokens = np.concatenate([self._tokens, np.zeros((2, needed), TOKEN)], axis=1)
        roots = self.active["link"].copy()
        progress["links"] = collect(self._links[: progress["links"]], roots, self._links)
        self.active["link"] = roots
        if (wanted := 4 * progress["links"] + 16 * needed) > len(self._links):
            self._links = np.concatenate([self._links, np.zeros(wanted, LINK)])

    def _renew_network(self) -> None:
        capacity, active = len(self._network.nodes), self.active
        crowded = self._network.counts[NODES] < 8 * len(active) + (1 << 10)
        capacity = 4 * capacity if crowded else max(capacity, min(4 * capacity, _MOST_NODES))
        self._network = carried_over(self._network, active["node"], capacity)
        active["node"] = np.arange(len(active))


@bare_kernel
def _advance(
    tree: LexicalTree,
    scorer: Scorer,
    moves: NDArray[np.float32],
    network: Network,
    tokens: NDArray[Any],
    links: NDArray[Any],
    counters: NDArray[Any],
    bins: NDArray[np.int32],
    pruning: Pruning,
    frames: NDArray[np.float32],
) -> bool:
    """False if out of room: for `needed` tokens and their links or, if that is -1, for nodes."""
    progress, nodes, arcs = counters[0], network.nodes, network.arcs
    beam, lattice_rule = (
        np.float32(pruning.beam),
        (np.float32(pruning.lattice_beam), pruning.full_lattice),
    )
    acoustic_scale, last_arc = np.float32(pruning.acoustic_scale), np.uint32(len(arcs) - 1)
    for t in range(len(frames)):
        lane = t % BLOCK
        if lane == 0:
            begin_block(scorer, frames, t, len(frames))
        frame, count = progress["frame"], progress["tokens"]
        old, new = tokens[frame % 2], tokens[1 - frame % 2]
        needed = count
        width = np.float32(progress["width"]) if frame else beam
        word_beam, leader, lead = np.float32(pruning.word_end_beam) * width, 0, np.float32(-np.inf)
        for i in range(count):
            node = nodes[np.uint32(old[i]["node"])]
            if old[i]["score"] > lead:
                leader, lead = i, old[i]["score"]
            if old[i]["score"] < -word_beam and node["flags"] & CLOSES:
                continue
            if node["first"] == UNEXPLORED and not explore(tree, network, old[i]["node"]):
                progress["needed"] = -1
                return False
            needed += node["end"] - node["first"]
            prefetch(arcs, node["first"])
        if needed > len(new) or progress["links"] + 2 * needed > len(links):
            progress["needed"] = needed
            return False

        # The leader's own score on this frame lets most hopeless moves be dropped unmade.
        reach = (
            min(beam, width + np.float32(0.05) * beam) if count > 0.8 * pruning.max_active else beam
        )
        best, usual = np.float32(-np.inf), np.float32(-np.inf)
        if frame and count:
            usual = acoustic_scale * score(scorer, old[leader]["state"], lane)
            best = lead + moves[old[leader]["state"], STAY] + usual
        made, linked = 0, progress["links"]
        for i in range(count):
            coming = nodes[np.uint32(old[min(i + _AHEAD, count - 1)]["node"])]
            prefetch(nodes, arcs[min(np.uint32(coming["first"]), last_arc)]["target"])
            token = old[i]
            node, state, leaving = nodes[np.uint32(token["node"])], token["state"], token["score"]
            if frame:
                sound = acoustic_scale * score(scorer, state, lane)
                value = leaving + moves[np.uint32(state), STAY] + sound
                leaving += moves[np.uint32(state), LEAVE]
                hope = np.float32(value + _look_ahead(sound, usual))
                if hope >= best - reach:
                    best = max(best, hope)
                    arrival = token["node"], state, value, token["link"], token["words"]
                    made, linked = _arrive(nodes, new, made, links, linked, lattice_rule, arrival)
            if token["score"] < -word_beam and node["flags"] & CLOSES:
                continue
            link, words = np.int32(-1), token["words"]
            for a in range(np.uint32(node["first"]), np.uint32(node["end"])):
                arc = arcs[a]
                value = leaving + arc["weight"]
                if value < -reach and frame:
                    break
                sound = acoustic_scale * score(scorer, arc["state"], lane)
                value += sound
                hope = np.float32(value + _look_ahead(sound, usual))
                if hope >= best - reach:
                    best = max(best, hope)
                    if link < 0 and frame:
                        link, linked = np.int32(linked), linked + 1
                        words = _leave(tree.word, node, token, frame, links[link])
                    arrival = arc["target"], arc["state"], value, link, words
                    made, linked = _arrive(nodes, new, made, links, linked, lattice_rule, arrival)
        top = np.float32(-np.inf)
        for i in range(made):
            token = new[i]
            top = max(top, token["score"])
            sound = acoustic_scale * score(scorer, token["state"], lane)
            token["behind"] = best - (token["score"] + _look_ahead(sound, usual))
        progress["width"] = _narrowed(new, made, reach, pruning.max_active, bins)
        progress["tokens"] = _prune(new, made, top, np.float32(progress["width"]))
        progress["frame"], progress["links"] = frame + 1, linked
        progress["offset"] += top
    return True


@inlined_kernel
def _look_ahead(sound: np.float32, usual: np.float32) -> np.float32:
    """What a state is expected to gain on the leader's. The bound keeps a click from deciding."""
    return min(max(_TREND * (sound - usual), -_MOST_LOOK_AHEAD), _MOST_LOOK_AHEAD)


@inlined_kernel
def _leave(word_of: NDArray[np.int32], node: Any, token: Any, frame: int, link: Any) -> np.int32:
    """Record in `link` that a token leaves its node. Returns the new hash of its words."""
    word = word_of[node["entry"]] if node["entry"] >= 0 else -1
    link["previous"], link["state"], link["end"] = token["link"], token["state"], frame
    link["word"], link["flags"] = word, node["flags"]
    if node["flags"] & CLOSES and word >= 0:
        return np.int32(token["words"] * 1000003 + word + 1)
    return np.int32(token["words"])


@inlined_kernel
def _arrive(
    nodes: NDArray[Any],
    tokens: NDArray[Any],
    count: int,
    links: NDArray[Any],
    linked: int,
    lattice_rule: tuple[np.float32, bool],
    arrival: tuple[int, int, Any, Any, Any],
) -> tuple[int, int]:
    """Let a path into a node, where the better survives. Returns the counts of tokens and links."""
    number, state, value, link, words = arrival
    node = nodes[np.uint32(number)]
    token = tokens[np.uint32(node["slot"] if node["slot"] < count else count)]
    if node["slot"] >= count or token["node"] != number:
        token, node["slot"] = tokens[np.uint32(count)], count
        token["node"], token["state"] = number, state
        token["score"], token["link"], token["words"] = value, link, words
        return count + 1, linked
    lattice_beam, full_lattice = lattice_rule
    lead, rival = token["score"] - value, full_lattice or token["words"] != words
    if lead < 0:
        token["score"], token["words"] = value, words
        token["link"], link = link, token["link"]
    if rival and abs(lead) < lattice_beam:
        _join(links[linked], token["link"], link, abs(lead))
        token["link"] = linked
        return count, linked + 1
    return count, linked


@inlined_kernel
def _join(link: Any, winner: int, loser: int, lead: float) -> None:
    link["previous"], link["state"], link["word"], link["lead"] = winner, JOIN, loser, lead
    link["flags"] = 0


@inlined_kernel
def _narrowed(
    tokens: NDArray[Any], count: int, beam: np.float32, max_active: int, bins: NDArray[np.int32]
) -> np.float32:
    """The beam, or a narrower one that holds about `max_active` tokens."""
    if count <= max_active or beam == np.inf:
        return beam
    for b in range(_BINS):
        bins[b] = 0
    per_nat = np.float32(_BINS) / beam
    for i in range(count):
        bins[np.uint32(min(tokens[i]["behind"] * per_nat, _BINS - 1))] += 1
    total, b = 0, 0
    while b < _BINS and total < max_active:
        total, b = total + bins[b], b + 1
    return np.float32(b) / per_nat


@inlined_kernel
def _prune(tokens: NDArray[Any], count: int, top: np.float32, beam: np.float32) -> int:
    """Keep the tokens in the beam, with scores relative to `top`."""
    kept = 0
    for i in range(count):
        tokens[i]["score"] -= top
        tokens[np.uint64(kept)] = tokens[i]
        kept += tokens[i]["behind"] <= beam
    return kept


@bare_kernel
def _close(
    tree: LexicalTree,
    moves: NDArray[np.float32],
    network: Network,
    tokens: NDArray[Any],
    links: NDArray[Any],
    counters: NDArray[Any],
    lattice_beam: float,
    finished: bool,
) -> float:
    """Join the tokens' paths in the last of `needed` links. The best score; NaN if out of room."""
    progress = counters[0]
    linked, frame = progress["links"], progress["frame"]
    if linked + 2 * len(tokens) >= len(links):
        progress["needed"] = len(tokens) + 1
        return np.nan
    best, top = -np.inf, -1
    for i in range(len(tokens) if frame else 0):
        token = tokens[i]
        node, value = network.nodes[token["node"]], np.float64(token["score"])
        if finished:
            if node["first"] == UNEXPLORED and not explore(tree, network, token["node"]):
                progress["needed"] = -1
                return np.nan
            value += moves[token["state"], LEAVE] + node["final"]
        if value > best - lattice_beam:
            _leave(tree.word, node, token, frame, links[linked])
            if top >= 0:
                winner, loser = (linked, top) if value > best else (top, linked)
                linked += 1
                _join(links[linked], winner, loser, abs(value - best))
            best, top, linked = max(best, value), linked, linked + 1
    progress["needed"] = linked
    return best
