"""From recordings to words."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from phonotrellis.audio.features import FRAME_SECONDS
from phonotrellis.audio.normalisation import Cepstra
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.listener import Heard, Listener
from phonotrellis.pools import POOL_SECONDS, is_varied
from phonotrellis.recordings import Recording
from phonotrellis.results import Result
from phonotrellis.workers import Workers

Pieces = list[tuple[int, Cepstra]]  # Each with the number of its recording.


@dataclass(frozen=True)
class Decoding:
    """A listener, and how to `read` what it hears. With `adapt`, a group is one speaker's."""

    listener: Listener
    read: Callable[[Heard, int], Result]
    adapt: bool = False
    nbest: int = 0
    channel: int | None = None

    def __call__(self, group: Sequence[Utterance], workers: Workers) -> list[Result]:
        recordings = [
            Recording(self.listener.acoustics, each, None, self.channel) for each in group
        ]
        return self.results(recordings, workers)

    def results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]:
        """A result for each recording, with an error in place of words if it cannot be read."""
        errors: dict[int, str] = {}
        parts = defaultdict(list)
        pools, utterance = self._pools(recordings, errors), recordings[0].utterance
        speaker = utterance.speaker if utterance else ""
        if self.adapt:
            done: Iterator[list[tuple[int, Result]]] = (
                self._hear(p, speaker, workers) for p in pools
            )
        else:
            done = workers.stream(self._hear, pools, speaker, Workers(1))
        for pool in done:
            for number, part in pool:
                parts[number].append(part)
        return [
            recording.result(error=errors[number])
            if number in errors
            else recording.result(parts[number])
            for number, recording in enumerate(recordings)
        ]

    def _pools(self, recordings: Sequence[Recording], errors: dict[int, str]) -> Iterator[Pieces]:
        pool: Pieces = []
        seconds = 0.0
        for number, recording in enumerate(recordings):
            try:
                for piece in recording.pieces():
                    pool.append((number, piece))
                    seconds += len(piece.frames) * FRAME_SECONDS
                    if not self.adapt or seconds > 1.5 * POOL_SECONDS:
                        yield pool
                        pool, seconds = [], 0.0
            except PhonotrellisError as error:
                errors[number] = str(error)
        if pool:
            yield pool

    def _hear(self, pool: Pieces, speaker: str, workers: Workers) -> list[tuple[int, Result]]:
        listener = self.listener
        first = list(workers.stream(listener.first_pass, [piece for _, piece in pool]))
        texts = (" ".join(listener.spoken(heard.lattice)) for heard in first)
        if len(pool) > 1 and is_varied(speaker, list(texts)):
            adapted = listener.adapt(first)
        else:
            adapted = [listener.adapt([heard])[0] for heard in first]
        results = workers.stream(
            lambda heard: self.read(listener.final_pass(heard), self.nbest), adapted
        )
        return [(number, result) for (number, _), result in zip(pool, results, strict=True)]
