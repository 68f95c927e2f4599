"""The record that references and hypotheses are read into, whatever their source."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from phonotrellis.corpora.utterance import Utterance, is_audio
from phonotrellis.errors import PhonotrellisError
from phonotrellis.results import Result

Said = str | Result | Utterance


class Span(NamedTuple):
    """A word, a phone or a longer text, and the seconds that it lies within."""

    text: str
    start: float = 0.0
    end: float = math.inf
    speaker: str = ""
    channel: str = ""

    @property
    def stream(self) -> tuple[str, str]:
        """The channel and speaker. The spans of one stream follow one another in time."""
        return self.channel, self.speaker

    @property
    def middle(self) -> float:
        """The time halfway through, which is infinite if the times are unknown."""
        return (self.start + self.end) / 2


class Transcript(NamedTuple):
    """What was said, or heard, in a recording or in one interval of it.

    Attributes:
        text: The words as typed.
        name: The utterance's id. With neither this nor a path, its place in the list is its id.
        path: The recording's file or, for tiers and subtitles without one, their own.
        speaker: The speaker, where the source names one.
        channel: The channel, where the source names one. `A` and `B` are given as `1` and `2`.
        start: Where an interval begins. None for a whole recording.
        end: Where an interval ends, if that is known.
        recording: The recording's id, where it may differ from the utterance's.
        words: The words of `text` with their times, where the source has them.
        phones: The phones with their times, likewise.
        notation: "trn" or "stm" if the text may hold sclite's alternatives and tags.
    """

    text: str
    name: str = ""
    path: str = ""
    speaker: str = ""
    channel: str = ""
    start: float | None = None
    end: float | None = None
    recording: str = ""
    words: tuple[Span, ...] = ()
    phones: tuple[Span, ...] = ()
    notation: str = ""

    @property
    def label(self) -> str:
        """The id, or else the path."""
        return self.name or self.path

    @property
    def is_timed(self) -> bool:
        """Whether it says when its words were spoken, one by one or as an interval."""
        return self.start is not None or bool(self.words)

    @property
    def span(self) -> Span:
        """The whole text, from its first word or the start of its interval to the end."""
        start, end = self.start or 0.0, math.inf if self.end is None else self.end
        if self.words:
            start, end = min(w.start for w in self.words), max(w.end for w in self.words)
        return Span(self.text, start, end, self.speaker, self.channel)

    def with_words(self, words: Iterable[Span]) -> "Transcript":
        """Return a copy that has these words, in this order, as its text."""
        words = tuple(words)
        return self._replace(text=" ".join(word.text for word in words), words=words)


def keyed(key: str, text: str, notation: str = "") -> Transcript:
    """Return a transcript under a key that may be a recording's path or an id."""
    if "." in key and is_audio(key):
        return Transcript(text, path=key, notation=notation)
    return Transcript(text, key, notation=notation)


def as_transcript(said: Said) -> Transcript:
    """Convert a sentence, a result or an utterance of a corpus."""
    if isinstance(said, str):
        return Transcript(said)
    if isinstance(said, Result):
        return _from_result(said)
    if isinstance(said, Utterance) and said.text is not None:
        start = said.start if said.start or said.end else None
        where = str(said.channel or ""), start, said.end, said.recording
        return Transcript(said.text, said.name, str(said.path), said.speaker, *where)
    raise PhonotrellisError(f"cannot score {said!r:.60}; give strings or results")


def _from_result(result: Result) -> Transcript:
    words, phones = [], []
    for word in result.words:
        who = word.speaker or result.speaker, str(word.channel or result.channel or "")
        words.append(Span(word.word, word.start, word.end, *who))
        phones += [Span(each.phone, each.start, each.end, *who) for each in word.phones]
    return Transcript(
        result.text,
        result.name,
        result.path,
        result.speaker,
        str(result.channel or ""),
        result.start or None,
        words=tuple(words),
        phones=tuple(phones),
    )
