"""From recordings to words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.corpora import Utterance
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.speaker_groups import adaptable, pooled_results
from phonotrellis.results import Result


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

        def hear(pools: Iterator[list[Cepstra]], speaker: str) -> Iterator[list[Result]]:
            if self.adapt:  # Pools are few and long, so the workers share the pieces of each.
                return (self._hear(pool, speaker, workers) for pool in pools)
            return workers.stream(self._hear, pools, speaker, Workers(1))

        pieces = (recording.pieces() for recording in recordings)
        return pooled_results(recordings, pieces, hear, alone=not self.adapt)

    def _hear(self, pool: list[Cepstra], speaker: str, workers: Workers) -> list[Result]:
        listener = self.listener
        first = listener.first_passes(pool, workers.stream)
        texts = (" ".join(listener.spoken(heard.lattice)) for heard in first)
        groups = adaptable(first, speaker, texts)
        heard = [each for group in groups for each in listener.settle(group, workers.stream)]
        return list(workers.stream(self.read, heard, self.nbest))
