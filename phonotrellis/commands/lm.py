"""`phonotrellis lm`: estimation, pruning and perplexity of n-gram language models."""

import gzip
import logging
import sys
from collections.abc import Container, Iterable
from itertools import chain
from typing import TYPE_CHECKING

import click

from phonotrellis.commands import _options, _output
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs.files import replacing
from phonotrellis.outputs.guard import check_destination

if TYPE_CHECKING:
    from phonotrellis.lexicon.ngram.model import NgramModel

log = logging.getLogger(__name__)


@click.command()
@click.argument("text", type=_options.INPUT, nargs=-1)
@_options.input_file("--lm", "ARPA", "Start from this model instead of from TEXT.")
@click.option("--order", type=int, metavar="N", help="Words in the longest n-gram.  [default: 2]")
@click.option("--most-words", type=int, metavar="N", help="Count all rarer words as <unk>.")
@_options.input_file("--lexicon", "DICT", "Keep its spellings, such as `a.m.`, whole.")
@click.option(
    "--prune",
    type=float,
    metavar="FRACTION",
    help="Drop each n-gram whose loss raises perplexity by less than this, such as 1e-7.",
)
@click.option("--size", type=int, metavar="N", help="Prune to this many n-grams.")
@_options.input_file("--test", "SENTENCES", "Print the perplexity of this text.")
@click.option("--out", metavar="ARPA", help="Write the model here, gzipped if it ends in .gz.")
def command(
    text: tuple[str, ...],
    lm: str | None,
    order: int | None,
    most_words: int | None,
    lexicon: str | None,
    prune: float | None,
    size: int | None,
    test: str | None,
    out: str | None,
) -> None:
    """Make, prune or test an n-gram language model.

    TEXT has one sentence on each line. Without --out or --test, the model is printed as ARPA.
    """
    from phonotrellis.lexicon.ngram.model import DEFAULT_ORDER, NgramModel
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.lexicon.text.normalising import each_sentence, read_sentences

    if bool(text) == bool(lm):
        raise click.UsageError("give either TEXT, to estimate a model, or --lm ARPA, to read one")
    if lm and (order, most_words) != (None, None):
        raise click.UsageError("--order and --most-words apply to TEXT, not to --lm")
    if out:
        check_destination(out, "n-gram", inputs=_output.inputs())
    known: Container[str] = Lexicon.read(lexicon) if lexicon else ()
    if lm:
        model = NgramModel.read(lm)
    else:
        sentences = chain.from_iterable(each_sentence(path, known) for path in text)
        order = DEFAULT_ORDER if order is None else order
        model = NgramModel.estimate(sentences, order, most_words=most_words)
    if (prune, size) != (None, None):
        model = model.pruned(threshold=prune or 0.0, size=size)
    log.info(", ".join(f"{count:,} {n}-grams" for n, count in enumerate(model.sizes, 1)))
    if size is not None and size < model.sizes[0]:
        log.warning("pruning keeps every word; use --most-words for a smaller vocabulary")
    if out:
        _write(out, model.arpa_blocks())
    elif not test:
        sys.stdout.buffer.writelines(model.arpa_blocks())
    if test:
        click.echo(_perplexity(model, read_sentences(test, model), test))


def _write(path: str, blocks: Iterable[bytes]) -> None:
    with replacing(path) as file:
        if path.lower().endswith(".gz"):
            # Higher levels take several times as long as making the model.
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                packed.writelines(blocks)
        else:
            file.writelines(blocks)


def _perplexity(model: "NgramModel", sentences: list[list[str]], path: str) -> str:
    words, vocabulary = list(chain.from_iterable(sentences)), set(model.words)
    unknown = sum(word not in vocabulary for word in words)
    if unknown == len(words):
        raise PhonotrellisError(f"{path}: none of its words is in the language model")
    return (
        f"perplexity {model.perplexity(sentences):.2f} on {len(sentences):,} sentences and"
        f" {len(words):,} words, leaving out {unknown:,} unknown ({unknown / len(words):.1%})"
    )
