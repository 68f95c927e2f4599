"""From a path to the transcript's words, each with its times and how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.fitting import Fit
from phonotrellis.aligning.graphs import NOISY
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE
from phonotrellis.lexicon.text.transcripts import Token, is_tag, may_be_noise
from phonotrellis.results import Phone, Result, Word

_DOUBTFUL = 8.0  # Nats a frame that a word loses when its confidence is one half.
_ASIDE_PAUSE = 1.0  # Seconds of quiet that part two stretches of unexplained speech.
_SLIVER = 0.01  # Seconds for a word that was not said, so that every format can show it.
_LEAST_NOISE = 0.15  # Seconds of a pause that must be loud, for a tag to be laid over it.
_EDGE = 0.04  # Seconds beside a word, in which it is still heard.

_Tokens = Sequence[tuple[str, Token]]  # Each after its spelling as typed.
_Span = tuple[float, float]


def aligned(fit: Fit, ends: NDArray[np.float64], tokens: _Tokens, within: _Span) -> Result:
    """Every token as it was typed, in order, `within` the start and end of its recording."""
    found: dict[int, Word] = {}
    unexplained: list[_Span] = []
    if len(ends):
        said, trust = fit.hypothesis.lattice.spans["word"].tolist(), _confidences(fit)
        parts = [(-1, Word("", within[0], within[0]))]
        for span, phones, sound in fit.hypothesis.timings(fit.decoder.acoustic, ends):
            sure = min(trust[span], 0.25) if said[span] in fit.forced else trust[span]
            part = Word("", phones[0].start, phones[-1].end, sure, sound, 0.0, phones, sure < 0.5)
            parts.append((said[span], part))
        parts.append((len(tokens), Word("", within[1], within[1])))
        worded = [0, *(number for number, (at, _) in enumerate(parts) if at >= 0)]
        for low, high in pairwise(worded):
            (before, last), (after, following), gap = parts[low], parts[high], parts[low + 1 : high]
            if noises := [at for at in range(before + 1, after) if may_be_noise(tokens[at][1])]:
                heard = [(part.start, part.end) for _, part in gap]
                heard += _loud(fit, last.end + _EDGE, following.start - _EDGE)
                found |= _shared_out(heard, noises)
            elif gap and before >= 0 and all(at == NOISY for at, _ in gap):  # A numeral's unit.
                found[before] = _joined(found[before], _noise(gap[0][1].start, gap[-1][1].end))
            else:
                unexplained += _asides([part for _, part in gap])
            if after < len(tokens):
                found[after] = _joined(found[after], following) if after in found else following
    words = zip(_with_unsaid(found, tokens, *within), tokens, strict=True)
    return Result(
        words=tuple(replace(word, word=typed) for word, (typed, _) in words),
        acoustic=float(fit.hypothesis.scores.sum(dtype=float)),
        unexplained=tuple(unexplained),
    )


def _joined(first: Word, second: Word) -> Word:
    """Two words of one numeral's reading, as one."""
    sure, sound = min(first.confidence, second.confidence), first.acoustic + second.acoustic
    phones = first.phones + second.phones
    return Word("", first.start, second.end, sure, sound, 0.0, phones, sure < 0.5)


def _noise(start: float, end: float) -> Word:
    return Word("", start, end, phones=(Phone(SPOKEN_NOISE, start, end),))


def _loud(fit: Fit, start: float, end: float) -> list[_Span]:
    """The loud part of a pause, if it has one: a model takes laughter or a cough for silence."""
    frames, path = fit.hypothesis.frames, fit.hypothesis.path
    energy = frames.values[:, 0]
    spoken = energy[: len(path)][fit.decoder.acoustic.tying.is_speech(path)]
    is_loud = frames.speech & (energy >= np.quantile(spoken, 0.25) if len(spoken) else True)
    loud = frames.starts[is_loud & (frames.starts >= start) & (frames.starts < end)]
    if len(loud) * frames.step < _LEAST_NOISE:
        return []
    return [(round(float(loud[0]), 4), round(float(loud[-1]) + frames.step, 4))]


def _shared_out(heard: Sequence[_Span], positions: Sequence[int]) -> dict[int, Word]:
    """Nothing tells neighbouring noises apart, so each gets an equal part of all that was heard."""
    if not heard:
        return {}
    edges = np.linspace(np.min(heard), np.max(heard), len(positions) + 1).round(6).tolist()
    return {at: _noise(*span) for at, span in zip(positions, pairwise(edges), strict=True)}


def _asides(strays: Sequence[Word]) -> list[_Span]:
    spans: list[_Span] = []
    for stray in strays:
        goes_on = spans and stray.start < spans[-1][1] + _ASIDE_PAUSE
        spans.append((spans.pop()[0] if goes_on else stray.start, stray.end))
    return spans


def _confidences(fit: Fit) -> list[float]:
    """For each span of the path, a number from 0 to 1 that falls as its frames lose more."""
    edges = np.append(0, fit.hypothesis.lattice.spans["end"])
    lost = np.diff(np.append(0, fit.losses.cumsum(dtype=float))[edges])
    rate = lost / (np.diff(edges) + 10)  # A brief word may lose by chance.
    return list((0.5 - 0.5 * np.tanh((rate - _DOUBTFUL) / 2)).tolist())


def _with_unsaid(found: dict[int, Word], tokens: _Tokens, start: float, end: float) -> list[Word]:
    """All the words. Those not `found` get slivers of time, taken from a neighbour if need be."""
    words: list[Word] = []
    for is_found, run in groupby(range(len(tokens)), found.__contains__):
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
            Word("", first, last, 0.0, doubtful=not is_tag(tokens[at][1]))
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
