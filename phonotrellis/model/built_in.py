"""The built-in English models, which share one dictionary and one language model.

`english.model` is a whole model on cepstra. The other file holds only what differs for the
encoder's features. The encoder's own weights are not shipped.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from phonotrellis.audio.features.choosing import DEFAULT_ENCODER, choose_encoder
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.features.whisper_weights import CHECKSUMS
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.model import acoustic_file
from phonotrellis.model.acoustic_file import ENCODER
from phonotrellis.model.archive import Archive, part, write_archive
from phonotrellis.model.speech_model import Model, naming

FOLDER = Path(__file__).parents[1]
FILES = "english.model", f"english-{DEFAULT_ENCODER}.model"
_SHARED = "lexicon/", "language/", "letter_to_sound/"


def english(features: str | os.PathLike[str] | None = None) -> Model:
    """The model for some features. By default the encoder's, unless it cannot be downloaded."""
    refusal = PhonotrellisError(
        f"no built-in model has the features {features}; choose {DEFAULT_ENCODER} or {Mfcc.name}"
    )
    if features in CHECKSUMS and features != DEFAULT_ENCODER:
        raise refusal
    cepstral, path = (FOLDER / name for name in FILES)
    if (encoder := choose_encoder(features)) is None:
        return Model.load(cepstral)
    with naming(path):
        (_, shared), (header, own) = Archive.open(cepstral), Archive.open(path)
    if encoder.layers < header["front_end"]["layers"]:
        raise refusal
    encoder = encoder.first(header["front_end"]["layers"])
    if encoder.name != DEFAULT_ENCODER and _digest(encoder.arrays) != header["encoder"]:
        raise refusal
    with naming(path):
        acoustic = acoustic_file.unpack(header, own, replace(encoder, name=DEFAULT_ENCODER))
        return Model.unpack(header, own, shared, acoustic, str(path))


def save_english(cepstral: Model, encoded: Model, folder: Path = FOLDER) -> None:
    """Write the two files. `encoded` must have the dictionary and language model of `cepstral`."""
    write_archive(folder / FILES[0], *cepstral.pack(halved=True))
    header, arrays = encoded.pack(halved=True)
    own = {name: a for name, a in arrays.items() if not name.startswith((ENCODER, *_SHARED))}
    write_archive(folder / FILES[1], header | {"encoder": _digest(part(arrays, ENCODER))}, own)


def _digest(arrays: Arrays) -> str:
    """Tells whether a folder holds the encoder that the model was trained on."""
    weights = (arrays[name].tobytes() for name in sorted(arrays) if name.endswith(".weights"))
    return hashlib.sha256(b"".join(weights)).hexdigest()
