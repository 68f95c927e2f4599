"""Which recordings may be adapted to together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.reading import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text import normalise

POOL_SECONDS = 300.0  # More speech than this teaches little more about a speaker.


def is_varied(speaker: str, texts: Sequence[str]) -> bool:
    """Whether a group is a speaker's recordings, and not one phrase's, as in `yes/` and `no/`.

    What the recordings of one phrase have in common is the phrase, and adapting would remove it.
    """
    counts = Counter(text for text in texts if text)
    name = " ".join(normalise(speaker.rpartition("/")[2].replace("_", " ")))
    total = counts.total()
    return max(counts.values(), default=0) <= 0.7 * total and counts[name] <= 0.3 * total


def by_speaker(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Each speaker's distinct utterances, in pools of a few minutes, whatever order they came in."""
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
