"""What recognition and alignment return. Times are seconds from the start of the recording."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Phone:
    """One phone of a word, from `start` to `end` seconds."""

    phone: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    """One word, from `start` to `end` seconds.

    Attributes:
        confidence: How likely the word is to be right, from 0 to 1.
        acoustic: The natural log-likelihood of its frames under the acoustic model.
        language: Its natural log-probability under the language model, unweighted.
        phones: Its phones, in order.
        doubtful: Whether it is an aligned word that does not fit the sound.
        speaker: Who said it, where one result holds several speakers' words.
        channel: The channel that it was heard on, from 1. None for mono or mixed audio.
        utterance: Its utterance's id, where one result holds several utterances of a corpus.
        new: Whether it was spelt out, since the language model lacks it.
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
    channel: int | None = None
    utterance: str = ""
    new: bool = False


@dataclass(frozen=True)
class Alternative:
    """An entry of the N-best list: its `text`, and how far its `score` lies below the best's."""

    text: str
    score: float


@dataclass(frozen=True)
class Nearest:
    """The `text` of a sentence that was rejected, and the `score` that fell below the threshold."""

    text: str
    score: float


@dataclass(frozen=True)
class Slot:
    """One filling of a grammar's slot.

    Attributes:
        name: The name in the tag.
        value: The tag's value if it has one, the integer of a range, or else the words said.
        confidence: That of its least confident word, from 0 to 1.
    """

    name: str
    value: str | int
    confidence: float = 1.0


@dataclass(frozen=True)
class Match:
    """One sentence of a JSGF grammar, said from `start` to `end` seconds.

    Attributes:
        intent: The name of the public rule that it matched.
        text: Its words.
        filled: Each filling of a slot, in the order said.
    """

    intent: str
    text: str
    start: float
    end: float
    filled: tuple[Slot, ...] = ()

    @property
    def slots(self) -> dict[str, Any]:
        """The value of each slot that was filled: a list of them, if it was filled repeatedly."""
        values: dict[str, list[str | int]] = {}
        for slot in self.filled:
            values.setdefault(slot.name, []).append(slot.value)
        return {name: each if len(each) > 1 else each[0] for name, each in values.items()}

    @property
    def slot_confidences(self) -> dict[str, float]:
        """The confidence of each slot: the lowest, if it was filled repeatedly."""
        lowest: dict[str, float] = {}
        for slot in self.filled:
            lowest[slot.name] = min(slot.confidence, lowest.get(slot.name, 1.0))
        return lowest


@dataclass(frozen=True)
class Result:
    """The words of one recording, or of one interval of it, with silence left out.

    Attributes:
        words: The words in order of time or, where people talk at once, turn by turn.
        duration: The recording's length. For an interval, the time at which it ends.
        acoustic: The natural log-likelihood of the whole path, silences included.
        language: The natural log-probability of the whole path, the sentence's end included.
        alternatives: The N-best list, if one was asked for. Its scores are in nats.
        unexplained: The (start, end) of each stretch of speech that an alignment has no words for.
        path: The file, as reached from the current folder.
        name: The utterance's id. In a folder, that is the path below it, without the suffix.
        error: Why a file of a batch could not be used. Such a result has no words.
        speaker: The utterance's speaker, where the corpus names one.
        channel: The utterance's channel, from 1, where the corpus or the caller chose one.
        start: The time at which an interval begins.
        matches: Under a JSGF grammar, the intent and slots of each sentence, in order.
        nearest: What a grammar or a phrase list rejected, if anything. Of several, the best.
        wake: The wake phrase that came before the words, as one word. Of several, the first.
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
    speaker: str = ""
    channel: int | None = None
    start: float = 0.0
    matches: tuple[Match, ...] = ()
    nearest: Nearest | None = None
    wake: Word | None = None

    @property
    def text(self) -> str:
        """The words, joined by spaces."""
        return " ".join(word.word for word in self.words)

    @property
    def intent(self) -> str | None:
        """The public rule that the first of `matches` matched, or None if there is no match."""
        return self.matches[0].intent if self.matches else None

    @property
    def slots(self) -> dict[str, Any]:
        """The slots of the first of `matches`, by name. See `Match.slots`."""
        return self.matches[0].slots if self.matches else {}

    @property
    def slot_confidences(self) -> dict[str, float]:
        """The confidence of each of `slots`, from 0 to 1."""
        return self.matches[0].slot_confidences if self.matches else {}

    @classmethod
    def join(
        cls,
        parts: Iterable["Result"],
        *,
        duration: float,
        path: str = "",
        name: str = "",
        error: str = "",
        speaker: str = "",
        channel: int | None = None,
        start: float = 0.0,
    ) -> "Result":
        """Join the results for the pieces of one recording.

        Args:
            parts: The pieces' results, in order.
            duration: Where the whole ends. A word that overhangs it is cut short.
            path: The recording's file.
            name: The utterance's id.
            error: Why the recording could not be used.
            speaker: The utterance's speaker.
            channel: The utterance's channel, from 1.
            start: Where the whole begins.

        Returns:
            One result with all the words and matches, the summed scores and a joint N-best list.
        """
        parts = list(parts)
        rejected = (part.nearest for part in parts if part.nearest)
        return cls(
            words=tuple(_ending_by(word, duration) for part in parts for word in part.words),
            duration=duration,
            acoustic=sum(part.acoustic for part in parts),
            language=sum(part.language for part in parts),
            alternatives=_joint_alternatives(parts),
            unexplained=tuple((a, min(b, duration)) for part in parts for a, b in part.unexplained),
            path=path,
            name=name,
            error=error,
            speaker=speaker,
            channel=channel,
            start=start,
            matches=tuple(
                replace(match, end=min(match.end, duration))
                for part in parts
                for match in part.matches
            ),
            nearest=max(rejected, key=lambda each: each.score, default=None),
            wake=next((part.wake for part in parts if part.wake), None),
        )


def _ending_by(word: Word, end: float) -> Word:
    """The last frame may overhang the recording."""
    if word.end <= end:
        return word
    phones = tuple(replace(phone, end=min(phone.end, end)) for phone in word.phones)
    return replace(word, end=end, phones=phones)


def _joint_alternatives(parts: Sequence[Result]) -> tuple[Alternative, ...]:
    """The best ways to choose one alternative from each part."""
    size = max((len(part.alternatives) for part in parts), default=0)
    best = [Alternative("", 0.0)][:size]
    for part in parts:
        longer = [
            Alternative(f"{old.text} {new.text}".strip(), old.score + new.score)
            for old in best
            for new in part.alternatives
        ]
        best = sorted(longer, key=lambda each: each.score)[:size] or best
    return tuple(best)
