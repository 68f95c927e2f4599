"""Intents and slots: the meaning of a recognised sentence, by the grammar that it matched."""

import math
from dataclasses import dataclass, replace

from phonotrellis.lexicon.grammar.parsing import Parser
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.rejection import Rejector
from phonotrellis.results import Match, Result, Slot


@dataclass(frozen=True)
class GrammarReader:
    """The `Reader` of a phrase list or, with a `parser`, of a JSGF grammar."""

    rejector: Rejector
    parser: Parser | None

    def __call__(self, hypothesis: Hypothesis, nbest: int) -> Result:
        return Result.join(self.sentences(hypothesis, nbest), duration=math.inf)

    def sentences(self, hypothesis: Hypothesis, nbest: int = 0) -> list[Result]:
        """A result for each sentence that is accepted or rejected."""
        found = self.rejector(hypothesis, nbest)
        return [interpret(each, self.parser) for each in found] if self.parser else found


def interpret(result: Result, parser: Parser) -> Result:
    """Return the result of one sentence with its match, if it has one.

    A slot is as confident as the least confident of its words or, with none, of the sentence's.
    """
    words = result.words
    if not words or not (parse := parser.parse([word.word for word in words])):
        return result
    slots = tuple(
        Slot(name, value, min(word.confidence for word in words[start:end] or words))
        for name, value, start, end in parse.fillers
    )
    match = Match(parse.rule, result.text, words[0].start, words[-1].end, slots)
    return replace(result, matches=(match,))
