"""Choosing the reader for each path, and keeping names and speakers of different corpora apart."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phonotrellis.corpora.annotations import TIER_SUFFIXES
from phonotrellis.corpora.folders import SingleFiles, read_folder, walk, without_audio
from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.manifests import is_manifest, is_spreadsheet, read_manifest
from phonotrellis.corpora.toolkits import read_kaldi, read_sphinx
from phonotrellis.corpora.transcripts import TRANSCRIPT_SUFFIXES
from phonotrellis.corpora.utterance import Corpus, Findings, Need, Utterance, is_audio, unique_name
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.text.files import read_text

_log = logging.getLogger(__name__)

TierNames = str | Sequence[str] | None


def read_corpus(*paths: str | os.PathLike[str], tier: TierNames = None) -> Corpus:
    """Read recordings and their transcripts.

    Args:
        *paths: Folders, manifests, Kaldi data directories, Sphinx lists or single files.
        tier: The tiers of TextGrids and ELAN files that hold the speech: a name, a pattern such as
            `tx@*`, or a list of them. By default they are guessed, where the answer is plain.

    Returns:
        The usable utterances, with whatever had to be left out listed in `problems`.

    Raises:
        PhonotrellisError: If nothing at all can be used.
    """
    return refuse_empty(gather(paths, Need.BOTH, tier))


def find_audio(*paths: str | os.PathLike[str], tier: TierNames = None, fill: str = "") -> Corpus:
    """List recordings as `read_corpus` does, in order and with repeats, but without their words.

    Args:
        *paths: As for `read_corpus`.
        tier: As for `read_corpus`. If given, a recording that has a TextGrid or ELAN file is listed
            as the stretches that those tiers leave untranscribed.
        fill: `textgrid` or `eaf`, to list such stretches in any case, from files of that format.
    """
    suffixes = [f".{fill}"] * bool(fill) + [*TIER_SUFFIXES] * bool(tier)  # The best first.
    return refuse_empty(gather(paths, Need.AUDIO, tier, tuple(dict.fromkeys(suffixes))))


def tier_patterns(tier: TierNames) -> tuple[str, ...]:
    """Return the names or patterns in a `tier` argument."""
    return (tier,) if isinstance(tier, str) else tuple(tier or ())


def read_listed(path: Path, text: str) -> Corpus:
    """Read the transcripts in a manifest's text, whatever its suffix and with or without audio."""
    found = Findings(Need.TEXT)
    read_manifest(path, text, found)
    problems = found.problems if found.problems or found.utterances else [f"{path}: no rows"]
    return Corpus(tuple(_with_unique_names(found.utterances)), tuple(problems), (path,))


def refuse_empty(corpus: Corpus) -> Corpus:
    """Return a corpus if it has an utterance, and otherwise raise its first problem."""
    if corpus.utterances or corpus.finished:
        return corpus
    first, *others = corpus.problems or ["no corpus was named"]
    raise PhonotrellisError(first + (f" (and {len(others)} more)" if others else ""))


def gather(
    paths: Sequence[str | os.PathLike[str]],
    need: Need,
    tier: TierNames = None,
    fill: tuple[str, ...] = (),
) -> Corpus:
    """Read every path. A failure costs only the path that it is in."""
    found = Findings(need, tier_patterns(tier), fill)
    origins: list[Path] = []  # For each utterance, the corpus that it came from.
    singles = SingleFiles(found)
    named = list(map(Path, paths))
    everything = set(named)
    for path in named:
        recording = singles.recording_of(path)
        if recording and recording in everything and recording.parent == path.parent:
            found.sources.append(path)
            continue  # As in `folder/*`, where the recording brings its transcript.
        before = len(found.utterances), len(found.problems), len(found.finished)
        origin = path
        try:
            origin = _read(path, found, singles)
        except PhonotrellisError as error:
            found.problems.append(str(error))
        except OSError as error:
            found.problems.append(f"{error.filename or path}: cannot read: {error.strerror}")
        if before == (len(found.utterances), len(found.problems), len(found.finished)):
            found.problems.append(f"{path}: no recordings in it")
        origins += [origin] * (len(found.utterances) - before[0])
    if found.matched or not found.problems:  # Otherwise each file has said so, with its tiers.
        unknown = (each for each in found.tiers if each not in found.matched)
        found.problems += [f"no file has a tier {each!r}; correct --tier" for each in unknown]
    if found.finished:
        finished = some([str(each.path) for each in found.finished], 3)
        _log.warning("nothing to fill, as the tiers leave nothing to transcribe: %s", finished)
    if found.unused_tiers:
        _log.info("tiers not taken as speech: %s", ", ".join(sorted(found.unused_tiers)))
    if found.unused_files:
        unused = some([str(path) for path in found.unused_files], 3)
        _log.info("not used, as another file of the same recording is: %s", unused)
    utterances = _with_unique_names(_with_speakers_apart(found.utterances, origins))
    problems = (" ".join(line.splitlines()) for line in found.problems)
    sources = tuple(dict.fromkeys(found.sources))
    return Corpus(tuple(utterances), tuple(problems), sources, tuple(found.finished))


