"""The steps from two sets of transcripts to a score: read, choose the unit, pair, align, count."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

from phonotrellis.corpora.reading import TierNames
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.outputs.files import PathLike
from phonotrellis.scoring.choices import closest
from phonotrellis.scoring.comparison import Comparison
from phonotrellis.scoring.pairing import Pair, pair
from phonotrellis.scoring.reading import Side, Source
from phonotrellis.scoring.scores import Counts, Score, ScoredUtterance, scored, totals
from phonotrellis.scoring.tokens import Normaliser, Pronouncer, slots, timed_tokens
from phonotrellis.scoring.transcripts import Transcript
from phonotrellis.scoring.units import Units, choose_units

if TYPE_CHECKING:
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.scoring.boundaries import BoundaryScore

_log = logging.getLogger(__name__)

_NOTHING = Transcript("")
_SPEAKER_IN_ID = re.compile(r"[^-_/]+(?=[-_])")


class _Options(TypedDict, total=False):
    """The options of `score` that leave the type of its result alone."""

    lexicon: "Lexicon | PathLike | None"
    spelling: PathLike | Mapping[str, Sequence[str]] | None
    language: str | None
    phones: bool
    exact: bool
    lines: bool
    tier: TierNames


@overload
def score(
    reference: Source,
    hypotheses: Source,
    *,
    boundaries: Literal[False] = ...,
    **options: Unpack[_Options],
) -> Score: ...


@overload
def score(
    reference: Source, hypotheses: Source, *, boundaries: Literal[True], **options: Unpack[_Options]
) -> "BoundaryScore": ...


def score(
    reference: Source,
    hypotheses: Source,
    *,
    lexicon: "Lexicon | PathLike | None" = None,
    spelling: PathLike | Mapping[str, Sequence[str]] | None = None,
    language: str | None = None,
    phones: bool = False,
    exact: bool = False,
    lines: bool = False,
    tier: TierNames = None,
    boundaries: bool = False,
) -> "Score | BoundaryScore":
    """Count the errors in what a recogniser heard, or measure those of an alignment's times.

    Args:
        reference: What was said: the path of a corpus or of a file or folder of transcripts, a
            list of strings or results, or a mapping from ids or paths to them.
        hypotheses: What was heard, in any of the same forms.
        lexicon: A dictionary or its path. It adds the phone error rate.
        spelling: Spelling rules or their path, as in `train`. What they call a letter is kept,
            though it looks like punctuation.
        language: A code such as "en", to compare numerals as any words that are said for them.
        phones: Whether the hypotheses are phones. The references' phones then come from
            `lexicon`, from their own tiers or text, or from their letters.
        exact: Whether to compare the text as typed, with its case, punctuation and tags.
        lines: Whether the files hold one sentence a line, without ids.
        tier: The tiers of the reference that hold the speech, as for `read_corpus`.
        boundaries: Whether to compare times. Each side is then CTM, JSON, results, or tiers of
            words or phones.

    Returns:
        The error rates, and each utterance's alignment. With `boundaries`, the boundary errors.

    Raises:
        PhonotrellisError: A side cannot be read, or the two cannot be paired.
    """
    said, heard = (
        Side(reference, lines, tier, heard=False),
        Side(hypotheses, lines, tier, heard=True),
    )
    normaliser = Normaliser(lexicon, spelling, language, exact)
    if not boundaries:
        return _score(said, heard, normaliser, phones)
    from phonotrellis.scoring.boundaries import score_boundaries

    return score_boundaries(said, heard, normaliser, phones)


def compare(
    reference: Source,
    first: Source,
    second: Source,
    *,
    lexicon: "Lexicon | PathLike | None" = None,
    spelling: PathLike | Mapping[str, Sequence[str]] | None = None,
    language: str | None = None,
    phones: bool = False,
    exact: bool = False,
    lines: bool = False,
    tier: TierNames = None,
) -> Comparison:
    """Score two systems, and test their difference utterance by utterance.

    Args:
        reference: What was said, in any form that `score` takes.
        first: What one system heard.
        second: What the other heard.
        lexicon: As in `score`.
        spelling: As in `score`.
        language: As in `score`.
        phones: As in `score`.
        exact: As in `score`.
        lines: As in `score`.
        tier: As in `score`.

    Returns:
        Both scores, and the interval and p-value of their difference.

    Raises:
        PhonotrellisError: As in `score`, or if one system gives words and the other phones.
    """
    said = Side(reference, lines, tier, heard=False)
    systems = (Side(each, lines, tier, heard=True) for each in (first, second))
    normaliser = Normaliser(lexicon, spelling, language, exact)
    return Comparison.of(*(_score(said, heard, normaliser, phones) for heard in systems))


@uncollected()
def _score(said: Side, heard: Side, normaliser: Normaliser, phones: bool) -> Score:
    heard.refuse_copies_of(said)
    units = choose_units(said, heard, normaliser, phones)
    pairing = pair(units.references, units.hypotheses)
    pairing.warn("counted as deletions")
    pronouncer = Pronouncer(normaliser.lexicon) if normaliser.lexicon else None
    numerals = normaliser if normaliser.numerals and units.name == "word" else None
    utterances: list[ScoredUtterance] = []
    for number, each in enumerate(pairing.pairs, 1):
        try:
            utterances += _scored(
                each, number, units, pronouncer if units.pronounce else None, numerals
            )
        except PhonotrellisError as error:
            raise PhonotrellisError(f"{each.said[0].label or number}: {error}") from error

    counts = totals(utterances)
    in_phones = None if units.name == "word" else Counts(*counts)
    if pronouncer:
        # The likeliest pronunciations are compared, so that a word that is right costs nothing.
        sounds = pronouncer.likeliest
        pronounced = (scored("", "", sounds(u.reference), sounds(u.hypothesis)) for u in utterances)
        in_phones = in_phones or Counts(*totals(list(pronounced)))
        if unknown := pronouncer.unknown:
            what = "words missing from the dictionary, each counted as one phone"
            _log.warning("%s: %d (%s)", what, len(unknown), some(unknown, 5))
    names = tuple(pairing.missing), tuple(pairing.extra)
    return Score(*counts, tuple(utterances), *names, in_phones, units.name, normaliser.exact)


def _scored(
    paired: Pair,
    number: int,
    units: Units,
    pronouncer: Pronouncer | None,
    numerals: Normaliser | None,
) -> list[ScoredUtterance]:
    """Score each reference of a pair.

    A `pronouncer` turns its words into phones, and `numerals` reads its numerals in each way.
    """
    split, heard = units.split_said, _NOTHING
    if _is_one_to_one(paired):
        heard = paired.heard[0] if paired.heard else _NOTHING
        shares = [(paired.said[0], slots(heard, units.split_heard))]
    else:
        from phonotrellis.scoring.segmenting import resegment

        first = (lambda text: pronouncer.likeliest(split(text))) if pronouncer else split
        segments = resegment(
            paired,
            partial(timed_tokens, split=first),
            partial(timed_tokens, split=units.split_heard),
        )
        shares = [(each.reference, [[[token.text for token in each.heard]]]) for each in segments]
    found = []
    for said, choices in shares:
        if said.notation or len(choices) > 1:
            one, two = closest(slots(said, split), choices)
        else:
            one, two = split(said.text), choices[0][0]
        is_plain = not (said.notation or heard.notation)
        if numerals and is_plain and any(map(numerals.has_numerals, (said.text, heard.text))):
            with suppress(PhonotrellisError):  # Too long to choose: the commonest readings stay.
                one, _ = closest(numerals.choices(said.text), [[two]])
                two = closest(numerals.choices(heard.text), [[one]])[0] if heard.text else two
        if pronouncer:
            one, two = closest(pronouncer.variants(one), [[two]])
        name = said.label
        found.append(scored(name or str(number), said.speaker or _speaker(name), one, two))
    return found


def _is_one_to_one(paired: Pair) -> bool:
    """Whether there is no choice of where, or in what order, the hypothesis's words go."""
    said, heard = paired
    if len(said) > 1 or len(heard) > 1 or said[0].notation == "stm":
        return False
    if not heard or not heard[0].words:
        return True
    return all(a.start <= b.start and a.stream == b.stream for a, b in pairwise(heard[0].words))


def _speaker(label: str) -> str:
    """Return the folder that holds the file or, as in sclite and Kaldi, the start of the id."""
    key = label.replace("\\", "/")
    if "/" in key:
        return key.rsplit("/", 2)[-2]
    match = _SPEAKER_IN_ID.match(key)
    return match[0] if match else ""
