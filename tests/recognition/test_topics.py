"""Words that a speaker has used elsewhere."""

import numpy as np
import pytest

from phonotrellis import NgramModel
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lattice import JOIN, LINK, Lattice
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.topics import Topic

GRAPH = NgramModel.estimate([["the"] * 50_000, ["a"] * 50_000, ["whale", "wail"]], 1).graph()


def heard(winner, loser, lead):
    first, second = map(GRAPH.words.index, (winner, loser))
    links = [(-1, 5, 9, first, CLOSES, 0), (-1, 5, 9, second, CLOSES, 0), (0, JOIN, 0, 1, 0, lead)]
    return Heard(None, None, Lattice(np.array(links, LINK), 0.0))


def reconsidered(*pool):
    topic = Topic(GRAPH, [each.lattice for each in pool], 10.0)
    return [GRAPH.words[topic.reconsidered(each).lattice.spans["word"].item()] for each in pool]


@pytest.mark.parametrize(("lead", "expected"), [(10, "whale"), (100, "wail")])
def test_a_rare_word_heard_elsewhere_wins_a_close_contest(lead, expected):
    sure = heard("whale", "a", 500)
    assert reconsidered(heard("wail", "whale", lead), sure) == [expected, "whale"]


def test_a_common_word_gains_next_to_nothing():
    assert reconsidered(heard("a", "the", 0.1), *[heard("the", "a", 500)] * 5)[0] == "a"


def test_a_recording_does_not_vouch_for_itself():
    doubtful = heard("wail", "whale", 10)
    topic = Topic(GRAPH, [doubtful.lattice, heard("the", "a", 500).lattice], 10.0)
    assert topic.reconsidered(doubtful).lattice.alternatives(2, 100)[1][1] == pytest.approx(10)
