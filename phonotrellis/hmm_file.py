"""A general HMM as one file: an uncompressed zip of `model.json` and arrays in numpy's format.

Loading runs no code from the file. It calls the public constructors, which check every array.
"""

import io
import json
import math
import os
import zipfile
from dataclasses import fields
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder import hmm
from phonotrellis.decoder.hmm.chain import is_sparse
from phonotrellis.decoder.hmm.reduced import Repeated
from phonotrellis.errors import PhonotrellisError
from phonotrellis.files import replacing

Model = hmm.HMM | hmm.HigherOrderHMM | hmm.FactoredHMM

_FORMAT, _VERSION, _INDEX = "phonotrellis HMM", 1, "model.json"
_EMISSIONS = [hmm.Categorical, hmm.Gaussian, hmm.GaussianMixture, hmm.LogLikelihoods, hmm.Sensors]
_CLASSES: dict[str, Any] = {
    kind.__name__: kind for kind in [*Model.__args__, *_EMISSIONS, hmm.Variable, Repeated]
}
# What zipfile, json, numpy and the constructors raise on a file that is not as we wrote it.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, SyntaxError, TokenError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def save_hmm(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model. The same model always gives the same bytes."""
    if not isinstance(model, Model):
        raise PhonotrellisError(f"{path}: cannot save a {type(model).__name__}; pass the model")
    arrays: list[NDArray[Any]] = []
    try:
        index = {"format": _FORMAT, "version": _VERSION, "model": _describe(model, arrays)}
    except PhonotrellisError as error:
        raise PhonotrellisError(f"{path}: {error}") from error
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), json.dumps(index))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)


def load_hmm(path: str | os.PathLike[str]) -> Model:
    """Read a model that `save_hmm` wrote."""
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError as error:
        raise PhonotrellisError(f"{path}: cannot read: {error.strerror}") from error
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Stored members that fit in the file cannot make us allocate more than its size.
            stored = all(each.compress_type == zipfile.ZIP_STORED for each in archive.infolist())
            if not stored or sum(each.compress_size for each in archive.infolist()) > len(content):
                raise ValueError("it is compressed")
            members = {name: archive.read(name) for name in archive.namelist()}
        index = json.loads(members[_INDEX])
        if index["format"] != _FORMAT:
            raise ValueError("it is another kind of file")
        if index["version"] <= _VERSION:
            model = _build(index["model"], members)
            if not isinstance(model, Model):
                raise ValueError("it holds no model")
            return model
    except _DAMAGE as error:
        raise PhonotrellisError(
            f"{path}: not an HMM file, or a damaged one ({error!s:.200}); "
            "write it again with save_hmm"
        ) from error
    raise PhonotrellisError(
        f"{path}: this HMM file has version {index['version']}, and only {_VERSION} is known here; "
        "upgrade phonotrellis"
    )


def _describe(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """A value as JSON, in which each array is a number in `arrays`."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return _describe(value.item(), arrays)
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        return [_describe(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dictionary": _describe(list(value.items()), arrays)}
    if is_sparse(value):
        return {"sparse": _describe([value.data, value.indices, value.indptr], arrays)}
    if type(value) in _CLASSES.values():
        given = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        arguments = {name: _describe(argument, arrays) for name, argument in given.items()}
        return {"class": type(value).__name__, "arguments": arguments}
    if callable(value):
        raise PhonotrellisError(
            "a function cannot be saved; save the model with LogLikelihoods() in its place"
        )
    raise PhonotrellisError(f"cannot save {value!r:.40}; names must be text, numbers or tuples")


def _build(value: Any, members: dict[str, bytes]) -> Any:
    """The inverse of `_describe`. Each member is used up, so none can be multiplied."""
    match value:
        case list():
            return tuple(_build(item, members) for item in value)
        case {"array": number}:
            return _array(members.pop(f"{number}.npy"))
        case {"dictionary": pairs}:
            return dict(_build(pairs, members))
        case {"sparse": parts}:
            from scipy import sparse

            probabilities, targets, pointers = _build(parts, members)
            states = len(pointers) - 1
            return sparse.csr_array((probabilities, targets, pointers), shape=(states, states))
        case {"class": name, "arguments": arguments}:
            return _CLASSES[name](**{key: _build(item, members) for key, item in arguments.items()})
        case dict():
            raise ValueError("it has an unknown entry")
    return value


def _array(content: bytes) -> NDArray[Any]:
    """np.load would allocate whatever size the header claims, before reading anything."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, by_columns, kind = np.lib.format.read_array_header_1_0(stream)
    if by_columns or kind.kind not in "if":
        raise ValueError("an array is not of plain numbers")
    return np.frombuffer(content, kind, math.prod(shape), stream.tell()).reshape(shape)
