"""`phonotrellis explain`: the best path against a competing one, score by score."""

import sys
from pathlib import Path
from typing import Any

import click

from phonotrellis.commands import _options, _output


@click.command()
@click.argument("audio", type=_options.INPUT)
@click.option("--versus", metavar="WORDS", help="The rival sentence.  [default: the nearest]")
@click.option("--out", metavar="PATH", help="Also write a picture (.png) or a page (.html).")
@click.option("--start", type=click.FloatRange(0), metavar="SECONDS", help="Begin here.")
@click.option("--end", type=click.FloatRange(0), metavar="SECONDS", help="Stop here.")
@_options.model
@_options.decoding
@_options.channel
def command(
    audio: str,
    versus: str | None,
    out: str | None,
    start: float | None,
    end: float | None,
    model: str | None,
    channel: int | None,
    **options: Any,
) -> None:
    """Show why the words heard won, word by word, split into sound and language."""
    from phonotrellis.corpora import Utterance
    from phonotrellis.explaining.explanation import is_picture
    from phonotrellis.outputs.guard import check_destination
    from phonotrellis.recognizer import Recognizer

    if out is not None:
        is_picture(out)  # This refuses any other suffix.
        check_destination(out, "picture", inputs=_output.inputs())
    if audio == "-" and (start or end is not None):
        raise click.UsageError("--start and --end need a file, not standard input")
    start = start or 0.0
    if not start < (float("inf") if end is None else end):
        raise click.UsageError("--end must come after --start")
    part = Utterance(Path(audio), Path(audio).stem, None, "", start=start, end=end)
    explanation = Recognizer.load(model, **options).explain(
        sys.stdin.buffer if audio == "-" else part, versus=versus, channel=channel
    )
    click.echo(explanation)
    if out is not None:
        explanation.save(out)
