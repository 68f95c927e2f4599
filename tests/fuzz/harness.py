"""What the fuzzers of one-file formats share. Anything but a PhonotrellisError is a fault."""

import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

from phonotrellis.errors import PhonotrellisError


def fuzz(read, check, seeds, others=()):
    """Call `check(read(path))` on mutations of `seeds`, with (name, text) `others` beside them."""

    def one(data):
        Path("input").write_bytes(data)
        try:
            result = read("input")
        except PhonotrellisError:
            return
        check(result)

    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    findings = f"-artifact_prefix={os.getcwd()}/"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkdir("seeds")
        for name, text in [*others, *((f"seeds/{n}", seed) for n, seed in enumerate(seeds))]:
            Path(name).write_bytes(text.encode())
        atheris.Setup([sys.argv[0], findings, "-timeout=30", *sys.argv[1:], "seeds"], one)
        atheris.Fuzz()
