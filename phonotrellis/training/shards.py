"""What a worker does with one shard of the corpus. Each function depends only on its arguments."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import Cepstra, ChannelSums, cepstra
from phonotrellis.audio.reading.samples import Resampler
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.corpora import Utterance
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.fmllr import SpeakerSpace
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.scorer import make_scorer, path_scores
from phonotrellis.decoder.acoustic.statistics import (
    Moments,
    Occupancy,
    class_moments,
    family_scatter,
    gaussian_moments,
)
from phonotrellis.decoder.acoustic.trees import ContextMoments, context_keys, tie
from phonotrellis.decoder.acoustic.tying import BEGINS, ENDS, SILENCE, STEPS, Tying
from phonotrellis.decoder.search.composition import CLOSES, explore_all
from phonotrellis.decoder.search.forward_backward import forward_backward
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights, make_vocabulary
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.acoustic_model import Frames, Projection, mapped, speaker_change

_LEAST_SHARE = 0.03  # Of a frame.
_ENOUGH_FRAMES = 4000  # For a training speaker's transform, whose transcripts are right.


@dataclass(frozen=True)
class Script:
    """A shard's utterances, numbered from `first` in the corpus, and what they say.

    Utterances with the same `pool` are adapted to together. `starts` are states of `graph`.
    """

    first: int
    utterances: tuple[Utterance, ...]
    pool: NDArray[np.int32]
    graph: WordGraph
    starts: NDArray[np.int32]
    pronunciations: Pronunciations


@dataclass(frozen=True)
class Clips:
    """The cepstra of every utterance, then of every one again at each other speed, end to end."""

    utterances: int
    first_frame: NDArray[np.int64]
    frames: Frames
    speech: NDArray[np.bool_]
    problems: dict[int, str]

    def span(self, clip: int) -> slice:
        """Where a clip's frames lie."""
        return slice(self.first_frame[clip], self.first_frame[clip + 1])

    def __getitem__(self, clip: int) -> Cepstra:
        return Cepstra(self.frames[self.span(clip)], np.zeros(0), self.speech[self.span(clip)])


class Features(NamedTuple):
    """The features of the first clips of a shard."""

    frames: Frames
    first_frame: NDArray[np.int64]


class Graphs(NamedTuple):
    """The HMM of each utterance, which starts at the node of its own number."""

    nodes: NDArray[Any]
    arcs: NDArray[Any]
    pronunciation: NDArray[np.int32]  # Of each entry.


@dataclass(frozen=True)
class Alignment:
    """The shares of frames, and each frame's likeliest state (or -1) and place in the word.

    `spoken` is how often each of the script's pronunciations is expected to have been said.
    """

    occupancy: Occupancy
    states: NDArray[np.int32]
    places: NDArray[np.int8]
    tally: "Tally"
    spoken: NDArray[np.float64]


class Tally(NamedTuple):
    """What a pass adds up beside the moments."""

    log_likelihood: float
    stays: NDArray[np.float64]
    visits: NDArray[np.float64]


def read_clips(script: Script, front_end: FrontEnd, speeds: tuple[float, ...]) -> Clips:
    """Read the audio. An utterance that cannot be read has no frames, and a problem."""
    copies: list[list[Cepstra]] = [[] for _ in speeds]
    problems = {}
    for number, utterance in enumerate(script.utterances, script.first):
        try:
            span = {"start": utterance.start, "end": utterance.end, "channel": utterance.channel}
            samples = read_audio(utterance.path, front_end.rate, **span)  # type: ignore[arg-type]
        except PhonotrellisError as error:
            problems[number], samples = str(error), np.zeros(0, np.float32)
        for copy, speed in zip(copies, speeds, strict=True):
            resampler = Resampler(round(front_end.rate * speed), front_end.rate)
            copy.append(cepstra(front_end, np.append(resampler.feed(samples), resampler.finish())))
    clips = [clip for copy in copies for clip in copy]
    return Clips(
        len(script.utterances),
        np.cumsum([0, *(len(clip.frames) for clip in clips)]),
        np.concatenate([clip.frames for clip in clips]),
        np.concatenate([clip.speech for clip in clips]),
        problems,
    )


def survey(clips: Clips) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Each utterance's number of frames, and the problems."""
    return np.diff(clips.first_frame[: clips.utterances + 1]), clips.problems


def surveyed(
    surveys: Iterable[tuple[NDArray[np.int64], dict[int, str]]],
) -> tuple[NDArray[np.int64], dict[int, str]]:
    """The surveys of all the shards as one."""
    lengths, problems = zip(*surveys, strict=True)
    return np.concatenate(lengths), {n: why for each in problems for n, why in each.items()}


def channel_sums(clips: Clips) -> ChannelSums:
    """What the utterances say about how recordings differ."""
    speech = [clips[n].frames[clips[n].speech].astype(float) for n in range(clips.utterances)]
    return ChannelSums.of([frames for frames in speech if len(frames)], clips.frames.shape[1])


def loudness_moments(clips: Clips, features: Features) -> Moments:
    """The moments of the features of the quiet frames, and of the loud ones."""
    loud = clips.speech[: len(features.frames)].astype(np.int32)
    return class_moments(features.frames, Occupancy.of_path(loud, 2))


