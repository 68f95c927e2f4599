"""Many utterances at once: spread over workers, returned in order, each failing on its own."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Protocol

from phonotrellis.corpora import Corpus, Utterance
from phonotrellis.corpora.reading import TierNames
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.channels import with_channels
from phonotrellis.recognition.speaker_groups import by_speaker
from phonotrellis.results import Result

_log = logging.getLogger(__name__)
_ONE = str, bytes, os.PathLike, Corpus  # Anything else is a collection of paths.


class Job(Protocol):
    """What is done with a group of utterances. `workers` may share out the pieces of a long one."""

    def __call__(self, group: Sequence[Utterance], workers: Workers) -> list[Result]: ...


def as_corpus(
    read: Callable[..., Corpus], given: Sequence[Any], tier: TierNames, channel: int | None = None
) -> Corpus:
    """One `Corpus` as it is, or else what `read` finds at some paths, with speakers' channels."""
    given = [one for each in given for one in ([each] if isinstance(each, _ONE) else each)]
    corpus = (
        given[0] if len(given) == 1 and isinstance(given[0], Corpus) else read(*given, tier=tier)
    )
    return corpus if channel else with_channels(corpus)


def run_batch(
    job: Job, utterances: Sequence[Utterance], workers: Workers, *, by_speakers: bool
) -> Iterator[Result]:
    """A result for each utterance. A group is a speaker's if `by_speakers`, or else any few."""
    size = min(8, 1 + len(utterances) // (8 * workers.jobs))
    groups = (
        by_speaker(utterances) if by_speakers else list(_chunks(dict.fromkeys(utterances), size))
    )
    finished = workers.stream(job, groups, workers if workers.local else Workers(1))
    waiting: dict[Utterance, Result] = {}
    wanted, pairs = Counter(utterances), zip(groups, finished, strict=True)
    for utterance in utterances:
        while utterance not in waiting:
            waiting.update(zip(*next(pairs), strict=True))
        wanted[utterance] -= 1
        result = waiting[utterance] if wanted[utterance] else waiting.pop(utterance)
        if result.error:
            _log.error("error: %s", result.error)
        yield result


def _chunks(utterances: Iterable[Utterance], size: int) -> Iterator[list[Utterance]]:
    rest = iter(utterances)
    while chunk := list(islice(rest, size)):
        yield chunk
