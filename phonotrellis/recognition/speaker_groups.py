"""Speaker groups: the recordings that are adapted to together, a few minutes at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.recordings import Recording
from phonotrellis.results import Result

GROUP_SECONDS = 300.0  # More speech than this teaches little more about a speaker.


class _Timed(Protocol):
    @property
    def seconds(self) -> float: ...


Piece = TypeVar("Piece", bound=_Timed)


def grouped_results(
    recordings: Sequence[Recording],
    pieces: Iterable[Iterable[Piece]],
    process: Callable[[Iterator[list[Piece]], str], Iterable[list[Result]]],
    *,
    alone: bool = False,
) -> list[Result]:
    """A result for each of one speaker's recordings, with an error if it cannot be read.

    Each recording's `pieces` are read only as they are needed. `process` is given groups of them,
    or each `alone`, with the speaker's name, and returns each group's results in order.
    """
    owners: list[int] = []
    errors: dict[int, str] = {}

    def groups() -> Iterator[list[Piece]]:
        group: list[Piece] = []
        length = 0.0
        for number, own in enumerate(pieces):
            try:
                for piece in own:
                    owners.append(number)
                    group.append(piece)
                    length += piece.seconds
                    if alone or length > 1.5 * GROUP_SECONDS:
                        yield group
                        group, length = [], 0.0
            except PhonotrellisError as error:
                errors[number] = str(error)
        if group:
            yield group

    speaker = recordings[0].utterance.speaker if recordings[0].utterance else ""
    parts = defaultdict(list)
    for count, part in enumerate(chain.from_iterable(process(groups(), speaker))):
        parts[owners[count]].append(part)
    return [
        each.result(error=errors[number]) if number in errors else each.result(parts[number])
        for number, each in enumerate(recordings)
    ]


def adaptable(
    group: list[Hypothesis], speaker: str, texts: Iterable[str]
) -> list[list[Hypothesis]]:
    """The group as one voice to adapt to or, if its `texts` are not varied, each piece alone."""
    if len(group) > 1 and is_varied(speaker, list(texts)):
        return [group]
    return [[each] for each in group]


def is_varied(speaker: str, texts: Sequence[str]) -> bool:
    """Whether a group is a speaker's recordings, and not one phrase's, as in `yes/` and `no/`.

    What the recordings of one phrase have in common is the phrase, and adapting would remove it.
    """
    counts = Counter(text for text in texts if text)
    name = " ".join(normalise(speaker.rpartition("/")[2].replace("_", " ")))
    total = counts.total()
    return max(counts.values(), default=0) <= 0.7 * total and counts[name] <= 0.3 * total


def by_speaker(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Each speaker's distinct utterances, in groups of a few minutes, whatever their order."""
    speakers = defaultdict(list)
    for utterance in dict.fromkeys(utterances):
        speakers[utterance.speaker].append(utterance)
    groups = []
    for own in speakers.values():
        own.sort(key=lambda each: (each.path, each.start))
        bounds = np.flatnonzero(group_openings(np.array([seconds(each) for each in own])))
        groups += [own[low:high] for low, high in pairwise([*bounds, len(own)])]
    return groups


def group_openings(lengths: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which of one speaker's utterances, of these lengths, begin a group. Groups are even."""
    total = lengths.sum() + 1e-9
    part = (np.cumsum(lengths) - lengths) / total * np.ceil(total / GROUP_SECONDS)
    return np.asarray(np.diff(part.astype(int), prepend=-1) > 0)


def seconds(utterance: Utterance) -> float:
    """The length of an utterance, from its header."""
    try:
        return (utterance.end or audio_info(utterance.path).seconds) - utterance.start
    except PhonotrellisError:
        return 0.0  # Reading it will fail too, and say why.
