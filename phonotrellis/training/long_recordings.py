"""Cutting a long recording with one transcript into utterances that training can use."""

import logging
from dataclasses import replace

from phonotrellis.aligning.anchors import sounding, stretches
from phonotrellis.corpora import Corpus, Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.dictionary import Lexicon
from phonotrellis.lexicon.text import tokenise
from phonotrellis.model import Model
from phonotrellis.pools import seconds
from phonotrellis.recordings import Recording
from phonotrellis.workers import Workers

_log = logging.getLogger(__name__)
_LONG_SECONDS = 60.0


def cut_long(corpus: Corpus, workers: Workers, model: Model | None = None) -> Corpus:
    """The corpus with each long recording cut at the pauses where `model` is sure of the words.

    With no model yet, the English one reads the words as if they were English, in Latin letters.
    That is a poor likeness of another language, but it need only find its place in a known text.
    """
    long = [utterance for utterance in corpus.utterances if seconds(utterance) > _LONG_SECONDS]
    if not long:
        return corpus
    _log.info("finding the words of %d long recording%s", len(long), "s" * (len(long) > 1))
    cut = dict(
        zip(long, workers.stream(_cut, long, model or Model.load(), model is None), strict=True)
    )
    parts = (part for each in corpus.utterances for part in cut.get(each, [each]))
    return replace(corpus, utterances=tuple(parts))


def _cut(utterance: Utterance, model: Model, romanise: bool) -> list[Utterance]:
    from anyascii import anyascii

    tokens = tokenise(utterance.text or "", model.lexicon)
    names = {word: anyascii(word).lower() if romanise else word for _, word in tokens}
    said = model.pronounce(names.values())
    lexicon = Lexicon({word: said[name] for word, name in names.items() if name in said})
    pieces, words = sounding(Recording(model.acoustics, utterance)), [word for _, word in tokens]
    try:
        plan = stretches(replace(model, lexicon=lexicon), pieces, words, Workers(1))
    except PhonotrellisError:
        return [utterance]  # Reading it will fail again, and say why.
    texts = (" ".join(typed for typed, _ in tokens[stretch.words]) for stretch in plan)
    return [
        replace(utterance, text=text, start=stretch.start, end=stretch.end)
        for stretch, text in zip(plan, texts, strict=True)
    ] or [utterance]
