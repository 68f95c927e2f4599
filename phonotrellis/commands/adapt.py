"""`phonotrellis adapt`: supervised adaptation of a model to one speaker or microphone."""

import click

from phonotrellis.commands import _options, _output


@click.command()
@_options.corpus
@_options.tier
@_options.model
@_options.features
@click.option("--out", metavar="MODEL", required=True, help="The adapted model to write.")
@_options.lexicon
@_options.workers
def command(
    corpus: tuple[str, ...],
    tier: tuple[str, ...],
    model: str | None,
    features: str | None,
    out: str,
    lexicon: str | None,
    jobs: int | None,
    cluster: str | None,
) -> int:
    """Fit a model to a few minutes of one speaker's or microphone's transcribed audio."""
    from phonotrellis.corpora import read_corpus
    from phonotrellis.model.built_in import FILES, FOLDER
    from phonotrellis.outputs.guard import check_destination
    from phonotrellis.recognizer import Recognizer

    check_destination(out, "model", inputs=[*_output.inputs(), *(FOLDER / name for name in FILES)])
    found = read_corpus(*corpus, tier=tier)
    adapted = Recognizer.load(model, features=features, lexicon=lexicon).adapt(
        found, jobs=jobs, cluster=cluster
    )
    adapted.save(out)
    click.echo(adapted.report, err=True)
    return 1 if adapted.report and not adapted.report.all_read else 0
