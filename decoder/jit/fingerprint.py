"""A digest of our own source, so that nothing made by other code is taken for this code's work."""

import hashlib
import importlib
from functools import cache
from pathlib import Path

_EVERYTHING = "", "audio", "decoder", "lexicon"


@cache
def source_fingerprint(*packages: str) -> str:
    """A digest that is the same for a checkout and for an installed copy of it.

    Args:
        packages: Names below `phonotrellis`, such as "decoder.hmm". By default, all the source.
    """
    names = (f"phonotrellis.{package}".rstrip(".") for package in packages or _EVERYTHING)
    folders = (Path(importlib.import_module(name).__path__[0]) for name in names)
    sources = {path.read_text("utf-8") for folder in folders for path in folder.rglob("*.py")}
    return hashlib.sha256("".join(sorted(sources)).encode()).hexdigest()
