"""`phonotrellis score`: error rates of one system, or a comparison of two."""

from typing import Any

import click

from phonotrellis.commands import _options
from phonotrellis.lexicon.grammar.collector import uncollected


@click.command()
@click.argument("reference")
@click.argument("hypotheses")
@click.argument("second", required=False)
@_options.tier
@click.option("--lexicon", metavar="DICT", help="Add the phone error rate, through a dictionary.")
@click.option("--spelling", metavar="RULES", help="Keep whatever these rules call a letter.")
@click.option("--language", metavar="CODE", help="Compare numerals as this language's words.")
@click.option("--phones", is_flag=True, help="The hypotheses are phones or letters.")
@click.option("--exact", is_flag=True, help="Keep case, punctuation and tags.")
@click.option("--lines", is_flag=True, help="The files hold one sentence a line, without ids.")
@click.option("--boundaries", is_flag=True, help="Compare the times of two alignments.")
@click.option("--errors", is_flag=True, help="Show each wrong sentence, aligned.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@uncollected()  # Lists of words hold no cycles, and looking for some is slow.
def command(
    reference: str,
    hypotheses: str,
    second: str | None,
    boundaries: bool,
    errors: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Count a recogniser's errors, or compare two recognisers.

    REFERENCE is a corpus or a transcript file. HYPOTHESES is what `decode` or `align` wrote, in
    any format. With a SECOND set of hypotheses, test whether the two differ by more than chance.
    """
    import json

    from phonotrellis.scoring import compare, score

    if boundaries:
        if errors or second is not None:
            raise click.UsageError("--boundaries takes neither --errors nor a second system")
        measured = score(reference, hypotheses, boundaries=True, **options)
        click.echo(json.dumps(measured.to_dict()) if as_json else measured)
        return
    if second is not None:
        if errors:
            raise click.UsageError("--errors shows one system; leave out the second")
        comparison = compare(reference, hypotheses, second, **options)
        click.echo(json.dumps(comparison.to_dict()) if as_json else comparison)
        return
    result = score(reference, hypotheses, **options)
    wrong = [each for each in result.utterances if each.errors] if errors else []
    if as_json:
        aligned = {"alignments": {each.name: each.alignment for each in wrong}} if errors else {}
        click.echo(json.dumps(result.to_dict() | aligned))
    else:
        click.echo("\n\n".join(map(str, [*wrong, result])))
