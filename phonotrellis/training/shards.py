"""What a worker does with one shard of the corpus. Each function depends only on its arguments."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.audio.features.normalisation import ChannelSums
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.corpora import Utterance
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.fmllr import FmllrPrior, apply
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import make_scorer, path_scores
from phonotrellis.decoder.acoustic.statistics import (
    Moments,
    Occupancy,
    class_moments,
    gaussian_moments,
    semi_tied_scatter,
)
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.trees import ContextMoments, context_keys, tie
from phonotrellis.decoder.acoustic.tying import BEGINS, ENDS, SILENCE, Tying
from phonotrellis.decoder.search.composition import CLOSES, PHONE_SHIFT, explore_all
from phonotrellis.decoder.search.forward_backward import forward_backward
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights, make_lexical_tree
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.acoustic_model import Features, Projection
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.clips import Clips

_LEAST_SHARE = 0.03  # Of a frame.
_LEAST_SECONDS = 2.0  # Of speech, for a transform to teach the prior.
_ENOUGH_FRAMES = 4000  # For a training speaker's transform, whose transcripts are right.


@dataclass(frozen=True)
class Script:
    """A shard's utterances, numbered from `first` in the corpus, and what they say.

    Utterances with the same `group` are adapted to together. `starts` are states of `graph`.
    """

    first: int
    utterances: tuple[Utterance, ...]
    group: NDArray[np.int32]
    graph: WordGraph
    starts: NDArray[np.int32]
    pronunciations: Pronunciations


class ShardFeatures(NamedTuple):
    """The features of the first clips of a shard. `guide` is as in `Clips`."""

    frames: Features
    first_frame: NDArray[np.int64]
    guide: NDArray[np.int32]

    @classmethod
    def of(cls, frames: Features, clips: Clips, count: int) -> "ShardFeatures":
        """The features of the first `count` of some clips."""
        return cls(frames, clips.first_frame[: count + 1], clips.guide[: len(frames)])


class Graphs(NamedTuple):
    """The HMM of each utterance, which starts at the node of its own number."""

    nodes: NDArray[Any]
    arcs: NDArray[Any]
    pronunciation: NDArray[np.int32]  # Of each entry.
    tying: Tying


@dataclass(frozen=True)
class Alignment:
    """The states' posteriors, and each frame's likeliest state (or -1) and its node's flags.

    `spoken` is how often each of the script's pronunciations is expected to have been said, and
    `speech` marks the frames whose likeliest state is not silence.
    """

    occupancy: Occupancy
    states: NDArray[np.int32]
    flags: NDArray[np.int32]
    tally: "Tally"
    spoken: NDArray[np.float64]
    speech: NDArray[np.bool_]


class Tally(NamedTuple):
    """The log-likelihood, and each state's expected self-loops and frames."""

    log_likelihood: float
    stays: NDArray[np.float64]
    visits: NDArray[np.float64]


def read_clips(script: Script, front_end: FrontEnd, copies: Sequence[Copy]) -> Clips:
    """Read the audio. An utterance that cannot be read has no frames, and a problem."""
    audio, problems = [], {}
    for number, utterance in enumerate(script.utterances, script.first):
        try:
            span: Any = {"start": utterance.start, "end": utterance.end}
            audio.append(
                read_audio(utterance.path, front_end.rate, channel=utterance.channel, **span)
            )
        except PhonotrellisError as error:
            audio.append(np.zeros(0, np.float32))
            problems[number] = str(error)
    clips = [
        front_end.frames(*copy.of(number, audio, script.first, front_end.rate))
        for copy in copies
        for number in range(len(audio))
    ]
    return Clips.of(clips, copies, problems)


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
    own = map(clips.cepstra, range(clips.utterances))
    speech = [each.values[each.speech].astype(float) for each in own]
    return ChannelSums.of(
        [frames for frames in speech if len(frames)], clips.frames.values.shape[1]
    )


def loudness_moments(clips: Clips, features: ShardFeatures) -> Moments:
    """The moments of the features of the quiet frames, and of the loud ones."""
    loud = clips.frames.speech[: len(features.frames)].astype(np.int32)
    return class_moments(features.frames, Occupancy.of_path(loud, 2))


def project(clips: Clips, projection: Projection, copies: int) -> ShardFeatures:
    """The features of the first `copies` of the utterances, each clip on its own."""
    count = clips.utterances * copies
    read = clips.__getitem__ if projection.from_encoder else clips.cepstra
    frames = np.concatenate([projection.features([read(clip)])[0] for clip in range(count)])
    return ShardFeatures.of(frames, clips, count)


