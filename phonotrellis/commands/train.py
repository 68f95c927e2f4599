"""`phonotrellis train`: a model from transcribed audio."""

from typing import Any

import click

from phonotrellis.commands import _options, _output
from phonotrellis.training.stages import STAGES


@click.command()
@_options.corpus
@_options.tier
@click.option("--out", metavar="MODEL", required=True, help="The model file to write.")
@_options.input_file("--lexicon", "DICT", "Pronunciations.  [default: English, or the letters]")
@click.option("--letters", is_flag=True, help="Use the letters as phones, whatever the language.")
@_options.input_file("--spelling", "RULES", "Use the letters as phones, with these rules.")
@_options.n_gram
@click.option(
    "--features",
    metavar="NAME",
    help="mfcc, whisper-tiny, -base or -small, or a Whisper folder.  [default: whisper-base]",
)
@click.option("--until", type=click.Choice(STAGES), help="Stop after this stage.")
@click.option(
    "--noise",
    type=float,
    metavar="SHARE",
    help="Hear this share of the audio again in noise.  [default: 0.16; 0 for mfcc]",
)
@click.option("--rate", type=int, metavar="HZ", help="[default: the corpus's lowest, up to 16000]")
@_options.workers
def command(corpus: tuple[str, ...], **options: Any) -> int:
    """Train a recogniser on transcribed audio.

    Each CORPUS is a folder of audio with a .txt beside each file, a manifest, or another toolkit's
    layout. If training is cut short, the same command resumes it.
    """
    from phonotrellis.outputs.guard import check_destination
    from phonotrellis.trainer import train

    check_destination(options["out"], "model", inputs=_output.inputs())
    report = train(*corpus, **options).report
    click.echo(report, err=True)
    return 1 if report and not report.all_read else 0
