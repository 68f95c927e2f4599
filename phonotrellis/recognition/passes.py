"""Multi-pass decoding: search, adapt to the speaker by what was found, and search again.

Adaptation is unsupervised: fMLLR of the features and then, across recordings, MAP of the means.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.acoustic.fmllr import apply
from phonotrellis.decoder.acoustic.map_adaptation import mean_shifts
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis

_SETTLED = 0.2  # A final pass that changes the phone of a smaller share of frames is the last.

Map = Callable[[Callable[[Any], Hypothesis], Iterable[Any]], Iterable[Hypothesis]]


def decode(decoder: Decoder, frames: Frames) -> Hypothesis:
    """Every pass, for a recording on its own."""
    return later_passes(decoder, [decoder.first_pass(frames)])[0]


def later_passes(decoder: Decoder, group: list[Hypothesis], spread: Map = map) -> list[Hypothesis]:
    """Every pass after the first, for one speaker's recordings. `spread` shares out each pass."""
    acoustic, config = decoder.acoustic, decoder.config
    if acoustic.fmllr_prior is None:
        return list(spread(decoder.final_pass, adapt_features(acoustic, group)))
    for pruning in config.adaptation_passes[1:]:
        group = list(spread(partial(decoder.rough_pass, pruning=pruning), _adapt(acoustic, group)))
    phone = acoustic.tying.monophone_state // acoustic.tying.states_per_phone
    for _ in range(config.most_final_passes):
        old = phone[np.concatenate([each.path for each in group])]
        group = list(spread(decoder.final_pass, _adapt(acoustic, group)))
        new = phone[np.concatenate([each.path for each in group])]
        if (old != new).sum() <= _SETTLED * np.count_nonzero(old | new):
            break
    return group


def adapt_features(acoustic: AcousticModel, group: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Normalise one speaker's recordings together, and apply the fMLLR that suits their paths."""
    prior = acoustic.fmllr_prior
    if prior is None and len(group) == 1:
        return list(group)
    features = acoustic.projection.features([each.frames for each in group])
    if prior:
        paths = [each.path for each in group]
        matrix = prior.matrix(prior.estimate_from_paths(features, paths, acoustic.tying))
        features = [apply(matrix, each) for each in features]
    return [replace(each, features=own) for each, own in zip(group, features, strict=True)]


def _adapt(acoustic: AcousticModel, group: list[Hypothesis]) -> list[Hypothesis]:
    """Adapt the features and, where recordings can learn from one another, the means."""
    group = adapt_features(acoustic, group)
    if len(group) == 1:
        return group
    features, paths = [each.features for each in group], [each.path for each in group]
    shifts = mean_shifts(acoustic.final_gmms, features, paths)
    return [replace(each, mean_shifts=own) for each, own in zip(group, shifts, strict=True)]
