import json
import pickle
import random
import re

import pytest

from phonotrellis import PhonotrellisError
from phonotrellis.lexicon.grammar.compiling import read_grammar, read_phrases
from phonotrellis.lexicon.grammar.ranges import number_value
from phonotrellis.lexicon.text.numerals import spoken


def slots(graph, sentence):
    """The slots that a sentence fills, or None if the graph and the parser both reject it."""
    parse = graph.parser.parse(sentence.split())
    assert (parse is None) == (graph.score(sentence.split()) is None)
    return parse and [(each.slot, each.value) for each in parse.fillers]


def sentences(graph, state):
    if graph.final_weight[state] > -1e30:
        yield ()
    for arc in range(*graph.first_arc[state : state + 2]):
        word = graph.words[graph.arc_word[arc]]
        yield from ((word, *rest) for rest in sentences(graph, graph.arc_target[arc]))


@pytest.mark.parametrize(
    ("body", "sentence", "expected"),
    [
        ("a b {x} c", "a b c", [("x", "b")]),
        ("(a b {y}) { x } {z=1} c", "a b c", [("x", "a b"), ("z", 1), ("y", "b")]),
        (
            'a {x = Hi there } b {y="5"} {z=007}',
            "a b",
            [("x", "Hi there"), ("y", "5"), ("z", "007")],
        ),
        ("a {x=right\xa0now}", "a", [("x", "right now")]),
        ("a {कमरा} {room-2=-3}", "a", [("कमरा", "a"), ("room-2", -3)]),
        ("a [b] {x} [c] {y=yes} d* {z=yes}", "a", []),
        ("a [b] {x} [c] {y=yes}", "a b c", [("x", "b"), ("y", "yes")]),
        ("a (b {x} | <NULL> {x=none})", "a", [("x", "none")]),
        ("a+ {x} (b {y})+", "a a b b", [("x", "a a"), ("y", "b"), ("y", "b")]),
        ("a <s> {rest} | b", "a a b", [("rest", "a b"), ("rest", "b")]),
        ("a <s> <NULL> {x=1} | b", "a b", [("x", 1)]),
        ("(a {x}) {x} | (b {x} c) {x=2}", "a", [("x", "a")]),
        ("a { out.x = 1; } b {out=2;} {} {two words} {$.y} {3}", "a b", []),
        ("/1/ a {x} | /2/ a {y}", "a", [("y", "a")]),
        ("/2/ a {x} | /1/ a {y}", "a", [("x", "a")]),
        ("([a] {x})* b", "b", []),
        ("a {x} b", "a", None),
        ("(0..100) {n} (1 .. 5 volts) {v}", "zero two volts", [("n", 0), ("v", "two volts")]),
        ("(a | b | 1..3 | c) {n}", "three", [("n", 3)]),
        ("0..30 {a} 1..9 {b}", "twenty one", [("a", 20), ("b", 1)]),
        ('"1..3" {n}', "1 3", [("n", "1 3")]),
    ],
)
def test_tags_fill_slots(body, sentence, expected):
    assert slots(read_grammar(f"public <s> = {body};"), sentence) == expected


def test_the_intent_is_the_likeliest_public_rule_or_the_first_of_equals():
    text = "public <a> = x | y | go <c>; public <b> = y; public <c> = z; public <d> = z; <e> = x;"
    parser = pickle.loads(pickle.dumps(read_grammar(text))).parser
    assert [parser.parse(s.split()).rule for s in ("x", "y", "go z", "z")] == list("abac")
    assert read_grammar(text, rule="e").parser.parse(["x"]).rule == "e"


def test_a_sentence_with_countless_parses_is_parsed():
    graph = read_grammar("public <s> = (/2/ a {x} | /1/ a {y} | /.1/ (a a) {z})+;")
    assert slots(graph, "a " * 2000) == [("x", "a")] * 2000


