"""`phonotrellis decode`."""

from typing import Any

import click

from phonotrellis.commands import _options


@click.command()
@click.argument("audio", nargs=-1, required=True)
@_options.model
@click.option("--adapt", is_flag=True, help="Pool each speaker's files, and adapt to them.")
@_options.listening
@click.option("--nbest", type=int, default=0, metavar="N", help="List the N best transcripts.")
@_options.channel
@_options.output("tsv")
@_options.workers
def command(
    audio: tuple[str, ...],
    model: str | None,
    adapt: bool,
    nbest: int,
    channel: int | None,
    format: str,
    out: str | None,
    jobs: int | None,
    cluster: str | None,
    **options: Any,
) -> int:
    """Print the words heard in audio files, folders or manifests."""
    from phonotrellis.recognizer import Recognizer

    recognizer = Recognizer.load(model, **options)
    results = recognizer.decode_files(
        *audio, adapt=adapt, nbest=nbest, channel=channel, jobs=jobs, cluster=cluster
    )
    return _options.write(results, format, out)
