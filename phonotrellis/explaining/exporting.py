"""A recogniser's composed graph as a general HMM.

The search's weights are not probabilities: the language is raised to a power, words and pauses pay
fees, and look-ahead moves weight between arcs. Scaling each row to sum to one would change which
path wins. So each move from i to j is multiplied by `future[j] / future[i]` instead, where `future`
is the total weight of all ways to finish the sentence. Every row then sums to one, and the factors
cancel along a path, so that all whole paths keep their ratios.
"""

import logging
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import all_scores
from phonotrellis.decoder.hmm import HMM, LogLikelihoods, checks
from phonotrellis.decoder.hmm.emissions import as_rows
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.search.composition import CLOSES, PHONE_SHIFT, explore_all
from phonotrellis.errors import PhonotrellisError
from phonotrellis.recognition.decoder import Decoder

_log = logging.getLogger(__name__)
END = "<end>"
MOST_WORD_ARCS = 20_000
MOST_STATES = 500_000  # Smoothing needs several tables of 8 bytes for each state and frame.
_MOST_SWEEPS = 200
_SETTLED = 1e-10
_DISCOUNTS = 0.0, *(0.02 * 3**power for power in range(11))  # In nats a frame.
Floats = NDArray[np.float64]


class SpeechState(NamedTuple):
    """The name of a state. `word` is empty in silence, and while several words share the state."""

    number: int
    phone: str
    step: int
    word: str
    ends_word: bool

    def __str__(self) -> str:
        return f"{self.number}: {self.phone}.{self.step} {self.word}".rstrip()


@dataclass(frozen=True, eq=False)
class _FrameScores:
    """Log-likelihoods of features, steps by states. The last state emits `END` and nothing else."""

    gmms: Gmms
    tied: NDArray[np.int32]

    def __call__(self, observations: Any) -> Floats:
        steps = list(checks.as_steps(observations, "the features"))
        ends = np.array([isinstance(step, str) and step == END for step in steps], bool)
        dimensions = self.gmms.means.shape[1]
        blank = np.full(dimensions, np.nan)
        steps = [blank if end or s is None else s for s, end in zip(steps, ends, strict=True)]
        frames = as_rows(steps or np.zeros((0, dimensions)), "the features")
        if frames.shape[1:] != (dimensions,):
            raise PhonotrellisError(
                f"the features have shape {frames.shape}; they must be frames by {dimensions}, "
                "as recognizer.features(audio) gives them"
            )
        missing = np.asarray(np.isnan(frames).all(axis=1))
        frames = np.where(missing[:, None], 0, frames)
        checks.require(np.abs(frames) < 1e9, frames, "features", "each must be a modest number")
        tied = all_scores(self.gmms, np.ascontiguousarray(frames, np.float32))
        table = np.column_stack([tied, np.full(len(tied), -np.inf)])
        table[missing] = 0
        table[ends, :-1] = -np.inf
        return table.take(np.append(self.tied, -1), axis=1)


