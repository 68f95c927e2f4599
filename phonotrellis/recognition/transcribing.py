"""From the final pass's lattice to a result: words, times, scores, confidence and the N best."""

import math
from itertools import islice

from phonotrellis.lexicon.ngram.open_vocabulary import OpenGraph
from phonotrellis.recognition.confidence import confidences
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.results import Alternative, Result, Word


def transcribe(decoder: Decoder, hypothesis: Hypothesis, nbest: int = 0) -> Result:
    """The best path as words, with the `nbest` best sentences."""
    lattice, graph = hypothesis.lattice, decoder.graph
    if not len(lattice.links):
        return Result()
    labels = lattice.labels
    language = graph.score_labels(labels) or [0.0] * (len(labels) + 1)
    chances = confidences(decoder, hypothesis, language).tolist()
    timings = hypothesis.timings(decoder.acoustic)
    words = []
    for word, span in graph.written(labels):
        phones = tuple(phone for _, own, _ in timings[span] for phone in own)
        words.append(
            Word(
                word,
                phones[0].start,
                phones[-1].end,
                confidence=math.prod(chances[span]),
                acoustic=sum(score for _, _, score in timings[span]),
                language=sum(language[span]),
                phones=phones,
                new=isinstance(graph, OpenGraph) and word not in graph,
            )
        )
    return Result(
        words=tuple(words),
        acoustic=float(hypothesis.scores.sum(dtype=float)),
        language=sum(language),
        alternatives=_alternatives(decoder, hypothesis, nbest),
    )


def _alternatives(decoder: Decoder, hypothesis: Hypothesis, count: int) -> tuple[Alternative, ...]:
    spare = 3 if isinstance(decoder.graph, OpenGraph) else 1  # A known word can also be spelt.
    best: dict[str, float] = {}
    for share in 0.125, 0.25, 0.5, 1, 2:  # The work grows fast with the beam.
        if len(best) < count:
            margin = share * decoder.config.final_pass.beam
            best = decoder.sentences(hypothesis.lattice, spare * count, margin)
    return tuple(Alternative(*each) for each in islice(best.items(), count))
