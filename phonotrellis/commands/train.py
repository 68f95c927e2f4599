"""`phonotrellis train`."""

from typing import Any

import click

from phonotrellis.commands import _options
from phonotrellis.training.stages import STAGES


@click.command()
@click.argument("corpus", nargs=-1, required=True)
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
@click.option(
    "--lexicon", metavar="DICT", help="Pronunciations.  [default: English, or the letters]"
)
@click.option("--letters", is_flag=True, help="Use the letters as phones, whatever the language.")
@click.option("--spelling", metavar="RULES", help="Use the letters as phones, with these rules.")
@_options.n_gram
@click.option(
    "--until", type=click.Choice(STAGES), default=STAGES[-1], help="Stop after this stage."
)
@click.option("--rate", type=int, metavar="HZ", help="[default: the corpus's lowest, up to 16000]")
@_options.workers
def command(corpus: tuple[str, ...], **options: Any) -> int:
    """Train a recogniser on transcribed audio.

    Each CORPUS is a folder of audio with a .txt beside each file, a manifest, or another toolkit's
    layout. If training is cut short, the same command resumes it.
    """
    from phonotrellis.trainer import train

    report = train(*corpus, **options).report
    click.echo(report, err=True)
    return 1 if report and report.unreadable else 0
