"""Transcripts as word graphs: a path for each reading of a numeral, and a loop for each noise."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.lexical_tree import Pronunciations
from phonotrellis.lexicon.arrays import runs
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.readings import NOISE
from phonotrellis.lexicon.text.transcripts import Choice, Token, is_tag
from phonotrellis.lexicon.word_graph import WordGraph

# In place of a token's position: silence, a phone outside the text, a phone of a noise in the text,
# and a plain word that several positions share.
PAUSE, STRAY, NOISY, SHARED = -1, -2, -3, -4
# Costs in nats, beside the sound's log-likelihood.
_SKIP = 55.0
_ASIDE = 50.0  # To enter, and again to leave: all at once would put it outside the beam.
STRAY_PHONE = 40.0
_MOST_SKIPS = 200_000  # Arcs. Only a sentence of many hundreds of words has more.

Sentence = Mapping[int, Token]  # The tokens that can be said, by their positions in the text.


class Label(NamedTuple):
    """A `word` of the dictionary in a graph. If it ends a numeral, `reading` says which one."""

    word: str
    position: int = SHARED
    sentence: int = -1
    reading: int = -1


class Transcripts(NamedTuple):
    """A graph, the state where each sentence `starts`, and what each of its words stands for."""

    graph: WordGraph
    starts: NDArray[np.int32]
    labels: list[Label]

    def said(self, lexicon: Lexicon, phones: Sequence[str]) -> Pronunciations:
        """The pronunciations. Those of `NOISE` are the phones that a noise may be made of."""
        return Pronunciations(*lexicon.table([label.word for label in self.labels], phones))

    def positions(self, words: NDArray[np.int32]) -> NDArray[np.int32]:
        """The position of each of some words of the graph, of which -1 is silence."""
        return np.array([*(label.position for label in self.labels), PAUSE], np.int32)[words]


def chains(sentences: Sequence[Sentence], noise_cost: float) -> Transcripts:
    """A separate chain of states for each sentence. A noise costs `noise_cost` for each phone."""
    arcs = _Arcs(noise_cost)
    spans = [arcs.add(sentence, number, shared=True) for number, sentence in enumerate(sentences)]
    finals = np.full(arcs.states, -np.inf)
    finals[[end for _, end in spans]] = 0
    return arcs.finished(arcs.table(), finals, [start for start, _ in spans])


def forgiving(sentence: Sentence, *, straying: bool) -> Transcripts:
    """A sentence whose words may be skipped and, if `straying`, have any phones between them.

    Each place between two words has a state, and another for an aside at the same place. A noise
    costs as much as an aside, or words would be skipped to let a tag take other speech.
    """
    arcs = _Arcs(STRAY_PHONE)
    _, count = arcs.add(sentence, 0, shared=False)
    table, places = arcs.table(), np.arange(count + 1)
    begins_token = (table[:, 0] <= count) & (table[:, 0] != table[:, 2])
    entries = table[begins_token]
    ahead = np.minimum(count - places, max(1, _MOST_SKIPS // (len(entries) + 1)))
    ahead[0] = count
    first = np.searchsorted(entries[:, 0], places)
    lengths = first[places + ahead] - first
    onward, source = entries[runs(first, lengths)], np.repeat(places, lengths)
    onward[:, 3] += _skipping(onward[:, 0] - source)
    onward[:, 0] = source
    parts = [table[~begins_token], onward]
    finals = np.full(arcs.states + len(places), -np.inf)
    finals[places] = -_skipping(count - places)
    if straying:
        asides, stray = arcs.states + places, arcs.number(Label(NOISE, STRAY))
        parts.append(onward + np.array([arcs.states, 0, 0, _ASIDE]))
        for sources, cost in (places, _ASIDE + STRAY_PHONE), (asides, STRAY_PHONE):
            parts.append(np.column_stack(np.broadcast_arrays(sources, stray, asides, cost)))
        finals[asides] = finals[places] - _ASIDE
    return arcs.finished(np.concatenate(parts), finals, [0])


class _Arcs:
    """A graph while it is being made. An arc is a source, a label's number, a target and a cost."""

    def __init__(self, noise_cost: float) -> None:
        self.states, self._noise_cost = 0, noise_cost
        self._rows: dict[tuple[int, int, int, float], None] = {}
        self._numbers: dict[Label, int] = {}

    def number(self, label: Label) -> int:
        return self._numbers.setdefault(label, len(self._numbers))

    def add(self, sentence: Sentence, number: int, *, shared: bool) -> tuple[int, int]:
        """Add a sentence, whose places get consecutive states. Returns the first and the last."""
        start = place = self.states
        self.states += 1 + sum(not is_tag(token) for token in sentence.values())
        for position, token in sentence.items():
            if isinstance(token, str):
                self._arc(place, Label(token, SHARED if shared else position), place + 1)
            elif token.readings:
                self._readings(token, place, Label("", position, number))
            else:
                self._noise(place, place)
                continue
            place += 1
        return start, place

    def table(self) -> NDArray[np.float64]:
        return np.array(list(self._rows), float).reshape(-1, 4)

    def finished(
        self, table: NDArray[np.float64], finals: NDArray[np.float64], starts: list[int]
    ) -> Transcripts:
        source, word, target, cost = table[np.argsort(table[:, 0], kind="stable")].T
        labels = list(self._numbers)
        graph = WordGraph(
            # Only a word that stands for itself everywhere bears its own name.
            words=[
                e.word if e.position == SHARED else f"{e.word} {n}" for n, e in enumerate(labels)
            ],
            start=0,
            first_arc=np.searchsorted(source, np.arange(len(finals) + 1)).astype(np.int32),
            arc_word=word.astype(np.int32),
            arc_target=target.astype(np.int32),
            arc_weight=-cost.astype(np.float32),
            backoff_state=np.full(len(finals), -1, np.int32),
            backoff_weight=np.zeros(len(finals), np.float32),
            final_weight=finals.astype(np.float32),
        )
        return Transcripts(graph, np.array(starts, np.int32), labels)

    def _readings(self, choice: Choice, place: int, label: Label) -> None:
        """Add a prefix tree from one place to the next. Later readings are less likely."""
        states: dict[tuple[str, ...], int] = {}
        for rank, reading in enumerate(choice.readings):
            last = max((at for at, word in enumerate(reading) if word != NOISE), default=-1)
            if last < 0:
                self._noise(place, place + 1)
            source = place if last >= 0 else place + 1
            for at, word in enumerate(reading):
                if word == NOISE:
                    self._noise(source, source)
                elif at == last:
                    ending = label._replace(word=word, reading=rank)
                    self._arc(source, ending, place + 1, float(np.log1p(rank)))
                    source = place + 1
                else:
                    prefix = reading[: at + 1 + (reading[at + 1] == NOISE)]
                    target = states.setdefault(prefix, self.states)
                    self.states += target == self.states
                    self._arc(source, label._replace(word=word), target)
                    source = target

    def _noise(self, source: int, target: int) -> None:
        self._arc(source, Label(NOISE, NOISY), target, self._noise_cost)

    def _arc(self, source: int, label: Label, target: int, cost: float = 0.0) -> None:
        self._rows[source, self.number(label), target, cost] = None


def _skipping(words: NDArray[np.number]) -> NDArray[np.float64]:
    """Words go missing in runs, so a whole paragraph costs only a few times as much as one."""
    return np.asarray(_SKIP * np.minimum(np.log2(words + 1.0) ** 0.7, 3), float)
