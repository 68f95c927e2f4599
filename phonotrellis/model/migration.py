"""Reading the model files of earlier releases as today's format."""

from typing import Any

import numpy as np

from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.errors import checked_array, checked_number, require
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.model.archive import under

_FORMAT_1_NAMES = {
    "mixtures": "gmms",
    "adapted": "adapted_gmms",
    "speakers": "fmllr_prior",
    "family": "monophone_state",
    "rotations": "semi_tied",
    "firmness": "prior_weight",
}


def from_format_1(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the arrays as format 2 has them.

    Format 1 had other names, and the same transitions in both sets of GMMs. It had no mel filters,
    no tones, and no way to skip a state.
    """
    require(isinstance(header.get("front_end"), dict), "header")
    settings, filters = Mfcc.at(checked_number(header["front_end"], "rate", 4000, 48000)).pack()
    renamed = {
        "/".join(_FORMAT_1_NAMES.get(word, word) for word in name.split("/")): array
        for name, array in arrays.items()
    }
    added = under("front_end", filters)
    added["transitions/self_loop"] = checked_array(arrays, "mixtures/stay", "f4", [None])
    added["projection/from_encoder"] = np.array([False])
    phones = len(checked_array(arrays, "tying/context", "i4", [None]))
    added["tying/base"] = np.arange(phones, dtype="i4")
    added["tying/tone"] = np.zeros(phones, "i4")
    added["tying/skip"] = np.array([-np.inf])
    return header | {"front_end": settings, "calibration": 0.0}, renamed | added
