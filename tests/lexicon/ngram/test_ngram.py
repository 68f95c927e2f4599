import gzip
import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from phonotrellis import NgramModel, PhonotrellisError

TEN = math.log(10)
SMALL = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-99 <s> -0.5
-0.7 </s>
-0.4 a -0.2
-0.6 b
-1.5 <unk>

\\2-grams:
-0.1 <s> a
-0.3 a b

\\end\\
"""


def sample(seed, sentences=300, words=30):
    rng = random.Random(seed)
    text = []
    for _ in range(sentences):
        steps = (int(rng.paretovariate(0.9)) for _ in range(rng.randint(1, 7)))
        text.append([f"w{place % words}" for place in itertools.accumulate(steps)])
    return text


def arpa_score(text, sentence):
    """The format's own definition, with no cleverness."""
    table, length = {}, 0
    for line in text.lower().split("\n\\data\\\n")[-1].splitlines():
        if line.endswith("-grams:"):
            length = int(line[1:-7])
        elif length and len(fields := line.split()) > length:
            table[tuple(fields[1 : length + 1])] = float(fields[0]), float([*fields, 0][length + 1])

    def score(gram):
        return (
            table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + score(gram[1:])
        )

    words = ("<s>", *sentence, "</s>")
    return [TEN * score(words[max(0, end - length) : end]) for end in range(2, len(words) + 1)]


def kneser_ney(sentences, order):
    """Chen and Goodman's recursion, with dictionaries."""
    marked = [("<s>", *sentence, "</s>") for sentence in sentences]
    raw = Counter(
        s[i : i + n] for s in marked for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )
    counts = Counter(gram[1:] for gram in raw if len(gram) > 1)
    counts.update({g: c for g, c in raw.items() if len(g) == order or g[0] == "<s>"})
    del counts["<s>",]
    vocabulary = [gram[0] for gram in counts if len(gram) == 1]
    discounts = {}
    for n in range(1, order + 1):
        seen = Counter(count for gram, count in counts.items() if len(gram) == n)
        found = [0]
        if all(seen[k] for k in (1, 2, 3, 4)):
            y = seen[1] / (seen[1] + 2 * seen[2])
            found = [k - (k + 1) * y * seen[k + 1] / seen[k] for k in (1, 2, 3)]
        discounts[n] = [0, *(found if min(found) > 0.01 else (0.5, 1, 1.5))]

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / len(vocabulary)
        row = {w: counts[*history, w] for w in vocabulary}
        taken = {w: discounts[len(history) + 1][min(count, 3)] for w, count in row.items()}
        total = sum(row.values())
        return (row[word] - taken[word] + sum(taken.values()) * lower) / total if total else lower

    return probability


def assert_normalised(model, histories):
    for history in histories:
        scores = [model.log_probabilities([*history, word])[-2] for word in model.words]
        total = np.exp([*scores, model.log_probabilities(history)[-1]]).sum()
        assert total == pytest.approx(1, abs=1e-5), history


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_estimates_equal_the_textbook_recursion(order, monkeypatch):
    monkeypatch.setattr("phonotrellis.lexicon.ngram.kneser_ney._BLOCK", 7)
    model, reference = NgramModel.estimate(sample(0), order), kneser_ney(sample(0), order)
    for sentence in sample(1, 30):
        words = ("<s>", *sentence, "</s>")
        expected = [
            reference(words[max(0, i - order + 1) : i], words[i]) for i in range(1, len(words))
        ]
        np.testing.assert_allclose(np.exp(model.log_probabilities(sentence)), expected, rtol=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3, 6])
