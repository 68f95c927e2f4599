"""`phonotrellis listen`."""

import sys
from typing import Any

import click

from phonotrellis.commands import _live, _options


@click.command()
@_options.model
@_options.listening
@_live.device
@_live.pause
@_options.output("tsv")
def command(
    model: str | None,
    device: str | None,
    pause: float | None,
    format: str,
    out: str | None,
    **options: Any,
) -> int:
    """Print each utterance that the microphone hears, until Ctrl-C."""
    microphone = _live.Microphone(device)  # If there is none, say so before the model loads.

    from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
    from phonotrellis.recognizer import Recognizer
    from phonotrellis.results import Result

    stream = Recognizer.load(model, **options).stream(microphone.rate, pause=pause or PAUSE_SECONDS)
    with microphone.opened() as blocks:
        click.echo("listening; Ctrl-C stops", err=True)
        source = Result(path="microphone", name="microphone")
        return _live.transcribe(stream, blocks, format, out, source, partials=sys.stderr.isatty())
