"""From the final pass's lattice to a result: words, times, scores, confidence and the N best."""

from phonotrellis.recognition.confidence import confidences
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.results import Alternative, Result, Word


def transcribe(decoder: Decoder, hypothesis: Hypothesis, nbest: int = 0) -> Result:
    """The best path as words, with the `nbest` best sentences."""
    lattice = hypothesis.lattice
    if not len(lattice.links):
        return Result()
    spoken = decoder.words(lattice)
    language = decoder.graph.score(spoken) or [0.0] * (len(spoken) + 1)
    chances = confidences(decoder, hypothesis, language).tolist()
    words = [
        Word(word, phones[0].start, phones[-1].end, chance, acoustic, log_probability, phones)
        for word, chance, log_probability, (_, phones, acoustic) in zip(
            spoken, chances, language, hypothesis.timings(decoder.acoustic), strict=False
        )
    ]
    best: list[tuple[tuple[int, ...], float]] = []
    for share in 0.125, 0.25, 0.5, 1, 2:  # The work grows fast with the beam.
        if len(best) < nbest:
            best = lattice.alternatives(nbest, share * decoder.config.final_pass.beam)
    return Result(
        words=tuple(words),
        acoustic=float(hypothesis.scores.sum(dtype=float)),
        language=sum(language),
        alternatives=tuple(
            Alternative(" ".join(decoder.graph.words[word] for word in words), gap)
            for words, gap in best
        ),
    )
