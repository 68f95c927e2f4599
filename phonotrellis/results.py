"""What recognition and alignment return. Times are seconds on the recording's own clock."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Phone:
    """One phone of a word."""

    phone: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    """One word, with its log-likelihood (`acoustic`) and unweighted log-probability (`language`).

    `confidence` runs from 0 to 1. `doubtful` marks an aligned word that the sound does not bear out.
    """

    word: str
    start: float
    end: float
    confidence: float = 1.0
    acoustic: float = 0.0
    language: float = 0.0
    phones: tuple[Phone, ...] = ()
    doubtful: bool = False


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
    the path below the folder named, without its suffix.
    """

    words: tuple[Word, ...] = ()
    duration: float = 0.0
    acoustic: float = 0.0
    language: float = 0.0
    alternatives: tuple[Alternative, ...] = ()
    unexplained: tuple[tuple[float, float], ...] = ()
    path: str = ""
    name: str = ""

    @property
    def text(self) -> str:
        """The words, joined by spaces."""
        return " ".join(word.word for word in self.words)