def _read(path: Path, found: Findings, singles: SingleFiles) -> Path:
    """Read one path, and return the corpus that it stands for."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise PhonotrellisError(f"{path}: no such file or folder")
    if not path.is_dir() and not is_audio(path.name):
        found.sources.append(path)
    if path.is_dir():
        _read_directory(path, found)
    elif path.name == "wav.scp":
        read_kaldi(path.parent, found)
    elif suffix in (".fileids", ".transcription"):
        read_sphinx(path, found)
    elif is_manifest(path.name) or is_spreadsheet(path.name):
        read_manifest(path, read_text(path), found)
    elif suffix not in TRANSCRIPT_SUFFIXES:
        singles.add(path)
        return path.parent
    elif (recording := singles.recording_of(path)) and (
        found.need is not Need.AUDIO or suffix in found.fill
    ):
        singles.add(recording, path)
        return path.parent
    elif suffix == ".txt" and not recording:
        read_manifest(path, read_text(path), found)  # Spreadsheets save their tables as .txt too.
    elif found.need is Need.TEXT:
        singles.add(path.with_suffix(".wav"), path)
        return path.parent
    elif found.need is Need.AUDIO and suffix not in found.fill:
        fill = f", or fill it in with --format {suffix[1:]}" * (suffix in TIER_SUFFIXES)
        raise PhonotrellisError(f"{path}: a transcript, not audio; name its recording{fill}")
    else:
        raise PhonotrellisError(without_audio(str(path)))
    return path


def _read_directory(folder: Path, found: Findings) -> None:
    """Read a Kaldi directory, or audio with transcripts, or else the one list in the folder."""
    if (folder / "wav.scp").is_file():
        read_kaldi(folder, found)
        return
    recordings, problems = len(found.utterances) + len(found.finished), len(found.problems)
    read_folder(folder, found)
    if len(found.utterances) + len(found.finished) > recordings:
        return
    tree = walk(folder, [])
    files = [path / file for path, below, names in tree if below.count("/") <= 2 for file in names]
    lists = [
        path
        for path in files
        if is_manifest(path.name) or path.suffix == ".fileids" or path.name == "wav.scp"
    ] or [path for path in files if is_spreadsheet(path.name)]
    if len(lists) == 1 and lists[0].suffix != ".json":
        del found.problems[problems:]
        _read(lists[0], found, SingleFiles(found))
    elif lists:  # Taking them all would mix the test set into the training set.
        shown = some(list(map(str, lists)), 6)
        advice = f"{folder}: no audio with transcripts; name one list: {shown}"
        found.problems.insert(problems, advice)


def _with_speakers_apart(utterances: list[Utterance], origins: list[Path]) -> list[Utterance]:
    """Put the corpus in front of a speaker's name where another corpus uses the name too."""
    real = {origin: os.path.realpath(origin) for origin in dict.fromkeys(origins)}
    if len(real) < 2:
        return utterances
    spelling = {whole: origin.as_posix() for origin, whole in real.items()}
    corpora = defaultdict(set)
    for each, origin in zip(utterances, origins, strict=True):
        corpora[each.speaker].add(real[origin])
    return [
        replace(each, speaker=f"{spelling[real[origin]]}:{each.speaker}")
        if len(corpora[each.speaker]) > 1
        else each
        for each, origin in zip(utterances, origins, strict=True)
    ]


def _with_unique_names(utterances: list[Utterance]) -> list[Utterance]:
    """Lengthen the names that clash: by their folders, their suffix, and at last a number."""
    names = [each.name for each in utterances]
    sharing = grouped(range(len(names)), lambda place: names[place])
    if len(sharing) == len(utterances):
        return utterances
    for name, places in sharing.items():
        if len(places) == 1:
            continue
        paths = [Path(os.path.abspath(utterances[place].path)) for place in places]
        common = Path(os.path.commonpath([path.parent for path in paths]))
        stems = Counter(path.with_suffix("") for path in set(paths) if path.name)
        for place, path in zip(places, paths, strict=True):
            folders = path.parent.relative_to(common).parts
            within = name.count("/")  # These folders are in the name already.
            names[place] = "/".join([*folders[: max(len(folders) - within, 0)], name])
            if path.name and stems[path.with_suffix("")] > 1:
                names[place] += path.suffix
    taken, seen = dict.fromkeys(names, 1), set()
    for place, name in enumerate(names):
        if name in seen:
            names[place] = unique_name(name, taken)
        seen.add(name)
    return [replace(each, name=name) for each, name in zip(utterances, names, strict=True)]
