import math
from itertools import product

import numpy as np
import pytest

from phonotrellis import NgramModel
from phonotrellis.lexicon.ngram.open_vocabulary import SpellingModel
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.pronunciation.tones import split_tone


@pytest.mark.parametrize("seed", range(4))
def test_known_words_keep_their_scores_and_new_ones_score_as_they_are_spelt(seed):
    random = np.random.default_rng(seed)
    words = sorted({"".join(random.choice(list("abc"), random.integers(1, 6))) for _ in range(20)})
    sentences = [random.choice(words, 4).tolist() for _ in range(15)]
    known = NgramModel.estimate(sentences, 2 + seed % 2)
    graph = SpellingModel.estimate(known.words, tuple, 0.2).opened(known.graph())
    for sentence in sentences[0], sentences[0][::-1]:
        np.testing.assert_allclose(graph.score(sentence), known.log_probabilities(sentence), 1e-5)

    letters = NgramModel.estimate(map(list, known.words), 5)
    new = [w for w in map("".join, product("abc", repeat=4)) if w not in known]
    gaps = [graph.score([w])[0] - sum(letters.log_probabilities(list(w))) for w in new]
    backoff = graph.backoff_weight[graph.start]
    np.testing.assert_allclose(gaps, math.log(0.2) + backoff, atol=1e-4)
    labels = [label for word in (new[0], known.words[0], new[1]) for label in graph.labels(word)]
    assert [word for word, _ in graph.written(labels)] == [new[0], known.words[0], new[1]]
    assert graph.score(["abd"]) is None


@pytest.mark.parametrize(
    ("word", "rules", "pieces"),
    [
        ("shah", {"sh": "ʃ", "h$": ""}, {("sh", ("ʃ",)), ("ah", ("a",))}),
        ("ax", {"x": "k s"}, {("a", ("a",)), ("x", ("k", "s"))}),
        ("ɛ́b", {}, {("ɛ́", ("ɛ́",)), ("b", ("b",))}),
        ("かな", {}, {("か", ("k", "a")), ("な", ("n", "a"))}),
    ],
)
def test_pieces_keep_the_letters_that_their_phones_come_from(word, rules, pieces):
    assert set(SpellingModel.estimate([word], Spelling(rules).pronounce, 0.1).pieces) == pieces


@pytest.mark.parametrize(
    ("phone", "base"),
    [("á", "a"), ("ɛ̀", "ɛ"), ("ώ", "ω"), ("a˥˩", "a"), ("aː3", "aː"), ("ã́", "ã"), ("m˧", "m")],
)
def test_a_tone_is_a_feature_of_its_vowel(phone, base):
    found, tone = split_tone(phone)
    assert found == base and tone


@pytest.mark.parametrize("phone", ["č", "й", "ñ", "ä", "6", "AH", "<sil>", "<3>"])
def test_other_marks_make_other_phones(phone):
    assert split_tone(phone) == (phone, "")
