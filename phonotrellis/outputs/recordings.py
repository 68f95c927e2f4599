"""One result for each recording, from the results for its intervals and channels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.results import Result


def join_recordings(utterances: Sequence[Utterance], results: Iterable[Result]) -> Iterator[Result]:
    """Yield each recording's result as soon as all its parts have come.

    Args:
        utterances: A corpus's utterances.
        results: Results under those utterances' names. Failures and whole recordings pass through.
    """
    names = _joined_names(utterances)
    parts = {each.name: each for each in utterances if _is_part(each)}
    awaited = Counter(each.path for each in parts.values())
    held: dict[Path, list[tuple[Utterance, Result]]] = defaultdict(list)
    for result in results:
        part = parts.get(result.name)
        if part is None or result.error:
            yield result
        else:
            held[part.path].append((part, result))
        if part is not None:
            awaited[part.path] -= 1
            if not awaited[part.path] and part.path in held:
                yield _joined(held.pop(part.path), part.path, names[part.path])
    for path, incomplete in held.items():
        yield _joined(incomplete, path, names[path])


def recording_names(utterances: Sequence[Utterance]) -> list[str]:
    """Return the names that the results of `join_recordings` will have."""
    whole = [each.name for each in utterances if not _is_part(each)]
    return [*whole, *_joined_names(utterances).values()]


def _is_part(utterance: Utterance) -> bool:
    return utterance.start > 0 or utterance.end is not None or utterance.channel is not None


def _joined_names(utterances: Sequence[Utterance]) -> dict[Path, str]:
    """Give each recording that comes in parts an id that no other has."""
    uses = Counter(each.name for each in utterances if not _is_part(each))
    names: dict[Path, str] = {}
    for each in utterances:
        if _is_part(each) and each.path not in names:
            name = wanted = _recording_id(each)
            while name in uses:
                uses[wanted] += 1
                name = f"{wanted}-{uses[wanted]}"
            names[each.path], uses[name] = name, 1
    return names


def _recording_id(utterance: Utterance) -> str:
    names = utterance.name, utterance.name.rpartition("-")[0]
    stem = utterance.path.stem
    return next((name for name in names if name.rpartition("/")[2] == stem), stem)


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
