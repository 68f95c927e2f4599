"""From the name of some features to their front end."""

import logging
import os

from phonotrellis.audio.features.encoder import EncoderFrontEnd
from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.features.whisper import WhisperEncoder
from phonotrellis.audio.features.whisper_weights import HubUnreachable, fetch_encoder

_log = logging.getLogger(__name__)
DEFAULT_ENCODER = "whisper-base"
_LAYERS = {"whisper-small": 8}  # The others' last layer serves best.


def choose_encoder(features: str | os.PathLike[str] | None) -> WhisperEncoder | None:
    """The encoder of that name or folder, or None for "mfcc".

    With no name it is the default, or None if that cannot be downloaded.
    """
    if features == Mfcc.name:
        return None
    if features is not None:
        return fetch_encoder(features, _LAYERS.get(os.fspath(features)))
    try:
        return fetch_encoder(DEFAULT_ENCODER, _LAYERS.get(DEFAULT_ENCODER))
    except HubUnreachable:
        _log.warning(
            "cannot reach huggingface.co to download %s; using mfcc, which makes more errors",
            DEFAULT_ENCODER,
        )
        return None


def make_front_end(encoder: WhisperEncoder | None, rate: int) -> FrontEnd:
    """Cepstra at a sample rate, with any encoder's states beside them."""
    return EncoderFrontEnd(Mfcc.at(rate), encoder) if encoder else Mfcc.at(rate)
