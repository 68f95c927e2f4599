"""A speech recogniser that you can train and see inside, and a library for hidden Markov models."""

from pathlib import Path

import lazy_loader

# In a checkout, audio/, decoder/ and lexicon/ lie beside this folder; installed, they lie within.
_here = Path(__file__).parent
if not (_here / "decoder").is_dir():
    __path__.append(str(_here.parent))

# The public names are listed in __init__.pyi, and each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