def project(clips: Clips, projection: Projection, copies: int) -> Features:
    """The features of the first `copies` of the utterances, each clip on its own."""
    count = clips.utterances * copies
    frames = np.concatenate([projection.features([clips[clip]])[0] for clip in range(count)])
    return Features(frames, clips.first_frame[: count + 1])


def compose(script: Script, tying: Tying) -> Graphs:
    """Each transcript's HMM, with every pronunciation and optional silence."""
    weights = Weights(pause=float(np.log(0.5)))
    vocabulary = make_vocabulary(script.graph, script.pronunciations, tying, weights)
    network = explore_all(vocabulary, script.starts)
    return Graphs(network.nodes.copy(), network.arcs.copy(), vocabulary.pronunciation)


def align(
    script: Script,
    graphs: Graphs,
    features: Features,
    mixtures: Mixtures,
    chosen: NDArray[np.bool_],
    scale: float,
    beam: float,
) -> Alignment:
    """The expectation step, for every copy of the `chosen` utterances of the corpus."""
    own = np.arange(len(script.utterances), dtype=np.int32)
    starts = np.resize(np.where(chosen[script.first + own], own, -1), len(features.first_frame) - 1)
    nodes, arcs, pronunciation = graphs
    found = forward_backward(
        nodes, arcs, starts, mixtures, *features, scale=scale, beam=beam, least=_LEAST_SHARE
    )
    states = np.append(graphs.nodes["state"], np.int32(-1))[found.likeliest]
    places = (graphs.nodes["flags"] & BEGINS + ENDS).astype(np.int8)[found.likeliest]
    total = found.log_likelihood[found.log_likelihood > -np.inf].sum() / scale
    counts = (
        np.bincount(graphs.nodes["state"] + 1, each, mixtures.states + 1)[1:].astype(float)
        for each in (found.stays, found.visits)
    )
    closing = nodes["flags"] & CLOSES > 0
    said, exits = pronunciation[nodes["entry"][closing]], (found.visits - found.stays)[closing]
    spoken = np.bincount(said + 1, exits, len(pronunciation))[1:].astype(float)
    return Alignment(found.occupancy, states, places, Tally(total, *counts), spoken)


def variant_counts(script: Script, alignment: Alignment) -> Counter[tuple[str, int]]:
    """How often each variant, by its number, was said of the words that have several."""
    word = script.pronunciations.word
    variant = np.arange(len(word)) - np.searchsorted(word, word)
    rows = np.flatnonzero(np.bincount(word)[word] > 1)
    keys = zip((script.graph.words[w] for w in word[rows]), variant[rows].tolist(), strict=True)
    return Counter(dict(zip(keys, alignment.spoken[rows].tolist(), strict=True)))


def with_paths(alignment: Alignment, other: Alignment) -> Alignment:
    """An alignment that also knows the likeliest states of another's utterances."""
    return replace(alignment, states=np.maximum(alignment.states, other.states))


def accumulate(
    features: Features, alignment: Alignment, mixtures: Mixtures, with_scatter: bool
) -> tuple[Moments, Tally, NDArray[np.float64]]:
    """Each Gaussian's moments, a copy of the tally and, if asked for, each family's scatter."""
    frames, occupancy = features.frames, alignment.occupancy
    scatter = family_scatter(frames, occupancy, mixtures.family) if with_scatter else np.zeros(0)
    total, stays, visits = alignment.tally
    return gaussian_moments(mixtures, frames, occupancy), Tally(total, +stays, +visits), scatter


def state_moments(features: Features, alignment: Alignment) -> Moments:
    """The moments of each state."""
    return class_moments(features.frames, alignment.occupancy)


def speech_scatter(features: Features, alignment: Alignment) -> NDArray[np.float64]:
    """The sum of outer products of the frames of speech, each with a 1 appended."""
    frames = features.frames[alignment.states >= STEPS]
    frames = np.column_stack([frames, np.ones(len(frames), np.float32)])
    return np.asarray(frames.T @ frames, np.float64)


def spliced_moments(
    clips: Clips, alignment: Alignment, projection: Projection, states: int
) -> tuple[Moments, NDArray[np.float64]]:
    """The moments of each state's spliced frames, and their whole scatter, without silence."""
    frames = np.concatenate([projection.spliced(clips[clip]) for clip in range(clips.utterances)])
    path = alignment.states[: len(frames)]
    # A little silence teaches the features to find it; all of it would drown the speech.
    kept = np.flatnonzero((path >= STEPS) | (path >= 0) & (np.arange(len(path)) % 4 == 0))
    frames = frames[kept]
    occupancy = Occupancy.of_path(path[kept], states)
    return class_moments(frames, occupancy), np.asarray(frames.T @ frames, np.float64)


def context_moments(features: Features, alignment: Alignment, tying: Tying) -> ContextMoments:
    """The moments of each phone's steps in each context."""
    frame, keys = _contexts(features, alignment, tying)
    seen, row = np.unique(keys, return_inverse=True)
    occupancy = Occupancy.sort(frame, row, np.ones(len(frame)), len(seen))
    return ContextMoments(seen, class_moments(features.frames, occupancy))


