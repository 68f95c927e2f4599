"""`phonotrellis listen`: streaming recognition from a microphone."""

from typing import Any

import click

from phonotrellis.commands import _live, _options, _output
from phonotrellis.outputs.writing import Output
from phonotrellis.results import Result


@click.command()
@_options.model
@_options.decoding
@_live.device
@_live.pause
@_options.output("tsv")
def command(
    model: str | None,
    device: str | None,
    pause: float | None,
    format: str,
    out: str | None,
    overwrite: bool,
    **options: Any,
) -> int:
    """Print each utterance that the microphone hears, until Ctrl-C."""
    source = Result(path="microphone", name="microphone")
    output = Output(format, out, overwrite=overwrite, inputs=_output.inputs())
    output.expect([source.name])
    microphone = _live.Microphone(device)  # If there is none, say so before the model loads.

    from phonotrellis.audio.features.voice_activity import PAUSE_SECONDS
    from phonotrellis.recognizer import Recognizer

    recognizer = Recognizer.load(model, **options)
    stream = recognizer.stream(microphone.rate, pause=pause or PAUSE_SECONDS, keep=False)
    with microphone.opened() as blocks:
        click.echo("listening; Ctrl-C stops", err=True)
        return _live.transcribe(stream, blocks, output, source, microphone.backlog(), partials=True)
