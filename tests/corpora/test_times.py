import json
import random

import pytest

from phonotrellis import PhonotrellisError, read_corpus
from phonotrellis.corpora import find_audio

SPANS = [(0, 1.5, "one"), (1.5, 3.25, "two")]


def spans(path):
    corpus = read_corpus(path)
    assert corpus.problems == ()
    return [(each.start, each.end, each.text) for each in corpus.utterances]


def table(headings, *cells):
    rows = (f"a.wav;{word};{times}\n" for word, times in zip(["one", "two"], cells, strict=False))
    return {"m.csv": f"path;text;{headings}\n{''.join(rows)}"}


@pytest.mark.parametrize(
    ("headings", "first", "second"),
    [
        ("Begin Time;End Time", "0;1.5", "1.5;3.25"),
        ("Start (s);End (s)", "0;1,5", "1,5;3,25"),
        ("onset;offset", "0;1.5", "1.5;3.25"),
        ("offset;onset_sec", "1.5;0", "3.25;1.5"),
        ("offset;duration", "0;1.5", "1.5;1.75"),
        ("tmax;tmin", "1.5;0", "3.25;1.5"),
        ("from;to", "0:00;0:01.5", "00:00:01,500;00:00:03,250"),
        ("segmentStartTime;segmentEndTime", "0 s;1500 ms", "1.5s;3250ms"),
        ("start_ms;stop_ms", "0;1,500", "1500;3250"),
        ("STARTTIME;Length [msec]", "0;1500", "1.5;1750"),
        ("start_sample;end_sample", "0;12000", "12000;26000"),
        ("Début;Fin", "0;1.5", "1.5;3.25"),
        ("Begin Time - ss.msec;Begin Time - PAL;End Time - msec", "0;0;1500", "1.5;37;3250"),
    ],
)
def test_times_under_their_usual_headings(files, silence, headings, first, second):
    silence("a.wav", 4, 8000)
    files(table(headings, first, second))
    assert spans("m.csv") == SPANS


def test_any_order_of_columns_gives_the_same_times_in_csv_and_json(files):
    rng = random.Random(0)
    files("a.wav")
    for _ in range(50):
        unit, scale = rng.choice([("", 1), (" (s)", 1), ("_ms", 1000), (" in milliseconds", 1000)])
        start = rng.choice(["start", "Begin Time", "onset", "utt_start", "startTime"]) + unit
        end = rng.choice(["end", "End Time", "stop", "seg_end"]) + unit
        rows = [
            {"path": "a.wav", "text": text, start: a * scale, end: b * scale, "votes": 3}
            for a, b, text in SPANS
        ]
        keys = rng.sample(list(rows[0]), 5)
        lines = [keys, *([str(row[key]) for key in keys] for row in rows)]
        files({"m.csv": "\n".join(map(",".join, lines)), "m.json": json.dumps(rows)})
        assert spans("m.csv") == spans("m.json") == SPANS


def test_with_starts_alone_each_row_runs_to_the_next(files):
    files("a.wav", table("start", "1.5", "0"))
    assert spans("m.csv") == [(1.5, None, "one"), (0, 1.5, "two")]


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [
        ("time", "0.5-1.5", "'time'"),
        ("Start-End", "0:01 - 0:02", "'Start-End'"),
        ("start_frame;end_frame", "50;150", "'start_frame'"),
        ("start_char;end_char", "0;3", "'start_char'"),
        ("offset;start", "1;2", "'offset'"),
        ("alku;loppu", "0.5;1.5", "'alku' and 'loppu'"),
    ],
)
def test_unclear_times_are_refused_by_name(files, headings, cells, named):
    files("a.wav", table(headings, cells))
    for read in read_corpus, find_audio:
        with pytest.raises(PhonotrellisError, match=f"m.csv: the columns? {named} looks? like"):
            read("m.csv")


def test_a_pair_of_times_in_json_is_refused_by_name(files):
    files("a.wav", {"m.jsonl": '{"path": "a.wav", "text": "one", "timestamp": [0, 1.5]}'})
    with pytest.raises(PhonotrellisError, match="'timestamp' looks like times"):
        read_corpus("m.jsonl")


@pytest.mark.parametrize(
    ("headings", "cells", "mentioned"),
    [
        ("duration;up_votes;down_votes", "3.5;1;2", False),
        ("from;to", "Ann;Bob", False),
        ("start_date;timestamp", "2020-01-02;1577923200", False),
        ("snr;c50", "25.5;59.5", False),
        ("reaction_time", "0.8", True),
    ],
)
def test_other_columns_are_not_segments(files, silence, caplog, headings, cells, mentioned):
    silence("a.wav", 4)
    files(table(headings, cells))
    assert spans("m.csv") == [(0, None, "one")]
    assert (headings in caplog.text) == mentioned


