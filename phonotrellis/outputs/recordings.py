"""One result for each recording, from the results for its intervals and channels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from phonotrellis.corpora import Utterance
from phonotrellis.corpora.utterance import Origin, unique_name
from phonotrellis.outputs.voices import words_by_cue
from phonotrellis.results import Result

_Recording = tuple[Path, str]  # A file, and the corpus's id for it.


@dataclass(frozen=True)
class Transcribed(Result):
    """A result that knows, by their ids, where its utterances lie in a file of tiers or cues."""

    origins: dict[str, Origin] = field(default_factory=dict, compare=False, repr=False)


def origins(result: Result) -> dict[str, Origin]:
    """Return the origins of a result's utterances, if it has any."""
    return result.origins if isinstance(result, Transcribed) else {}


def file_id(name: str, recording: Path, origin: Origin | None, suffix: str) -> str:
    """Return the id under which to write a file: a copy keeps its original's name."""
    if (
        origin
        and origin.file.suffix.lower() == suffix.lower()
        and origin.file.stem != recording.stem
    ):
        return name[: name.rfind("/") + 1] + origin.file.stem
    return name


def join_recordings(utterances: Sequence[Utterance], results: Iterable[Result]) -> Iterator[Result]:
    """Yield each recording's result as soon as all its parts have come.

    Args:
        utterances: A corpus's utterances.
        results: One for each, under its name. Failures and whole recordings pass through.
    """
    names = _joined_names(utterances)
    parts = {each.name: each for each in utterances if _is_part(each)}
    wholes = {each.name: each for each in utterances if each.origin and not _is_part(each)}
    awaited = Counter(map(_recording, parts.values()))
    held: dict[_Recording, list[tuple[Utterance, Result]]] = defaultdict(list)
    for result in results:
        part = parts.get(result.name)
        if result.name in wholes and not result.error:
            whole = wholes[result.name]
            yield _with_origins(_with_cue_speakers(result, whole), [whole])
        elif part is None or result.error:
            yield result
        if part is not None:
            recording = _recording(part)
            if not result.error:
                held[recording].append((part, result))
            awaited[recording] -= 1
            if not awaited[recording] and recording in held:
                yield _joined(held.pop(recording), part.path, names[recording])


def recording_names(utterances: Sequence[Utterance], suffix: str = "") -> list[str]:
    """Return the ids under which the results of `join_recordings` go into files with a suffix."""
    joined = _joined_names(utterances)
    named = {joined[_recording(each)]: each for each in utterances if _is_part(each)}
    pairs = [(each.name, each) for each in utterances if not _is_part(each)] + list(named.items())
    return [file_id(name, each.path, each.origin, suffix) for name, each in pairs]


def _with_origins(result: Result, utterances: Iterable[Utterance]) -> Result:
    found = {each.name: each.origin for each in utterances if each.origin}
    return replace(Transcribed(**vars(result)), origins=found) if found else result


def _with_cue_speakers(result: Result, utterance: Utterance) -> Result:
    """Give each word the speaker that its transcript's labels name, where they name several."""
    cues = utterance.origin.cues if utterance.origin else ()
    if len({cue.speaker for cue in cues}) < 2:
        return result
    pairs = zip(cues, words_by_cue(result.words, cues), strict=True)
    words = (replace(w, speaker=cue.speaker or result.speaker) for cue, run in pairs for w in run)
    return replace(result, words=tuple(words), speaker="")


def _is_part(utterance: Utterance) -> bool:
    return utterance.start > 0 or utterance.end is not None or utterance.channel is not None


def _recording(utterance: Utterance) -> _Recording:
    return utterance.path, utterance.recording or utterance.path.stem


def _joined_names(utterances: Sequence[Utterance]) -> dict[_Recording, str]:
    """Give each recording that comes in parts its id, numbered if another has it already."""
    taken = {each.name: 1 for each in utterances if not _is_part(each)}
    recordings = dict.fromkeys(map(_recording, filter(_is_part, utterances)))
    return {(path, wanted): unique_name(wanted, taken) for path, wanted in recordings}


def _joined(parts: list[tuple[Utterance, Result]], path: Path, name: str) -> Result:
    """The words run turn by turn, so that people who talk at once are not interleaved."""
    from phonotrellis.audio.reading.sources import audio_info  # It needs numpy; `score` does not.

    turns = [_attributed(*part) for part in sorted(parts, key=lambda part: part[0].start)]
    speakers, channels = {turn.speaker for turn in turns}, {turn.channel for turn in turns}
    whole = Result.join(
        turns,
        duration=audio_info(path).seconds,
        path=str(path),
        name=name,
        speaker=speakers.pop() if len(speakers) == 1 else "",
        channel=channels.pop() if len(channels) == 1 else None,
    )
    return _with_origins(whole, (utterance for utterance, _ in parts))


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
