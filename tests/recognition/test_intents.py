import pickle

import numpy as np
import pytest

from phonotrellis import Match, Result, Slot, Word
from phonotrellis.lexicon.grammar.compiling import read_grammar
from phonotrellis.recognition.intents import interpret

GRAMMAR = """
public <demand> = give (me | her) {who} all your (money | bread) {what} [i have a gun {armed=yes}];
public <question> = where is your money {what};
"""


def interpreted(grammar, **confidences):
    words = (Word(word, at, at + 1, c) for at, (word, c) in enumerate(confidences.items()))
    return interpret(Result(tuple(words)), read_grammar(grammar).parser)


def test_a_slot_is_as_confident_as_its_weakest_word():
    grammar = "public <set> = set (0..99) {level} (<NULL> {unit=volts} | amps {unit});"
    result = interpreted(grammar, set=0.5, twenty=0.9, one=0.7)
    assert (result.intent, result.slots) == ("set", {"level": 21, "unit": "volts"})
    assert result.slot_confidences == {"level": 0.7, "unit": 0.5}
    assert interpreted(grammar, set=1).intent is None


def test_a_repeated_slot_is_a_list():
    result = interpreted("public <s> = ((ham | egg) {topping})+;", egg=0.6, ham=0.9)
    assert result.slots == {"topping": ["egg", "ham"]}
    assert result.slot_confidences == {"topping": 0.6}
    assert {result, pickle.loads(pickle.dumps(result))} == {result}


def test_joined_results_keep_every_match_and_speak_for_the_first():
    first, second = Match("a", "x", 0, 1, (Slot("n", 1),)), Match("b", "y", 2, 3.01)
    parts = Result(), Result(matches=(first,)), Result(matches=(second,))
    whole = Result.join(parts, duration=3)
    assert whole.matches == (first, Match("b", "y", 2, 3))
    assert (whole.intent, whole.slots) == ("a", {"n": 1})


@pytest.fixture(scope="module")
def commands(recognizer):
    return recognizer.using(grammar=GRAMMAR)


def test_a_recording_gives_its_intent_and_slots(commands, recognizer, gun):
    result = commands.decode(gun[0], 16000)
    assert result.intent == "demand"
    assert result.slots == {"who": "me", "what": "money", "armed": "yes"}
    assert result.slot_confidences["what"] == result.words[4].confidence
    assert pickle.loads(pickle.dumps(commands)).decode(gun[0], 16000) == result
    listed = recognizer.using(phrases=[gun[1], "[unk]"]).decode(gun[0], 16000)
    assert (listed.text, listed.intent, listed.slots) == (gun[1], None, {})


@pytest.mark.parametrize("keep", [True, False])
def test_a_stream_gives_a_match_for_each_utterance(commands, gun, keep):
    stream = commands.stream(16000, keep=keep)
    said = stream.feed(np.concatenate([gun[0], np.zeros(24000, "f4"), gun[0]]))
    assert [result.intent for result in said] == ["demand"]
    matches = stream.finish().matches
    assert [match.text for match in matches] == [gun[1]] * (1 + keep)
    assert matches[-1].start > said[0].matches[0].end
