"""Intents and slots: the meaning of a recognised sentence, by the grammar that it matched."""

from dataclasses import dataclass, replace

from phonotrellis.lexicon.grammar.compiling import GrammarGraph
from phonotrellis.lexicon.grammar.parsing import Parser
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.recognition.decoding import Reader
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.results import Match, Result, Slot


def with_intents(read: Reader, graph: WordGraph | None) -> Reader:
    """Return a reader that also gives intents and slots, if `graph` is a JSGF grammar's."""
    return _Interpreter(read, graph.parser) if isinstance(graph, GrammarGraph) else read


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


@dataclass(frozen=True)
class _Interpreter:
    read: Reader
    parser: Parser

    def __call__(self, hypothesis: Hypothesis, nbest: int) -> Result:
        return interpret(self.read(hypothesis, nbest), self.parser)
