"""Listening for a grammar's sentences: the search says where each one ends.

A rough search follows the live audio, with a filler for other speech. The wait after its last word
is short if the grammar can go no further, longer if it can, and longest if it must, as in Kaldi's
endpointing rules. Then the sentence is decoded and verified as a file would be. So a voice in the
background does not hold it open, and a hesitation does not cut it.
"""

from dataclasses import replace

import numpy as np

from phonotrellis.audio.features.voice_activity import Endpointer, Piece
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.recognition.background import Losses
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.intents import GrammarReader
from phonotrellis.recognition.live import LiveFeatures, LiveSearch, Tape
from phonotrellis.recognition.passes import decode
from phonotrellis.recognition.rejection import with_filler
from phonotrellis.results import Result

_TICK_SECONDS, _HOP_SECONDS = 0.1, 0.3  # Of the test for quiet, and of the search.
_ENDED, _MAY_GO_ON, _MUST_GO_ON = 1, 2, 3  # The wait, in pauses.
_HANDICAP = 0.3  # The filler's. Windows differ in level, so it cannot depend on loudness.
_LEAD_SECONDS, _TAIL_SECONDS = 1.0, 0.2  # What a sentence keeps of the audio around its words.
_UNMATCHED_SECONDS, _LONGEST_SECONDS = 10.0, 30.0  # What is held without words, and with them.


class CommandListener:
    """A `Listener` for the sentences of a grammar."""

    def __init__(self, read: GrammarReader, tape: Tape, first: int, pause: float) -> None:
        self._read, self._tape, self._pause = read, tape, pause
        self._decoder = read.rejector.decoder
        self._search = LiveSearch(with_filler(self._decoder, adapted=False))
        self._listen_from(first)

    @property
    def needed(self) -> int:
        held = self._tape.position(self._endpointer.held_from)
        return held if self._open is None else self._open

    @property
    def busy(self) -> bool:
        return bool(self._labels)

    def partial(self) -> str:
        return " ".join(word for word, _ in self._decoder.graph.written(self._labels))

    def advance(self, until: int) -> list[Result]:
        results, tick = [], self._tape.position(_TICK_SECONDS)
        while self._at + tick <= until:
            self._at += tick
            self._note(self._endpointer.feed(self._tape[self._at - tick : self._at]))
            if self._open is not None:
                results += self._step(self._open)
        return results

    def finish(self, until: int) -> list[Result]:
        self._note(self._endpointer.feed(self._tape[self._at : until]) + self._endpointer.finish())
        return [] if self._open is None else self._sentences(self._open, self._sound_end)

    def _listen_from(self, first: int) -> None:
        self._endpointer = Endpointer(
            self._tape.rate, pause=self._pause, start=first / self._tape.rate
        )
        self._at = self._sound_end = self._sounded = first  # The last is when sound was last open.
        self._close()

    def _close(self) -> None:
        self._open: int | None = None  # Where the sound that has given no result yet begins.
        self._labels: list[int] = []

    def _note(self, pieces: list[Piece]) -> None:
        """Take what the endpointer has heard into the open utterance."""
        tape, sounding = self._tape, self._endpointer.open_span is not None
        if not pieces and not sounding:
            return
        if self._open is None:
            self._open = tape.position(pieces[0].start if pieces else self._endpointer.held_from)
            self._search_from(self._open)
        if pieces:
            self._sound_end = tape.position(pieces[-1].start) + len(pieces[-1].samples)
        self._sounded = self._at

    def _search_from(self, first: int) -> None:
        self._features = LiveFeatures(self._decoder.acoustic, self._tape, first)
        self._search.restart(self._decoder.config.final_pass._replace(lattice_beam=0.0))
        self._searched, self._starts, self._labels = first, np.zeros(0), []
        self._spoken = first, first  # From the first word to the last.
        self._wait = _ENDED

    def _step(self, opened: int) -> list[Result]:
        tape, pause = self._tape, self._tape.position(self._pause)
        if hopped := self._at >= self._searched + tape.position(_HOP_SECONDS):
            self._follow()
        quiet = self._endpointer.open_span is None
        if quiet and self._at >= self._sounded + (self._wait - 1) * pause:
            self._close()
            return self._sentences(opened, max(self._sound_end, self._spoken[1]))
        if not self._labels:
            self._open = max(opened, self._at - tape.position(_UNMATCHED_SECONDS))
            if self._at > self._spoken[0] + tape.position(_LONGEST_SECONDS):  # Bounds its memory.
                self._search_from(self._at - tape.position(_LEAD_SECONDS))
            return []
        first, last = self._spoken
        first = max(opened, first - tape.position(_LEAD_SECONDS))
        if self._at - first > tape.position(_LONGEST_SECONDS):
            results = self._sentences(first, self._at)
            self._listen_from(self._at)
            return results
        if hopped and not quiet and self._features.settled >= last + self._wait * pause:
            return self._end_in_sound(first, last)
        return []

    def _follow(self) -> None:
        acoustic, graph = self._decoder.acoustic, self._decoder.graph
        features, starts = self._features.advance(self._at)
        self._searched, self._starts = self._at, np.append(self._starts, starts)
        filled = Losses.of(acoustic.gmms, features).with_filler(features, _HANDICAP)
        lattice = self._search.advance(filled)
        self._labels = lattice.labels
        spoken = self._starts[acoustic.tying.is_speech(lattice.states).nonzero()]
        if len(spoken):
            end = spoken[-1] + acoustic.front_end.frame_seconds
            self._spoken = self._tape.position(spoken[0]), self._tape.position(end)
        self._wait = _wait_after(graph, self._labels) if self._labels else _ENDED

    def _end_in_sound(self, first: int, last: int) -> list[Result]:
        """The words have stopped, and the sound has not. If they are rejected, it stays open."""
        tape = self._tape
        found = [each for each in self._sentences(first, self._at) if each.words]
        ended = [each for each in found if each.words[-1].end + self._pause <= self._at / tape.rate]
        if ended:
            end = min(self._at, tape.position(ended[-1].words[-1].end + _TAIL_SECONDS))
            self._listen_from(end)
            return [*ended[:-1], replace(ended[-1], duration=round(end / tape.rate, 6))]
        if not found:
            self._search_from(max(first, last - tape.position(_TAIL_SECONDS) // 2))
        return []

    def _sentences(self, first: int, end: int) -> list[Result]:
        acoustic, rate = self._decoder.acoustic, self._tape.rate
        frames = acoustic.front_end.frames(self._tape[first:end], first / rate)
        if not len(frames):
            return []
        hypothesis = Hypothesis(frames, acoustic.projection.features([frames])[0])
        found = self._read.sentences(
            decode(self._decoder, frames) if acoustic.fmllr_prior else hypothesis
        )
        whole = round(end / rate, 6)
        ends = [min(each.words[-1].end, whole) if each.words else whole for each in found[:-1]]
        return [Result.join([r], duration=t) for r, t in zip(found, [*ends, whole], strict=True)]


def _wait_after(graph: WordGraph, labels: list[int]) -> int:
    """How many pauses to wait after the first words of a sentence."""
    states = {graph.start}
    for label in labels:
        states = {target for state in states for target, _ in graph.follow(state, label)}
    reached = np.array(list(states), int)
    if not np.isfinite(graph.final_weight[reached]).any():
        return _MUST_GO_ON
    arcs = graph.first_arc[reached + 1] - graph.first_arc[reached]
    return _MAY_GO_ON if arcs.any() or (graph.backoff_state[reached] >= 0).any() else _ENDED
