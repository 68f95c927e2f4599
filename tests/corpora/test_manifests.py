import json
from pathlib import Path

import pytest

from phonotrellis import PhonotrellisError, Utterance, read_corpus
from phonotrellis.corpora import find_audio

CLEAN = (
    Utterance(Path("c/w/a 1.wav"), "w/a 1", "one, two", "ann"),
    Utterance(Path("c/w/b.wav"), "w/b", "three", "bob"),
)
ROWS = [
    {"audio_filepath": "w/a 1.wav", "text": "one, two", "speaker": "ann", "duration": 1.5},
    {"audio": {"path": "w/b.wav"}, "sentence": "three", "speaker_id": "bob"},
]
SAVED = {
    "plain": 'path,text,speaker\nw/a 1.wav,"one, two",ann\nw/b.wav,three,bob\n',
    "tabs": "path\ttext\tspeaker\nw/a 1.wav\tone, two\tann\nw/b.wav\tthree\tbob",
    "windows": "\ufeffsep=;\r\nPath;Text;Speaker\r\n"
    "w\\a 1.wav;one, two;ann\r\n.\\w\\b.wav;three;bob\r\n",
    "title": "Audio,,\n,,\nFile name,Speaker ID,Text\n"
    'w/a 1.wav,ann,"one, two"\n,,\nw/b.wav,bob,three',
    "spaces": "path, text, speaker\n"
    ' w/a 1.wav , "one, two", ann\n\n# later\nw/b.wav, three, bob,,\n',
    "unquoted": "speaker,path,text\nann,w/a 1.wav,one, two\nbob,w/b.wav,three\n",
    "line break": 'path,text,speaker\nw/a 1.wav,"one,\ntwo",ann\nw/b.wav,three,bob\n',
    "joined": "path|text|speaker\nw/a 1.wav|one, two|ann\npath|text|speaker\nw/b.wav|three|bob\n",
    "json lines": "\n".join(map(json.dumps, ROWS)),
    "json list": json.dumps(ROWS),
    "indented json": json.dumps(ROWS, indent=2),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_people_save_it(files, form):
    files("c/w/a 1.wav", "c/w/b.wav", {"c/list.csv": SAVED[form]})
    corpus = read_corpus("c/list.csv")
    assert (corpus.utterances, corpus.problems) == (CLEAN, ())


def test_common_voice_quotes_are_text(files):
    files("cv/clips/a.mp3", "cv/clips/b.mp3", "cv/clips/c.mp3")
    rows = ['x\ta.mp3\t"Well, no\t2', 'y\tb.mp3\the said."\t3', 'y\tc.mp3\t"Go" now\t3']
    files({"cv/train.tsv": "\n".join(["client_id\tpath\tsentence\tup_votes", *rows])})
    assert [(u.name, u.text, u.speaker) for u in read_corpus("cv/train.tsv").utterances] == [
        ("a", '"Well, no', "x"),
        ("b", 'he said."', "y"),
        ("c", '"Go" now', "y"),
    ]


def test_bad_rows_cost_only_themselves(files):
    rows = ["gone.wav,x,", ",x,", "a.wav", "a.wav,x,soon", "a.wav,x,y,1", "a.wav,good,"]
    files("a.wav", {"m.csv": "\n".join(["path,text,start", *rows])})
    corpus = read_corpus("m.csv")
    assert [each.text for each in corpus.utterances] == ["good"]
    causes = ["no audio file", "no path", "no text", "'soon' is not a time", "4 cells"]
    for number, (problem, cause) in enumerate(zip(corpus.problems, causes, strict=True), 2):
        assert problem.startswith(f"m.csv:{number}: {cause}")


def test_bad_json_lines_cost_only_themselves(files):
    lines = ['{"path": "a.wav"', '{"path": "a.wav", "text": "x"}', "[1]", "3", '{"a":' * 9999]
    files("a.wav", {"m.jsonl": "\n".join(lines)})
    corpus = read_corpus("m.jsonl")
    assert len(corpus.utterances) == 1
    assert [line.split(":")[1] for line in corpus.problems] == ["1", "3", "4", "5"]


def test_stretches_and_channels(files):
    files("a.wav", {"m.csv": "path;text;start;end;channel\na.wav;x;1,5;1:02.5;2\na.wav;y;70;;\n"})
    files({"m.json": '{"audio_filepath": "a.wav", "text": "z", "offset": 2, "duration": 1.5}'})
    found = read_corpus("m.csv", "m.json").utterances
    assert [(u.name, u.start, u.end, u.channel) for u in found] == [
        ("a", 1.5, 62.5, 2),
        ("a-2", 70, None, None),
        ("a-3", 2, 3.5, None),
    ]


def test_names_stay_below_the_manifest(files, tmp_path):
    files("c/s/a.wav", "t/b.wav", {"c/m.csv": f"path\n{tmp_path}/c/s/a.wav\n../t/b.wav\n"})
    found = find_audio("c/m.csv").utterances
    assert [(u.name, u.speaker, u.text) for u in found] == [("s/a", "s", None), ("t/b", "t", None)]
    with pytest.raises(PhonotrellisError, match="no column headed text"):
        read_corpus("c/m.csv")


def test_accents_in_a_path_may_be_coded_either_way(files):
    files("caf\u00e9.wav", {"m.csv": "path,text\ncafe\u0301.wav,x\n"})
    assert read_corpus("m.csv").utterances[0].path == Path("caf\u00e9.wav")


def test_a_manifest_needs_headings(files):
    files("a.wav", {"m.csv": "a.wav,one\n"})
    with pytest.raises(PhonotrellisError, match="no column headed path"):
        read_corpus("m.csv")


def test_a_very_long_transcript(files):
    files("a.wav", {"m.csv": 'path,text\na.wav,"' + "word, " * 50_000 + '"\n'})
    assert len(read_corpus("m.csv").utterances[0].text.split()) == 50_000


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_manifest_as_excel_encodes_it(files, encoding):
    files("a.wav", {"m.txt": "path\ttext\r\na.wav\tdon’t café\r\n".encode(encoding)})
    assert read_corpus("m.txt").utterances[0].text == "don’t café"


def test_a_workbook_is_to_be_saved_as_csv(files):
    files("c/a.wav", {"c/m.xlsx": b"PK\x03\x04\x14\0\0\0"})
    for path in "c", "c/m.xlsx":
        with pytest.raises(PhonotrellisError, match=r"c/m\.xlsx: .* save it as CSV"):
            read_corpus(path)
    files({"c/m.csv": "path,text\na.wav,one"})
    assert read_corpus("c").utterances[0].text == "one"


@pytest.mark.parametrize(
    ("rows", "speaker"),
    [
        ('a|"In 1850|"In eighteen fifty\nb|he came.|\n', "c"),
        ('a|"In eighteen fifty\nb|he came.\n', "c"),
        ('a|ann|"In eighteen fifty\nb|ann|he came.\n', "ann"),
        ('a.wav|"In eighteen fifty|7\nb.wav|he came.|7\n', "7"),
    ],
)
def test_ljspeech_and_its_variants(files, rows, speaker):
    files("c/wavs/a.wav", "c/wavs/b.wav", {"c/metadata.csv": rows})
    assert read_corpus("c").utterances == (
        Utterance(Path("c/wavs/a.wav"), "a", '"In eighteen fifty', speaker),
        Utterance(Path("c/wavs/b.wav"), "b", "he came.", speaker),
    )