@pytest.mark.parametrize(
    "text", [[[str(d)] for d in range(10)] * 45, [["a"]], [["a"] * 9, []], sample(2, 40, 6)]
)
def test_every_history_sums_to_one_whatever_is_done_to_the_model(text, order, write):
    model = NgramModel.estimate(text, order)
    histories = [[], *(s[:n] for s in text[:6] for n in (1, 2, 4)), [text[0][0]] * 3]
    assert_normalised(model, histories)
    assert_normalised(model.pruned(size=sum(model.sizes) // 2), histories)
    assert_normalised(NgramModel.read(write(model.to_arpa())).pruned(threshold=1e-3), histories)
    assert_normalised(model.with_words(["new", "newer"]), [*histories, ["new"]])


def test_added_words_are_likely_enough_to_be_heard():
    model = NgramModel.estimate(sample(0), 1)
    grown = model.with_words(["w1", "new", "new"])
    assert grown.words == (*model.words, "new")
    assert math.exp(grown.log_probabilities(["new"])[0]) == pytest.approx(1 / 32)
    assert model.with_words(["w1"]) is model


def test_pruning_meets_its_size_and_keeps_what_matters(write):
    model, test = NgramModel.estimate(sample(0, 2000), 3), sample(1)
    unigram = NgramModel.estimate(sample(0, 2000), 1).perplexity(test)
    for start in model, NgramModel.read(write(model.to_arpa())):
        pruned = start.pruned(size=300)
        assert sum(pruned.sizes) == 300
        assert pruned.perplexity(test) < 1.2 * model.perplexity(test) < unigram
    assert model.pruned().perplexity(test) == pytest.approx(model.perplexity(test), rel=1e-4)


def test_rare_words_can_be_left_out():
    model = NgramModel.estimate(["a a b.", "A b c d"], most_words=2)
    assert model.words == model.graph().words == ("a", "b")
    assert model.log_probabilities(["c"]) == model.log_probabilities(["never"])


@pytest.mark.parametrize("seed", range(40))
def test_any_arpa_file_scores_as_the_format_defines(seed, write):
    """Random files lack prefixes and suffixes, and have weights on histories that lead nowhere."""
    rng = random.Random(seed)
    lines = ["\\data\\"]
    for length in range(1, rng.randint(2, 5)):
        lines.append(f"\\{length}-grams:")
        grams = list(itertools.product(["<s>", "</s>", "<unk>", "a", "b", "c"], repeat=length))
        for gram in rng.sample(
            grams, len(grams) if length == 1 else rng.randint(0, len(grams) // 3)
        ):
            backoff = rng.choice(["", "0", f"{rng.uniform(-2, 0.3):.3f}"])
            lines.append(f"{-1 - rng.random():.3f} {' '.join(gram)} {backoff}")
    text = "\n".join([*lines, "\\end\\"])
    model = NgramModel.read(write(text))
    graph = NgramModel.from_arrays(model.to_arrays()).graph()
    again = NgramModel.read(write(model.to_arpa()))
    assert sorted(graph.words) == ["a", "b", "c"]
    assert (graph.backoff_state < np.arange(len(graph.backoff_state))).all()
    for sentence in (rng.choices("abc", k=rng.randint(0, 7)) for _ in range(20)):
        for score in model.log_probabilities, graph.score, again.log_probabilities:
            np.testing.assert_allclose(score(sentence), arpa_score(text, sentence), atol=1e-5)


def test_only_histories_that_matter_are_states(write):
    graph = NgramModel.read(write(SMALL)).graph()
    assert len(graph.final_weight) == 3  # Nothing, <s> and a.
    assert graph.score(["unheard"]) is None


@pytest.mark.parametrize(
    "text",
    [
        "Made by a tool that mentions \\data\\\n\n" + SMALL.replace("ngram 1=", "ngram  1=   "),
        "\ufeff" + SMALL.upper().replace("\n", " \r\n").replace(" ", "\t"),
        SMALL.replace("\n\n", "\n").strip(),
        SMALL.replace("\n\\end\\\n", ""),
        SMALL.replace("-99", "-inf").replace("-0.1", "-1e-1"),
    ],
)
def test_arpa_as_other_tools_write_it(write, text):
    model = NgramModel.read(write(text))
    expected = TEN * np.array([-0.1, -0.3, -1.5, -0.7])
    np.testing.assert_allclose(model.log_probabilities(["a", "b", "x"]), expected, rtol=1e-6)
    assert model.perplexity([["a", "b", "x"]]) == pytest.approx(10 ** (1.1 / 3))


def test_words_that_differ_in_case_are_merged_aloud(write, caplog):
    model = NgramModel.read(write(SMALL.replace("<unk>", "A -0.9")))
    assert model.words == ("a", "b")
    expected = math.log(10**-0.4 + 10**-1.5) - 0.2 * TEN
    assert model.log_probabilities(["a", "a"])[1] == pytest.approx(expected)
    assert "merged" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("hello world", "not an ARPA"),
        (SMALL[: SMALL.index("-0.3")], "cut off"),
        (SMALL[: SMALL.index("\\2")], "cut off"),
        (SMALL.replace("a b", "a c"), ":14: 'c' is not among the 1-grams"),
        (SMALL.replace("-0.6", "nan"), ":9: 'nan' is not a log probability"),
        (SMALL.replace("-0.6", "0.6"), ":9: '0.6' is not a log probability"),
        (SMALL.replace("-0.2", "b"), ":8: 'b' is not a back-off weight"),
        (SMALL.replace("a b", "a"), ":14: expected"),
        (SMALL.replace("\\2", "\\3"), ":12: expected the heading"),
        ("\\data\\\n" + "".join(f"\\{n}-grams:\n" for n in range(1, 99)), "over the limit"),
    ],
)
def test_broken_arpa_names_the_line(write, text, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        NgramModel.read(write(text))


def test_damaged_arrays_are_refused_or_harmless(damaged):
    refused = 0
    for arrays in damaged(NgramModel.estimate(sample(0, 10, 5), 3).to_arrays()):
        try:
            graph = NgramModel.from_arrays(arrays).graph()
        except PhonotrellisError:
            refused += 1
            continue
        states = len(graph.final_weight)
        assert set(graph.arc_target) <= set(range(states))
        assert set(graph.arc_word) <= set(range(len(graph.words)))
        assert (graph.backoff_state < np.arange(states)).all()
        assert np.isfinite(graph.arc_weight).all() and graph.first_arc[-1] == len(graph.arc_word)
    assert refused > 100


def test_files_from_kaldi_and_sphinx(shared):
    paths = sorted((shared / "formats/arpa").iterdir())
    assert len(paths) >= 7
    rng = random.Random(0)
    for path in paths:
        text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
        graph = NgramModel.read(path).graph()
        for sentence in (rng.choices(graph.words[:20], k=rng.randint(1, 4)) for _ in range(15)):
            np.testing.assert_allclose(graph.score(sentence), arpa_score(text, sentence), atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_a_wild_back_off_weight_does_not_overflow_in_pruning(write):
    text = "\\data\\\n\\1-grams:\n-1 </s>\n-1 a\n-1 b 60\n"
    text += "\\2-grams:\n\\3-grams:\n-1 b a </s>\n\\end\\\n"
    pruned = NgramModel.read(write(text)).pruned(threshold=1e-3)
    assert np.isfinite(pruned.log_probabilities(["b", "a"])).all()


def test_irstlm_intermediate_files_are_interpolated(write):
    def lines(*entries):
        return "".join(
            f"{np.log10(p):.7f} {words} {np.log10(backoff):.7f}\n" for p, words, backoff in entries
        )

    text = (
        "iARPA\n\n\\data\\\n\\1-grams:\n"
        + lines((1e-9, "<s>", 0.5), (0.5, "a", 0.4), (0.3, "b", 1), (0.2, "</s>", 1))
        + "\\2-grams:\n"
        + lines((0.5, "<s> a", 0.1), (0.6, "a b", 1))
        + "\\3-grams:\n"
        + lines((0.9, "<s> a b", 1))
    )
    expected = [0.5 + 0.5 * 0.5, 0.9 + 0.1 * (0.6 + 0.4 * 0.3), 0.2]
    scores = NgramModel.read(write(text)).log_probabilities(["a", "b"])
    np.testing.assert_allclose(np.exp(scores), expected, rtol=1e-5)
    with pytest.raises(PhonotrellisError, match="quantised"):
        NgramModel.read(write("q" + text[1:]))
