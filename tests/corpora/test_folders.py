from pathlib import Path

import pytest

from phonotrellis import PhonotrellisError, Utterance, read_corpus
from phonotrellis.corpora import find_audio


def column(corpus, field):
    return [getattr(each, field) for each in corpus.utterances]


def test_transcripts_beside_audio(files):
    files("my data/ann/x/allá 9.WAV", "my data/bob/01.flac", "my data/top.v2.wav")
    files({"my data/ann/x/allá 9.txt": "\ufeffPlease, call\r\nStella.\r\n"})
    files({"my data/bob/01.lab": "two", "my data/top.v2.wav.txt": "three"})
    corpus = read_corpus("my data")
    assert corpus.problems == ()
    assert corpus.utterances == (
        Utterance(Path("my data/top.v2.wav"), "top.v2", "three", "my data"),
        Utterance(Path("my data/ann/x/allá 9.WAV"), "ann/x/allá 9", "Please, call Stella.", "ann"),
        Utterance(Path("my data/bob/01.flac"), "bob/01", "two", "bob"),
    )


def test_the_unpaired_are_listed_and_the_hidden_ignored(files):
    files("c/a.wav", "c/a.txt", "c/b.wav", "c/d.txt", "c/e.wav", {"c/e.txt": b"\xff\0"})
    files("c/._a.wav", "c/.DS_Store", "c/__MACOSX/a.wav", "c/.git/x.wav", "c/README.txt")
    corpus = read_corpus("c")
    assert column(corpus, "name") == ["a"]
    assert [line.split(";")[0] for line in corpus.problems] == [
        "c/b.wav: no transcript",
        "c/e.txt: not UTF-8, UTF-16 or Windows-1252 text",
        "c/d.txt: a transcript without audio",
    ]


def test_names_pair_across_case_and_coding_of_accents(files):
    files("c/caf\u00e9.wav", {"c/cafe\u0301.txt": "one"}, "c/TAKE.WAV", {"c/take.txt": "two"})
    files("c/b.wav", "c/B.wav", {"c/b.txt": "lower"})
    corpus = read_corpus("c")
    assert sorted(column(corpus, "text")) == ["lower", "one", "two"]
    assert len(corpus.problems) == 1


def test_librispeech(files):
    files("c/19/198/19-198-0000.flac", "c/19/198/19-198-0001.flac")
    files({"c/19/198/19-198.trans.txt": "19-198-0000 A B\n19-198-0001 C\n19-198-0002 D\n"})
    corpus = read_corpus("c")
    assert column(corpus, "text") == ["A B", "C"]
    assert column(corpus, "speaker") == ["19", "19"]
    assert corpus.problems[0].startswith("c/19/198/19-198.trans.txt:3: ")
    assert column(read_corpus("c/19/198/19-198-0001.flac"), "text") == ["C"]


def test_names_are_unique_and_corpora_keep_their_speakers(files):
    files("x/s/a.wav", "x/s/a.flac", "x/s/b.wav", "y/s/b.wav", "y/t/c.wav")
    corpus = find_audio("x", "y")
    assert column(corpus, "name") == ["s/a.flac", "s/a.wav", "x/s/b", "y/s/b", "t/c"]
    assert column(corpus, "speaker") == ["x:s", "x:s", "x:s", "y:s", "t"]


def test_files_named_one_by_one(files):
    files("a/01.wav", "b/01.wav", "a/02.wav", "a/01-2.wav")
    corpus = find_audio("a/01.wav", "b/01.wav", "gone.wav", "a/02.wav", "a/01.wav", "a/01-2.wav")
    assert column(corpus, "name") == ["a/01", "b/01", "02", "a/01-2", "01-2"]
    assert column(corpus, "speaker") == ["a", "b", "a", "a", "a"]
    assert corpus.problems == ("gone.wav: no such file or folder",)


def test_finding_audio_reads_no_transcript(files):
    files("c/a.wav", {"c/a.txt": b"\xff", "c/a.TextGrid": b"\xff", "c/x.trans.txt": b"\xff"})
    corpus = find_audio("c")
    assert (column(corpus, "text"), corpus.problems) == ([None], ())


def test_either_half_of_a_pair_may_be_named(files):
    files("c/a.wav", {"c/a.txt": "one"}, "c/b.wav")
    assert read_corpus("c/a.wav") == read_corpus("c/a.txt") == read_corpus("c/a.txt", "c/a.wav")
    assert find_audio("c/a.txt", "c/a.wav") == find_audio("c/a.wav")
    assert column(read_corpus("c/a.wav"), "text") == ["one"]


def test_links_are_followed_but_not_in_circles(files):
    files("elsewhere/a.wav", "c/s/b.wav")
    Path("c/t").symlink_to("../elsewhere")
    Path("c/s/up").symlink_to("..")
    assert column(find_audio("c"), "name") == ["s/b", "t/a"]


def test_a_folder_with_lists(files):
    files("c/a.wav", {"c/train.csv": "path,text\na.wav,one\n"})
    assert column(read_corpus("c"), "text") == ["one"]
    files({"c/test.csv": "path,text\na.wav,one\n"})
    with pytest.raises(PhonotrellisError, match=r"name one list: c/test\.csv, c/train\.csv"):
        read_corpus("c")


def test_nothing_usable_is_an_error(files):
    files("empty/notes.md")
    with pytest.raises(PhonotrellisError, match="empty: no recordings"):
        find_audio("empty")
    with pytest.raises(PhonotrellisError, match="gone: no such file"):
        read_corpus("gone")


@pytest.mark.parametrize(
    ("path", "utterances", "speakers"),
    [("an4/test", 130, 10), ("fsdd/test.csv", 300, 6), ("librispeech/dev", 475, 20)],
)
def test_real_corpora(shared, path, utterances, speakers):
    corpus = read_corpus(shared / "corpora" / path)
    assert corpus.problems == ()
    assert len(set(column(corpus, "name"))) == utterances
    assert len(set(column(corpus, "speaker"))) == speakers


@pytest.mark.parametrize("read", [read_corpus, find_audio])
@pytest.mark.parametrize(
    ("named", "sources"),
    [
        ("c", ["c/a.txt", "c/x.trans.txt"]),
        ("c/a.wav", ["c/a.txt", "c/x.trans.txt"]),
        ("m.csv", ["m.csv"]),
        ("k", ["k/text", "k/utt2spk", "k/wav.scp"]),
        ("s.fileids", ["s.fileids", "s.transcription"]),
    ],
)
def test_the_files_that_a_corpus_is_read_from(files, read, named, sources):
    files("c/a.wav", "c/b.wav", "c/a.TextGrid", {"c/a.txt": "one", "c/x.trans.txt": "b two"})
    files({"m.csv": "path,text\nc/a.wav,one", "s.fileids": "c/a", "s.transcription": "one (a)"})
    files({"k/wav.scp": "u c/a.wav", "k/text": "u one", "k/utt2spk": "u ann"})
    assert sorted(read(named).sources) == list(map(Path, sources))
