"""Choosing the reader for each side of a score, and reading JSON results and `id words` lists."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.corpora.manifests import is_table
from phonotrellis.corpora.phone_tables import is_phone_table
from phonotrellis.corpora.reading import TierNames, gather, read_listed, refuse_empty, tier_patterns
from phonotrellis.corpora.toolkits import read_table
from phonotrellis.corpora.utterance import Corpus, Need, is_audio
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.unspaced import is_unspaced
from phonotrellis.outputs.escapes import read_path_cell, read_text_cell
from phonotrellis.outputs.guard import lies_beside_recording
from phonotrellis.results import Phone, Result, Word
from phonotrellis.scoring.annotations import (
    read_alignments,
    read_if_annotations,
    refuse_copied_words,
)
from phonotrellis.scoring.nist import Rows, read_if_nist
from phonotrellis.scoring.phone_tables import read_phone_table
from phonotrellis.scoring.transcripts import Said, Transcript, as_transcript, keyed

_log = logging.getLogger(__name__)

Source = str | os.PathLike[str] | Corpus | Result | Iterable[Said] | Mapping[str, Said]

_SUFFIXES = "|".join(map(re.escape, AUDIO_SUFFIXES))
# Our own table, after an editor or a spreadsheet has put something else in place of the tab.
_PATH_AND_WORDS = re.compile(rf'(.*?(?:{_SUFFIXES})"?)(?:[\s,;|](.*))?', re.IGNORECASE)
_ID_HEADING = re.compile(r"(?:id|name|key|utt\w*)[\s,;]+(?:text|words|transcript\w*)", re.I)


class Side:
    """The references or, if `heard`, one system's hypotheses. Each view is read when needed."""

    def __init__(self, source: Source, lines: bool, tier: TierNames, *, heard: bool) -> None:
        self._source, self._lines, self._heard = source, lines, heard
        self._path = Path(source) if isinstance(source, str | os.PathLike) else None
        self._patterns = tier_patterns(tier)

    def refuse_copies_of(self, said: "Side") -> None:
        """Refuse hypotheses that are only the references' own tiers, copied."""
        if self._path and not self._lines:
            recordings = {each.path for each in said.transcripts if each.path}
            paths = filter(None, chain([said._path], map(Path, recordings)))
            refuse_copied_words(self._path, paths)

    @cached_property
    def transcripts(self) -> list[Transcript]:
        """The utterances, with their words as text."""
        source = self._source
        if isinstance(source, str | os.PathLike):
            if self._lines:
                return list(map(Transcript, read_text(source).removesuffix("\n").split("\n")))
            return _read_path(Path(source), self._patterns, self._heard)
        if isinstance(source, Corpus):
            return list(map(as_transcript, source.utterances))
        if isinstance(source, Mapping):
            return [_under_key(str(key), as_transcript(said)) for key, said in source.items()]
        return [
            as_transcript(said)
            for said in ([source] if isinstance(source, Result) else source)
            if not (isinstance(said, Result) and _is_bad_row(said))
        ]

    @cached_property
    def alignments(self) -> list[Transcript]:
        """The tiers of words and phones, if the source has any, and otherwise the utterances."""
        return (self._path and read_alignments(self._path, self._heard)) or self.transcripts

    @cached_property
    def phones(self) -> list[Transcript]:
        """The utterances with their phones as text. Empty unless the source has timed phones."""
        if not any(each.phones for each in self.alignments):
            return []
        return [each.with_words(each.phones) for each in self.alignments]


def _under_key(key: str, transcript: Transcript) -> Transcript:
    found = keyed(key, transcript.text)
    if not transcript.words:
        return found
    return found._replace(words=transcript.words, phones=transcript.phones)


def _is_bad_row(result: Result) -> bool:
    """An error without a path stands for a bad row of a list, not for a recording."""
    return bool(result.error) and not result.path


