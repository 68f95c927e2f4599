"""Fuzz JSGF grammars: python tests/fuzz/jsgf.py -max_total_time=300"""

import atheris
import numpy as np
from harness import fuzz

with atheris.instrument_imports(include=["phonotrellis"]):
    import phonotrellis.lexicon.grammar.jsgf  # noqa: F401
    from phonotrellis.lexicon.grammar.compiling import grammar_files, read_grammar

SEEDS = [
    '#JSGF V1.0;\ngrammar g;\npublic <a> = /2/ x [y] {t} | /.5/ ("z w" <b>)+ <a>;<b>=x* <NULL>;',
    "public <a> = 1/2 | C++ | -5 x+;",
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


if __name__ == "__main__":
    fuzz(read, check, SEEDS, [("o.gram", "grammar o; public <n> = one | two [<n>];")])
