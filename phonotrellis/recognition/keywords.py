"""Keyword spotting, frame by frame, against the background model and with no language model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.acoustic.tying import BEGINS, ENDS, Tying
from phonotrellis.decoder.search import spotting
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model.acoustic_model import AcousticModel, Features
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.background import Losses, Units
from phonotrellis.recognition.confidence import sigmoid
from phonotrellis.results import Phone, Result, Word

_MOST_VARIANTS = 16  # Of one phrase's pronunciation.
_REWARD, _SKIP = 0.1, -30.0  # A share of the contrast, and nats.
_FRAMES_AT_ONCE = 64
_PHONE_SECONDS = 0.4  # The slowest speech.
_LEAD_SECONDS, _SURE_SPEECH = 0.25, 0.4  # The second is silence's loss, as a share of the contrast.
_OVERLAP_SECONDS = 0.07  # Between two keywords in a row.
_GAP_SECONDS = 0.5  # No keyword reaches across this much that the front end has left out.
# How long a detection waits for a better one: in a file, live, and if a longer phrase begins so.
_FILE_WAIT, LIVE_WAIT, _PREFIX_WAIT = 0.3, 0.03, 0.7
_FEWEST_PHONES = 5  # A shorter keyword cannot be both heard and free of false alarms.
# From scripts/fit_keywords.py: one for each term of `evidence`, on cepstra and on an encoder.
_WEIGHTS = {
    False: np.array([-0.36, 3.38, 8.78, -6.97, 11.36]),
    True: np.array([-0.385, 4.7, -20.37, -6.38, 23.21]),
}

Phrase = tuple[str, ...]


class _Variant(NamedTuple):
    """One way to say a phrase: each phone's number, and the place of its word in the phrase."""

    phrase: Phrase
    phones: list[tuple[int, int]]
    is_prefix: bool


@dataclass(frozen=True, eq=False)
class Spotter:
    """Chains of states for some phrases. It never changes, so threads may share it."""

    acoustic: AcousticModel
    threshold: float
    variants: list[_Variant]
    units: Units
    nodes: NDArray[Any]
    first: NDArray[np.int32]
    lengths: NDArray[np.intp]  # In phones.

    @classmethod
    def build(cls, model: Model, phrases: Iterable[Phrase], threshold: float) -> "Spotter":
        """Phrases with a word that the model cannot pronounce are left out."""
        phrases, acoustic = sorted(phrases), model.acoustic
        words = sorted({word for phrase in phrases for word in phrase})
        owners, bounds, phones, _ = model.lexicon.table(words, acoustic.phones)
        ways: dict[str, list[list[int]]] = {word: [] for word in words}
        for owner, own in zip(owners, np.split(phones, bounds[1:-1]), strict=False):
            ways[words[owner]].append(own.tolist())
        variants = [
            _Variant(
                phrase,
                [(phone, place) for place, own in enumerate(said) for phone in own],
                following[: len(phrase)] == phrase,
            )
            for phrase, following in zip(phrases, [*phrases[1:], ()], strict=True)
            for said in islice(product(*map(ways.__getitem__, phrase)), _MOST_VARIANTS)
        ]
        if not variants:
            raise PhonotrellisError("none of the phrases can be pronounced; give a --lexicon")
        chainer = _Chainer(acoustic.tying)
        chains = [chainer.chain(each.phones) for each in variants]
        first = np.cumsum([0, *map(len, chains)], dtype=np.int32)
        lengths = np.array([len(each.phones) for each in variants])
        nodes = np.concatenate(chains)
        return cls(acoustic, threshold, variants, chainer.units(), nodes, first, lengths)

    def __call__(self, frames: Frames) -> Result:
        """The keywords in a whole recording."""
        (features,) = self.acoustic.projection.features([frames])
        found = KeywordSearch(self, _FILE_WAIT).advance(features, frames.starts, np.inf)
        return Result(tuple(word for words in found for word in words))

    def evidence(self, ended: NDArray[Any], losses: Losses) -> NDArray[np.float64]:
        """What some paths are judged by, on a last axis. They end at the last frames of `losses`.

        Other speech matches a keyword less often if it has many phones, and seldom does so just
        after a pause.
        """
        lengths, step = self.lengths, self.acoustic.front_end.frame_seconds
        ends = np.arange(len(losses.best) - len(ended), len(losses.best))[:, None] + 1
        firsts, lead = (ends - ended["frames"]).clip(0), round(_LEAD_SECONDS / step)
        size = self.acoustic.tying.states_per_phone
        speech = (losses.table[:, :size].min(axis=1) / losses.contrast).clip(0, _SURE_SPEECH)

        sums = np.append(0, speech.cumsum(dtype=float))
        columns = (
            ended["total"] / lengths,
            np.log((ended["frames"] * step / lengths).clip(0.01, 0.1)),
            1 / lengths.clip(_FEWEST_PHONES),
            (sums[firsts] - sums[(firsts - lead).clip(0)]) / lead,
            1.0,
        )
        return np.stack(np.broadcast_arrays(*columns), axis=-1)


