"""Small models, and ways to damage one that leave the zip around it valid."""

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from phonotrellis import Lexicon, PhonotrellisError, Recognizer, train
from phonotrellis.model.archive import write_archive
from phonotrellis.model.speech_model import Model

DEMO = Path(__file__).parents[2] / "examples/demo"
_CLASSES = "AA AO AW OW OY UH UW W L", "AE AH AY EH ER R", "EY IH IY Y", "M N NG", "B D G DH V"
_NUMBERS = [0, 1, -1, 2, 3, 7, 62, 63, 64, 255, -200, 1 << 20, (1 << 31) - 1, -(1 << 31)]
_NUMBERS += [np.nan, np.inf, -np.inf, 1e7, -1e7, 1e-8, 1e-30, 3e38, 0.5, 0.99999994]
_TYPES = ["f2", "f4", "f8", ">f4", "i1", "i8", ">i4", "u1", "u4", "?", "c8", "S2"]
_VALUES = [None, True, "", "x", "\ud800", [], ["a", "a"], {}, 4000, 48000, 0.0, 0.1, *_NUMBERS]
_CLIP = soundfile.read(DEMO / "gun.flac", dtype="float32", start=4000, stop=11000)[0]


def make_small_model(path):
    """Train on so few broad phones that even the demo corpus grows trees."""
    broad = {phone: group.split()[0] for group in _CLASSES for phone in group.split()}
    lexicon = {
        word: [[broad.get(phone, "S") for phone in variant.phones] for variant in variants]
        for word, variants in Lexicon.read(DEMO / "words.dict").items()
    }
    train(
        DEMO / "corpus",
        lexicon=lexicon,
        text=["give me a gunn", *sentences()],
        out=path,
        features="mfcc",
    )
    write_archive(path, *Model.load(path).pack(halved=True))


def sentences():
    return (DEMO / "sentences.txt").read_text().splitlines()


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files, packing=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", packing) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def saved(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def damaged(files, choose):
    """The bytes of a model with up to three faults. `choose(n)` gives a number below `n`."""

    def pick(options):
        return options[choose(len(options))]

    changed, kinds = dict(files), [choose(12) for _ in range(1 + choose(3))]
    for kind in kinds:
        name = pick(list(files)[1:])
        if kind < 8:
            changed[name] = saved(_array(np.load(io.BytesIO(files[name])), kind, choose, pick))
        elif kind == 8:
            header = json.loads(files["header.json"])
            place = pick([header, header["front_end"], header["phones"]])
            place[pick(list(place) if isinstance(place, dict) else range(len(place)))] = pick(
                _VALUES
            )
            changed["header.json"] = json.dumps(header)
        elif kind == 9:
            changed[name] = _overwritten(files[name], choose(128), choose)
        elif kind == 10:
            changed.pop(name, None)
    content = zipped(changed)
    if 11 in kinds:  # The zip's directory is at its end.
        return _overwritten(content, pick([choose(len(content)), ~choose(6000)]), choose)
    return content


def _array(array, kind, choose, pick):
    if kind == 0:
        return pick([array[:-1], array[..., :-1], array[:0], array[None], array[::-1], array.T])
    with np.errstate(all="ignore"):
        if kind == 1:
            return array.astype(pick(_TYPES))
        array = array.astype("f4") if array.dtype.kind == "f" else array
        if array.size:
            at = choose(array.size)
            value = array.flat[choose(array.size)] if kind < 4 else np.array(pick(_NUMBERS))
            where = slice(None) if kind == 7 else slice(at, at + pick([1, 1, 1, 50]))
            array.flat[where] = value.astype(array.dtype)
    return array


def _overwritten(content, at, choose):
    changed = bytearray(content)
    changed[at] = choose(256)
    return bytes(changed)


def use(path):
    """Put every part of a model to work. False if it is refused, as it may be."""
    with suppress(PhonotrellisError), np.errstate(all="ignore"):
        recognizer = Recognizer.load(path)
        recognizer.info()
        recognizer.decode(_CLIP, 16000, nbest=2, jobs=1)
        recognizer.using(phrases=["give", "gib"]).decode(_CLIP, 16000, jobs=1)
        return True
    return False
