"""The last finished stage, kept beside the model's file so that the same command can resume."""

import hashlib
import logging
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.decoder.jit.fingerprint import source_fingerprint
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model import acoustic_file
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.model.archive import Archive, write_archive
from phonotrellis.outputs.files import remove_drafts
from phonotrellis.recognition.tasks import PathLike
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.material import Material

_log = logging.getLogger(__name__)


class Checkpoint:
    """A file that counts only while the audio, words, dictionary, settings and code stay."""

    def __init__(
        self, out: PathLike, material: Material, front_end: FrontEnd, until: str, copies: list[Copy]
    ) -> None:
        self._path = Path(out).with_name(f".{Path(out).name}.resume")
        self._out, self._encoder = out, getattr(front_end, "encoder", None)
        settings, arrays = front_end.pack()
        stamps = [
            (s.st_size, s.st_mtime_ns) for s in (os.stat(u.path) for u in material.utterances)
        ]
        words = sorted({word for sentence in material.sentences for word in sentence})
        inputs = material.utterances, material.sentences, material.phones, stamps, settings, until
        digest = hashlib.sha256(ascii([inputs, copies, source_fingerprint()]).encode())
        for array in *material.lexicon.table(words, material.phones), *arrays.values():
            digest.update(array.tobytes())
        self._inputs, self._utterances = digest.hexdigest(), len(material.utterances)

    def save(self, stage: str, acoustic: AcousticModel, misfits: NDArray[np.float64]) -> None:
        """Record that a stage is done."""
        header, arrays = acoustic_file.pack(acoustic)
        kept = {n: a for n, a in arrays.items() if not n.startswith(acoustic_file.ENCODER)}
        header |= {"stage": stage, "inputs": self._inputs}
        write_archive(self._path, header, kept | {"misfits": misfits}, like=self._out)

    def load(self) -> tuple[str, AcousticModel, NDArray[np.float64]] | None:
        """What `save` was last given, if it was for the same inputs."""
        if not self._path.exists():
            return None
        try:
            header, arrays = Archive.open(self._path)
            if header.get("inputs") == self._inputs and arrays["misfits"].shape == (
                self._utterances,
            ):
                misfits = arrays["misfits"].astype(float)
                model = acoustic_file.unpack(header, arrays, self._encoder)
                return str(header.get("stage")), model, misfits
            _log.info("starting afresh: the inputs have changed since training was interrupted")
        except PhonotrellisError as error:
            _log.warning("starting afresh: %s: %s", self._path, error)
        return None

    def remove(self) -> None:
        """Forget it, and what killed runs left half written, once the model is written."""
        self._path.unlink(missing_ok=True)
        remove_drafts(self._path)
