"""One result for each recording, from the results for its intervals and channels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.results import Result

_Recording = tuple[Path, str]  # A file, and the corpus's id for it.


def join_recordings(utterances: Sequence[Utterance], results: Iterable[Result]) -> Iterator[Result]:
    """Yield each recording's result as soon as all its parts have come.

    Args:
        utterances: A corpus's utterances.
        results: One for each, under its name. Failures and whole recordings pass through.
    """
    names = _joined_names(utterances)
    parts = {each.name: each for each in utterances if _is_part(each)}
    awaited = Counter(map(_recording, parts.values()))
    held: dict[_Recording, list[tuple[Utterance, Result]]] = defaultdict(list)
    for result in results:
        part = parts.get(result.name)
        if part is None or result.error:
            yield result
        if part is not None:
            recording = _recording(part)
            if not result.error:
                held[recording].append((part, result))
            awaited[recording] -= 1
            if not awaited[recording] and recording in held:
                yield _joined(held.pop(recording), part.path, names[recording])


def recording_names(utterances: Sequence[Utterance]) -> list[str]:
    """Return the names that the results of `join_recordings` will have."""
    whole = [each.name for each in utterances if not _is_part(each)]
    return [*whole, *_joined_names(utterances).values()]


def _is_part(utterance: Utterance) -> bool:
    return utterance.start > 0 or utterance.end is not None or utterance.channel is not None


def _recording(utterance: Utterance) -> _Recording:
    return utterance.path, utterance.recording or utterance.path.stem


def _joined_names(utterances: Sequence[Utterance]) -> dict[_Recording, str]:
    """Give each recording that comes in parts its id, numbered if another has it already."""
    uses = Counter(each.name for each in utterances if not _is_part(each))
    names = {}
    for path, wanted in dict.fromkeys(map(_recording, filter(_is_part, utterances))):
        name = wanted
        while name in uses:
            uses[wanted] += 1
            name = f"{wanted}-{uses[wanted]}"
        names[path, wanted], uses[name] = name, 1
    return names


def _joined(parts: list[tuple[Utterance, Result]], path: Path, name: str) -> Result:
    """The words run turn by turn, so that people who talk at once are not interleaved."""
    turns = [_attributed(*part) for part in sorted(parts, key=lambda part: part[0].start)]
    speakers, channels = {turn.speaker for turn in turns}, {turn.channel for turn in turns}
    return Result.join(
        turns,
        duration=audio_info(path).seconds,
        path=str(path),
        name=name,
        speaker=speakers.pop() if len(speakers) == 1 else "",
        channel=channels.pop() if len(channels) == 1 else None,
    )


def _attributed(utterance: Utterance, result: Result) -> Result:
    """Mark each word with its utterance's id, speaker and channel."""
    speaker, channel = result.speaker or utterance.speaker, result.channel or utterance.channel
    words = tuple(
        replace(
            word,
            speaker=word.speaker or speaker,
            channel=word.channel or channel,
            utterance=utterance.name,
        )
        for word in result.words
    )
    return replace(result, words=words, speaker=speaker, channel=channel)
