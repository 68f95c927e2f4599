"""The options that several commands share.

To add one, define it here and list it in a group such as `decoding`. An option or argument that
names something to read has `type=INPUT`, so that `--out` can never replace it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from phonotrellis.outputs.writing import FORMATS

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT = click.Path(readable=False)  # Its reader reports any fault, in better words than click's.


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def input_file(name: str, metavar: str, help: str) -> Callable[[Command], Command]:
    """An option that names a file to read."""
    return click.option(name, type=INPUT, metavar=metavar, help=help)


corpus = click.argument("corpus", type=INPUT, nargs=-1, required=True)
tier = click.option(
    "--tier",
    multiple=True,
    metavar="NAME",
    help="A TextGrid or ELAN tier that holds the speech, or a pattern such as 'tx@*'. Repeatable.",
)
model = input_file("--model", "MODEL", "A trained model.  [default: built-in English]")
features = click.option(
    "--features",
    metavar="NAME",
    help="The built-in model's features: whisper-base or mfcc.  [default: whisper-base]",
)
lexicon = input_file("--lexicon", "DICT", "Add these entries to the model's dictionary.")
channel = click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Use one channel, from 1."
)
n_gram = _together(
    input_file("--lm", "ARPA", "Use this n-gram language model."),
    input_file("--text", "SENTENCES", "Use a bigram of these sentences, one a line."),
)
workers = _together(
    click.option(
        "--jobs", type=click.IntRange(1), metavar="N", help="Threads.  [default: every core]"
    ),
    click.option("--cluster", metavar="ADDRESS", help="Work on this Dask scheduler's workers."),
)
# `decode`, `listen` and `explain` pass these to `Recognizer.load`, under the same names.
decoding = _together(
    features,
    lexicon,
    click.option(
        "--add-words", is_flag=True, help="Add --lexicon's new words to the language model."
    ),
    n_gram,
    input_file("--grammar", "JSGF", "Hear only the sentences of this grammar."),
    click.option("--rule", metavar="NAME", help="The grammar's rule.  [default: every public one]"),
    input_file("--phrases", "FILE", "Hear only these phrases, one a line."),
    input_file("--keywords", "FILE", "Spot these phrases in running speech."),
    input_file(
        "--wake", "PHRASES", "Hear one sentence after each of these: a file, or 'jarvis,hey you'."
    ),
    click.option("--phones", is_flag=True, help="Recognise phones, not words."),
    click.option(
        "--open-vocabulary/--closed-vocabulary",
        default=None,
        help="Whether unseen words may be spelt out.  [default: as training found best]",
    ),
    click.option(
        "--preset",
        type=click.Choice(["fast", "balanced", "accurate"]),
        help="How much to search.  [default: balanced]",
    ),
    click.option(
        "--beam", type=float, metavar="B", help="Wider is slower and more thorough; in nats."
    ),
    click.option("--lm-weight", type=float, metavar="W", help="The language model's weight."),
    click.option("--word-penalty", type=float, metavar="P", help="The cost of each word, in nats."),
    click.option(
        "--threshold",
        type=float,
        metavar="T",
        help="Reject a grammar's or keyword's match below this confidence; 0 rejects none.",
    ),
    click.option("--wake-threshold", type=float, metavar="T", help="The same for a wake phrase."),
)


def output(default: str) -> Callable[[Command], Command]:
    """`--format`, `--out` and `--overwrite`."""
    return _together(
        click.option("--format", type=click.Choice(FORMATS), default=default, show_default=True),
        click.option(
            "--out", metavar="PATH", help="A file, or a folder.  [default: standard output]"
        ),
        click.option(
            "--overwrite",
            is_flag=True,
            help="Replace TextGrids, ELAN files, subtitles and other files that may be hand work.",
        ),
    )
