"""`phonotrellis pronounce`: dictionary look-up, and G2P for the words that it lacks."""

import logging

import click

log = logging.getLogger(__name__)


@click.command()
@click.argument("word", nargs=-1)
@click.option("--text", metavar="FILE", help="Also pronounce every word of this file.")
@click.option("--lexicon", metavar="DICT", help="Use this dictionary, and guess by its example.")
@click.option("--model", metavar="MODEL", help="Use a model's dictionary.  [default: built-in]")
@click.option("--letters", is_flag=True, help="Use the letters as phones.")
@click.option("--spelling", metavar="RULES", help="Use the letters as phones, with these rules.")
@click.option("--missing", is_flag=True, help="Print only the words that the dictionary lacks.")
def command(
    word: tuple[str, ...],
    text: str | None,
    lexicon: str | None,
    model: str | None,
    letters: bool,
    spelling: str | None,
    missing: bool,
) -> int:
    """Print dictionary lines for words, guessing those that are not listed.

    Correct the lines and pass them to --lexicon. The exit status is 1 if a word gets no phones.
    """
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.lexicon.pronunciation.g2p import G2p
    from phonotrellis.lexicon.pronunciation.spelling import Spelling
    from phonotrellis.lexicon.text.normalising import each_sentence, fold, normalise
    from phonotrellis.lexicon.text.unspaced import is_unspaced

    if not word and not text:
        raise click.UsageError("give some words, or --text FILE")
    if sum(map(bool, (lexicon, model, letters or spelling))) > 1:
        raise click.UsageError("give only one of --lexicon, --model and --letters or --spelling")
    if letters or spelling:
        rules = Spelling.read(spelling) if spelling else Spelling()
        known, phones = Lexicon(letters=rules.letters), None
        g2p = G2p(spelling=rules.to_arrays())
    elif lexicon:
        known, g2p, phones = Lexicon.read(lexicon), G2p(), None
    else:
        from phonotrellis.model.built_in import english
        from phonotrellis.model.speech_model import Model

        trained = english("mfcc") if model is None else Model.load(model)
        known, g2p, phones = trained.lexicon, trained.g2p, trained.acoustic.phones

    found = []
    for typed in word:
        whole = fold(typed).split() if is_unspaced(typed) else known  # It was typed as a word.
        found += normalise(typed, whole) or [typed.strip()]
    found += [each for line in each_sentence(text, known) for each in line] if text else []
    words = [each for each in dict.fromkeys(found) if not (missing and each in known)]
    guesses = g2p.guess(words, known, phones)
    entries = {each: known.get(each) or guesses.get(each, ()) for each in words}
    click.echo(Lexicon(entries, letters=known.letters).to_text(), nl=False)
    if known and guesses and not missing:
        listed = " ".join(list(guesses)[:20]) + " ... (--missing prints them)" * (len(guesses) > 20)
        log.info("guessed: %s", listed)
    failed = [each for each in words if not entries[each]]
    for each in failed:
        log.error("error: no phones can be guessed for %r; write its entry yourself", each)
    return 1 if failed else 0
