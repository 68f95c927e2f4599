"""Options that several commands share, and how they write their results."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import click

from phonotrellis.outputs.writing import FORMATS

if TYPE_CHECKING:
    from phonotrellis.results import Result

Command = TypeVar("Command", bound=Callable[..., Any])


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model = click.option(
    "--model", metavar="MODEL", help="A trained model.  [default: built-in English]"
)
lexicon = click.option(
    "--lexicon", metavar="DICT", help="Add these entries to the model's dictionary."
)
channel = click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Use one channel, from 1."
)
n_gram = _together(
    click.option("--lm", metavar="ARPA", help="Use this n-gram language model."),
    click.option(
        "--text", metavar="SENTENCES", help="Use a bigram of these sentences, one a line."
    ),
)
workers = _together(
    click.option(
        "--jobs", type=click.IntRange(1), metavar="N", help="Threads.  [default: every core]"
    ),
    click.option("--cluster", metavar="ADDRESS", help="Work on this Dask scheduler's workers."),
)
# These are the options of `Recognizer.load`, under the same names.
listening = _together(
    lexicon,
    click.option(
        "--add-words", is_flag=True, help="Add --lexicon's new words to the language model."
    ),
    n_gram,
    click.option("--grammar", metavar="JSGF", help="Hear only the sentences of this grammar."),
    click.option("--rule", metavar="NAME", help="The grammar's rule.  [default: every public one]"),
    click.option("--phrases", metavar="FILE", help="Hear only these phrases, one a line."),
    click.option("--keywords", metavar="FILE", help="Spot these phrases in running speech."),
    click.option("--phones", is_flag=True, help="Recognise bare phones."),
    click.option(
        "--beam", type=float, metavar="B", help="Wider is slower and more thorough; in nats."
    ),
    click.option(
        "--lm-weight", type=float, metavar="W", help="The language's weight against the sound."
    ),
    click.option("--word-penalty", type=float, metavar="P", help="The cost of each word, in nats."),
    click.option(
        "--threshold",
        type=float,
        metavar="T",
        help="Refuse a grammar's or keyword's match below this confidence; 0 refuses none.",
    ),
)


def output(default: str) -> Callable[[Command], Command]:
    """`--format` and `--out`."""
    return _together(
        click.option("--format", type=click.Choice(FORMATS), default=default, show_default=True),
        click.option(
            "--out", metavar="PATH", help="A file, or a folder.  [default: standard output]"
        ),
    )


def write(results: Iterable["Result"], format: str, out: str | None) -> int:
    """Write the results that have no error. Returns the exit status."""
    from phonotrellis.outputs.writing import write_results

    failures = []

    def good() -> Iterator["Result"]:
        for result in results:
            if result.error:
                failures.append(result)
            else:
                yield result

    write_results(good(), format, out)
    return 1 if failures else 0