def composed_hmm(decoder: Decoder) -> HMM:
    """Every state that the search could reach, and a last one for the end of the sentence.

    Observations are the frames of the last pass. Follow them with `END` to say that the sentence
    is over: Viterbi then finds the path that an unbounded beam would.
    """
    _check_size(len(decoder.tree.arc_entry), MOST_WORD_ARCS, "word arcs")
    network = explore_all(decoder.tree, np.array([decoder.graph.start], np.int32))
    nodes, arcs = network.nodes, network.arcs
    _check_size(len(nodes), MOST_STATES, "states")
    gmms = decoder.acoustic.final_gmms
    scores = decoder.acoustic.transitions.scores[nodes["state"]].astype(float)
    scores[0] = -np.inf, 0  # Node 0 is the start; it emits nothing.
    future, stay = _futures(nodes, arcs, scores)
    if future[0] == -np.inf:
        raise PhonotrellisError("no sentence can be pronounced; give a lexicon that has its words")

    # Nodes are explored in order, so each one's arcs follow those of the node before it.
    sources = np.repeat(np.arange(len(nodes)), nodes["end"] - nodes["first"])
    sources = np.append(sources, np.arange(len(nodes)))
    targets = np.append(arcs["target"], np.full(len(nodes), len(nodes)))
    onward = np.append(arcs["weight"] + future[arcs["target"]], nodes["final"])
    useful = (onward > -np.inf) & ((sources > 0) | (targets < len(nodes)))
    sources, targets, onward = sources[useful], targets[useful], onward[useful]
    totals = np.full(len(nodes), -np.inf)
    np.logaddexp.at(totals, sources, onward)
    moves = (1 - stay[sources]) * np.exp(onward - totals[sources])
    if lost := int((moves == 0).sum()):
        _log.warning(
            "%d moves are too unlikely for a float and are left out; lower lm_weight", lost
        )
    table = sparse.coo_array((moves, (sources, targets)), shape=(len(nodes) + 1,) * 2)
    table = (table + sparse.diags_array(np.append(stay, 1))).tocsr()
    alive = 1 + np.flatnonzero(future[1:] > -np.inf)
    kept = np.append(alive, len(nodes))
    return HMM(
        table[[0]].toarray()[0, kept],
        table[kept][:, kept],
        LogLikelihoods(_FrameScores(gmms, nodes["state"][alive])),
        states=_names(decoder, nodes[alive]),
    )


def _check_size(count: int, most: int, what: str) -> None:
    if count > most:
        raise PhonotrellisError(
            f"the graph has {count:,} {what}, and only {most:,} can be expanded into an HMM; "
            "narrow it first with the option phrases, grammar, text or phones of recognizer.using"
        )


def _futures(nodes: NDArray[Any], arcs: NDArray[Any], moves: Floats) -> tuple[Floats, Floats]:
    """Each node's log weight of all ways to finish, and its probability of staying put.

    Under a weak language, longer sentences weigh ever more and the sum has no limit. Each frame is
    then discounted, which scales all the paths through a recording alike.
    """
    for discount in _DISCOUNTS:
        discounted = np.exp(moves[:, 0] - discount)
        dwelling = moves[:, 1] - discount - np.log1p(-discounted)
        future = np.full(len(nodes), -np.inf)
        if any(_sweep(nodes, arcs, dwelling, future) < _SETTLED for _ in range(_MOST_SWEEPS)):
            return future, discounted
    raise PhonotrellisError("these weights make no distribution; try the model's own")


@bare_kernel
def _sweep(nodes: NDArray[Any], arcs: NDArray[Any], dwelling: Floats, future: Floats) -> float:
    """Improve `future` in place, last node first as most arcs lead on. Returns the most gained."""
    gain = 0.0
    for number in range(len(nodes) - 1, -1, -1):
        total = np.float64(nodes[number]["final"])
        for a in range(nodes[number]["first"], nodes[number]["end"]):
            total = np.logaddexp(total, arcs[a]["weight"] + future[arcs[a]["target"]])
        total += dwelling[number]
        if total > future[number]:
            gain, future[number] = max(gain, total - future[number]), total
    return gain


def _names(decoder: Decoder, nodes: NDArray[Any]) -> list[SpeechState]:
    phones, words = decoder.acoustic.phones, [*decoder.graph.words, ""]
    tying = decoder.acoustic.tying
    step = tying.monophone_state[nodes["state"]] % tying.states_per_phone
    word = np.where(nodes["entry"] < 0, -1, decoder.tree.word[nodes["entry"]])
    closes = (nodes["flags"] & CLOSES > 0) & (word >= 0)
    columns = (each.tolist() for each in (nodes["flags"] >> PHONE_SHIFT, step, word, closes))
    names = [
        SpeechState(number, phones[phone], step, words[word], closes)
        for number, (phone, step, word, closes) in enumerate(zip(*columns, strict=True))
    ]
    return [*names, SpeechState(len(names), END, 0, "", False)]
