import pickle

import numpy as np
import pytest

from phonotrellis import Lexicon, PhonotrellisError
from phonotrellis.lexicon.pronunciation.dictionary import Pronunciation

CLEAN = Lexicon({"read": ["R IY D", "R EH D"], "don't": "D OW N T", "café": "K AE F EY"})
CELLS = [("read", "R IY D"), ("read", "R EH D"), ("don't", "D OW N T"), ("café", "K AE F EY")]


def rows(pattern, top=""):
    return top + "".join(pattern.format(*cells) for cells in CELLS)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffREAD  R IY1 D\r\n\r\nDON’T\tD OW1 N T\r\nREAD(2) R EH1 D\r\nCAFE\u0301 K AE0 F EY1",
        rows("{} {} # a note\n", ";;; about\n# more about it\n#tight\n// and more\n"),
        rows("  {}\t{}\t\n", "read R IY2 D\n"),
        rows("{},{}\n", "My words\n\nWord,Pronunciation\n"),
        rows("{};{};\n;;\n"),
        rows('"{}","{}"\n'),
        rows('"{}"\t"{}"\n', "word\tphones\n"),
        rows('{1},,{0},"yes, checked"\n', "Phones,Id,Word,Notes\n"),
        rows("{} 1.0 {}\n"),
        rows("{} 1 {}\n", "read 1 R IY D\n"),
        rows("{}\t0.99\t0.2\t1.3\t0.9\t{}\n"),
        rows("{};0,5;{}\n"),
        rows("{0} [{0}] {1} sp\n"),
        rows("{} [] 1.0 {}\n"),
        rows("{}\t/{}/\n"),
    ],
)
def test_files_as_people_save_them(write, text, caplog):
    assert Lexicon.read(write(text)) == CLEAN
    assert not caplog.text


@pytest.mark.parametrize(
    "entries",
    [
        {"eux": "2", "un": "9~", "deux": "d 2", "y": "1 a"},
        {"bitte": "b I t @", "biete": "b i t @", "er": "E6"},
        {"hao": "H AO3", "gao": "G AO1", "mao": "M AO2"},
        {"maa": "m aa1", "si": "s i1"},
        {"zhuangzi": "zhuang zi", "nihao": "ni hao"},
        {"tén:": "t e: n", "jɛ̃": "j ɛ̃", "1,000": "m i l"},
        {"#hash": "h a S", ";semi": "S a", "shah": "S a h", '"': '"a'},
    ],
)
def test_unusual_words_and_phones_stay_as_written(write, entries):
    lexicon = Lexicon.read(write("".join(f"{word} {said}\n" for word, said in entries.items())))
    assert {word: " ".join(lexicon[word][0].phones) for word in lexicon} == entries


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (rows("{} {}\n", "Kitchen dictionary, version 2\n\n"), ":1: left out as a title"),
        (rows("{}\t{}\n", "Kitchen words\t\n\t\n"), ":1: left out as a title"),
        (rows("{} {}\n") + "Checked yesterday\n", ":5: left out as a title"),
        (rows("{1}\t{0}\n"), "words from column 2 and phones from column 1"),
        (rows('"{1}","{0}"\n'), "words from column 2 and phones from column 1"),
        (rows("{}\t{}\tchecked\n"), "words from column 1 and phones from column 2"),
        (rows("{};{};not yet checked\n"), "words from column 1 and phones from column 2"),
        (rows("17\t{}\t250\t1.0\t{}\n"), "words from column 2 and phones from column 5"),
        (rows("{}\t{}\n") + "\tR EY D\n", ":5: 'R EY D' has no word"),
    ],
)
def test_titles_and_columns_without_a_header_are_understood_and_named(write, caplog, text, said):
    assert Lexicon.read(write(text)) == CLEAN
    assert said in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "<sil> SILENCE\nsee S IY\ntea T IY\neat IY T\nseat S IY T\n[noise] +NOISE+\n",
        "eleven ELEVEN\none ONE\neight EIGHT\nsix SIX\nthree THREE\nseven SEVEN\nno NO\n",
        "mama\tm a\tm a\nnana\tn a\tn a\nmana\tm a\tn a\n",
        "ma m a 55\nna n a 35\nmi m i 51\nni n i 214\nmu m u 35\nnu n u 55\n",
        "".join(f"{letter} {letter} {letter}\n" for letter in "abcdefg"),
    ],
)
def test_odd_entries_are_not_taken_for_titles_or_columns(write, caplog, text):
    entries = dict(line.split(None, 1) for line in text.splitlines())
    assert Lexicon.read(write(text)) == Lexicon(entries)
    assert not caplog.text


def test_htk_output_symbols_are_not_phones(write, caplog):
    text = "dog [woof] d ao g\nthe [the] 0.8 dh ax\nthe [the] 0.2 dh iy\n\\'em ['em] ax m\n"
    the = [Pronunciation(("dh", "ax")), Pronunciation(("dh", "iy"), 0.25)]
    assert Lexicon.read(write(text)) == Lexicon({"dog": "d ao g", "the": the, "'em": "ax m"})
    assert caplog.messages[0].endswith("not its output symbol: dog [woof]")


