"""`phonotrellis check`: a summary of a corpus, and its problems."""

import click

from phonotrellis.commands import _options


@click.command()
@_options.corpus
@_options.tier
@click.option("--lexicon", metavar="DICT", help="Also list missing words and rare phones.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with whole lists.")
def command(
    corpus: tuple[str, ...], tier: tuple[str, ...], lexicon: str | None, as_json: bool
) -> int:
    """Report what a corpus holds and what is wrong with it.

    The exit status is 1 if a file or row cannot be used, or would be misread.
    """
    import dataclasses
    import json

    from phonotrellis.corpora.checking import check_corpus

    report = check_corpus(*corpus, lexicon=lexicon, tier=tier)
    fields = {"hours": report.hours, **dataclasses.asdict(report)}
    click.echo(json.dumps(fields, ensure_ascii=False) if as_json else report)
    return 1 if report.problems else 0
