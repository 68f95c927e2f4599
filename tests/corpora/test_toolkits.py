import shutil
from pathlib import Path

import pytest

from phonotrellis import Utterance, read_corpus
from phonotrellis.corpora import find_audio


def test_kaldi_with_segments(files):
    files(
        "recipe/audio/r 1.wav",
        {
            "recipe/data/train/wav.scp": "r1 audio/r 1.wav\n",
            "recipe/data/train/segments": "u1 r1 0.5 2\nu2 r1 2 -1\nu3 r9 0 1\nu4 r1 3 2\n",
            "recipe/data/train/text": "u1 one two\r\nu2\tthree\nu3 x\nu4 x\nu5 x\nu1 x\n",
            "recipe/data/train/utt2spk": "u1 ann\nu2 bob\n",
        },
    )
    corpus, path = read_corpus("recipe/data/train"), Path("recipe/audio/r 1.wav")
    assert corpus.utterances == (
        Utterance(path, "u1", "one two", "ann", 0.5, 2),
        Utterance(path, "u2", "three", "bob", 2, None),
    )
    places = [Path(line.split(": ")[0]).name for line in corpus.problems]
    assert places == ["text:6", "segments:3", "segments:4", "text:5"]


def test_a_command_in_wav_scp_is_never_run(files):
    files("a.wav", {"d/wav.scp": "u1 touch ran |\nu2 a.wav\n", "d/text": b"\xff"})
    corpus = find_audio("d")
    assert [each.name for each in corpus.utterances] == ["u2"]
    assert corpus.problems[0].startswith("d/wav.scp:1: commands are never run")
    assert not Path("ran").exists()


def test_sphinx(files):
    files(
        "db/wav/ann/a.sph",
        "db/wav/bob/a.wav",
        {
            "db/etc/t.fileids": "ann/a\nbob/a\nbob/b\n",
            "db/etc/t.transcription": "<s> ONE(2) <sil> TWO </s> (a)\nTHREE (a)\nFOUR (c)\n",
        },
    )
    corpus = read_corpus("db/etc/t.fileids")
    assert corpus == read_corpus("db/etc/t.transcription") == read_corpus("db")
    assert corpus.utterances == (
        Utterance(Path("db/wav/ann/a.sph"), "ann/a", "ONE TWO", "ann"),
        Utterance(Path("db/wav/bob/a.wav"), "bob/a", "THREE", "bob"),
    )
    assert len(corpus.problems) == 2


@pytest.mark.parametrize("part", ["train", "test"])
def test_real_sphinx_lists(shared, files, part):
    shutil.copytree(shared / "formats/sphinx", "etc")
    ids = Path(f"etc/an4_{part}.fileids").read_text().split()
    files(*(f"wav/{name}.sph" for name in ids))
    corpus = read_corpus(f"etc/an4_{part}.fileids")
    expected = read_corpus(shared / "corpora/an4" / part).utterances
    assert corpus.problems == ()
    assert {(u.path.stem, u.speaker, u.text) for u in corpus.utterances} == {
        (u.path.stem, u.speaker, u.text) for u in expected
    }


def test_kaldi_counts_channels_from_0_and_names_recordings(files):
    segments = "u r 0 1 0\nv r 1 -1 1\nw r 0 1 x\n"
    files("a.wav", {"d/wav.scp": "r a.wav", "d/segments": segments, "d/text": "u a\nv b\nw c"})
    corpus = read_corpus("d")
    assert [(each.recording, each.channel) for each in corpus.utterances] == [("r", 1), ("r", 2)]
    assert corpus.problems == ("d/segments:3: 'x' is not a channel; they are numbered from 0",)
