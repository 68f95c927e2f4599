"""A general HMM as one archive: its structure as JSON, and its tables as numbered arrays.

Loading runs no code from the file. It calls the public constructors, which check every array.
"""

import json
import os
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder import hmm
from phonotrellis.decoder.hmm.chain import is_sparse
from phonotrellis.decoder.hmm.emissions.base import Emissions
from phonotrellis.decoder.hmm.emissions.repeated import Repeated
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model.archive import Archive, write_archive
from phonotrellis.outputs.guard import check_destination

Model = hmm.HMM | hmm.HigherOrderHMM | hmm.FactoredHMM | hmm.SemiMarkovHMM

_KIND, _FORMAT = "phonotrellis HMM", 2
_MOST_BYTES = 2 * 10**9  # A larger archive could be written, but not read back.
_PARTS = (
    *(hmm.Categorical, hmm.Gaussian, hmm.GaussianMixture, hmm.GaussianRegression, hmm.Poisson),
    *(hmm.NegativeBinomial, hmm.Gamma, hmm.VonMises, hmm.LogLikelihoods, hmm.Sensors, Repeated),
    *(hmm.LogisticTransitions, hmm.Variable),
)
_CLASSES: dict[str, Any] = {kind.__name__: kind for kind in [*Model.__args__, *_PARTS]}
# What the constructors raise on a structure that is not as we wrote it.
_DAMAGE = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


def save_hmm(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a model to a file. The same model always gives the same bytes.

    Args:
        model: Any kind of general HMM.
        path: The file to write or replace.

    Raises:
        PhonotrellisError: If the model holds a function, or over 2 GB of tables.
    """
    if not isinstance(model, Model):
        raise PhonotrellisError(f"{path}: cannot save a {type(model).__name__}; pass the model")
    check_destination(path, "HMM")
    arrays: list[NDArray[Any]] = []
    try:
        structure = json.dumps(_describe(model, arrays)).encode()
    except PhonotrellisError as error:
        raise PhonotrellisError(f"{path}: {error}") from error
    named = {str(number): array for number, array in enumerate(arrays)}
    named["structure"] = np.frombuffer(structure, np.uint8)  # Many names would not fit the header.
    if sum(array.nbytes for array in named.values()) > _MOST_BYTES:
        raise PhonotrellisError(f"{path}: the tables are over 2 GB; make the transitions sparse")
    write_archive(path, {"kind": _KIND, "format": _FORMAT}, named)


def load_hmm(
    path: str | os.PathLike[str], *, emissions: type[Emissions] | Iterable[type[Emissions]] = ()
) -> Model:
    """Read a model that `save_hmm` wrote, in this version or an earlier one.

    Args:
        path: The file.
        emissions: Any classes of your own that the model uses. The file holds only their names.

    Returns:
        The model, of the class that was saved.

    Raises:
        PhonotrellisError: If the file is unreadable, damaged, or of a newer format.
    """
    own = {
        kind.__name__: kind for kind in ([emissions] if isinstance(emissions, type) else emissions)
    }
    try:
        header, arrays = Archive.open(path)
        if header.get("kind") != _KIND:
            raise PhonotrellisError("not a file of save_hmm; Recognizer.load opens a speech model")
        if header["format"] > _FORMAT:
            newer = f"its format, {header['format']}, is newer than this program's, {_FORMAT}"
            raise PhonotrellisError(f"{newer}; upgrade phonotrellis")
        model = _build(json.loads(arrays["structure"].tobytes()), dict(arrays), own)
        if not isinstance(model, Model):
            raise ValueError("it holds no model")
    except PhonotrellisError as error:
        raise PhonotrellisError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise PhonotrellisError(
            f"{path}: damaged ({error!s:.200}); write it again with save_hmm"
        ) from error
    return model


def _describe(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """A value as JSON, in which each array is a number in `arrays`."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return _describe(value.item(), arrays)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, list | tuple):
        return [_describe(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dictionary": _describe(list(value.items()), arrays)}
    if is_sparse(value):
        return {"sparse": _describe([value.data, value.indices, value.indptr], arrays)}
    built_in = type(value) in _CLASSES.values()
    if built_in or isinstance(value, Emissions):
        if not is_dataclass(value):
            raise PhonotrellisError(f"cannot save a {type(value).__name__}; make it a dataclass")
        given = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        arguments = {name: _describe(argument, arrays) for name, argument in given.items()}
        return {"class" if built_in else "own": type(value).__name__, "arguments": arguments}
    if callable(value):
        raise PhonotrellisError(
            "a function cannot be saved; save the model with LogLikelihoods() in its place"
        )
    raise PhonotrellisError(f"cannot save {value!r:.40}; names must be text, numbers or tuples")


def _build(value: Any, arrays: dict[str, NDArray[Any]], own: dict[str, Any]) -> Any:
    """The inverse of `_describe`. Each array is used up, so none can be multiplied."""
    match value:
        case list():
            return tuple(_build(item, arrays, own) for item in value)
        case {"array": number}:
            return arrays.pop(str(number))
        case {"dictionary": pairs}:
            return dict(_build(pairs, arrays, own))
        case {"sparse": parts}:
            from scipy import sparse

            probabilities, targets, pointers = _build(parts, arrays, own)
            states = len(pointers) - 1
            return sparse.csr_array((probabilities, targets, pointers), shape=(states, states))
        case {"own": name} if name not in own:
            raise PhonotrellisError(
                f"it has emissions of the class {name!r:.40}; pass that class in emissions=[...]"
            )
        case {"class": name, "arguments": arguments} | {"own": name, "arguments": arguments}:
            kind = (own if "own" in value else _CLASSES)[name]
            return kind(**{key: _build(item, arrays, own) for key, item in arguments.items()})
        case dict():
            raise ValueError("it has an unknown entry")
    return value
