"""Fuzz the model file: python tests/fuzz/model.py -max_total_time=300

The input chooses what to damage in a small model, which is then loaded and used. The kernels are
compiled afresh with bounds checks, so an index that escaped the checks on loading is an error.
"""

import os
import sys
import tempfile
from pathlib import Path

import atheris
from harness import fuzz

scratch = tempfile.TemporaryDirectory()
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=scratch.name, OPENBLAS_NUM_THREADS="1")
sys.path.append(str(Path(__file__).parents[2]))

# Numba cannot compile instrumented code, so only the modules that check a file are watched.
import phonotrellis.model.acoustic_model  # noqa: E402

with atheris.instrument_imports(include=["phonotrellis"]):
    import phonotrellis.model.speech_model  # noqa: F401

from tests.model.damage import damaged, make_small_model, members, use  # noqa: E402


def read(path):
    choices = atheris.FuzzedDataProvider(Path(path).read_bytes())
    model.write_bytes(damaged(files, lambda count: choices.ConsumeIntInRange(0, count - 1)))
    return model


if __name__ == "__main__":
    model = Path(scratch.name, "a.model")
    make_small_model(model)
    assert use(model)
    files = members(model.read_bytes())
    fuzz(read, use, ["".join(chr(33 + n * k % 90) for k in range(40)) for n in range(60)])
