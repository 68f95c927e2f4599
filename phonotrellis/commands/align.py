"""`phonotrellis align`: forced alignment of transcripts to their audio."""

import click

from phonotrellis.commands import _options, _output
from phonotrellis.outputs.writing import Output


@click.command()
@_options.corpus
@_options.tier
@_options.model
@_options.features
@_options.lexicon
@_options.channel
@_options.output("ctm")
@_options.workers
def command(
    corpus: tuple[str, ...],
    tier: tuple[str, ...],
    model: str | None,
    features: str | None,
    lexicon: str | None,
    channel: int | None,
    format: str,
    out: str | None,
    overwrite: bool,
    jobs: int | None,
    cluster: str | None,
) -> int:
    """Find the times of the words and phones of transcribed audio, however long."""
    from phonotrellis.corpora import read_corpus
    from phonotrellis.outputs.recordings import recording_names
    from phonotrellis.recognizer import Recognizer

    found = read_corpus(*corpus, tier=tier)
    output = Output(format, out, overwrite=overwrite, inputs=[*_output.inputs(), *found.sources])
    output.expect(recording_names(found.utterances, f".{format}"))
    # Alignment needs no language model, so a dictionary's new words call for no warning.
    recognizer = Recognizer.load(model, features=features, lexicon=lexicon, phones=True)
    results = recognizer.align_files(found, channel=channel, jobs=jobs, cluster=cluster)
    return _output.write(results, output)
