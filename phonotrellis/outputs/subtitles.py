"""Subtitles as SubRip and WebVTT, cut into cues that are short enough to read."""

from collections.abc import Iterator, Sequence

from phonotrellis.outputs.escapes import one_line, srt_cue, vtt_cue
from phonotrellis.outputs.voices import voices
from phonotrellis.results import Result, Word

_LINE_LETTERS = 42
_LONGEST_SECONDS = 7.0
_SHORTEST_SECONDS = 1.0
_PAUSE_SECONDS = 0.5
# What punctuation is worth, in seconds of pause, when a full cue must be cut somewhere.
_PUNCTUATION_SECONDS = dict.fromkeys(".?!。", 0.3) | dict.fromkeys(",;:、", 0.15)


def srt(result: Result) -> str:
    """Numbered cues."""
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{srt_cue(speaker, text)}\n\n"
        for number, (start, end, text, speaker) in enumerate(_cues(result), 1)
    )


def vtt(result: Result) -> str:
    """A header and cues."""
    return "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{vtt_cue(speaker, text)}\n\n"
        for start, end, text, speaker in _cues(result)
    )


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(max(seconds, 0.0) * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{point}{milliseconds:03d}"


def _cues(result: Result) -> list[tuple[float, float, str, str]]:
    """Return each cue's start, end, text and speaker. No cue mixes two people's words."""
    cues = [
        (*cue, voice.label)
        for voice in voices(result)
        for cue in _voice_cues(voice.words, result.duration)
    ]
    return sorted(cues, key=lambda cue: cue[0])


def _voice_cues(words: Sequence[Word], duration: float) -> Iterator[tuple[float, float, str]]:
    groups = list(_groups(words))
    limits = [group[0].start for group in groups[1:]] + [duration]
    for group, limit in zip(groups, limits, strict=False):
        start = group[0].start
        # A short cue lingers into the pause after it, so that it can be read.
        end = max(group[-1].end, min(start + _SHORTEST_SECONDS, limit), start + 0.001)
        yield start, end, "\n".join(_lines(group))


def _groups(words: Sequence[Word]) -> Iterator[list[Word]]:
    """Cut at every long pause, and where a cue grows too long, at its likeliest break."""
    held: list[Word] = []
    for word in words:
        if held and word.start - held[-1].end >= _PAUSE_SECONDS:
            yield held
            held = []
        held.append(word)
        while len(held) > 1 and not _fits(held):
            cut = max(
                range(max(1, len(held) // 3), len(held)),
                key=lambda place: (_break_strength(held[place - 1], held[place]), place),
            )
            yield held[:cut]
            held = held[cut:]
    if held:
        yield held


def _break_strength(before: Word, after: Word) -> float:
    return round(after.start - before.end + _PUNCTUATION_SECONDS.get(before.word[-1:], 0.0), 2)


def _fits(words: list[Word]) -> bool:
    brief = words[-1].end - words[0].start <= _LONGEST_SECONDS
    return brief and max(map(len, _lines(words))) <= _LINE_LETTERS


def _lines(words: list[Word]) -> list[str]:
    """Return one line, or two of nearly equal length."""
    text = " ".join(one_line(" ".join(word.word for word in words)).split())
    if len(text) <= _LINE_LETTERS or " " not in text:
        return [text]
    middle = len(text) // 2
    spaces = [place for place in (text.rfind(" ", 0, middle), text.find(" ", middle)) if place > 0]
    cut = min(spaces, key=lambda place: max(place, len(text) - place - 1))
    return [text[:cut], text[cut + 1 :]]