def _read_path(path: Path, patterns: Sequence[str], heard: bool) -> list[Transcript]:
    if not os.path.exists(path):
        hint = "; to score sentences, put them in lists" if " " in path.name else ""
        raise PhonotrellisError(f"{path}: no such file or folder{hint}")
    if (path / "text").is_file() and not (path / "wav.scp").exists():
        path /= "text"
    if path.name == "text" and all((path.parent / f).is_file() for f in ("segments", "wav.scp")):
        return _read_corpus(path.parent)  # The times are needed for whole recordings.
    if (annotated := read_if_annotations(path, patterns, heard)) is not None:
        return annotated
    is_list = path.suffix.lower() in (".fileids", ".lab") or path.name == "wav.scp"
    if path.is_dir() or is_audio(path.name) or is_list:
        return _read_corpus(path, patterns=() if heard else patterns)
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
    if is_phone_table(text):
        return read_phone_table(path, text)
    if is_table(text):
        return _read_corpus(path, text)
    if nist := read_if_nist(rows, path):
        return nist
    if not heard and lies_beside_recording(path) and not _PATH_AND_WORDS.fullmatch(first):
        return _read_corpus(path)
    return _read_keyed(rows[1:] if _ID_HEADING.fullmatch(first) else rows, path)


def _read_corpus(
    path: Path, text: str | None = None, patterns: Sequence[str] = ()
) -> list[Transcript]:
    found = gather([path], Need.TEXT, patterns) if text is None else read_listed(path, text)
    corpus = refuse_empty(found)
    for problem in corpus.problems:
        _log.warning("not scored: %s", problem)
    return list(map(as_transcript, corpus.utterances))


def _read_json(text: str, path: Path) -> list[Transcript]:
    """Our own output has `words`, and paths that start from the current folder."""
    import json

    decoder, gap = json.JSONDecoder(), re.compile(r"[^\s,\[\]]")
    found, position = [], 0
    try:
        while start := gap.search(text, position):  # JSON lines, indented objects or a list.
            entry, position = decoder.raw_decode(text, start.start())
            found += _from_json(entry)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return _read_corpus(path, text)  # It takes other shapes, and names the line at fault.
    return found


def _from_json(entry: dict[str, Any]) -> list[Transcript]:
    """Return a result's transcript or, if its words name their utterances, one for each."""

    def string(fields: dict[str, Any], name: str) -> str:
        return "" + (fields.get(name) or "")  # A TypeError for anything else.

    def word(fields: dict[str, Any]) -> Word:
        phones = fields.get("phones") or ()
        return Word(
            "" + fields["word"],
            float(fields["start"]),
            float(fields["end"]),
            phones=tuple(
                Phone("" + p["phone"], float(p["start"]), float(p["end"])) for p in phones
            ),
            speaker=string(fields, "speaker"),
            channel=fields.get("channel"),
            utterance=string(fields, "utterance"),
        )

    words, text = tuple(map(word, entry["words"])), "" + entry["text"]
    result = Result(
        words,
        path="" + entry["path"],
        name=string(entry, "name"),
        error=string(entry, "error"),
        speaker=string(entry, "speaker"),
        channel=entry.get("channel"),
        start=float(entry.get("start") or 0),
    )
    whole = as_transcript(result)._replace(recording=string(entry, "recording"))
    if _is_bad_row(result):
        return []
    if text.split() != whole.text.split():  # The text has been edited, and is what counts.
        return [whole._replace(text=text, words=(), phones=())]
    if not words or not all(each.utterance for each in words):
        return [whole]
    return [
        as_transcript(
            Result(tuple(run), path=result.path, name=name, channel=result.channel)
        )._replace(recording=result.name)
        for name, run in groupby(words, key=lambda each: each.utterance)
    ]


def _read_keyed(rows: Rows, path: Path) -> list[Transcript]:
    """Read `path<TAB>words`, or Kaldi's `id words`."""
    # Where most lines start with a path, a path with spaces in it is not an id and some words.
    has_paths = any(_PATH_AND_WORDS.fullmatch(line) for _, line in rows[:20])
    tabbed = 2 * sum("\t" in line for _, line in rows) > len(rows)
    if not (has_paths or tabbed) and all(is_unspaced(r) and " " not in r for _, r in rows):
        return [Transcript(line) for _, line in rows]  # Sentences without spaces, and so no ids.
    indented = all(line.startswith("\t") for _, line in rows)
    found = []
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
        found.append(keyed(read_path_cell(key.strip()), read_text_cell(text)))
    if not tabbed and all(each.name.isalpha() for each in found):
        _log.warning("%s: taking each line's first word as its id; if not, use --lines", path)
    if path.name == "text" and (path.parent / "utt2spk").is_file():
        speakers = read_table(path.parent / "utt2spk", [])
        return [each._replace(speaker=speakers.get(each.name, ("",))[0]) for each in found]
    return found
