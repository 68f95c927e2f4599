import itertools
import math
import random
import re

import numpy as np
import pytest

from phonotrellis import PhonotrellisError
from phonotrellis.lexicon.grammar.compiling import (
    grammar_files,
    phrases_graph,
    read_grammar,
    read_phrases,
)
from phonotrellis.lexicon.word_graph import WordGraph


@pytest.fixture
def grammar(write):
    def read(rules, **options):
        return read_grammar(write(f"#JSGF V1.0;\ngrammar main;\n{rules}", "main.gram"), **options)

    return read


def probability(graph, sentence):
    weights = graph.score(sentence.split())
    return 0 if weights is None else math.exp(sum(weights))


def sources(graph):
    return np.repeat(np.arange(len(graph.final_weight)), np.diff(graph.first_arc))


def assert_proper(graph):
    totals = np.bincount(sources(graph), np.exp(graph.arc_weight), len(graph.final_weight))
    np.testing.assert_allclose(totals + np.exp(graph.final_weight), 1, rtol=1e-5)


def is_deterministic(graph):
    return len(set(zip(sources(graph), graph.arc_word, strict=True))) == len(graph.arc_word)


def random_expansion(rng, depth):
    """Return the same language as JSGF and as a regular expression."""
    if not depth:
        return rng.choice([*zip("abab", "abab", strict=True), ("<NULL>", "(?:)")])
    (a, x), (b, y) = (random_expansion(rng, rng.randrange(depth)) for _ in range(2))
    forms = [("({} {})", "(?:{}{})"), ("({}|{})", "(?:{}|{})"), ("(/3/{}|/1/{})", "(?:{}|{})")]
    forms += [
        ("[{} {}]", "(?:{}{})?"),
        ("({}* {})", "(?:(?:{})*{})"),
        ("({} {}+)", "(?:{}(?:{})+)"),
    ]
    jsgf, pattern = rng.choice(forms)
    return jsgf.format(a, b), pattern.format(x, y)


@pytest.mark.parametrize("seed", range(60))
def test_random_grammars_accept_what_a_regular_expression_does(grammar, seed):
    jsgf, pattern = random_expansion(random.Random(seed), 4)
    graph = grammar(f"public <s> = {jsgf} | b b;")
    assert_proper(graph)
    assert is_deterministic(graph)
    for words in (w for length in range(6) for w in itertools.product("ab", repeat=length)):
        assert (graph.score(words) is None) == (not re.fullmatch(f"{pattern}|bb", "".join(words)))


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("public <s> = /3/ a | /1.0f/ b | /0/ c;", {"a": 0.75, "b": 0.25, "c": 0}),
        ("public <s> = a [b] | a;", {"a": 0.75, "a b": 0.25}),
        ("public <s> = a+;", {"": 0, "a": 0.5, "a a a": 0.125}),
        ("public <s> = [a]+ b;", {"b": 1 / 3, "a b": 4 / 9}),
        ("public <s> = a <s> <NULL> | b;", {"b": 0.5, "a a b": 0.125, "a": 0}),
        ("public <s> = a <VOID> | b; public <t> = c; <u> = d;", {"a": 0, "b": 0.5, "d": 0}),
        ('public <s> = "New York," {a \\} tag} /* c */ Don’t {x}; // c', {"new york don't": 1}),
        ("public <s> = <t> x <t>; <t> = a [<main.t>];", {"a x a": 0.25, "a a x a": 0.125}),
        ("public <s> = (what time) | (<d>+ metres); <d> = one;", {"one what time": 0}),
    ],
)
def test_probabilities(grammar, rules, expected):
    graph = grammar(rules)
    assert {sentence: probability(graph, sentence) for sentence in expected} == pytest.approx(
        expected
    )


def test_one_rule_can_be_chosen_and_known_words_stay_whole(grammar):
    assert grammar("public <s> = a; <t> = 9 A.M.;", rule="<t>", known={"a.m."}).words == (
        "9",
        "a.m.",
    )
    with pytest.raises(PhonotrellisError, match="the rules are <s>"):
        grammar("public <s> = a;", rule="t")


def test_imports(grammar, write):
    write(
        "grammar com.acme.n; public <n> = <one>; <one> = one; public <m> = two;", "com/acme/n.gram"
    )
    write("grammar o; import <main.s>; public <m> = more [<s>];", "o.jsgf")
    imports = "import <com.acme.n.*>; import <o.m>;"
    assert probability(grammar(f"{imports} public <s> = <n> <n.m> <o.m>;"), "one two more " * 2) > 0
    for rule, cause in ("<m>", "several"), ("<one>", "not defined"), ("<n.one>", "no public rule"):
        with pytest.raises(PhonotrellisError, match=cause):
            grammar(f"{imports} public <s> = {rule};")


