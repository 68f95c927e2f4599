"""Transcripts that come in cues: SubRip and WebVTT subtitles, and the lines of plain text.

Speakers' labels, time stamps and styling are taken out, so that only what was said is left.
"""

import html
import re
from dataclasses import replace
from pathlib import Path

from phonotrellis.corpora.intervals import Interval
from phonotrellis.corpora.times import seconds
from phonotrellis.corpora.utterance import naming
from phonotrellis.errors import PhonotrellisError

SUBTITLE_SUFFIXES = (".srt", ".vtt")
CUE_TIMES = re.compile(r"\s*([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
WORD_JOINER = "\u2060"
_SRT_STYLE = re.compile(r"</?(?:[biu]|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)

_CLOCK = r"\d{1,3}(?::\d\d){1,3}(?:[.,-]\d{1,3}(?![\d:]))?"
_STAMP = rf"{_CLOCK}(?: ?(?:-->|[-–]) ?{_CLOCK})?"
_BRACKETED_STAMP = re.compile(rf"[\[(<#] ?{_STAMP} ?[\])>#]")
_LEADING_STAMP = re.compile(rf"{_STAMP}(?: [-–]|:)?(?: |$)")
_IN_NAME = "[\\w.'’\u0300-\u036f\u0900-\u0963\u0966-\u109f-]"  # With accents and Indic vowels.
_NAME = rf"\w{_IN_NAME}{{0,30}}(?: {_IN_NAME}{{1,30}}){{0,2}}"
_LABEL = re.compile(rf"(?:[-–>]+ ?|\*)?\[?({_NAME})\]? ?(?:: |:$|：)")
# Otter and Teams head each turn with a name and a time. One space could be `John 3:16`.
_TURN_HEADING = re.compile(rf"^({_NAME})(?: {{2,}}|\t)({_CLOCK}) *$", re.MULTILINE)
_CHAT_TURN = re.compile(r"\*\w+: ")
_ROLE = re.compile(r"(?i:(?:speaker|spk)[ _-]?\w{1,2}|interviewe[re])|[A-Z]\d{0,2}")


def read_subtitles(path: Path, text: str) -> list[Interval]:
    """Return every cue of SubRip or WebVTT text, in the file's order, with its speaker.

    Raises:
        PhonotrellisError: If a line of times is malformed, or there is text but no cue.
    """
    is_vtt = path.suffix.lower() == ".vtt" or text.startswith("WEBVTT")
    cues: list[tuple[float, float, list[str]]] = []
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if times := CUE_TIMES.fullmatch(line):
            if lines and lines[-1].strip().isdigit():  # This cue's number, with no gap before it.
                lines.pop()
            lines = []
            with naming(f"{path}:{number}"):
                cues.append((seconds(times[1]), seconds(times[2]), lines))
        elif re.match(r"\s*\d+:\d.*->", line):
            raise PhonotrellisError(f"{path}:{number}: expected 00:01:02,500 --> 00:01:04,000")
        elif line.strip():
            lines.append(line)
        # What follows a gap is a comment or an id, though in SubRip it can only be more text.
        elif is_vtt and (lines or not line):  # YouTube begins a cue with a line of one space.
            lines = []
    if not cues and text.strip() and not text.startswith("WEBVTT"):
        raise PhonotrellisError(f"{path}: no cues; each needs a line of times, with -->")
    intervals = []
    for start, end, lines in cues:
        cue = "\n".join(" ".join(line.split()) for line in lines)
        speaker, words = read_vtt_cue(cue) if is_vtt else read_srt_cue(_SRT_STYLE.sub("", cue))
        intervals.append(Interval(start, end, words, speaker))
    return _with_speakers(intervals, stamped=False)


def read_lines(path: Path, text: str) -> list[Interval]:
    """Return each line of a plain transcript as a cue without times."""
    if re.match(r"\s*(?:WEBVTT|\d+ *\n[\d:.,]+ *-->)", text):  # Subtitles under another suffix.
        return read_subtitles(path, text)
    if _TURN_HEADING.match(text.lstrip()):
        text = _TURN_HEADING.sub(r"[\2] \1:", text)
    typed = [line for raw in text.split("\n") if (line := " ".join(raw.split()))]
    if any(map(_CHAT_TURN.match, typed)):  # CHAT's other lines are headers and comments.
        typed = [line for line in typed if not line.startswith(("@", "%"))]
    lines = [" ".join(_BRACKETED_STAMP.sub(" ", line).split()) for line in typed]
    # One sentence may well begin with a time of day, such as `10:30 is too late`.
    stamps = [match for line in lines if (match := _LEADING_STAMP.match(line))]
    if 3 * len(stamps) >= max(len(lines), 4) or any(each[0].count(":") > 1 for each in stamps):
        lines = [line[m.end() :] if (m := _LEADING_STAMP.match(line)) else line for line in lines]
    cues = _with_speakers([Interval(0, 0, line) for line in lines], stamped=lines != typed)
    return [cue for cue in cues if cue.text]


def read_srt_cue(cue: str) -> tuple[str, str]:
    """Return the speaker in a SubRip cue's `[speaker]: `, if any, and its text."""
    label = re.match(r"\[(.*?)\]: ", cue)
    speaker, text = (label[1], cue[label.end() :]) if label else ("", cue)
    return speaker.replace(WORD_JOINER, ""), text.replace(WORD_JOINER, "")


def read_vtt_cue(cue: str) -> tuple[str, str]:
    """Return the speaker in a WebVTT cue's voice span, if any, and its text without tags."""
    voice = re.match(r"<v(?:\.\S*)? ([^>]*)>", cue)
    return html.unescape(voice[1] if voice else ""), html.unescape(re.sub("<[^<>]*>", "", cue))


def _with_speakers(cues: list[Interval], *, stamped: bool) -> list[Interval]:
    """Move labels such as `Anna:` from the cues' text to their speakers, until the next label.

    A sentence may also begin with a word and a colon, so a lone label needs some other evidence.
    """
    lines = [line for cue in cues for line in cue.text.split("\n") if line]
    labels = [match for line in lines if (match := _label(line))]
    habit = len(labels) > 1 and bool(_label(lines[0]) or 3 * len(labels) >= len(cues))
    named, speaker = [], ""
    for cue in cues:
        speaker, said, speakers = cue.speaker or speaker, [], []
        for line in cue.text.split("\n"):
            label = _label(line)
            captioned = label and cue.end and label[1].isupper()  # Subtitles' own convention.
            sure = habit or stamped or captioned or (label and _ROLE.fullmatch(label[1]))
            if label and sure and not cue.speaker:
                speaker = label[1]
            else:
                label = None
            said += line[label.end() if label else 0 :].split()
            speakers.append(speaker)
        named.append(replace(cue, text=" ".join(said), speaker=speakers[0]))
    return named


def _label(line: str) -> re.Match[str] | None:
    """Match a capitalised name and a colon. After a word such as `ta`, a colon may mark length."""
    match = _LABEL.match(line)
    if not match or not any(map(str.isalpha, name := match[1])):
        return None
    capitalised = all(word[0].isupper() or word == word.upper() for word in name.split())
    return match if capitalised or _ROLE.fullmatch(name) else None
