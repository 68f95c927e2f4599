"""Acoustics as a header and arrays. Kernels trust what they are given, so loading checks it all."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import CONTEXT
from phonotrellis.decoder.acoustic.fmllr import SpeakerSpace
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.tying import CONTEXTS, PLACE, SILENCE, STEPS, Tying
from phonotrellis.lexicon.arrays import require
from phonotrellis.model.acoustic_model import Acoustics, Projection
from phonotrellis.model.archive import Archive, under

MOST_PHONES = 20_000
_PARTS = "projection", "tying", "mixtures", "speakers", "adapted"
_FRONT_END_RANGES = {
    "rate": (4000, 48000),
    "window_seconds": (0.015, 0.1),
    "preemphasis": (0.0, 1.0),
    "bands": (2, 128),
    "cepstra": (1, 128),
    "lowest_hertz": (0.0, 500.0),
    "highest_share": (0.5, 1.0),
}


def pack(acoustics: Acoustics) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header's entries, and the arrays."""
    arrays: dict[str, NDArray[Any]] = {}
    for name in _PARTS:
        if part := getattr(acoustics, name):
            arrays |= under(name, {field.name: getattr(part, field.name) for field in fields(part)})
    header = {
        "front_end": asdict(acoustics.front_end),
        "lowest_rate": acoustics.lowest_rate,
        "phones": acoustics.phones,
    }
    return header, arrays


def unpack(header: dict[str, Any], arrays: Archive) -> Acoustics:
    """Check and load what `pack` returned."""
    settings, phones = header.get("front_end"), header.get("phones")
    require(isinstance(settings, dict) and isinstance(phones, list), "header")
    assert settings is not None and phones is not None
    require(2 <= len(phones) <= MOST_PHONES and all(type(p) is str for p in phones), "phone list")
    front_end = FrontEnd(**{n: number(settings, n, *r) for n, r in _FRONT_END_RANGES.items()})
    require(front_end.cepstra <= front_end.bands and front_end.rate % 100 == 0, "front end")
    part = arrays.part("projection")
    matrix = _floats(part, "matrix", None, None)
    require(len(matrix) == front_end.cepstra * (2 * CONTEXT + 1) + 1, "projection")
    size = matrix.shape[1]
    require(size in range(8, 257, 8), "projection")
    firmness = _floats(part, "firmness", front_end.cepstra, front_end.cepstra)
    require(np.linalg.eigvals(firmness).real.min() > 0.5, "projection")
    tying = _tying(arrays.part("tying"), len(phones))
    adaptive = len(arrays.part("speakers")) > 0
    require(not adaptive or arrays["adapted/rotations"].size > 0, "mixtures")
    return Acoustics(
        front_end,
        number(header, "lowest_rate", 4000, front_end.rate),
        tuple(phones),
        Projection(_floats(part, "prior_mean", front_end.cepstra), firmness, matrix),
        tying,
        _mixtures(arrays.part("mixtures"), tying, size),
        _speakers(arrays.part("speakers"), len(tying.family), size) if adaptive else None,
        _mixtures(arrays.part("adapted"), tying, size) if adaptive else None,
    )


def number(header: dict[str, Any], name: str, low: float, high: float) -> Any:
    """An entry of the header, which must have the type of `low` and lie in the range."""
    value: Any = header.get(name)
    require(type(value) is type(low) and low <= value <= high, f"header: {name}")
    return value


def _tying(arrays: Archive, phones: int) -> Tying:
    family = _integers(arrays, "family", None, 0, phones * STEPS)
    about = _integers(arrays, "about", None, 0, PLACE + 1)
    states, questions = len(family), len(about)
    root = _integers(arrays, "root", phones * STEPS, -states, questions)
    yes, no = (_integers(arrays, name, questions, -states, questions) for name in ("yes", "no"))
    context = _integers(arrays, "context", phones, 0, CONTEXTS)
    members = _shaped(arrays, "members", "i", (questions,)).astype(np.int64)
    later = all(((to < 0) | (to > np.arange(questions))).all() for to in (yes, no))
    ordered = (np.diff(family) >= 0).all() and len(np.unique(family)) == len(root)
    silent = (root[:STEPS] == ~np.arange(STEPS)).all() and context[SILENCE] == SILENCE
    require(later and ordered and silent and context[1:].all(), "decision trees")
    return Tying(context, root, about, members, yes, no, family)


def _mixtures(arrays: Archive, tying: Tying, size: int) -> Mixtures:
    weights = _floats(arrays, "weights", None, low=1e-30)
    count, states = len(weights), len(tying.family)
    first = _integers(arrays, "first", states + 1, 0, count + 1)
    rotations, stay = (
        _floats(arrays, "rotations", None, size, size),
        _floats(arrays, "stay", states),
    )
    require(first[0] == 0 and first[-1] == count and (np.diff(first) > 0).all(), "mixtures")
    require(len(rotations) in (0, len(tying.root)) and (abs(stay - 0.5) < 0.5).all(), "mixtures")
    means = _floats(arrays, "means", count, size)
    variances = _floats(arrays, "variances", count, size, low=1e-8)
    mixtures = Mixtures(first, weights, means, variances, stay, tying.family, rotations)
    require(np.isfinite(mixtures.terms[1]).all(), "mixtures")
    return mixtures


def _speakers(arrays: Archive, states: int, size: int) -> SpeakerSpace:
    stiffness = _floats(arrays, "stiffness", None, low=1e-6)
    return SpeakerSpace(
        _floats(arrays, "means", states, size),
        _floats(arrays, "precisions", states, size, low=1e-8),
        _floats(arrays, "centre", size),
        _floats(arrays, "whitener", size, size),
        _floats(arrays, "directions", len(stiffness), size * (size + 1)),
        stiffness,
    )


def _floats(
    arrays: Archive, name: str, *shape: int | None, low: float = -1e7
) -> NDArray[np.float32]:
    values = _shaped(arrays, name, "f", shape)
    require(values.itemsize <= 4, f"array {name}")
    values = values.astype(np.float32)
    require(values.min(initial=1) >= low and values.max(initial=1) <= 1e7, f"array {name}")
    return values


def _integers(
    arrays: Archive, name: str, size: int | None, low: int, end: int
) -> NDArray[np.int32]:
    values = _shaped(arrays, name, "i", (size,))
    require(((values >= low) & (values < end)).all(), f"array {name}")
    return values.astype(np.int32)


def _shaped(arrays: Archive, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    values = arrays[name]
    require(values.dtype.kind == kind and values.ndim == len(shape), f"array {name}")
    require(all(n in (None, m) for n, m in zip(shape, values.shape, strict=True)), f"array {name}")
    return values
