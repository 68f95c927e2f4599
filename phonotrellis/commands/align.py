"""`phonotrellis align`."""

import click

from phonotrellis.commands import _options


@click.command()
@click.argument("corpus", nargs=-1, required=True)
@_options.model
@_options.lexicon
@_options.channel
@_options.output("ctm")
@_options.workers
def command(
    corpus: tuple[str, ...],
    model: str | None,
    lexicon: str | None,
    channel: int | None,
    format: str,
    out: str | None,
    jobs: int | None,
    cluster: str | None,
) -> int:
    """Find the times of the words and phones of transcribed audio, however long."""
    from phonotrellis.recognizer import Recognizer

    # Alignment needs no language model, so a dictionary's new words call for no warning.
    recognizer = Recognizer.load(model, lexicon=lexicon, phones=True)
    results = recognizer.align_files(*corpus, channel=channel, jobs=jobs, cluster=cluster)
    return _options.write(results, format, out)