@pytest.mark.parametrize(
    "body",
    ["a | b c | d", "(a|b c|d) e", "a | b c* | d+ | e", "a | b {t} | c // d\n | e", "[a | public]"],
)
def test_a_list_of_bare_words_means_the_same_as_with_weights(grammar, body):
    bare, weighted = (grammar(f"public <s> = {b};") for b in (body, body.replace("|", "| /1/")))
    for sentence in "a", "b", "b c", "b c c", "d", "d d", "e", "b c e", "c", "public":
        assert probability(bare, sentence) == pytest.approx(probability(weighted, sentence))


def test_repeated_parts_are_shared(grammar):
    graph = grammar("public <s> = call <d> <d> now | dial <d> <d> now; <d> = one | two | three;")
    assert len(graph.final_weight) == 5


def test_a_grammar_too_large_to_make_deterministic_still_works(grammar):
    graph = grammar("public <s> = (a|b)* a" + " (a|b)" * 24 + ";")
    assert_proper(graph)
    assert graph.score("ba" + "b" * 24) and graph.score("ab" + "b" * 24) is None


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("public <s> = <s> a | b;", ":3: <s> refers to itself"),
        ("public <s> = a <t> b | c;\n<t> = <s>;", ":4: <s> refers to itself"),
        ("public <s> = <t>;", ":3: <t> is not defined"),
        ("public <s> = a\npublic <t> = b;", ":4: .* ; missing"),
        ("public <s> = a |\nb |\nc | <t>;", ":5: <t> is not defined"),
        ("public <s> = a | b\npublic <t> = b;", ":4: .* ; missing"),
        ("public <s> = a | b | | c;", ":3: .*empty choice"),
        ("public <s> = (a | b;", ":3: .*bracket"),
        ("public <s> = a", "ends inside"),
        ('public <s> = "a;', "quotation mark"),
        ("public <s> = /-1/ a;", "a weight is"),
        ("public <s> = a;\n<s> = b;", ":4: <s> is already defined"),
        ("<s> = a;", "no rule is public"),
        ("public <s> = a <s>;", "no sentence"),
        ("public <s> = <NULL>;", "no sentence"),
        ("import <absent.*>; public <s> = a;", ":3: cannot import absent"),
        ("import <../up.*>; public <s> = a;", "name a rule as"),
        pytest.param("public <s> = " + "[" * 5000 + "a" + "]" * 5000 + ";", "nesting", id="deep"),
        pytest.param(
            "public <r0> = a;" + "".join(f"public <r{n + 1}> = <r{n}> <r{n}>;" for n in range(40)),
            "over the limit",
            id="doubling",
        ),
    ],
)
def test_refusals(grammar, rules, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        grammar(rules)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("goforward", "go backward two meter", "go ten meters"),
        ("polite", "could you thank you please", "could thank"),
        ("public", "import", "some comment"),
        ("right_recursion_53", "one hundred meter equal to mile", "one what is your name"),
        ("test", "stop and start and stop", "stop and"),
        ("test", "kindly go go thank you", "go stop"),
    ],
)
def test_grammars_from_sphinx(shared, name, inside, outside):
    graph = read_grammar(shared / f"formats/jsgf/{name}.gram")
    assert_proper(graph)
    assert probability(graph, inside) > 0 == probability(graph, outside)


def test_phrases_are_equally_likely_in_a_minimal_graph(write):
    path = write("\ufeff# Lights\r\nLights on!\r\nlights off\r\n\r\nfan on\nfan off\nFAN ON\nstop")
    graph = phrases_graph(read_phrases(path))
    assert len(graph.final_weight) == 3
    scores = [probability(graph, phrase) for phrase in ("fan on", "stop", "fan", "lights")]
    assert scores == pytest.approx([0.2, 0.2, 0, 0])
    with pytest.raises(PhonotrellisError, match="no phrases"):
        read_phrases(write("# nothing\n"))


def test_scoring_finds_the_best_whole_path():
    arcs = [(0, "a", 1, -1), (0, "a", 2, -2), (1, "b", 3, -5), (2, "b", 3, -1)]
    graph = WordGraph.from_arcs(arcs, {3: -0.5})
    assert graph.score(["a", "b"]) == [-2, -1, -0.5]
    assert graph.score(["a"]) is None


def test_the_files_of_a_grammar_are_listed_even_if_it_is_faulty(write):
    main = write("import <b.*>; import <gone.*>; public <a> = <b> [<c.c>+];", "a.gram")
    others = [
        write("import <a.a>; import <sub.d.d>; public <b> = <d>;", "b.gram"),
        write("public <c> = (", "c.gram"),
        write("public <d> = x;", "sub/d.gram"),
    ]
    write("public <e> = unused;", "e.gram")
    assert grammar_files(main) == (main, *others)


def test_signs_survive_in_a_grammar(write):
    graph = read_grammar(write("public <a> = /2/ 1/2 | C++ | -5 | C# | 3/4 go+;"))
    assert sorted(graph.words) == ["-5", "1/2", "3/4", "c#", "c++", "go"]
