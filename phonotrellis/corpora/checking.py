"""What a corpus holds and what is wrong with it, found before any training."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from phonotrellis.corpora.reading import TierNames, gather
from phonotrellis.corpora.times import OVERRUN_SECONDS
from phonotrellis.corpora.utterance import Need, Utterance
from phonotrellis.errors import PhonotrellisError, some

if TYPE_CHECKING:
    from phonotrellis.audio.reading.sources import AudioInfo
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon

RARE_PHONE_COUNT = 10
# Fast speech is about 20 letters a second; at this rate the phones cannot have a frame a state.
_MAX_LETTERS_A_SECOND = 40
_MAX_SHOWN = 20
_TIME_STAMP = re.compile(r"[\[(<]\d+:\d\d[\d:.,]*[\])>]|\b\d\d:\d\d:\d\d\b[\d.,]*")
# UTF-8 that some program has read as Windows-1252, and the mark for a character that one has lost.
_GARBLED = re.compile("[ÂÃ][\xa1-\xaa\xac-\xba\xbc-\xbf]|â€|\ufffd")


@dataclass(frozen=True)
class CorpusReport:
    """The usable part of a corpus, and its problems. Printing it gives a summary.

    Attributes:
        utterances: How many utterances are usable.
        speakers: The seconds of audio of each speaker.
        rates: The number of files at each sample rate.
        words: The number of words in the usable transcripts.
        distinct_words: How many of those differ.
        missing_words: How often each word that the dictionary lacks occurs. None without one.
        rare_phones: How often each phone that occurs under 10 times does. None without one.
        problems: One line for each thing that cannot be used or would be misread.
    """

    utterances: int
    speakers: dict[str, float]
    rates: dict[int, int]
    words: int
    distinct_words: int
    missing_words: dict[str, int] | None
    rare_phones: dict[str, int] | None
    problems: tuple[str, ...]

    @property
    def hours(self) -> float:
        """The length of the transcribed audio."""
        return sum(self.speakers.values()) / 3600

    def __str__(self) -> str:
        minutes = [seconds / 60 for seconds in self.speakers.values()] or [0.0]
        spread = f"{min(minutes):.1f} to {max(minutes):.1f}"
        rates = ", ".join(f"{rate} Hz ({count} files)" for rate, count in self.rates.items())
        rows = {
            "utterances": self.utterances,
            "hours": f"{self.hours:.2f} ({sum(minutes):.1f} minutes)",
            "speakers": f"{len(self.speakers)} ({spread} minutes each)",
            "sample rates": rates or "none",
            "words": f"{self.words} ({self.distinct_words} distinct)",
            "missing words": _listed(self.missing_words),
            "rare phones": _listed(self.rare_phones),
            "problems": len(self.problems) or "none",
        }
        lines = [f"{label:<15}{value}" for label, value in rows.items()]
        return "\n".join(lines + [f"  {problem}" for problem in self.problems])


def _listed(counts: dict[str, int] | None) -> str:
    if not counts:
        return "not checked without a dictionary" if counts is None else "none"
    shown = some([f"{name} ({count})" for name, count in counts.items()], _MAX_SHOWN)
    return f"{len(counts)}: {shown}"


def check_corpus(
    *paths: str | os.PathLike[str],
    lexicon: "Lexicon | str | os.PathLike[str] | None" = None,
    tier: TierNames = None,
) -> CorpusReport:
    """Describe corpora from their transcripts and the headers of their audio.

    Args:
        *paths: Corpora in any layout that `read_corpus` takes.
        lexicon: A dictionary, or its file, in which to look up the words and count the phones.
        tier: The tiers that hold the speech, as for `read_corpus`.

    Returns:
        The report. A fault in a corpus is among its `problems`, and is never raised.

    Raises:
        PhonotrellisError: If the dictionary cannot be read.
    """
    from phonotrellis.audio.reading.sources import audio_info
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.lexicon.text.transcripts import TranscriptReader, spoken_words

    problems: list[str] = []
    if isinstance(lexicon, str | os.PathLike):
        lexicon = Lexicon.read(lexicon, complain=problems.append)
    corpus = gather(paths, Need.BOTH, tier)
    problems += corpus.problems
    headers: dict[Path, AudioInfo] = {}
    for path in dict.fromkeys(each.path for each in corpus.utterances):
        try:
            headers[path] = audio_info(path)
        except PhonotrellisError as error:
            problems.append(str(error))

    texts = (each.text or "" for each in corpus.utterances)
    reader = TranscriptReader(() if lexicon is None else lexicon, texts)
    usable, words = 0, Counter[str]()
    speakers: dict[str, float] = defaultdict(float)
    for each in corpus.utterances:
        if header := headers.get(each.path):
            tokens = reader.tokens(each.text or "")
            said = spoken_words(tokens)
            seconds = min(each.end or header.seconds, header.seconds) - each.start
            if fault := _fault(each, header, said if tokens else None, seconds):
                segment = f" from {each.start:g} s" if each.start or each.end else ""
                problems.append(f"{each.path}{segment}: {fault}")
                continue
            usable += 1
            lengths = [(speaker, len(text)) for speaker, text in each.turns]
            total = sum(length for _, length in lengths)
            for speaker, length in lengths:  # Turns have no times, so their text is the measure.
                speakers[speaker] += seconds * (length / total)
            words.update(said)

    missing = rare = None
    if lexicon is not None:
        missing = {word: count for word, count in words.most_common() if word not in lexicon}
        rare = _rare_phones(words.items(), lexicon)
    rates = dict(sorted(Counter(header.rate for header in headers.values()).items()))
    return CorpusReport(
        usable, dict(speakers), rates, words.total(), len(words), missing, rare, tuple(problems)
    )


def _fault(
    each: Utterance, header: "AudioInfo", words: list[str] | None, seconds: float
) -> str | None:
    if not header.seconds:
        return "no samples; record it again"
    if seconds <= 0 or (each.end or 0) > header.seconds + OVERRUN_SECONDS:
        return f"the audio ends at {header.seconds:.2f} s; correct the times"
    if (each.channel or 1) > header.channels:
        return f"no channel {each.channel}; the audio has {header.channels}"
    if words is None:
        return "the transcript has no words; type them in or remove it"
    if stamp := _TIME_STAMP.search(each.text or ""):
        return f"the time stamp {stamp[0]} would be read as speech; remove it from the transcript"
    if garbled := _GARBLED.search(each.text or ""):
        return f"{garbled[0]!r} in the transcript is a garbled letter; retype it, and save as UTF-8"
    if sum(map(len, words)) > _MAX_LETTERS_A_SECOND * seconds:
        count = f"{len(words)} words" if len(words) > 1 else repr(words[0])
        return f"{count} cannot fit in {seconds:.2f} s; check the transcript"
    return None


def _rare_phones(words: Iterable[tuple[str, int]], lexicon: "Lexicon") -> dict[str, int]:
    """Count each phone of the dictionary in the transcripts, in whichever variant has it most."""
    counts = Counter(dict.fromkeys(lexicon.speech_phones, 0))
    for word, count in words:
        most = Counter[str]()
        for way in lexicon.get(word, ()):
            most |= Counter(way.phones)
        counts.update({phone: times * count for phone, times in most.items()})
    ranked = sorted(counts.items(), key=lambda item: (item[1], item[0]))
    return {phone: count for phone, count in ranked if count < RARE_PHONE_COUNT}
