"""Decoding as a job for workers: from a group of recordings to their results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.corpora import Utterance
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.channels import in_turns
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.keywords import Spotter
from phonotrellis.recognition.passes import later_passes
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.speaker_groups import adaptable, grouped_results
from phonotrellis.results import Result

Reader = Callable[[Hypothesis, int], Result]  # The result of a hypothesis, with its N best.


class Recognising(ABC):
    """A job that gives each recording's words, on one `channel` or on each that has a talker."""

    channel: int | None

    @property
    @abstractmethod
    def acoustic(self) -> AcousticModel:
        """The model that the recordings are read for."""

    def __call__(self, group: Sequence[Utterance], workers: Workers) -> list[Result]:
        recordings = [Recording(self.acoustic, each, None, self.channel) for each in group]
        return self.results(recordings, workers)

    def results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]:
        """A result for each recording, with an error in place of words if it cannot be read."""
        channels = [recording.channels() for recording in recordings]
        whole = iter(self._results([each[0] for each in channels if len(each) == 1], workers))
        return [
            in_turns([self._results([one], workers)[0] for one in each])
            if len(each) > 1
            else next(whole)
            for each in channels
        ]

    @abstractmethod
    def _results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]: ...


@dataclass(frozen=True)
class Spotting(Recognising):
    """Finds a spotter's keywords."""

    spotter: Spotter
    channel: int | None

    @property
    def acoustic(self) -> AcousticModel:
        return self.spotter.acoustic

    def _results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]:
        def spot(groups: Iterator[list[Frames]], _: str) -> Iterator[list[Result]]:
            return ([each] for each in workers.stream(self.spotter, (one for (one,) in groups)))

        pieces = (recording.pieces() for recording in recordings)
        return grouped_results(recordings, pieces, spot, alone=True) if recordings else []


@dataclass(frozen=True)
class Decoding(Recognising):
    """A decoder, and how to `read` its hypotheses. With `adapt`, a group is one speaker's."""

    decoder: Decoder
    read: Reader
    adapt: bool = False
    nbest: int = 0
    channel: int | None = None

    @property
    def acoustic(self) -> AcousticModel:
        return self.decoder.acoustic

    def _results(self, recordings: Sequence[Recording], workers: Workers) -> list[Result]:
        def decode(groups: Iterator[list[Frames]], speaker: str) -> Iterator[list[Result]]:
            if self.adapt:  # Groups are few and long, so the workers share the pieces of each.
                return (self._decode(group, speaker, workers) for group in groups)
            return workers.stream(self._decode, groups, speaker, Workers(1))

        pieces = (recording.pieces() for recording in recordings)
        return (
            grouped_results(recordings, pieces, decode, alone=not self.adapt) if recordings else []
        )

    def _decode(self, group: list[Frames], speaker: str, workers: Workers) -> list[Result]:
        decoder = self.decoder
        first = list(workers.stream(decoder.first_pass, group))
        texts = (" ".join(decoder.words(each.lattice)) for each in first)
        parts = adaptable(first, speaker, texts)
        final = [each for part in parts for each in later_passes(decoder, part, workers.stream)]
        return list(workers.stream(self.read, final, self.nbest))
