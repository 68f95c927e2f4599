"""`phonotrellis info`."""

import json

import click

from phonotrellis.commands import _options

_PRIVACY = "It holds no audio, but --dictionary and --arpa reveal words and phrases of its text."


@click.command()
@click.argument("model", required=False)
@_options.features
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--dictionary", is_flag=True, help="Print the model's dictionary.")
@click.option("--arpa", is_flag=True, help="Print the model's language model.")
def command(
    model: str | None, features: str | None, as_json: bool, dictionary: bool, arpa: bool
) -> None:
    """Describe a model, by default the built-in one."""
    from phonotrellis.recognizer import Recognizer

    if as_json + dictionary + arpa > 1:
        raise click.UsageError("give only one of --json, --dictionary and --arpa")
    if model is None and (dictionary or arpa):  # The built-in models share these.
        features = "mfcc"
    loaded = Recognizer.load(model, features=features)
    facts = loaded.info()
    if dictionary or arpa:
        click.echo(
            loaded.lexicon.to_text() if dictionary else loaded.language_model.to_arpa(), nl=False
        )
    elif as_json:
        click.echo(json.dumps(facts, ensure_ascii=False))
    else:
        notes, passes = facts.pop("notes"), facts.pop("passes")
        facts["phones"] = f"{len(facts['phones'])}: {' '.join(facts['phones'])}"
        facts["adapts_to_speakers"] = "yes" if facts["adapts_to_speakers"] else "no"
        rows = [f"{name.replace('_', ' '):22}{value}" for name, value in facts.items()]
        rows += [
            f"{each['pass'] + ' pass':22}beam {each['beam']:.0f}, {each['max_active']} paths"
            for each in passes
        ]
        click.echo("\n".join([*rows, "", *notes, _PRIVACY]))
