"""`phonotrellis adapt`."""

import click

from phonotrellis.commands import _options


@click.command()
@click.argument("corpus", nargs=-1, required=True)
@_options.model
@click.option("--out", metavar="MODEL", required=True, help="The adapted model to write.")
@_options.lexicon
@_options.workers
def command(
    corpus: tuple[str, ...],
    model: str | None,
    out: str,
    lexicon: str | None,
    jobs: int | None,
    cluster: str | None,
) -> int:
    """Fit a model to a few minutes of one speaker's or microphone's transcribed audio."""
    from phonotrellis.model.speech_model import check_destination
    from phonotrellis.recognizer import Recognizer

    check_destination(out)
    adapted = Recognizer.load(model, lexicon=lexicon).adapt(*corpus, jobs=jobs, cluster=cluster)
    adapted.save(out)
    click.echo(adapted.report, err=True)
    return 1 if adapted.report and adapted.report.unreadable else 0
