"""Getting a Whisper encoder: from the user's cache, the Hugging Face hub, or a local folder."""

import json
import os
from contextlib import suppress
from pathlib import Path

from phonotrellis.audio.features.cache import cache_folder, read_cache, write_cache
from phonotrellis.audio.features.whisper import Arrays, WhisperEncoder, check_layers
from phonotrellis.audio.features.whisper_checkpoint import STEM, Checkpoint
from phonotrellis.audio.features.whisper_hub import HubFile, HubUnreachable
from phonotrellis.audio.features.whisper_quantising import quantise_layer, quantise_stem
from phonotrellis.decoder.neural.linear import HEAD
from phonotrellis.errors import PhonotrellisError

__all__ = ["CHECKSUMS", "HubUnreachable", "fetch_encoder"]

# What `Checkpoint.tensors` gives for the stem, and then for each layer.
CHECKSUMS = {
    "whisper-tiny": (
        "6efd647b87dbb8dd8529bd8b8edc5f521639e4cbb23e77a84690a4ad23ad09ed",
        "6f26355ce5644a2bd40eb70b29d4909f653cc781a8b9489f1c0a5ec2edc6d729",
        "6f623426df403bc8d9d4aed2845973f92d724e0e912cd11278d2556cf1c930a1",
        "148a71e8da9cbed3f9ab888903adbc634dbeab5443542a4967e65899de5596fa",
        "a6f1ad125ff3e3735737f4dce06ed382f9270398785ca5a3db2e92ed18f1ca8a",
    ),
    "whisper-base": (
        "12cf21719440ce9791e45a2ff333fc5da105af7a01ee0051a472f287fae292a5",
        "de582c9a0d22dad4f9042c6efb270ec4c6b303b444001f511ad51c1f1b406c79",
        "0e62e7f2f9c4f61bf1563be53a68d053b0d75d608233391862490c034ffd6b4d",
        "4b16edb2dce5ded2d0b36edec45e2ac10d505a243be63339ab65f5899c15ba47",
        "0afa306767005aadd3df4f8c3dfec93174c22e220ed369eb485b0490f4b9ba2c",
        "451d719769aad482aa9d4fbe1fd5d2d8d4d5a90eac2ac12c79025f11dbf826f2",
        "293d56c39fa87cb0a91407308ff719f064136de543b02ca48105a91a4f5f52ed",
    ),
    "whisper-small": (
        "7ff6eb09530fa6f9fb118d6c42962d19f6092c38ed39e7983c6dd8b510b601ae",
        "e57c9d48218b279d27a559a98738f16be8562f92c2778037f488bb40bb7b9138",
        "e08743f1ba6c31d19c08d771ecce3370f62b746eb3d972d2fe14890d07e6181b",
        "58f922d166b5929efc9432bd19c8c4bf0b85116aaddaadc64b6c018f14f89c5f",
        "3fde9d03e23757254b3683dbfb511117b0d67f5bbe64809e8a1c1ceb8ad2d990",
        "6f512dd9d0511a058d41dda84a6c483008174b15f097792c3ee0494485078776",
        "b347dd291112e793f29611dc90cbaccb0fa73e9ec5a52f38c5f8ac2a7df620ca",
        "1dcbaed4952af062caa8ea4650942acc35a56b34d764d66628e252b90fbde1d2",
        "18893fab348c29eb380af5fc88c2e5875f4873ef31e82dbc0d2cfc31686c159e",
        "42ae7a765fbe1be38a89be98febf4114d588839ed5c349897ef80aab03e165e5",
        "de3d3177b0709d15a32724b3720512b6ede5b7f654a9689f827de9d170ae942c",
        "7ceb8a8a3783811e8c4eb6b6b2856f8d8255ab7c731577445320c63ad97c830b",
        "1e1b9a51a55bb6765afe88fcaa53696c99a767a601a25b11c83445945d74db56",
    ),
}
_CACHE_FORMAT = 1  # Goes up whenever quantising changes.


