"""Which recordings may be adapted to together, and working through them a pool at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FRAME_SECONDS
from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.acoustic_model import Frames
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.recordings import Recording
from phonotrellis.results import Result

POOL_SECONDS = 300.0  # More speech than this teaches little more about a speaker.


class _HasFrames(Protocol):
    @property
    def frames(self) -> Frames: ...


Piece = TypeVar("Piece", bound=_HasFrames)


def pooled_results(
    recordings: Sequence[Recording],
    pieces: Iterable[Iterable[Piece]],
    hear: Callable[[Iterator[list[Piece]], str], Iterable[list[Result]]],
    *,
    alone: bool = False,
) -> list[Result]:
    """A result for each of one speaker's recordings, with an error if it cannot be read.

    Each recording's `pieces` are read only as they are needed. `hear` is given pools of them, or
    each `alone`, with the speaker's name, and returns the results of each pool's pieces in order.
    """
    owners: list[int] = []
    errors: dict[int, str] = {}

    def pools() -> Iterator[list[Piece]]:
        pool: list[Piece] = []
        frames = 0
        for number, own in enumerate(pieces):
            try:
                for piece in own:
                    owners.append(number)
                    pool.append(piece)
                    frames += len(piece.frames)
                    if alone or frames * FRAME_SECONDS > 1.5 * POOL_SECONDS:
                        yield pool
                        pool, frames = [], 0
            except PhonotrellisError as error:
                errors[number] = str(error)
        if pool:
            yield pool

    speaker = recordings[0].utterance.speaker if recordings[0].utterance else ""
    parts = defaultdict(list)
    for count, part in enumerate(chain.from_iterable(hear(pools(), speaker))):
        parts[owners[count]].append(part)
    return [
        each.result(error=errors[number]) if number in errors else each.result(parts[number])
        for number, each in enumerate(recordings)
    ]


def adaptable(pool: list[Heard], speaker: str, texts: Iterable[str]) -> list[list[Heard]]:
    """The pool as one voice to adapt to or, if its `texts` are not varied, each piece alone."""
    if len(pool) > 1 and is_varied(speaker, list(texts)):
        return [pool]
    return [[heard] for heard in pool]


def is_varied(speaker: str, texts: Sequence[str]) -> bool:
    """Whether a group is a speaker's recordings, and not one phrase's, as in `yes/` and `no/`.

    What the recordings of one phrase have in common is the phrase, and adapting would remove it.
    """
    counts = Counter(text for text in texts if text)
    name = " ".join(normalise(speaker.rpartition("/")[2].replace("_", " ")))
    total = counts.total()
    return max(counts.values(), default=0) <= 0.7 * total and counts[name] <= 0.3 * total


def by_speaker(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Each speaker's distinct utterances, in pools of a few minutes, whatever their order."""
    speakers = defaultdict(list)
    for utterance in dict.fromkeys(utterances):
        speakers[utterance.speaker].append(utterance)
    pools = []
    for group in speakers.values():
        group.sort(key=lambda each: (each.path, each.start))
        bounds = np.flatnonzero(pool_openings(np.array([seconds(each) for each in group])))
        pools += [group[low:high] for low, high in pairwise([*bounds, len(group)])]
    return pools


def pool_openings(lengths: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of one speaker's utterances, of these lengths, begin a pool. Pools are about equal."""
    total = lengths.sum() + 1e-9
    part = (np.cumsum(lengths) - lengths) / total * np.ceil(total / POOL_SECONDS)
    return np.asarray(np.diff(part.astype(int), prepend=-1) > 0)


def seconds(utterance: Utterance) -> float:
    """The length of an utterance, from its header."""
    try:
        return (utterance.end or audio_info(utterance.path).seconds) - utterance.start
    except PhonotrellisError:
        return 0.0  # Reading it will fail too, and say why.
