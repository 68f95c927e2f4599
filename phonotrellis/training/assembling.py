"""From a trained acoustic model to a whole model: its lexicon, language models and weights."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.tasks import pronouncing
from phonotrellis.training.material import Material

_OPEN_WEIGHT = 0.7  # Of the language weight: so little text is less to be trusted.


def assemble(
    acoustic: AcousticModel,
    material: Material,
    used: NDArray[np.bool_],
    language: NgramModel | None,
    variant_counts: Mapping[tuple[str, int], float],
) -> Model:
    """A model that knows the `used` utterances and nothing of the others, not even their words."""
    sentences = [material.sentences[number] for number in np.flatnonzero(used)]
    words = list({word: None for sentence in sentences for word in sentence})
    lexicon = _weighted(material.lexicon_of(used), variant_counts)
    word, first_phone, phones, _ = lexicon.table(words, material.phones)
    said = zip(word.tolist(), np.split(phones.astype(str), first_phone[1:-1]), strict=True)
    spelt = {words[number]: names.tolist() for number, names in reversed(list(said))}
    as_phones = [[phone for word in sentence for phone in spelt[word]] for sentence in sentences]
    return Model(
        acoustic,
        lexicon,
        material.g2p,
        language or NgramModel.estimate(sentences, 2),
        NgramModel.estimate(as_phones, 2),
        *_weights(acoustic, float(material.seconds[used].sum())),
    )


def opened(model: Model, share: float) -> Model:
    """The model with an open vocabulary, if it can spell and some `share` of words is unseen."""
    model = model.opened(share)
    lighter = round(_OPEN_WEIGHT * model.lm_weight, 1)
    return replace(model, lm_weight=lighter) if model.new_words else model


def finished(model: Model) -> Model:
    """The model as it is saved, able to pronounce all of its language model's words.

    Where letters are the phones, one that only a left-out utterance had would reveal it.
    """
    model = pronouncing(model, model.language.words)
    if model.g2p.spelling:
        names, kept = model.acoustic.phones, {*model.lexicon.phones, SPOKEN_NOISE}
        names = tuple(name if name in kept or not n else f"<{n}>" for n, name in enumerate(names))
        model = replace(model, acoustic=replace(model.acoustic, phones=names))
    return model


def without(sentences: list[list[str]], held_out: list[list[str]]) -> list[list[str]]:
    """A text less one copy of each held-out sentence, as it may well hold the transcripts."""
    return list(
        map(list, (Counter(map(tuple, sentences)) - Counter(map(tuple, held_out))).elements())
    )


def _weighted(lexicon: Lexicon, counts: Mapping[tuple[str, int], float]) -> Lexicon:
    """The dictionary with each variant's probability drawn toward how often it was said."""
    entries = {}
    for word in sorted({word for word, _ in counts if word in lexicon}):
        seen = [said.probability + counts.get((word, n), 0) for n, said in enumerate(lexicon[word])]
        pairs = zip(lexicon[word], seen, strict=True)
        entries[word] = [said._replace(probability=count / max(seen)) for said, count in pairs]
    return lexicon.updated(entries)


def _weights(acoustic: AcousticModel, seconds: float) -> tuple[float, float]:
    """The language weight and word penalty. `scripts/fit_weights.py` compares them.

    On cepstra, more audio makes the sound more worth trusting, and the penalty makes up for the
    lighter language model. On an encoder, more audio mostly makes the scores lie further apart.
    """
    if acoustic.projection.from_encoder:
        return round(float(np.clip(23 * (seconds / 600) ** 0.13, 20, 30)), 1), 5.0
    weight = float(np.clip(17 * (seconds / 2400) ** -0.1, 14, 18))
    return round(weight, 1), round(3.3 * (20 - weight), 1)