def fetch_encoder(
    name_or_folder: str | os.PathLike[str], layers: int | None = None
) -> WhisperEncoder:
    """Load an encoder. Of a named one, whatever the cache lacks is downloaded and kept there.

    Args:
        name_or_folder: "whisper-tiny", "whisper-base", "whisper-small", or a folder that holds a
            Hugging Face Whisper checkpoint as `model.safetensors`.
        layers: How many of its layers to load. By default, all.

    Raises:
        HubUnreachable: A download is needed, and the hub cannot be reached.
        PhonotrellisError: There is no such encoder or layer, or the weights are damaged.
    """
    if not isinstance(name_or_folder, str) or name_or_folder not in CHECKSUMS:
        return _from_folder(Path(name_or_folder), layers)
    name = name_or_folder
    parts = _parts(name, layers, len(CHECKSUMS[name]) - 1)
    found: dict[int, Arrays] = {n: read_cache(_cache_path(name, n)) for n in parts}
    if missing := [part for part in parts if not found[part]]:
        found |= _download(name, missing)
    with suppress(PhonotrellisError):
        if (encoder := _joined(name, found)).layers == parts.stop:
            return encoder
    # A file in the cache is sound, but is not the one that was put there.
    return _joined(name, _download(name, list(parts)))


def _parts(name: str, layers: int | None, most: int) -> range:
    layers = most if layers is None else layers
    check_layers(name, layers, most)
    return range(STEM, layers)


def _joined(name: str, parts: dict[int, Arrays]) -> WhisperEncoder:
    arrays = {key: array for part in parts.values() for key, array in part.items()}
    return WhisperEncoder.from_arrays(name, arrays)


def _quantised(part: int, tensors: Arrays) -> Arrays:
    return quantise_stem(tensors) if part == STEM else quantise_layer(part, tensors)


def _download(name: str, parts: list[int]) -> dict[int, Arrays]:
    file, found = HubFile(name), {}
    checkpoint = Checkpoint(f"the download of {name}", file.read)
    with file.progress(sum(map(checkpoint.size, parts))):
        for part in parts:
            tensors, checksum = checkpoint.tensors(part)
            if checksum != CHECKSUMS[name][part - STEM]:
                raise PhonotrellisError(f"the download of {name} does not match its checksum")
            found[part] = _quantised(part, tensors)
            write_cache(_cache_path(name, part), found[part])
    return found


def _cache_path(name: str, part: int) -> Path:
    return cache_folder() / name / f"{CHECKSUMS[name][part - STEM][:16]}-{_CACHE_FORMAT}.npz"


def _from_folder(folder: Path, layers: int | None) -> WhisperEncoder:
    path, settings = folder / "model.safetensors", folder / "config.json"
    if not os.path.isdir(folder):
        raise PhonotrellisError(f"{folder}: not a folder, nor one of {', '.join(CHECKSUMS)}")
    try:
        with open(path, "rb") as file:

            def read(start: int, stop: int) -> bytes:
                size = file.seek(0, os.SEEK_END)
                file.seek(min(start, size))
                return file.read(min(stop - start, size))

            checkpoint = Checkpoint(str(path), read)
            parts = _parts(str(folder), layers, checkpoint.layers)
            with checkpoint.parsing():
                found = {part: _quantised(part, checkpoint.tensors(part)[0]) for part in parts}
        config = settings.read_bytes() if settings.exists() else b"{}"
    except OSError as error:
        raise PhonotrellisError(
            f"{error.filename or path}: cannot read: {error.strerror}"
        ) from error
    try:
        # The slash tells a folder that is called whisper-base from the hub's model.
        encoder = _joined(f"{folder.resolve().name}/", found)
        heads = encoder.width // HEAD
        if dict(json.loads(config)).get("encoder_attention_heads", heads) != heads:
            raise PhonotrellisError(f"its attention heads do not have Whisper's {HEAD} channels")
    except (TypeError, ValueError) as error:
        raise PhonotrellisError(f"{folder}: not a usable Whisper checkpoint: {error}") from error
    return encoder