def compose(script: Script, tying: Tying) -> Graphs:
    """Each transcript's HMM, with every pronunciation and optional silence."""
    weights = Weights(pause=float(np.log(0.5)))
    tree = make_lexical_tree(script.graph, script.pronunciations, tying, weights)
    network = explore_all(tree, script.starts)
    return Graphs(network.nodes.copy(), network.arcs.copy(), tree.pronunciation, tying)


def align(
    script: Script,
    graphs: Graphs,
    features: ShardFeatures,
    gmms: Gmms,
    transitions: TransitionModel,
    chosen: NDArray[np.bool_],
    scale: float,
    beam: float,
) -> Alignment:
    """The expectation step, for every copy of the `chosen` utterances of the corpus."""
    own = np.arange(len(script.utterances), dtype=np.int32)
    starts = np.resize(np.where(chosen[script.first + own], own, -1), len(features.first_frame) - 1)
    nodes, arcs, pronunciation, tying = graphs
    found = forward_backward(
        nodes,
        arcs,
        starts,
        make_scorer(gmms),
        transitions,
        features.frames.take(features.guide, axis=0),
        features.first_frame,
        scale=scale,
        beam=beam,
        least=_LEAST_SHARE,
    )
    states = np.append(graphs.nodes["state"], np.int32(-1))[found.likeliest]
    flags = graphs.nodes["flags"][found.likeliest]
    total = found.log_likelihood[found.log_likelihood > -np.inf].sum() / scale
    counts = (
        np.bincount(graphs.nodes["state"] + 1, each, gmms.states + 1)[1:].astype(float)
        for each in (found.stays, found.visits)
    )
    closing = nodes["flags"] & CLOSES > 0
    said, exits = pronunciation[nodes["entry"][closing]], (found.visits - found.stays)[closing]
    spoken = np.bincount(said + 1, exits, len(pronunciation))[1:].astype(float)
    return Alignment(
        found.occupancy, states, flags, Tally(total, *counts), spoken, tying.is_speech(states)
    )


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
    features: ShardFeatures, alignment: Alignment, gmms: Gmms, with_scatter: bool
) -> tuple[Moments, Tally, NDArray[np.float64]]:
    """Each Gaussian's moments, a copy of the tally and, if asked for, the semi-tied scatter."""
    frames, occupancy = features.frames, alignment.occupancy
    scatter = (
        semi_tied_scatter(frames, occupancy, gmms.monophone_state) if with_scatter else np.zeros(0)
    )
    total, stays, visits = alignment.tally
    return gaussian_moments(gmms, frames, occupancy), Tally(total, +stays, +visits), scatter


def state_moments(features: ShardFeatures, alignment: Alignment) -> Moments:
    """The moments of each state."""
    return class_moments(features.frames, alignment.occupancy)


def speech_scatter(features: ShardFeatures, alignment: Alignment) -> NDArray[np.float64]:
    """The sum of outer products of the frames of speech, each with a 1 appended."""
    frames = features.frames[alignment.speech]
    frames = np.column_stack([frames, np.ones(len(frames), np.float32)])
    return np.asarray(frames.T @ frames, np.float64)


def lda_statistics(
    clips: Clips, alignment: Alignment, projection: Projection, states: int
) -> tuple[Moments, NDArray[np.float64]]:
    """The moments of each state's inputs to the projection, and their whole scatter."""
    # A little silence teaches the features to find it; all of it would drown the speech.
    path = alignment.states
    kept = alignment.speech | (path >= 0) & (np.arange(len(path)) % 4 == 0)
    inputs = (projection.inputs([clips[clip]]) for clip in range(_clip_count(clips, alignment)))
    frames = np.concatenate([next(own)[kept[clips.span(n)]] for n, own in enumerate(inputs)])
    occupancy = Occupancy.of_path(path[kept], states)
    return class_moments(frames, occupancy), np.asarray(frames.T @ frames, np.float64)


def context_moments(features: ShardFeatures, alignment: Alignment, tying: Tying) -> ContextMoments:
    """The moments of each phone's steps in each context."""
    frame, keys = _contexts(features, alignment, tying)
    seen, row = np.unique(keys, return_inverse=True)
    occupancy = Occupancy.sort(frame, row, np.ones(len(frame)), len(seen))
    return ContextMoments(seen, class_moments(features.frames, occupancy))


def retie(features: ShardFeatures, alignment: Alignment, old: Tying, new: Tying) -> Alignment:
    """The likeliest paths, in the states of new trees."""
    frame, keys = _contexts(features, alignment, old)
    seen, row = np.unique(keys, return_inverse=True)
    states = np.full(len(alignment.states), -1, np.int32)
    states[frame] = tie(new, seen)[row]
    count = len(new.monophone_state)
    visits = np.bincount(states[frame], minlength=count).astype(float)
    stays = np.bincount(states[frame][np.diff(keys, append=-1) == 0], minlength=count)
    occupancy = Occupancy.of_path(states, count)
    tally = Tally(np.nan, stays.astype(float), visits)
    return replace(alignment, occupancy=occupancy, states=states, tally=tally)