class _Chainer:
    """Makes chains, and numbers the units that they score."""

    def __init__(self, tying: Tying) -> None:
        self._tying, self._columns = tying, dict[tuple[int, ...], int]()
        self._triphone = cache(self._new_triphone)

    def chain(self, phones: Sequence[tuple[int, int]]) -> NDArray[Any]:
        """The states of some phones, with a pause that may be jumped between each two words."""
        tying, nodes = self._tying, []
        skip, around = _SKIP if tying.skip > -np.inf else -np.inf, [(-1, -1), *phones, (-1, -1)]
        for number, (phone, place) in enumerate(phones):
            left, right = (p if own == place else -1 for p, own in around[number : number + 3 : 2])
            pause = number > 0 and left < 0
            nodes += [(tying.states_per_phone // 2, -1, -np.inf)] * pause
            jumps = {0: 0.0 if pause else -np.inf, 2: skip}
            steps = enumerate(self._triphone(left, phone, right))
            nodes += [(column, number, jumps.get(step, -np.inf)) for step, column in steps]
        return np.array(nodes, spotting.NODE)

    def units(self) -> Units:
        """All those of the chains so far."""
        sizes = [0, *map(len, self._columns)]
        return Units(np.concatenate([*self._columns]).astype(np.int32), np.cumsum(sizes[:-1]))

    def _new_triphone(self, left: int, phone: int, right: int) -> list[int]:
        """Each state's column. A neighbour of -1 is beyond the word, and so may be any phone."""
        tying, columns = self._tying, []
        sides = (np.unique(tying.context if p < 0 else tying.context[p]) for p in (left, right))
        place = BEGINS * (left < 0) + ENDS * (right < 0)
        facts = np.array([(*pair, place, tying.tone[phone]) for pair in product(*sides)])
        for step in range(tying.states_per_phone):
            roots = np.full(len(facts), tying.base[phone] * tying.states_per_phone + step)
            states = tuple(np.unique(tying.states(roots, facts)).tolist())
            columns.append(len(tying.root) + self._columns.setdefault(states, len(self._columns)))
        return columns


class _Candidate(NamedTuple):
    variant: int
    first: int  # Frames, counted from the search's first.
    end: int
    confidence: float
    score: float


class KeywordSearch:
    """One recording's search. Of keywords that overlap, it gives the likeliest or the longest.

    A keyword is given once no better one has ended for `wait` seconds.
    """

    def __init__(self, spotter: Spotter, wait: float) -> None:
        self._spotter, self._wait, acoustic = spotter, wait, spotter.acoustic
        self._step = acoustic.front_end.frame_seconds
        self._longest = (spotter.lengths * _PHONE_SECONDS + _GAP_SECONDS) / self._step
        self._paths = spotting.no_paths(len(spotter.nodes))
        # The latest frames, of which the first has the number `_dropped`.
        self._losses = Losses.of(acoustic.gmms, np.zeros((0, 0), np.float32), spotter.units)
        self._starts, self._dropped = np.zeros(0), 0
        self._pending: _Candidate | None = None
        self._free_from = 0

    def advance(
        self, features: Features, starts: NDArray[np.float64], until: float
    ) -> list[tuple[Word, ...]]:
        """Take the frames that begin before `until` seconds, and return each keyword's words."""
        found: list[tuple[Word, ...]] = []
        gaps = np.flatnonzero(np.diff(starts) > _GAP_SECONDS) + 1
        bounds = sorted({*range(0, len(starts), _FRAMES_AT_ONCE), *gaps, len(starts)})
        for span in map(slice, bounds, bounds[1:]):
            ended, evidence = self.extend(features[span], starts[span])
            weights = _WEIGHTS[self._spotter.acoustic.projection.from_encoder]
            chances = sigmoid((evidence * weights).sum(axis=-1))
            possible = (ended["score"] > -np.inf) & (ended["frames"] <= self._longest)
            before = self._dropped + len(self._starts) - len(ended)
            for frame, variant in np.argwhere(possible & (chances >= self._spotter.threshold)):
                path, end = ended[frame, variant], before + frame + 1
                found += self._due(starts[span][frame])
                chance = float(chances[frame, variant])
                found += self._offer(
                    _Candidate(variant, end - path["frames"], end, chance, path["score"])
                )
            found += self._due(starts[span][-1] + self._step)
        return found + self._due(until)

    def extend(
        self, features: Features, starts: NDArray[np.float64]
    ) -> tuple[NDArray[Any], NDArray[np.float64]]:
        """The paths that end at some further frames, by frames and variants, and their evidence."""
        spotter = self._spotter
        if len(self._starts) and starts[0] - self._starts[-1] > _GAP_SECONDS:
            self._paths["score"] = -np.inf
        kept = int(self._longest.max() + _PREFIX_WAIT / self._step) + 2
        spent = max(0, len(self._starts) - kept)
        new = Losses.of(spotter.acoustic.gmms, features, spotter.units)
        self._losses, self._dropped = self._losses[spent:].then(new), self._dropped + spent
        self._starts = np.append(self._starts[spent:], starts)
        ended = spotting.advance(
            spotter.nodes, spotter.first, self._paths, new.table, _REWARD * new.contrast
        )
        return ended, spotter.evidence(ended, self._losses)

    def _offer(self, new: _Candidate) -> list[tuple[Word, ...]]:
        old, slack = self._pending, round(_OVERLAP_SECONDS / self._step)
        if new.first < self._free_from - slack:
            return []
        if old is None or new.first >= old.end - slack:
            found, self._pending = self._due(np.inf), new
            return found
        ours, theirs = (
            f" {' '.join(self._spotter.variants[c.variant].phrase)} " for c in (new, old)
        )
        if ours == theirs:  # The score peaks where the last phone ends.
            better = new if new.score > old.score else old
            self._pending = better._replace(confidence=max(new.confidence, old.confidence))
        elif theirs in ours or (ours not in theirs and new.confidence > old.confidence):
            self._pending = new
        return []

    def _due(self, now: float) -> list[tuple[Word, ...]]:
        if (pending := self._pending) is None:
            return []
        variant = self._spotter.variants[pending.variant]
        end = self._starts[pending.end - 1 - self._dropped] + self._step
        if now < end + (_PREFIX_WAIT if variant.is_prefix else self._wait):
            return []
        self._pending, self._free_from = None, pending.end
        return [self._words(pending, variant)]

    def _words(self, found: _Candidate, variant: _Variant) -> tuple[Word, ...]:
        spotter, span = self._spotter, slice(found.first - self._dropped, found.end - self._dropped)
        chain = spotter.nodes[slice(*spotter.first[found.variant : found.variant + 2])]
        losses, starts = self._losses[span], self._starts[span]
        visited = chain[spotting.trace(chain, losses.table, _REWARD * losses.contrast).clip(0)]
        scores = losses.best - losses.table[np.arange(len(visited)), visited["column"]]
        words = []
        for place, own in groupby(enumerate(variant.phones), key=lambda each: each[1][1]):
            phones, acoustic = [], 0.0
            for number, (phone, _) in own:
                held = visited["phone"] == number
                times = starts[held][[0, -1]] + (0, self._step)
                phones.append(Phone(spotter.acoustic.phones[phone], *times.round(4).tolist()))
                acoustic += float(scores[held].sum())
            said = variant.phrase[place], phones[0].start, phones[-1].end
            words.append(Word(*said, found.confidence, acoustic, phones=tuple(phones)))
        return tuple(words)
