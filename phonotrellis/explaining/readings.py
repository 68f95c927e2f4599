"""One sequence of words laid over a recording, with its score taken apart frame by frame."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.beam_search import Pruning
from phonotrellis.decoder.search.lexical_tree import Pronunciations
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.config import DecoderConfig
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.results import Phone

# A word's pronunciations, each with what the search adds for it beside the word's own probability.
Ways = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Span:
    """A word, or a silence if `word` is empty, that stops before frame `end`."""

    word: str
    end: int
    language: float
    phones: tuple[Phone, ...] = ()


@dataclass(frozen=True, eq=False)
class Reading:
    """The best path through some words. Scores are in nats, weighted as the search weighs them.

    `ending` is the language's score for stopping there. For each frame, `sounds` holds the score
    of its features and of the move that follows, and `steps` holds its monophone state.
    """

    spans: tuple[Span, ...] = field(repr=False)
    ending: float = field(repr=False)
    sounds: NDArray[np.float64] = field(repr=False)
    steps: NDArray[np.int32] = field(repr=False)

    def __repr__(self) -> str:
        return f"Reading({self.text!r}, sound={self.sound:.1f}, language={self.language:.1f})"

    @property
    def words(self) -> list[str]:
        """The words, silence left out."""
        return [span.word for span in self.spans if span.word]

    @property
    def text(self) -> str:
        """The words, joined by spaces."""
        return " ".join(self.words)

    @property
    def sound(self) -> float:
        """The log-probability of the frames and their states, given the phones."""
        return float(self.sounds.sum())

    @property
    def language(self) -> float:
        """All that does not depend on the sound. Minus infinity if the words are not allowed."""
        return sum(span.language for span in self.spans) + self.ending

    @property
    def total(self) -> float:
        """What the search maximises."""
        return self.sound + self.language


def read_as(
    words: Sequence[str], heard: Hypothesis, decoder: Decoder, model: Model
) -> Reading | None:
    """Fit `words` to the features that were heard, with no beam. None if they are too many."""
    if len(words) > len(heard.features):
        return None
    acoustic, weights = decoder.acoustic, decoder.weights
    # A vocabulary needs a word, so pure silence gets one on an arc that no path reaches.
    arcs = [(n, word, n + 1, 0.0) for n, word in enumerate(words)]
    spare = 1, decoder.graph.words[int(decoder.tree.word.max())], 1, 0.0
    chain = WordGraph.from_arcs(arcs or [spare], {len(words): 0.0})
    ways = _ways(chain.words, decoder, model)
    said = _table([ways[word] for word in chain.words], acoustic.phones)
    unweighted = weights._replace(language=1.0, word_penalty=0.0)
    unpruned = DecoderConfig("unpruned", (), Pruning())
    forced = Decoder.build(acoustic, chain, said, unweighted, unpruned).final_pass(heard)
    if not len(forced.lattice.links):
        return None

    def weighted(log_probability: float) -> float:
        return weights.language * log_probability if log_probability > -np.inf else -np.inf

    *chances, ending = _chances(decoder.graph, words)
    spans = [Span("", end, weights.pause) for end in forced.lattice.spans["end"].tolist()]
    for word, chance, (at, phones, _) in zip(words, chances, forced.timings(acoustic), strict=True):
        way = ways[word][tuple(phone.phone for phone in phones)]
        spans[at] = Span(word, spans[at].end, weighted(chance) + way, phones)
    states = forced.lattice.states
    leaving = np.bincount(forced.lattice.best["end"] - 1)
    moves = acoustic.transitions.scores[states, leaving]
    steps = acoustic.tying.monophone_state[states] % acoustic.tying.states_per_phone
    moves[np.flatnonzero(np.diff(steps) == 2)] += acoustic.tying.skip
    sounds = np.add(forced.scores, moves, dtype=np.float64)
    return Reading(tuple(spans), weighted(ending), sounds, acoustic.tying.monophone_state[states])


def _ways(words: Sequence[str], decoder: Decoder, model: Model) -> dict[str, Ways]:
    """How each word is said: as the decoder has it, or else as the model would."""
    ways = {word: _listened_for(word, decoder) for word in words}
    names, weights = set(decoder.acoustic.phones), decoder.weights
    for word, entries in model.pronounce(word for word in words if not ways[word]).items():
        ways[word] = {
            entry.phones: weights.language * math.log(entry.probability) - weights.word_penalty
            for entry in entries
            if names.issuperset(entry.phones)
        }
    if lost := [word for word in words if not ways[word]]:
        raise PhonotrellisError(f"no pronunciation for {some(lost)}; give a --lexicon")
    return ways


def _listened_for(word: str, decoder: Decoder) -> Ways:
    """A word's ways in the search's own tables, which know of phone loops and keywords' boosts."""
    graph, tree = decoder.graph, decoder.tree
    number = graph.words.index(word) if word in graph.words else -1
    chances = graph.arc_weight[graph.arc_word == number]
    if not np.isfinite(chances).any():
        return {}
    branches, ways = tree.branches[1:], {}
    for entry in np.flatnonzero(tree.word == number):
        path = branches["phone"][(branches["first"] <= entry) & (entry < branches["end"])]
        # Each of the entry's arcs is one of the word's, weighted, plus the same score for the way.
        best = tree.arc_weight[tree.arc_entry == entry].max()
        phones = tuple(decoder.acoustic.phones[phone] for phone in path)
        ways[phones] = float(best - decoder.weights.language * chances.max())
    return ways


def _table(ways: Sequence[Ways], names: Sequence[str]) -> Pronunciations:
    entries = [(word, *way) for word, each in enumerate(ways) for way in each.items()]
    return Pronunciations(
        np.array([word for word, _, _ in entries], np.int32),
        np.cumsum([0, *(len(phones) for _, phones, _ in entries)], dtype=np.int32),
        np.array([names.index(phone) for _, phones, _ in entries for phone in phones], np.int32),
        np.array([chance for _, _, chance in entries], np.float32),
    )


def _chances(graph: WordGraph, words: Sequence[str]) -> list[float]:
    """Log-probabilities of each word and the end; minus infinity from where the graph gives out."""
    if (whole := graph.score(words)) is not None:
        return whole
    endless = replace(graph, final_weight=np.zeros_like(graph.final_weight))
    lengths = range(1, len(words) + 1)
    allowed = bisect_left(lengths, True, key=lambda length: endless.score(words[:length]) is None)
    beginning = (endless.score(words[:allowed]) or [])[:allowed]
    return beginning + [-np.inf] * (len(words) + 1 - allowed)
