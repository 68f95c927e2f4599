"""A result as interval tiers of words and phones for each speaker, for Praat and ELAN."""

from collections import Counter
from collections.abc import Callable, Iterable

from phonotrellis.corpora.intervals import Cover, Interval, Tier
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.voices import Voice, voices
from phonotrellis.results import Result

# A start, an end and a label. The times are whole ticks, so that neighbours meet exactly.
_Interval = tuple[int, int, str]
_Span = tuple[float, float, str]  # The same in seconds.


def aligned_tiers(
    result: Result, ticks_a_second: int, label_of: Callable[[Voice], str] = lambda each: each.label
) -> list[Tier]:
    """Return tiers named as the Montreal Forced Aligner's, each as long as the recording."""
    ends = [word.end for word in result.words] + [end for _, end in result.unexplained]
    duration = result.duration or max(ends, default=0)
    length = max(round(duration * ticks_a_second), 1)  # Neither program opens a file of no length.
    tiers, numbers = [], Counter[str]()

    def seconds(ticks: int) -> float:
        # Praat compares the end with the sound's own length, to more than a nanosecond.
        exact = ticks == length and result.duration >= 1e-4 and ticks_a_second > 1e6
        return result.duration if exact else ticks / ticks_a_second

    def add(name: str, speaker: str, spans: list[_Span]) -> None:
        apart = _apart(spans, ticks_a_second, length)
        intervals = [Interval(seconds(start), seconds(end), text) for start, end, text in apart]
        tiers.append(Tier(one_line(name), intervals, one_line(speaker), end=seconds(length)))

    for voice in voices(result):
        label, speaker, words = label_of(voice), voice.speaker, voice.words
        numbers[label] += 1  # A speaker whose own utterances overlap has further tiers.
        before, after = f"{label} - " * bool(label), f" {numbers[label]}" * (numbers[label] > 1)
        phones = [phone for word in words for phone in word.phones]
        add(f"{before}words{after}", speaker, [(w.start, w.end, w.word) for w in words])
        add(f"{before}phones{after}", speaker, [(p.start, p.end, p.phone) for p in phones])
        if doubtful := [(w.start, w.end, w.word) for w in words if w.doubtful]:
            add(f"{before}doubtful{after}", speaker, doubtful)
    if result.unexplained:  # Two speakers' intervals may hold the same sound.
        merged = Cover(Interval(start, end, "") for start, end in result.unexplained)
        add("unexplained", "", [(start, end, "speech") for start, end in merged.spans])
    return tiers


def _apart(spans: Iterable[_Span], ticks_a_second: int, length: int) -> list[_Interval]:
    """Fit intervals into the file without overlap. One with no room joins the label before it."""
    intervals: list[_Interval] = []
    reached = 0
    for begins, ends, label in sorted(spans, key=lambda span: span[0]):
        start = min(round(begins * ticks_a_second), length - 1)
        if start < reached + ticks_a_second // 100_000:  # A sliver of a gap is rounding error.
            start = reached
        end = min(round(ends * ticks_a_second), length)
        if end <= start and intervals:
            first, last, before = intervals[-1]
            intervals[-1] = first, last, f"{before} {one_line(label)}"
        else:
            reached = max(end, start + 1)
            intervals.append((start, reached, one_line(label)))
    return intervals
