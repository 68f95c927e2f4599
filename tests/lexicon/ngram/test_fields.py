"""Fields found in arrays, against `bytes.split`, `float` and a dictionary."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phonotrellis.lexicon.ngram.fields import Fields, Numbering


def spelt(letters, longest, shortest=1):
    return st.text(letters, min_size=shortest, max_size=longest).map(str.encode)


def number(text):
    try:
        return float(text)
    except ValueError:
        return np.nan


@given(spelt("ab\x01\x1fé \t\v\f\r\n", 60, 0))
def test_lines_and_fields(text):
    fields = Fields(text)
    found = {
        line: fields.texts(np.arange(first, first + width))
        for line, first, width in zip(fields.lines, fields.first, fields.widths, strict=True)
    }
    assert found == {n: line.split() for n, line in enumerate(text.split(b"\n")) if line.split()}


@given(
    st.lists(
        spelt("019.-+e/:", 5)
        | st.from_regex(rb"-?[0-9]\.[0-9]{0,17}x?", fullmatch=True)
        | st.sampled_from([b"-inf", b"nan", b"-", b"-99"])
    )
)
def test_numbers_are_exactly_those_of_float(texts):
    found = Fields(b" ".join(texts)).numbers(np.arange(len(texts)))
    np.testing.assert_array_equal(found, list(map(number, texts)))


WORDS = st.lists(st.builds(lambda n, end: b"x" * n + end, st.integers(0, 17), spelt("xé", 2)))


@given(WORDS, WORDS)
def test_words_are_found_whatever_they_begin_with(known, others):
    numbering, words = Numbering(known), [*others, *known]
    found = numbering.find(Fields(b" ".join(words)), np.arange(len(words)))
    assert found.tolist() == [numbering.words.index(w) if w in known else -1 for w in words]