@pytest.mark.parametrize("seed", range(12))
def test_a_range_holds_exactly_its_numbers(seed):
    rng = random.Random(seed)
    low = rng.choice([0, -30, 95, 990, 1950, 9900, 99_900, 999_900, -1100]) + rng.randrange(20)
    high = low + rng.randrange(300)
    graph = read_grammar(f"public <s> = {low}..{high} {{n}};")
    assert {number_value(s) for s in sentences(graph, graph.start)} == set(range(low, high + 1))
    for number in low, high, rng.randint(low, high):
        assert slots(graph, " ".join(spoken(f"{number:,}"))) == [("n", number)]


def test_the_widest_range_is_small_and_has_the_usual_readings():
    graph = read_grammar("public <s> = -1,000,000,000..1000000000 {n};")
    assert len(graph.arc_word) < 5000
    readings = {
        "a hundred": 100,
        "one hundred and five": 105,
        "a hundred twenty thousand and one": 120_001,
        "twelve hundred and fifty": 1250,
        "negative a thousand": -1000,
        "minus forty": -40,
        "one billion": 10**9,
    }
    numbers = [random.Random(n).randrange(10 ** (1 + n % 9)) for n in range(60)]
    for said, number in (readings | {" ".join(spoken(f"{n:,}")): n for n in numbers}).items():
        assert slots(graph, said) == [("n", number)]
    for said in "a", "minus zero", "twenty and one", "one hundred and", "one billion one":
        assert slots(graph, said) is None


def test_the_numbers_of_a_range_are_equally_likely():
    graph = read_grammar("public <s> = 0..99;")
    scores = [sum(graph.score(spoken(str(number)))) for number in range(100)]
    assert scores == pytest.approx([-4.60517] * 100, abs=1e-4)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("5..1", "write 1..5"),
        ("a | 0.5..2", "not a range of whole numbers"),
        ("1...5", "not a range of whole numbers"),
        ("0..1000000001", "over the limit"),
    ],
)
def test_faults_name_their_line(body, cause):
    with pytest.raises(PhonotrellisError, match=f"^grammar:2: .*{re.escape(cause)}"):
        read_grammar(f"\ufeff#JSGF V1.0;\rpublic <s> = {body};")


def test_a_grammar_may_define_garbage_itself():
    assert read_grammar("public <s> = <GARBAGE>; <GARBAGE> = um;").words == ("um",)


@pytest.mark.parametrize("text", ["import <o.*>; public <s> = a;", "public <s> = <o.n>;"])
def test_a_grammar_given_as_text_opens_no_file(text, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("public <n> = secret;", "o.gram")
    assert read_grammar(write(text, "main.gram")).words
    with pytest.raises(PhonotrellisError, match="given as text cannot import o"):
        read_grammar(text)


def test_unk_is_garbage_within_a_phrase_and_no_phrase_alone(write):
    phrases = read_phrases(write("yes\n [unk] \ncall [UNK] now\n"))
    assert phrases == [["yes"], ["call", "<GARBAGE>", "now"]]


def test_wildcards_parse_as_no_words_and_as_any():
    graph = read_grammar(
        'public <s>=[unk] play (jazz {genre} | <DICTATION> {song} [by <DICTATION> {who}]) "[unk]";'
    )
    assert dict(slots(graph, "play jazz")) == {"genre": "jazz"}
    fillers = graph.parser.parse(["play", "jazz", "age", "by", "me", "too"]).fillers
    assert [each[:2] for each in fillers] == [("song", "jazz age"), ("who", "me too")]
    assert graph.parser.parse(["play"]) is None


def test_coffee_orders_parse_into_their_labels(shared):
    graph = read_grammar(shared / "corpora/orders/orders.gram")
    for labels in json.loads((shared / "corpora/orders/slots.json").read_text()).values():
        order = {name: value.strip() for name, value in labels.items()}
        drink = [order.get(name, "") for name in ("roast", "size", "numberOfShots", "coffeeDrink")]
        extras = " and ".join(
            order[name] for name in ("sugarAmount", "milkAmount") if name in order
        )
        sentence = f"can i get a {' '.join(drink)} {extras and 'with'} {extras}"
        assert dict(slots(graph, sentence)) == order