def test_milliseconds_without_a_unit_are_not_taken_for_seconds(files, silence):
    silence("a.wav", 4)
    files(table("start;end", "0;1500"))
    with pytest.raises(PhonotrellisError, match=r"m.csv:2: ends at 1500 s.*start_ms"):
        read_corpus("m.csv")
    files(table("start_ms;end_ms", "0;1.500"))
    with pytest.raises(PhonotrellisError, match="remove thousands points"):
        read_corpus("m.csv")


def test_rows_that_repeat_a_recording_need_times_or_channels(files):
    rows = "a.wav,one,\na.wav,two,\nb.wav,x,\nb.wav,x,\nc.wav,y,1\nc.wav,z,right\n"
    files("a.wav", "b.wav", "c.wav", {"m.csv": f"path,text,channel\n{rows}"})
    corpus = read_corpus("m.csv")
    kept = [(each.recording, each.text, each.channel) for each in corpus.utterances]
    assert kept == [("b", "x", None), ("c", "y", 1), ("c", "z", 2)]
    assert [line.split(":")[1] for line in corpus.problems] == ["2", "3", "5"]
    assert "a.wav is listed on lines 2, 3, and here without times" in corpus.problems[0]
    assert len(find_audio("m.csv").utterances) == 6


@pytest.mark.parametrize(
    ("text", "rate", "expected"),
    [
        ("0 32000 Call me today.", 16000, [(0, 2, "Call me today.")]),
        ("0 32000 Call me today.", 22050, [(0, 2, "Call me today.")]),
        ("0 88200 Call me", 44100, [(0, 2, "Call me")]),
        ("4000 16000 call\n16000 28000 me", 16000, [(0.25, 1.75, "call me")]),
        ("0 3000000 sil\n3000000 9000000 hello -81.5\n", 16000, [(0.3, 0.9, "hello")]),
        ("0\t900\tcall me\n1000\t1900\tnow", 8000, [(0, 0.9, "call me"), (1, 1.9, "now")]),
        ("0.500000\t0.900000\t7\n\\\t100\t900\n", 16000, [(0.5, 0.9, "7")]),
        ('"0,5";"0,9";call\n1;1,5;me', 16000, [(0.5, 0.9, "call"), (1, 1.5, "me")]),
        ("0.1 1.9 call me", 16000, [(0.1, 1.9, "call me")]),
        ("separator ;\n#\n0.5 125 pau\n1.0 125 call\n1.5 125 me", 16000, [(0.5, 1.5, "call me")]),
    ],
)
def test_label_files(files, silence, text, rate, expected):
    silence("c/a.wav", 2, rate)
    files({"c/a.lab": text})
    assert spans("c") == expected


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3 go",
        "1 2 3\n4 5 6",
        "1990 2000 was a decade",
        "0 1500 metres",
        "0 32000",
        "1,000 2,000 people",
        "Years:\n1990 2000 and so on",
        "10:30 11:30 lunch",
        "2.5 3.5 litres",
        "555 0123 4567",
    ],
)
def test_a_transcript_may_begin_with_numbers(files, silence, text):
    silence("c/a.wav", 2)
    files({"c/a.txt": text})
    assert spans("c") == [(0, None, " ".join(text.split()))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 640000 far too long", "no unit that fits"),
        ("0.0 0.1 h\n0.1 0.2 eh\n0.2 0.3 l\n0.3 0.4 ow", "phones"),
        ("My labels\n0.0 0.5 one\n0.5 1.0 two", "'My labels' lacks the times"),
        ("0.0 0.5 one\n0.5 1.0 two\nthree", "'three' lacks the times"),
    ],
)
def test_unusable_label_files_are_named(files, silence, text, cause):
    silence("c/a.wav", 2)
    files({"c/a.lab": text})
    with pytest.raises(PhonotrellisError, match=f"c/a.lab: .*{cause}"):
        read_corpus("c")


@pytest.mark.parametrize(
    "line",
    [
        "０．５\t１．５\t",
        "０：００．５\u3000０：０１．５\u3000",
        "0.5，1.5，",
        "５００\t１５００\t",
    ],
)
def test_times_at_full_width_are_times(files, silence, line):
    silence("a.wav", 1.6)
    files({"a.txt": f"{line}３ cats"})
    [found] = read_corpus("a.wav").utterances
    assert (found.start, found.end, found.text) == (0.5, 1.5, "３ cats")