def retie(features: Features, alignment: Alignment, old: Tying, new: Tying) -> Alignment:
    """The likeliest paths, in the states of new trees."""
    frame, keys = _contexts(features, alignment, old)
    seen, row = np.unique(keys, return_inverse=True)
    states = np.full(len(alignment.states), -1, np.int32)
    states[frame] = tie(new, seen)[row]
    count = len(new.family)
    visits = np.bincount(states[frame], minlength=count).astype(float)
    stays = np.bincount(states[frame][np.diff(keys, append=-1) == 0], minlength=count)
    occupancy = Occupancy.of_path(states, count)
    tally = Tally(np.nan, stays.astype(float), visits)
    return replace(alignment, occupancy=occupancy, states=states, tally=tally)


def _contexts(
    features: Features, alignment: Alignment, tying: Tying
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The aligned frames, and the context key of each."""
    frame = np.flatnonzero(alignment.states >= 0)
    family = tying.family[alignment.states[frame]]
    phone, step = np.divmod(family, STEPS)
    clip = np.searchsorted(features.first_frame, frame, side="right")
    opens = np.diff(clip, prepend=-1) != 0
    begins = opens | (np.diff(phone, prepend=-1) != 0) | (np.diff(step, prepend=0) < 0)
    said, opens = phone[begins], opens[begins]
    left = np.where(opens, SILENCE, np.roll(said, 1))
    right = np.where(np.roll(opens, -1), SILENCE, np.roll(said, -1))
    number = np.cumsum(begins) - 1
    facts = np.column_stack([family, left[number], right[number], alignment.places[frame]])
    facts[phone == SILENCE, 1:] = 0
    return frame, context_keys(facts, len(tying.context))


def speaker_changes(
    script: Script, clips: Clips, alignment: Alignment, projection: Projection, space: SpeakerSpace
) -> Frames:
    """The flattened change of each pool at each speed, where there is enough speech to trust it."""
    changes = []
    for pool in _pools(script, clips, alignment, 0):
        states = [alignment.states[clips.span(clip)] for clip in pool]
        if sum(int((path >= STEPS).sum()) for path in states) >= 200:
            features = projection.features([clips[clip] for clip in pool])
            changes.append(speaker_change(space, features, states, _ENOUGH_FRAMES).ravel())
    return np.array(changes, np.float32).reshape(-1, space.directions.shape[1])


def adapt(
    script: Script,
    clips: Clips,
    alignment: Alignment,
    projection: Projection,
    space: SpeakerSpace,
    alone: int,
) -> Features:
    """Adapted features. Of every three clips, `alone` are adapted to alone, as most files are."""
    frames = np.empty((len(alignment.states), projection.matrix.shape[1]), np.float32)
    for pool in _pools(script, clips, alignment, alone):
        features = projection.features([clips[clip] for clip in pool])
        states = [alignment.states[clips.span(clip)] for clip in pool]
        change = speaker_change(space, features, states, _ENOUGH_FRAMES)
        for clip, adapted in zip(pool, mapped(space, change, features), strict=True):
            frames[clips.span(clip)] = adapted
    return Features(frames, clips.first_frame[: _clip_count(clips, alignment) + 1])


def _clip_count(clips: Clips, alignment: Alignment) -> int:
    originals = len(alignment.states) < len(clips.frames)
    return clips.utterances if originals else len(clips.first_frame) - 1


def _pools(script: Script, clips: Clips, alignment: Alignment, alone: int) -> Iterator[list[int]]:
    """Each pool whole, and then again, one by one, `alone` of every three of its clips."""
    for copy in range(_clip_count(clips, alignment) // clips.utterances):
        bounds = np.flatnonzero(np.diff(script.pool, prepend=-1, append=-1))
        for low, high in pairwise(bounds.tolist()):
            first = copy * clips.utterances
            yield list(range(first + low, first + high))
            if high - low > 1:
                yield from (
                    [first + n] for n in range(low, high) if (script.first + n + copy) % 3 < alone
                )


def sample(
    features: Features, alignment: Alignment, stride: int
) -> tuple[Frames, NDArray[np.int32]]:
    """Every so many frames, and their states."""
    return features.frames[::stride], alignment.states[::stride]


def misfits(features: Features, alignment: Alignment, mixtures: Mixtures) -> NDArray[np.float64]:
    """The nats a frame by which each clip's path loses to the background; NaN for no path."""
    scorer, background = make_scorer(mixtures), Background.of(mixtures)
    gaps = np.full(len(features.first_frame) - 1, np.nan)
    for clip, (low, high) in enumerate(pairwise(features.first_frame.tolist())):
        frames, path = features.frames[low:high], alignment.states[low:high]
        if high > low and path[0] >= 0:
            gap = background.scores(frames) - path_scores(scorer, frames, path)
            speech = (path >= STEPS) | (gap > 3)  # Or speech that the path takes for silence.
            gaps[clip] = gap[speech].mean()
    return gaps
