"""Watching the search: what its beam held at each frame, and which words it nearly chose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis

_RIVALS = 8  # Paths to look through: in an open vocabulary, several spell the same words.
_WIDENINGS = 1, 2, 4, 8


@dataclass(frozen=True, eq=False)
class Trellis:
    """The beam, frame by frame. `times` is each frame's start and `paths` counts its survivors.

    `behind` has a column for each state of each phone in turn: how many nats the best path in that
    state lies behind the leader, or infinity if the beam, `width` nats wide, held none. A frame
    lasts `step` seconds.
    """

    times: NDArray[np.float64]
    phones: tuple[str, ...]
    behind: NDArray[np.float32]
    paths: NDArray[np.int64]
    width: float
    step: float

    @property
    def states_per_phone(self) -> int:
        """How many columns of `behind` each phone has."""
        return int(self.behind.shape[1]) // len(self.phones)


@dataclass(frozen=True)
class RivalWord:
    """A word that lost. The best sentence with it there lies `behind` the winner, in nats."""

    word: str
    start: float
    end: float
    behind: float


def watch(decoder: Decoder, heard: Hypothesis) -> Trellis:
    """Repeat the last pass a frame at a time."""
    acoustic, frames = decoder.acoustic, heard.features
    behind = np.full((len(frames), len(acoustic.tying.root)), np.inf, np.float32)
    paths = np.zeros(len(frames), np.int64)
    search = _started(decoder, decoder.config.final_pass)
    for frame in range(len(frames)):
        search.advance(frames[frame : frame + 1])
        tokens = search.active
        np.minimum.at(
            behind[frame], acoustic.tying.monophone_state[tokens["state"]], tokens["behind"]
        )
        paths[frame] = len(tokens)
    times, step = heard.frames.starts, heard.frames.step
    return Trellis(times, acoustic.base_phones, behind, paths, decoder.config.final_pass.beam, step)


def nearest_rival(decoder: Decoder, heard: Hypothesis) -> tuple[list[str] | None, Lattice]:
    """The best other words, if any, and the lattice that has them.

    A clear winner leaves no rival in the search's own lattice, so the search is widened for one.
    """
    spoken, usual = decoder.words(heard.lattice), decoder.config.final_pass
    lattice, margin = heard.lattice, usual.lattice_beam
    for widening in *_WIDENINGS, None:
        for text in decoder.sentences(lattice, _RIVALS, margin) if len(lattice.links) else ():
            if text.split() != spoken:
                return text.split(), lattice
        if widening:
            margin = widening * usual.beam
            search = _started(decoder, Pruning(margin, usual.max_active, margin))
            search.advance(heard.features)
            lattice = search.lattice()
    return None, heard.lattice


def rival_words(decoder: Decoder, heard: Hypothesis, lattice: Lattice) -> tuple[RivalWord, ...]:
    """The lattice's losing words, nearest first, with only the best timing of each."""
    competitors, clock, step = lattice.competitors(np.inf), heard.frames.starts, heard.frames.step
    won, whole = heard.lattice.spans, np.logical_and(*decoder.graph.edges)
    covered: dict[int, NDArray[np.bool_]] = {}

    def is_new(word: int, start: int, end: int) -> bool:
        frames = covered.setdefault(word, np.zeros(len(clock), bool))[start:end]
        new = not frames.any()
        frames |= new
        return new

    for word, start, end in zip(won["word"], [0, *won["end"]], won["end"], strict=False):
        is_new(word, start, end)
    order = np.argsort(competitors.shortfall, kind="stable")
    return tuple(
        RivalWord(decoder.graph.words[word], clock.item(start), clock.item(end - 1) + step, gap)
        for word, start, end, gap in zip(
            *(column[order].tolist() for column in competitors), strict=True
        )
        if word >= 0 and whole[word] and is_new(word, start, end)
    )


def _started(decoder: Decoder, pruning: Pruning) -> Search:
    return decoder.started(decoder.scorer(decoder.acoustic.final_gmms), pruning)
