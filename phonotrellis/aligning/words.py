"""From a path to the transcript's words, each with its times and how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.fitting import STRAY, Fit
from phonotrellis.results import Result, Word

_DOUBTFUL = 8.0  # Nats a frame that a word loses when its confidence is one half.
_ASIDE_PAUSE = 1.0  # Seconds of quiet that part two stretches of unexplained speech.
_SLIVER = 0.01  # Seconds for a word that was not said, so that every format can show it.


def aligned(
    fit: Fit, ends: NDArray[np.float64], typed: Sequence[str], within: tuple[float, float]
) -> Result:
    """Every word as `typed`, in order, `within` the start and end of its recording."""
    found: dict[int, Word] = {}
    unexplained: list[tuple[float, float]] = []
    if len(ends):
        said, trust = fit.hypothesis.lattice.spans["word"].tolist(), _confidences(fit)
        previous = 0
        for span, phones, sound in fit.hypothesis.timings(fit.decoder.acoustic, ends):
            at, begins, stops = said[span], phones[0].start, phones[-1].end
            if at != STRAY:
                sure = min(trust[span], 0.25) if at in fit.forced else trust[span]
                found[at] = Word(typed[at], begins, stops, sure, sound, 0.0, phones, sure < 0.5)
            elif previous == STRAY and begins < unexplained[-1][1] + _ASIDE_PAUSE:
                unexplained[-1] = unexplained[-1][0], stops
            else:
                unexplained.append((begins, stops))
            previous = at
    return Result(
        words=tuple(_with_unsaid(found, typed, *within)),
        acoustic=float(fit.hypothesis.scores.sum(dtype=float)),
        unexplained=tuple(unexplained),
    )


def _confidences(fit: Fit) -> list[float]:
    """For each span of the path, a number from 0 to 1 that falls as its frames lose more."""
    edges = np.append(0, fit.hypothesis.lattice.spans["end"])
    lost = np.diff(np.append(0, fit.losses.cumsum(dtype=float))[edges])
    rate = lost / (np.diff(edges) + 10)  # A brief word may lose by chance.
    return list((0.5 - 0.5 * np.tanh((rate - _DOUBTFUL) / 2)).tolist())


def _with_unsaid(
    found: dict[int, Word], typed: Sequence[str], start: float, end: float
) -> list[Word]:
    """All the words. Those not `found` get slivers of time, taken from a neighbour if need be."""
    words: list[Word] = []
    for is_found, run in groupby(range(len(typed)), found.__contains__):
        places = list(run)
        if is_found:
            words += [found[at] for at in places]
            continue
        wanted, following = _SLIVER * len(places), found.get(places[-1] + 1)
        high = following.start if following else end
        low = words[-1].end if words else max(start, high - wanted) if following else start
        if high - low < wanted and words:
            words[-1] = _ending_by(words[-1], high - wanted)
            low = words[-1].end
        elif high - low < wanted and following:
            found[places[-1] + 1] = following = _starting_by(following, low + wanted)
            high = following.start
        edges = (
            np.linspace(low, max(low, min(high, low + wanted)), len(places) + 1).round(6).tolist()
        )
        words += [
            Word(typed[at], first, last, 0.0, doubtful=True)
            for at, first, last in zip(places, edges, edges[1:], strict=False)
        ]
    return words


def _ending_by(word: Word, time: float) -> Word:
    """The word cut short at `time`, but by no more than half of its last phone."""
    *others, last = word.phones
    end = round(max(time, (last.start + last.end) / 2), 4)
    return replace(word, end=end, phones=(*others, replace(last, end=end)))


def _starting_by(word: Word, time: float) -> Word:
    """The word put off until `time`, but by no more than half of its first phone."""
    first, *others = word.phones
    start = round(min(time, (first.start + first.end) / 2), 4)
    return replace(word, start=start, phones=(replace(first, start=start), *others))