def _contexts(
    features: ShardFeatures, alignment: Alignment, tying: Tying
) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The aligned frames, and the context key of each."""
    frame = np.flatnonzero(alignment.states >= 0)
    monophone_state = tying.monophone_state[alignment.states[frame]]
    flags = alignment.flags[frame]
    phone, step = flags >> PHONE_SHIFT, monophone_state % tying.states_per_phone
    clip = np.searchsorted(features.first_frame, frame, side="right")
    opens = np.diff(clip, prepend=-1) != 0
    begins = opens | (np.diff(phone, prepend=-1) != 0) | (np.diff(step, prepend=0) < 0)
    said, opens = phone[begins], opens[begins]
    left = np.where(opens, SILENCE, np.roll(said, 1))
    right = np.where(np.roll(opens, -1), SILENCE, np.roll(said, -1))
    number = np.cumsum(begins) - 1
    around = left[number], right[number], flags & BEGINS + ENDS, tying.tone[phone]
    facts = np.column_stack([monophone_state, *around])
    facts[phone == SILENCE, 1:] = 0
    return frame, context_keys(facts, tying)


def speaker_transforms(
    script: Script,
    clips: Clips,
    alignment: Alignment,
    projection: Projection,
    tying: Tying,
    prior: FmllrPrior,
) -> Features:
    """The flattened fMLLR delta of each group at each speed, if it has enough speech to trust."""
    deltas = []
    for group in _groups(script, clips, alignment, 0):
        paths = [alignment.states[clips.span(clip)] for clip in group]
        if tying.is_speech(np.concatenate(paths)).sum() * clips.frames.step >= _LEAST_SECONDS:
            features = projection.features([clips[clip] for clip in group])
            deltas.append(prior.estimate_from_paths(features, paths, tying, _ENOUGH_FRAMES).ravel())
    return np.array(deltas, np.float32).reshape(-1, prior.directions.shape[1])


def adapt(
    script: Script,
    clips: Clips,
    alignment: Alignment,
    projection: Projection,
    tying: Tying,
    prior: FmllrPrior,
    alone: int,
) -> ShardFeatures:
    """Features after fMLLR. Of every three clips, `alone` are adapted alone, as most files are."""
    frames = np.empty((len(alignment.states), projection.matrix.shape[1]), np.float32)
    for group in _groups(script, clips, alignment, alone):
        features = projection.features([clips[clip] for clip in group])
        paths = [alignment.states[clips.span(clip)] for clip in group]
        matrix = prior.matrix(prior.estimate_from_paths(features, paths, tying, _ENOUGH_FRAMES))
        for clip, own in zip(group, features, strict=True):
            frames[clips.span(clip)] = apply(matrix, own)
    return ShardFeatures.of(frames, clips, _clip_count(clips, alignment))


def _clip_count(clips: Clips, alignment: Alignment) -> int:
    originals = len(alignment.states) < len(clips.frames)
    return clips.utterances if originals else len(clips.first_frame) - 1


def _groups(script: Script, clips: Clips, alignment: Alignment, alone: int) -> Iterator[list[int]]:
    """Each group whole, and then again, one by one, `alone` of every three of its clips."""
    for copy in range(_clip_count(clips, alignment) // clips.utterances):
        bounds = np.flatnonzero(np.diff(script.group, prepend=-1, append=-1))
        for low, high in pairwise(bounds.tolist()):
            first = copy * clips.utterances
            yield list(range(first + low, first + high))
            if high - low > 1:
                yield from (
                    [first + n] for n in range(low, high) if (script.first + n + copy) % 3 < alone
                )


def sample(
    features: ShardFeatures, alignment: Alignment, stride: int
) -> tuple[Features, NDArray[np.int32]]:
    """Every so many frames, and their states."""
    return features.frames[::stride], alignment.states[::stride]


def misfits(features: ShardFeatures, alignment: Alignment, gmms: Gmms) -> NDArray[np.float64]:
    """The nats a frame by which each clip's path loses to the background; NaN for no path."""
    scorer, background = make_scorer(gmms), Background.of(gmms)
    gaps = np.full(len(features.first_frame) - 1, np.nan)
    for clip, (low, high) in enumerate(pairwise(features.first_frame.tolist())):
        frames, path = features.frames[low:high], alignment.states[low:high]
        if high > low and path[0] >= 0:
            gap = background.scores(frames) - path_scores(scorer, frames, path)
            speech = alignment.speech[low:high] | (gap > 3)  # Or speech taken for silence.
            gaps[clip] = gap[speech].mean()
    return gaps
