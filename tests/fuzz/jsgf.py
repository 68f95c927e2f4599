"""Fuzz JSGF grammars: python tests/fuzz/jsgf.py -max_total_time=300"""

import atheris
import numpy as np
from harness import fuzz

with atheris.instrument_imports(include=["phonotrellis"]):
    import phonotrellis.lexicon.grammar.jsgf  # noqa: F401
    from phonotrellis.lexicon.grammar.compiling import grammar_files, read_grammar
    from phonotrellis.lexicon.grammar.expansions import WILDCARDS

SEEDS = [
    '#JSGF V1.0;\ngrammar g;\npublic <a> = /2/ x [y] {t} | /.5/ ("z w" <b>)+ <a>;<b>=x* <NULL>;',
    "public <a> = 1/2 | C++ | -5 x+;",
    "public <a> = (-20..1,200) {n} [x {k=v}] {k} <a> {r} | <NULL> {e=1} y | 3 .. 7;",
    "public <a> = <GARBAGE> x [unk] | y <DICTATION> {d} [z];",
    "import <o.*>; // c\npublic <a> = <n> <o.n> | <VOID> | ([x] | y*)* /* c */;",
    "public <a> = /1e9/ [<b>] | /1e-9/ x <a>; public <b> = x | x y <a>;",
]


def read(path):
    assert grammar_files(path)
    return read_grammar(path)


def check(graph):
    states = len(graph.final_weight)
    sources = np.repeat(np.arange(states), np.diff(graph.first_arc))
    totals = np.bincount(sources, np.exp(graph.arc_weight), states) + np.exp(graph.final_weight)
    np.testing.assert_allclose(totals, 1, rtol=1e-3)
    assert np.isfinite(graph.arc_weight).all() and graph.arc_target.max() < states
    random, state, words = np.random.default_rng(0), graph.start, []
    while len(words) < 20 and graph.first_arc[state] < graph.first_arc[state + 1]:
        arc = random.integers(*graph.first_arc[state : state + 2])
        if (
            graph.words[graph.arc_word[arc]] in WILDCARDS
        ):  # The parser is given what they stand for.
            break
        words.append(graph.words[graph.arc_word[arc]])
        state = graph.arc_target[arc]
        assert (graph.parser.parse(words) is None) == (graph.score(words) is None)


if __name__ == "__main__":
    fuzz(read, check, SEEDS, [("o.gram", "grammar o; public <n> = one | two [<n>];")])
