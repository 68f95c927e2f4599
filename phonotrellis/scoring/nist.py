"""Reading the formats of sclite, in NIST's scoring toolkit SCTK.

trn has `words (id)` on each line. CTM (time-marked conversation) has one word a line, with its
times. STM (segment time mark) has one interval a line, with its speaker and words.
"""

import re
from collections import Counter, defaultdict
from operator import attrgetter
from pathlib import Path

from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs.escapes import read_nist
from phonotrellis.scoring.transcripts import Span, Transcript, keyed

Rows = list[tuple[int, str]]  # The lines that are neither blank nor comments, with their numbers.

_NOTATION = re.compile("[{}@(;%<]")
# sclite's empty word and its `word;tag`, and Sphinx's `word(2)`, sentence ends and silence.
_NOT_WORDS = re.compile(r"(?<!\S)@(?!\S)|(?<=[^\s\\]);\S+|(?<=\w)\(\d+\)|</?s>|<sil>")
_TIME = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d\d?)?"
_CHANNEL = r"[A-Za-z]|\d+"
_CTM_LINE = re.compile(
    rf"(?P<id>\S+)\s+(?P<channel>{_CHANNEL})\s+(?P<start>-?{_TIME})\s+(?P<duration>{_TIME})"
    rf"\s+(?P<word>\S+)(?:\s+(?:-?{_TIME}|(?i:<?NA>?|nan|-))(?:\s+[a-z-]+(?:\s+(?P<speaker>\S+))?)?)?"
)
_STM_LINE = re.compile(
    rf"(?P<id>\S+)\s+(?P<channel>{_CHANNEL})\s+(?P<speaker>\S+)\s+(?P<start>{_TIME})"
    rf"\s+(?P<end>{_TIME})(?:\s+<\S*>(?!\S))?(?P<text>\s.*)?"
)


def read_if_nist(rows: Rows, path: Path) -> list[Transcript] | None:
    """Read a trn, CTM or STM file, known by its suffix or by most of its lines. Else give None."""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    if kind not in (".trn", ".transcription", ".ctm", ".stm"):
        kinds = Counter(_kind(line.strip()) for _, line in rows[:100])
        kind, count = kinds.most_common(1)[0]
        if not kind or 2 * count <= kinds.total():
            return None
    if kind == ".ctm":
        return _read_ctm(rows, path)
    if kind == ".stm":
        return _read_stm(rows, path)
    return [_trn_line(line, path, number) for number, line in rows]


def plain_words(text: str) -> str:
    """Drop what is not a word from trn or STM text without braces, and undo its escapes."""
    return read_nist(_NOT_WORDS.sub("", text).replace("\\;", ";"))


def is_excluded(transcript: Transcript) -> bool:
    """Whether this is an interval of an STM file in which nothing is to be scored."""
    return transcript.notation == "stm" and "IGNORE_TIME_SEGMENT_IN_SCORING" in (
        transcript.text.upper()
    )


def _kind(line: str) -> str:
    for kind, pattern in (".ctm", _CTM_LINE), (".stm", _STM_LINE):
        # Without a decimal point, the "times" could be spoken numbers.
        if (match := pattern.fullmatch(line)) and "." in line[match.start("start") :]:
            return kind
    return ".trn" if line.endswith(")") and not line.endswith("))") and "\t" not in line else ""


def _trn_line(line: str, path: Path, number: int) -> Transcript:
    text, bracket, label = line.rstrip().rpartition("(")
    if not bracket or not label.endswith(")") or not label[:-1].strip():
        raise PhonotrellisError(f"{path}:{number}: no (id) ends the line; add it")
    key = label[:-1].strip()
    if " " in key:  # Sphinx writes a score after the id.
        key = re.sub(r" -?\d+$", "", key)
    return keyed(read_nist(key), text, "trn" if _NOTATION.search(text) else "")


def _read_ctm(rows: Rows, path: Path) -> list[Transcript]:
    """Return one transcript for each recording, with its text in order of time."""
    lines = _matches(_CTM_LINE, rows, path, "an id, a channel, a start, a duration and a word")
    # Programs write channel 1 for mono or mixed audio too, so on its own it says nothing.
    mono = all(line["channel"] == "1" for line in lines)
    recordings = defaultdict(list)
    for line in lines:
        start = _seconds(line["start"])
        end = start + _seconds(line["duration"])
        who = read_nist(line["speaker"] or ""), "" if mono else _channel(line["channel"])
        recordings[line["id"]].append(Span(read_nist(line["word"]), start, end, *who))
    found = []
    for name, words in recordings.items():
        text = " ".join(word.text for word in sorted(words, key=attrgetter("start")))
        # Where speech overlaps, the order of the lines may tell the turns apart.
        found.append(keyed(read_nist(name), text)._replace(words=tuple(words)))
    return found


def _read_stm(rows: Rows, path: Path) -> list[Transcript]:
    lines = _matches(_STM_LINE, rows, path, "an id, a channel, a speaker, a start and an end")
    found, counts = [], Counter[str]()
    for (number, _), line in zip(rows, lines, strict=True):
        name, start, end = read_nist(line["id"]), _seconds(line["start"]), _seconds(line["end"])
        if end < start:
            raise PhonotrellisError(
                f"{path}:{number}: ends at {end:g} s but starts at {start:g} s; correct the times"
            )
        counts[name] += 1
        found.append(
            keyed(name, line["text"] or "", "stm")._replace(
                name=f"{name}-{counts[name]:04d}",
                speaker=read_nist(line["speaker"]),
                channel=_channel(line["channel"]),
                start=start,
                end=end,
                recording=name,
            )
        )
    return found


def _matches(pattern: re.Pattern[str], rows: Rows, path: Path, fields: str) -> list[re.Match[str]]:
    found = []
    for number, line in rows:
        if not (match := pattern.fullmatch(line.strip())):
            raise PhonotrellisError(f"{path}:{number}: expected {fields}")
        found.append(match)
    return found


def _seconds(typed: str) -> float:
    return float(typed.replace(",", "."))


def _channel(typed: str) -> str:
    return typed if typed.isdigit() else str(ord(typed.upper()) - ord("A") + 1)