@pytest.mark.parametrize(
    ("head", "phones", "others"),
    [
        ("ice cream", "AY S K R IY M", "gun G AH N\n<sil> SILENCE"),
        ("a la carte", "AA1 L AH0 K AA1 R T", "gun G AH1 N"),
        ("HOT DOG", "0.5 HH AA T D AO G", "tsar TS AA R"),
        ("новый год", "n o v ɨ j ɡ o t", "цепь tsʲʰ e pʲ"),
    ],
)
def test_the_rest_of_a_headword_is_not_taken_for_phones(write, caplog, head, phones, others):
    assert Lexicon.read(write(f"{head} {phones}\n{others}")) == Lexicon.read(write(others))
    assert f":1: {head.lower()!r} has a space in it" in caplog.text


def test_probabilities_are_relative_to_the_likeliest_and_survive_text(write):
    lexicon = Lexicon.read(write("a 0.2 x\na 0.8 y\nb 1 z\nc x y\n"))
    assert lexicon["a"] == (Pronunciation(("x",), 0.25), Pronunciation(("y",), 1.0))
    assert lexicon.phones == ("x", "y", "z")
    assert Lexicon.read(write(lexicon.to_text())) == lexicon


def test_unusable_entries_are_named_with_one_summary(write, caplog):
    path = write("go\tG OW1\nbare\nzoo\tZ UW\ngo\tG UW\nnew go\tG OW\n")
    assert Lexicon.read(path, phones=["G", "OW"]) == Lexicon({"go": "G OW"})
    assert f"{path}:2: 'bare' has no phones" in caplog.messages
    assert f"{path}:3: 'zoo' has phones that the model lacks: Z UW" in caplog.messages
    assert "words lost: 3 (bare, zoo, new go)" in caplog.messages[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no entry"),
        ("S IY see\nT IY tea\nIY T eat\nS T IY P steep\nS IY T S seats\nP IY pea\n", "word first"),
        (rows("{} {} 1207\n") * 2, "end in numbers"),
        ("just\nwords\n", ":1: 'just' has no phones"),
        ("a 0.5 x\nb -0.7 y\n", ":2: the probability of 'b'"),
        ("a" + " x" * 1001, ":1: over the limit"),
    ],
)
def test_refusals(write, text, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        Lexicon.read(write(text))


@pytest.mark.parametrize("entry", [{"a b": "x"}, {"a": ""}, {"a": [Pronunciation(("x",), 0)]}])
def test_a_bad_mapping_is_refused(entry):
    with pytest.raises(PhonotrellisError):
        Lexicon(entry)


def test_updating_overrides_whole_words_and_changes_nothing_else():
    updated = CLEAN.updated(Lexicon({"read": "Z", "new": "N UW"}))
    expected = Lexicon({"read": "Z", "don't": "D OW N T", "café": "K AE F EY", "new": "N UW"})
    assert updated == expected == Lexicon.from_arrays(updated.to_arrays())
    assert updated.phones == expected.phones
    assert pickle.loads(pickle.dumps(updated)) == expected
    assert len(CLEAN["read"]) == 2
    assert Lexicon.from_arrays(Lexicon().to_arrays()).updated(CLEAN) == CLEAN


def test_the_table_leaves_out_what_cannot_be_said():
    lexicon = CLEAN.updated({"red": [Pronunciation(("R", "EH", "D"), 0.5), Pronunciation(("D",))]})
    table = lexicon.table(["absent", "red", "café", "read"], ["D", "EH", "R"])
    assert [part.dtype for part in table] == [np.int32] * 3 + [np.float32]
    assert [part.tolist() for part in table[:3]] == [[1, 1, 3], [0, 3, 4, 7], [2, 1, 0, 0, 2, 1, 0]]
    np.testing.assert_allclose(np.exp(table[3]), [0.5, 1, 1])
    assert [len(part) for part in lexicon.table([], [])] == [0, 1, 0, 0]


def test_damaged_arrays_are_refused_or_harmless(damaged):
    refused = 0
    for arrays in damaged(CLEAN.to_arrays()):
        try:
            lexicon = Lexicon.from_arrays(arrays)
        except PhonotrellisError:
            refused += 1
            continue
        _, first_phone, phones, weights = lexicon.table(list(lexicon), CLEAN.phones)
        assert (np.diff(first_phone) > 0).all() and (phones >= 0).all() and (weights <= 0).all()
    assert refused > 100


def test_dictionaries_from_sphinx(shared):
    folder = shared / "formats/dict"
    assert Lexicon.read(folder / "noisedict")["[noise]"][0].phones == ("+NSN+",)
    assert Lexicon.read(folder / "tidigits.dic")["nine"][0].phones[-1] == "N_nine_2"
    assert [v.phones for v in Lexicon.read(folder / "turtle.dic")["a"]] == [("AH",), ("EY",)]
    assert {"6", "I", "i", "E6"} <= set(Lexicon.read(shared / "corpora/emodb/phrases.dic").phones)
