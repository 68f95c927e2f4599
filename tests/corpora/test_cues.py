"""Subtitles, speakers' labels and time stamps in transcripts."""

import pytest

from phonotrellis import read_corpus

SRT = (
    "1\n00:00:00,000 --> 00:00:01,000\n{}go\non\n\n2\n00:00:01,000 --> 00:00:02,000\n<i>{}no</i>\n"
)
VTT = (
    "WEBVTT\n\nNOTE draft\n\nx\n00:00.000 --> 00:01.000 line:0\n<v Ann>go on\n\n"
    "00:01.000 --> 00:02.000\n<v Bob>no\n"
)


@pytest.mark.parametrize(
    ("name", "text", "speakers"),
    [
        ("a.srt", SRT.format("", ""), ["", ""]),
        ("a.SRT", "\ufeff" + SRT.format("Ann: ", "Bob: ").replace("\n", "\r\n"), ["Ann", "Bob"]),
        ("a.txt", SRT.format("[Ann]: ", ""), ["Ann", "Ann"]),
        ("a.vtt", VTT, ["Ann", "Bob"]),
        ("a.txt", "go on\n\nno\n", ["", ""]),
        ("a.txt", "[00:00:01] Ann: go (0:02) on\n[00:00:03] Bob B: no", ["Ann", "Bob B"]),
        ("a.txt", "Ann [00:01]:\ngo on #00:00:02-5#\nno", ["Ann", "Ann"]),
        ("a.vtt", VTT.replace("\n<v", "\n \n<v"), ["Ann", "Bob"]),
        ("a.txt", "Zoe\u0308: go on\nसीता: no", ["Zoe\u0308", "सीता"]),
        ("a.txt", "Ann Lee  0:01\ngo on\n\nSpeaker 2  0:03\nno", ["Ann Lee", "Speaker 2"]),
        ("a.txt", "@Begin\n*MOT:\tgo on\n%com:\tloudly\n*CHI:\tno\n@End", ["MOT", "CHI"]),
        ("a.txt", "0:01\ngo on\n0:03\nno", ["", ""]),
        ("a.txt", "00:00:01,500 --> 00:00:02,000 go on\nspeaker 2: no", ["", "speaker 2"]),
    ],
)
def test_only_the_words_are_the_transcript(files, name, text, speakers):
    files("c/a.wav", "c/a.fr.srt", {f"c/{name}": text})
    corpus = read_corpus("c")
    [said] = corpus.utterances
    assert (said.text, said.start, said.end, corpus.problems) == ("go on no", 0, None, ())
    assert [cue.speaker for cue in said.origin.cues] == speakers


@pytest.mark.parametrize(
    "text",
    [
        "Warning: it is hot",
        "ta: ma\nta: ku",
        "10:30 is late",
        "He said: go\nShe said: no",
        "John 3:16\nFor God",
    ],
)
def test_speech_with_a_colon_stays_speech(files, text):
    files("c/a.wav", {"c/a.txt": text})
    [said] = read_corpus("c").utterances
    assert (said.text, said.speaker) == (text.replace("\n", " "), "c")
