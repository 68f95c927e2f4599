"""References and hypotheses, from corpora, transcript files and Python objects."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.corpora.manifests import is_table
from phonotrellis.corpora.reading import gather, read_listed, refuse_empty
from phonotrellis.corpora.toolkits import read_table
from phonotrellis.corpora.utterance import Corpus, Need, Utterance, is_audio
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.outputs.escapes import read_nist, read_path_cell, read_text_cell
from phonotrellis.results import Result

_log = logging.getLogger(__name__)

Said = str | Result | Utterance
Source = str | os.PathLike[str] | Corpus | Result | Iterable[Said] | Mapping[str, Said]

_NOTATION = re.compile("[{}@(;%<]")
_NUMBER = r"\d+(?:\.\d*)?"
_CTM_LINE = re.compile(rf"(\S+)\s+(?:[A-Z]|\d)\s+({_NUMBER})\s+{_NUMBER}\s+(\S+)(?:\s+\S+)?")
_SUFFIXES = "|".join(map(re.escape, AUDIO_SUFFIXES))
# Our own table, after an editor or a spreadsheet has put something else in place of the tab.
_PATH_AND_WORDS = re.compile(rf'(.*?(?:{_SUFFIXES})"?)(?:[\s,;|](.*))?', re.IGNORECASE)
_ID_HEADING = re.compile(r"(?:id|name|key|utt\w*)[\s,;]+(?:text|words|transcript\w*)", re.I)


class Transcript(NamedTuple):
    """What was said, or heard, in one utterance. Without a name or path, its place is its name."""

    text: str
    name: str = ""
    path: str = ""
    speaker: str = ""
    start: float | None = None  # Set for a stretch of a longer recording.
    has_notation: bool = False  # The text is from a trn file, and may hold more than words.


def read_transcripts(source: Source, *, lines: bool = False) -> list[Transcript]:
    """Read a path, or take a list or mapping. With `lines`, a file has no ids, only sentences."""
    if isinstance(source, str | os.PathLike):
        if lines:
            return [Transcript(line) for line in read_text(source).removesuffix("\n").split("\n")]
        return _read_path(Path(source))
    if isinstance(source, Corpus):
        return list(map(_transcript, source.utterances))
    if isinstance(source, Mapping):
        return [_keyed(str(key), _transcript(said).text) for key, said in source.items()]
    # An error without a path stands for a bad row of a list, not for a recording.
    return [
        _transcript(said)
        for said in ([source] if isinstance(source, Result) else source)
        if not (isinstance(said, Result) and said.error and not said.path)
    ]


def _transcript(said: Said) -> Transcript:
    if isinstance(said, str):
        return Transcript(said)
    if isinstance(said, Result):
        return Transcript(said.text, said.name, said.path)
    if isinstance(said, Utterance) and said.text is not None:
        start = said.start if said.start or said.end else None
        return Transcript(said.text, said.name, str(said.path), said.speaker, start)
    raise PhonotrellisError(f"cannot score {said!r:.60}; give strings or results")


def _keyed(key: str, text: str, *, has_notation: bool = False) -> Transcript:
    if "." in key and is_audio(key):
        return Transcript(text, path=key, has_notation=has_notation)
    return Transcript(text, key, has_notation=has_notation)


def _read_path(path: Path) -> list[Transcript]:
    if not os.path.exists(path):
        hint = "; to score sentences, put them in lists" if " " in path.name else ""
        raise PhonotrellisError(f"{path}: no such file or folder{hint}")
    if (path / "text").is_file() and not (path / "wav.scp").exists():
        path /= "text"
    if path.is_dir() or is_audio(path.name) or path.suffix == ".fileids" or path.name == "wav.scp":
        return _read_corpus(path)
    text = read_text(path)
    rows = [
        (number, line)
        for number, whole in enumerate(text.split("\n"), 1)
        if (line := whole.strip(" ")).strip().strip("\t,;") and not line.startswith((";;", "# "))
    ]
    if not rows:
        return []
    first = rows[0][1]
    if re.match(r'\{\s*("|$)|\[\s*(\{|$)', first):
        return _read_json(text, path)
    if is_table(text):
        return _read_corpus(path, text)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    labelled = sum(line.endswith(")") and "\t" not in line for _, line in rows)
    if suffix in (".trn", ".transcription") or 2 * labelled > len(rows):
        return [_trn_line(line, path, number) for number, line in rows]
    if suffix == ".ctm" or all("." in line and _CTM_LINE.fullmatch(line) for _, line in rows):
        return _read_ctm(rows, path)
    return _read_keyed(rows[1:] if _ID_HEADING.fullmatch(first) else rows, path)


def _read_corpus(path: Path, text: str | None = None) -> list[Transcript]:
    corpus = refuse_empty(gather([path], Need.TEXT) if text is None else read_listed(path, text))
    for problem in corpus.problems:
        _log.warning("not scored: %s", problem)
    return list(map(_transcript, corpus.utterances))


def _read_json(text: str, path: Path) -> list[Transcript]:
    """Our own output has a `name` and `words`, and paths that start from the current folder."""
    import json

    try:
        entries = [json.loads(line) for line in text.split("\n") if line.strip()]
        if all("words" in entry for entry in entries):
            found = [Transcript(e["text"], e.get("name", ""), e["path"]) for e in entries]
            if all(isinstance(field, str) for each in found for field in each[:3]):
                return found
    except (ValueError, TypeError, KeyError, RecursionError):
        pass  # The reader of manifests takes other shapes, and names the line at fault.
    return _read_corpus(path, text)


def _trn_line(line: str, path: Path, number: int) -> Transcript:
    text, bracket, label = line.rstrip().rpartition("(")
    if not bracket or not label.endswith(")") or not label[:-1].strip():
        raise PhonotrellisError(f"{path}:{number}: no (id) ends the line; add it")
    key = label[:-1].strip()
    if " " in key:  # Sphinx writes a score after the id.
        key = re.sub(r" -?\d+$", "", key)
    return _keyed(read_nist(key), text, has_notation=bool(_NOTATION.search(text)))


def _read_ctm(rows: list[tuple[int, str]], path: Path) -> list[Transcript]:
    words: dict[str, list[tuple[float, str]]] = {}
    for number, line in rows:
        if not (match := _CTM_LINE.fullmatch(line.strip())):
            raise PhonotrellisError(
                f"{path}:{number}: expected an id, a channel, a start, a duration and a word"
            )
        words.setdefault(match[1], []).append((float(match[2]), read_nist(match[3])))
    return [
        _keyed(read_nist(name), " ".join(word for _, word in sorted(timed, key=lambda w: w[0])))
        for name, timed in words.items()
    ]


def _read_keyed(rows: list[tuple[int, str]], path: Path) -> list[Transcript]:
    """Read `path<TAB>words`, or Kaldi's `id words`."""
    found = []
    # Where most lines start with a path, a path with spaces in it is not an id and some words.
    has_paths = any(_PATH_AND_WORDS.fullmatch(line) for _, line in rows[:20])
    tabbed = 2 * sum("\t" in line for _, line in rows) > len(rows)
    indented = all(line.startswith("\t") for _, line in rows)
    for number, line in rows:
        key, tab, text = (line.lstrip() if indented else line).partition("\t")
        if tab and (has_paths or tabbed) and (not key or (has_paths and "\t" in text.strip())):
            raise PhonotrellisError(
                f"{path}:{number}: expected a path, a tab and the words; "
                "for other columns, begin with headings such as path and text"
            )
        if has_paths and not tab and (match := _PATH_AND_WORDS.fullmatch(line)):
            key, text = match[1], match[2] or ""
        elif not (tab and (tabbed or has_paths)):
            key, text = [*line.split(None, 1), ""][:2]
        found.append(_keyed(read_path_cell(key.strip()), read_text_cell(text)))
    if all(each.name.isalpha() for each in found):
        _log.warning("%s: taking each line's first word as its id; if not, use --lines", path)
    if path.name == "text" and (path.parent / "utt2spk").is_file():
        speakers = read_table(path.parent / "utt2spk", [])
        return [each._replace(speaker=speakers.get(each.name, ("",))[0]) for each in found]
    return found
