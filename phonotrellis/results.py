"""What recognition and alignment return. Times are seconds on the recording's own clock."""

from collections.abc import Iterable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Phone:
    """One phone of a word."""

    phone: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    """One word, with its log-likelihood (`acoustic`) and unweighted log-probability (`language`).

    `confidence` runs from 0 to 1. `doubtful` marks an aligned word that the sound belies.
    `speaker` is set where a recording was aligned interval by interval.
    """

    word: str
    start: float
    end: float
    confidence: float = 1.0
    acoustic: float = 0.0
    language: float = 0.0
    phones: tuple[Phone, ...] = ()
    doubtful: bool = False
    speaker: str = ""


@dataclass(frozen=True)
class Alternative:
    """One of the best few transcripts, and how far its score lies below the best, in nats."""

    text: str
    score: float


@dataclass(frozen=True)
class Result:
    """The words of one recording, silence left out.

    `acoustic` and `language` are natural logs over the whole path, so they include the silences
    and the end of the sentence. `unexplained` holds the (start, end) of speech that an alignment
    found no words for. `path` is the file as reached from the current folder and `name` is its id:
    the path below the folder named, without its suffix. In a batch, a file that could not be used
    has no words and an `error`.
    """

    words: tuple[Word, ...] = ()
    duration: float = 0.0
    acoustic: float = 0.0
    language: float = 0.0
    alternatives: tuple[Alternative, ...] = ()
    unexplained: tuple[tuple[float, float], ...] = ()
    path: str = ""
    name: str = ""
    error: str = ""

    @property
    def text(self) -> str:
        """The words, joined by spaces."""
        return " ".join(word.word for word in self.words)

    @classmethod
    def join(
        cls,
        parts: Iterable["Result"],
        *,
        duration: float,
        path: str = "",
        name: str = "",
        error: str = "",
    ) -> "Result":
        """The results for the pieces of one recording, in order, as one."""
        parts = list(parts)
        words = [word for part in parts for word in part.words]
        if words and words[-1].end > duration:  # The last frame may overhang the recording.
            phones = tuple(replace(p, end=min(p.end, duration)) for p in words[-1].phones)
            words[-1] = replace(words[-1], end=duration, phones=phones)
        most = max((len(part.alternatives) for part in parts), default=0)
        rivals = [Alternative("", 0.0)][:most]
        for part in parts:
            longer = [
                Alternative(f"{old.text} {new.text}".strip(), old.score + new.score)
                for old in rivals
                for new in part.alternatives
            ]
            rivals = sorted(longer, key=lambda rival: rival.score)[:most] or rivals
        return cls(
            words=tuple(words),
            duration=duration,
            acoustic=sum(part.acoustic for part in parts),
            language=sum(part.language for part in parts),
            alternatives=tuple(rivals),
            unexplained=tuple((a, min(b, duration)) for part in parts for a, b in part.unexplained),
            path=path,
            name=name,
            error=error,
        )
