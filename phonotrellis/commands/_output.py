"""How commands tell the guard what they read, and turn their results into an exit status."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from phonotrellis.commands._options import INPUT
from phonotrellis.outputs.files import PathLike, is_stream
from phonotrellis.outputs.writing import Output
from phonotrellis.results import Result

if TYPE_CHECKING:
    from phonotrellis.corpora import Corpus


def inputs() -> list[PathLike]:
    """Return what the running command names to be read, and any grammars that those import."""
    context = click.get_current_context()
    values = (context.params[p.name] for p in context.command.params if p.name and p.type is INPUT)
    paths: list[PathLike] = []
    for value in filter(None, values):
        paths += value if isinstance(value, tuple) else [value]
    grammar, out = context.params.get("grammar"), context.params["out"]
    if grammar and out and os.path.isfile(grammar) and os.path.isfile(out):
        from phonotrellis.lexicon.grammar.compiling import grammar_files

        paths += grammar_files(grammar)
    return paths


def preview(paths: Sequence[str], *, transcripts: bool) -> "Corpus":
    """Read a corpus ahead of the recogniser, which will report whatever is wrong with it."""
    from phonotrellis.corpora.reading import gather
    from phonotrellis.corpora.utterance import Need

    paths = [path for path in paths if not is_stream(path)]  # A pipe can be read only once.
    logging.disable(logging.WARNING)
    try:
        return gather(paths, Need.BOTH if transcripts else Need.AUDIO)
    finally:
        logging.disable(logging.NOTSET)


def write(results: Iterable[Result], output: Output) -> int:
    """Write the results that have no error, and return 1 if any has one. Errors are logged."""
    failed = False

    def successes() -> Iterator[Result]:
        nonlocal failed
        for result in results:
            failed |= bool(result.error)
            if not result.error:
                yield result

    output.write(successes())
    return int(failed)
