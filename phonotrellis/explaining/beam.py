"""Watching the search: what its beam held at each frame, and which words it nearly chose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.hypothesis import Heard

_WIDENINGS = 1, 2, 4, 8


@dataclass(frozen=True, eq=False)
class Trellis:
    """The beam, frame by frame. `times` is each frame's start and `paths` counts its survivors.

    `behind[frame, phone * STEPS + step]` is how many nats the best path in that step of that phone
    lies behind the leader: infinity if the beam, `width` nats wide, held none. A frame lasts `step`
    seconds.
    """

    times: NDArray[np.float64]
    phones: tuple[str, ...]
    behind: NDArray[np.float32]
    paths: NDArray[np.int64]
    width: float
    step: float


@dataclass(frozen=True)
class RivalWord:
    """A word that lost. The best sentence with it there lies `behind` the winner, in nats."""

    word: str
    start: float
    end: float
    behind: float


def watch(listener: Listener, heard: Heard) -> Trellis:
    """Repeat the last pass a frame at a time."""
    acoustics, frames = listener.acoustics, heard.features
    behind = np.full((len(frames), len(acoustics.phones) * STEPS), np.inf, np.float32)
    paths = np.zeros(len(frames), np.int64)
    search = _started(listener, listener.pruning_for(heard))
    for frame in range(len(frames)):
        search.advance(frames[frame : frame + 1])
        tokens = search.active
        np.minimum.at(behind[frame], acoustics.tying.family[tokens["state"]], tokens["behind"])
        paths[frame] = len(tokens)
    times, step = heard.recording.starts, heard.recording.step
    return Trellis(times, acoustics.phones, behind, paths, listener.pruning.beam, step)


def nearest_rival(listener: Listener, heard: Heard) -> tuple[list[str] | None, Lattice]:
    """The best other words, if any, and the lattice that has them.

    A clear winner leaves no rival in the search's own lattice, so the search is widened for one.
    """
    spoken, usual = listener.spoken(heard.lattice), listener.pruning_for(heard)
    lattice, margin = heard.lattice, usual.margin
    for widening in *_WIDENINGS, None:
        for numbers, _ in lattice.alternatives(2, margin) if len(lattice.links) else ():
            if (words := [listener.graph.words[number] for number in numbers]) != spoken:
                return words, lattice
        if widening:
            margin = widening * usual.beam
            search = _started(listener, Pruning(margin, usual.most, margin, timing=usual.timing))
            search.advance(heard.features)
            lattice = search.lattice()
    return None, heard.lattice


def rival_words(listener: Listener, heard: Heard, lattice: Lattice) -> tuple[RivalWord, ...]:
    """The lattice's losing words, nearest first, with only the best timing of each."""
    rivals, clock, step = lattice.rivals(np.inf), heard.recording.starts, heard.recording.step
    won = heard.lattice.spans
    covered: dict[int, NDArray[np.bool_]] = {}

    def is_new(word: int, start: int, end: int) -> bool:
        frames = covered.setdefault(word, np.zeros(len(clock), bool))[start:end]
        new = not frames.any()
        frames |= new
        return new

    for word, start, end in zip(won["word"], [0, *won["end"]], won["end"], strict=False):
        is_new(word, start, end)
    order = np.argsort(rivals.shortfall, kind="stable")
    return tuple(
        RivalWord(listener.graph.words[word], clock.item(start), clock.item(end - 1) + step, gap)
        for word, start, end, gap in zip(
            *(column[order].tolist() for column in rivals), strict=True
        )
        if word >= 0 and is_new(word, start, end)
    )


def _started(listener: Listener, pruning: Pruning) -> Search:
    search = listener.search
    search.start(listener.graph.start, listener.acoustics.final, pruning)
    return search
