"""Subtitles as SubRip and WebVTT, in their transcript's cues or cut short enough to read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from phonotrellis.corpora.cues import CUE_TIMES
from phonotrellis.corpora.intervals import Interval
from phonotrellis.corpora.utterance import Origin
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.outputs.escapes import one_line, srt_cue, vtt_cue
from phonotrellis.outputs.recordings import origins
from phonotrellis.outputs.voices import voices, words_by_cue
from phonotrellis.results import Result, Word

_LINE_LETTERS = 42
_LONGEST_SECONDS = 7.0
_SHORTEST_SECONDS = 1.0
_PAUSE_SECONDS = 0.5
# What punctuation is worth, in seconds of pause, when a full cue must be cut somewhere.
_PUNCTUATION_SECONDS = dict.fromkeys(".?!。", 0.3) | dict.fromkeys(",;:、", 0.15)


def srt(result: Result) -> str:
    """Return numbered cues."""
    return _retimed(result, ".srt", ",") or "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{srt_cue(speaker, text)}\n\n"
        for number, (start, end, text, speaker) in enumerate(_cues(result), 1)
    )


def vtt(result: Result) -> str:
    """Return a header and cues."""
    return _retimed(result, ".vtt", ".") or "WEBVTT\n\n" + "".join(
        f"{_clock(start, '.')} --> {_clock(end, '.')}\n{vtt_cue(speaker, text)}\n\n"
        for start, end, text, speaker in _cues(result)
    )


def _transcript(result: Result) -> Origin | None:
    return next((each for each in origins(result).values() if each.cues), None)


def _retimed(result: Result, suffix: str, point: str) -> str:
    """Return the subtitles that were aligned, if they have this suffix, with only new times."""
    origin = _transcript(result)
    if not origin or origin.file.suffix.lower() != suffix:
        return ""
    lines = read_text(origin.file).split("\n")
    timed = [(at, match) for at, line in enumerate(lines) if (match := CUE_TIMES.fullmatch(line))]
    if len(timed) != len(origin.cues):  # The file has been changed since.
        return ""
    times = _times(words_by_cue(result.words, origin.cues), origin.cues, result.duration)
    for (at, match), (start, end) in zip(timed, times, strict=True):
        lines[at] = f"{_clock(start, point)} --> {_clock(end, point)}{match[0][match.end(2) :]}"
    return "\n".join(lines)


def _clock(seconds: float, point: str) -> str:
    whole, milliseconds = divmod(round(max(seconds, 0.0) * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{point}{milliseconds:03d}"


def _cues(result: Result) -> list[tuple[float, float, str, str]]:
    """Return each cue's start, end, text and speaker. No cue mixes two people's words."""
    origin, cues = _transcript(result), []
    if origin:
        several = len({cue.speaker for cue in origin.cues}) > 1
        typed, groups = [], []
        for cue, words in zip(origin.cues, words_by_cue(result.words, origin.cues), strict=True):
            # Subtitles keep their cues, but a line of text may be a whole paragraph.
            runs = [words] if cue.end or (words and _fits(words)) else list(_groups(words))
            groups += runs
            typed += [cue if len(runs) == 1 else replace(cue, text=_said(run)) for run in runs]
        return [
            (*span, "\n".join(_lines(cue.text)), cue.speaker * several)
            for cue, span in zip(typed, _times(groups, typed, result.duration), strict=True)
        ]
    for voice in voices(result):
        groups = list(_groups(voice.words))
        for group, span in zip(groups, _times(groups, (), result.duration), strict=True):
            cues.append((*span, "\n".join(_lines(_said(group))), voice.label))
    return sorted(cues, key=lambda cue: cue[0])


def _times(
    groups: list[list[Word]], typed: Sequence[Interval], duration: float
) -> Iterator[tuple[float, float]]:
    """Yield each cue's start and end. One without words, such as `♪`, lies between the others."""
    limits = [duration]  # From the last cue to the first: when the next words begin.
    for group in reversed(groups[1:]):
        limits.append(group[0].start if group else limits[-1])
    end = 0.0
    for place, (group, limit) in enumerate(zip(groups, reversed(limits), strict=False)):
        if group:  # A short cue lingers into the pause after it, so that it can be read.
            start, wanted = group[0].start, _SHORTEST_SECONDS
        else:
            wanted = typed[place].end - typed[place].start
            start = max(end, min(typed[place].start, limit - wanted))
        end = max(group[-1].end if group else 0.0, min(start + wanted, limit), start + 0.001)
        yield start, end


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
    return brief and max(map(len, _lines(_said(words)))) <= _LINE_LETTERS


def _said(words: list[Word]) -> str:
    return " ".join(word.word for word in words)


def _lines(said: str) -> list[str]:
    """Return one line, or two of nearly equal length."""
    text = " ".join(one_line(said).split())
    if len(text) <= _LINE_LETTERS or " " not in text:
        return [text]
    middle = len(text) // 2
    spaces = [place for place in (text.rfind(" ", 0, middle), text.find(" ", middle)) if place > 0]
    cut = min(spaces, key=lambda place: max(place, len(text) - place - 1))
    return [text[:cut], text[cut + 1 :]]
