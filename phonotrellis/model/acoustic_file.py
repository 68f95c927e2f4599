"""An acoustic model as a header and arrays, each of which is checked as it loads."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.encoder import EncoderFrontEnd
from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.features.normalisation import CONTEXT
from phonotrellis.audio.features.whisper import WhisperEncoder
from phonotrellis.decoder.acoustic.fmllr import FmllrPrior
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import CONTEXTS, SILENCE, TONE, Tying
from phonotrellis.errors import checked_array, checked_number, require
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.model.acoustic_model import AcousticModel, Projection
from phonotrellis.model.archive import part, under

MOST_PHONES = 20_000
ENCODER = "front_end/encoder"  # What the names of an encoder's arrays start with.
_MOST_STATES_PER_PHONE = 5
_PARTS = "projection", "tying", "transitions", "gmms", "fmllr_prior", "adapted_gmms"


def pack(model: AcousticModel) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header's entries, and the arrays."""
    settings, arrays = model.front_end.pack()
    arrays = under("front_end", arrays)
    for name in _PARTS:
        if each := getattr(model, name):
            arrays |= under(name, {field.name: getattr(each, field.name) for field in fields(each)})
    return {"front_end": settings, "lowest_rate": model.lowest_rate, "phones": model.phones}, arrays


def unpack(
    header: dict[str, Any], arrays: Arrays, encoder: WhisperEncoder | None = None
) -> AcousticModel:
    """Check and load what `pack` returned. An `encoder` stands in for one that was left out."""
    settings: Any = header.get("front_end")
    phones: Any = header.get("phones")
    require(isinstance(settings, dict) and isinstance(phones, list), "header")
    require(2 <= len(phones) <= MOST_PHONES and all(type(p) is str for p in phones), "phone list")
    front_end = _front_end(settings, part(arrays, "front_end"), encoder)
    projection = _projection(part(arrays, "projection"), front_end)
    tying, size = _tying(part(arrays, "tying"), len(phones)), projection.matrix.shape[1]
    states, prior = len(tying.monophone_state), part(arrays, "fmllr_prior")
    self_loop = checked_array(arrays, "transitions/self_loop", "f4", [states], low=0.01, high=0.99)
    return AcousticModel(
        front_end,
        checked_number(header, "lowest_rate", 4000, front_end.rate),
        tuple(phones),
        projection,
        tying,
        TransitionModel(self_loop),
        _gmms(part(arrays, "gmms"), tying, size),
        _fmllr_prior(prior, states, size) if prior else None,
        _gmms(part(arrays, "adapted_gmms"), tying, size) if prior else None,
    )


def _front_end(
    settings: dict[str, Any], arrays: Arrays, encoder: WhisperEncoder | None
) -> FrontEnd:
    mfcc, name = Mfcc.unpack(settings, arrays), settings.get("name")
    require(type(name) is str, "header: front end")
    if name == mfcc.name:
        return mfcc
    encoder = encoder or WhisperEncoder.from_arrays(str(name), part(arrays, "encoder"))
    return EncoderFrontEnd(mfcc, encoder)


def _projection(arrays: Arrays, front_end: FrontEnd) -> Projection:
    size = front_end.size
    matrix = _floats(arrays, "matrix", None, None)
    from_encoder = bool(checked_array(arrays, "from_encoder", "b1", [1])[0])
    inputs = (
        [front_end.hidden_size] if from_encoder else range(size, size * (2 * CONTEXT + 2), 2 * size)
    )
    require(len(matrix) > 1 and len(matrix) - 1 in inputs, "projection")
    weight = _floats(arrays, "prior_weight", size, size)
    require(matrix.shape[1] in range(8, 257, 8), "projection")
    require(np.linalg.eigvals(weight).real.min() > 0.5, "projection")
    return Projection(_floats(arrays, "prior_mean", size), weight, matrix, from_encoder)


def _tying(arrays: Arrays, phones: int) -> Tying:
    def integers(name: str, size: int | None, low: int, end: int) -> Any:
        return checked_array(arrays, name, "i4", [size], low=low, high=end - 1)

    base, tone = integers("base", phones, 0, phones), integers("tone", phones, 0, CONTEXTS)
    skip = arrays["skip"]
    require(skip.shape == (1,) and skip.dtype == "f8" and skip[0] <= 0, "decision trees")
    about = integers("about", None, 0, TONE + 1)
    owner = integers("monophone_state", None, 0, phones * _MOST_STATES_PER_PHONE)
    states, questions = len(owner), len(about)
    root = integers("root", None, -states, questions)
    yes, no = (integers(name, questions, -states, questions) for name in ("yes", "no"))
    context = integers("context", phones, 0, CONTEXTS)
    members = checked_array(arrays, "members", "i8", [questions])
    steps, spare = divmod(len(root), int(base.max()) + 1)
    later = all(((to < 0) | (to > np.arange(questions))).all() for to in (yes, no))
    ordered = (np.diff(owner) >= 0).all() and np.array_equal(np.unique(owner), range(len(root)))
    silent = (root[:steps] == ~np.arange(steps)).all() and context[SILENCE] == SILENCE
    spoken = context[1:].all() and base[1:].all() and base[SILENCE] == SILENCE
    sound = steps > 1 + (skip[0] > -np.inf) and not spare and later and ordered
    once = np.array_equal(np.sort(np.r_[root, yes, no]), np.arange(-states, questions))
    require(sound and silent and spoken and once, "decision trees")
    at, tree = root, np.arange(len(root))
    while len(at):  # Each leaf must belong to the monophone state whose tree it is in.
        require((owner[~at[at < 0]] == tree[at < 0]).all(), "decision trees")
        at, tree = np.r_[yes[at[at >= 0]], no[at[at >= 0]]], np.tile(tree[at >= 0], 2)
    return Tying(context, root, about, members, yes, no, owner, base, tone, float(skip[0]))


def _gmms(arrays: Arrays, tying: Tying, size: int) -> Gmms:
    weights = _floats(arrays, "weights", None, low=1e-30)
    count, states = len(weights), len(tying.monophone_state)
    first = checked_array(arrays, "first", "i4", [states + 1], low=0, high=count)
    semi_tied = _floats(arrays, "semi_tied", None, size, size)
    require(first[0] == 0 and first[-1] == count and (np.diff(first) > 0).all(), "GMMs")
    require(len(semi_tied) in (0, len(tying.root)), "GMMs")
    means = _floats(arrays, "means", count, size)
    variances = _floats(arrays, "variances", count, size, low=1e-8)
    gmms = Gmms(first, weights, means, variances, tying.monophone_state, semi_tied)
    require(np.isfinite(gmms.terms[1]).all(), "GMMs")
    return gmms


def _fmllr_prior(arrays: Arrays, states: int, size: int) -> FmllrPrior:
    stiffness = _floats(arrays, "stiffness", None, low=1e-6)
    return FmllrPrior(
        _floats(arrays, "means", states, size),
        _floats(arrays, "precisions", states, size, low=1e-8),
        _floats(arrays, "centre", size),
        _floats(arrays, "whitener", size, size),
        _floats(arrays, "directions", len(stiffness), size * (size + 1)),
        stiffness,
    )


def _floats(arrays: Arrays, name: str, *shape: int | None, low: float = -1e7) -> Any:
    return checked_array(arrays, name, "f4", shape, low=low, high=1e7)
