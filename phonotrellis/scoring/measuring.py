"""From two sets of transcripts to a score."""

import logging
import os
import re
from collections.abc import Callable, Container, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.text.normalising import fold, normalise
from phonotrellis.lexicon.text.unspaced import is_unspaced, units
from phonotrellis.outputs.escapes import read_nist
from phonotrellis.scoring.choices import Slots, closest, parse_alternatives
from phonotrellis.scoring.comparison import Comparison
from phonotrellis.scoring.pairing import label, pair
from phonotrellis.scoring.scores import Counts, Score, ScoredUtterance, scored, totals
from phonotrellis.scoring.transcripts import Source, Transcript, read_transcripts

if TYPE_CHECKING:
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon

_log = logging.getLogger(__name__)

_Splitter = Callable[[str], list[str]]
_NOTHING = Transcript("")
# sclite's empty word and its `word;tag`, and Sphinx's `word(2)`, sentence ends and silence.
_NOT_WORDS_IN_TRN = re.compile(r"(?<!\S)@(?!\S)|(?<=[^\s\\]);\S+|(?<=\w)\(\d+\)|</?s>|<sil>")
_SPEAKER_IN_ID = re.compile(r"[^-_/]+(?=[-_])")


def score(
    reference: Source,
    hypotheses: Source,
    *,
    lexicon: "Lexicon | str | os.PathLike[str] | None" = None,
    phones: bool = False,
    exact: bool = False,
    lines: bool = False,
) -> Score:
    """Count the errors in `hypotheses`.

    Each side is the path of a corpus or transcript file, a list of strings or results, or a mapping
    from ids or paths to them. Case and punctuation are ignored unless `exact`. A `lexicon` adds the
    phone error rate. With `phones` the hypotheses are phones, and so are the references unless
    there is a `lexicon`. With `lines`, files hold one sentence a line and no ids.
    """
    said, heard = (read_transcripts(each, lines=lines) for each in (reference, hypotheses))
    return _score(said, heard, _loaded(lexicon), phones, exact)


def compare(
    reference: Source,
    first: Source,
    second: Source,
    *,
    lexicon: "Lexicon | str | os.PathLike[str] | None" = None,
    phones: bool = False,
    exact: bool = False,
    lines: bool = False,
) -> Comparison:
    """Score two systems as `score` does, and test their difference utterance by utterance."""
    said, *systems = (read_transcripts(each, lines=lines) for each in (reference, first, second))
    dictionary = _loaded(lexicon)
    return Comparison.of(*(_score(said, heard, dictionary, phones, exact) for heard in systems))


def _loaded(lexicon: "Lexicon | str | os.PathLike[str] | None") -> "Lexicon | None":
    if not isinstance(lexicon, str | os.PathLike):
        return lexicon
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon

    return Lexicon.read(lexicon)


def _score(
    references: Sequence[Transcript],
    hypotheses: Sequence[Transcript],
    lexicon: "Lexicon | None",
    phones: bool,
    exact: bool,
) -> Score:
    pairs, extra = pair(references, hypotheses)
    missing = [label(said) for said, heard in pairs if heard is None]
    _warn(missing, "references without a hypothesis, counted as deletions")
    _warn(extra, "hypotheses without a reference, not counted")
    if lexicon is not None and not phones and _are_phones(hypotheses, lexicon):
        _log.warning("the hypotheses are phones, so the references are turned into phones too")
        phones = True
    words: _Splitter = str.split if exact else partial(_words, known=lexicon or ())
    split_heard = str.split if phones else words
    split_said = str.split if phones and lexicon is None else words
    pronouncer = None if lexicon is None else _Pronouncer(lexicon)

    utterances = []
    for number, (said, paired) in enumerate(pairs, 1):
        name, heard = label(said) or str(number), paired or _NOTHING
        try:
            if said.has_notation or heard.has_notation:
                one, two = closest(_slots(said, split_said), _slots(heard, split_heard))
            else:
                one, two = split_said(said.text), split_heard(heard.text)
            if phones and pronouncer:
                one, two = closest(pronouncer.variants(one), [[two]])
        except PhonotrellisError as error:
            raise PhonotrellisError(f"{name}: {error}") from error
        utterances.append(scored(name, said.speaker or _speaker(said), one, two))

    counts = totals(utterances)
    in_phones = Counts(*counts) if phones else None
    if pronouncer:
        in_phones = in_phones or Counts(*totals(list(map(pronouncer.rescored, utterances))))
        _warn(pronouncer.unknown, "words missing from the dictionary, each counted as one phone")
    unit = "phone" if phones else "word"
    return Score(*counts, tuple(utterances), tuple(missing), tuple(extra), in_phones, unit)


def _words(text: str, known: Container[str]) -> list[str]:
    """Where a script has no spaces, the two sides must not differ just in how they were cut."""
    words = normalise(text, known)
    if not is_unspaced(text):
        return words
    # With a dictionary, the words stay whole so that they can be pronounced.
    return words if known else [unit for word in words for unit in units(word)]


def _slots(transcript: Transcript, split: _Splitter) -> Slots:
    if not transcript.has_notation:
        return [[split(transcript.text)]]

    def tokens(text: str) -> list[str]:
        return split(read_nist(_NOT_WORDS_IN_TRN.sub("", text).replace("\\;", ";")))

    if "{" in transcript.text or "}" in transcript.text:
        return parse_alternatives(transcript.text, tokens)
    return [[tokens(transcript.text)]]


def _speaker(transcript: Transcript) -> str:
    """Return the folder that holds the file or, as in sclite and Kaldi, the start of the id."""
    key = label(transcript).replace("\\", "/")
    if "/" in key:
        return key.rsplit("/", 2)[-2]
    match = _SPEAKER_IN_ID.match(key)
    return match[0] if match else ""


def _are_phones(hypotheses: Sequence[Transcript], lexicon: "Lexicon") -> bool:
    """Letters may be both phones and words, so some of the tokens must be no words."""
    tokens = {token for each in hypotheses for token in each.text.split()}
    return tokens <= set(lexicon.phones) and any(token.lower() not in lexicon for token in tokens)


class _Pronouncer:
    """Turns words into phones, and remembers those that the dictionary lacks."""

    def __init__(self, lexicon: "Lexicon") -> None:
        self._lexicon = lexicon
        self._ways = cache(self._look_up)
        self.unknown: list[str] = []

    def _look_up(self, word: str) -> list[list[str]]:
        ways = self._lexicon.get(word) or self._lexicon.get(fold(word))
        if not ways:
            self.unknown.append(word)
            return [[f"<{word}>"]]
        return [list(way.phones) for way in sorted(ways, key=lambda way: -way.probability)]

    def variants(self, words: list[str]) -> Slots:
        """Return every pronunciation of each word."""
        return list(map(self._ways, words))

    def rescored(self, utterance: ScoredUtterance) -> ScoredUtterance:
        """Score the likeliest pronunciations, so that a word that is right costs nothing."""
        said, heard = (
            [phone for word in words for phone in self._ways(word)[0]]
            for words in (utterance.reference, utterance.hypothesis)
        )
        return scored(utterance.name, utterance.speaker, said, heard)


def _warn(names: Sequence[str], what: str) -> None:
    if names:
        _log.warning("%s: %d (%s)", what, len(names), some(names, 5))
