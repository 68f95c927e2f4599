"""How commands tell the guard what they read, and turn their results into an exit status."""

import os
from collections.abc import Iterable, Iterator

import click

from phonotrellis.commands._options import INPUT
from phonotrellis.outputs.files import PathLike
from phonotrellis.outputs.writing import Output
from phonotrellis.results import Result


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
