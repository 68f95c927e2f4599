"""Fuzz the readers of manifests, tiers and transcript files.

    python tests/fuzz/manifest.py -max_total_time=300

The first byte picks the file's name. Anything but a PhonotrellisError is a fault.
"""

import logging
import os
import sys
import tempfile
import wave
from contextlib import suppress
from pathlib import Path

import atheris

import phonotrellis.audio.reading.sources  # noqa: F401  # Not under test, so not instrumented.

with atheris.instrument_imports(include=["phonotrellis"]):
    from phonotrellis.corpora import find_audio, read_corpus
    from phonotrellis.errors import PhonotrellisError
    from phonotrellis.scoring import score

GRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n0 9 <exists> 1\n'
ELAN = """<ANNOTATION_DOCUMENT><HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/%61.wav" RELATIVE_MEDIA_URL="../a.wav" TIME_ORIGIN="5"/>
</HEADER><TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="1"/><TIME_SLOT TIME_SLOT_ID="t"/>
<TIER TIER_ID="ref"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a" TIME_SLOT_REF1="s" TIME_SLOT_REF2="t"/></ANNOTATION></TIER>
<TIER TIER_ID="tx" PARENT_REF="ref"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="b" ANNOTATION_REF="a">
<ANNOTATION_VALUE>x</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
SEEDS = [
    ("m.csv", 'Title\npath,text,speaker,start,end,channel\na.wav,"x, ""y""",s,1.5,0:02,1\n'),
    ("m.csv", "path;text\n../a.wav;x\n/;y\na.wav;z\n.;w\n"),
    ("m.csv", "path,text,Begin Time (ms),offset,dur,end_sample,time\na.wav,x,0,1.5,2s,800,1-2\n"),
    ("m.csv", "path,text,onset,a,b\na.wav,x,0,0.5,1.5\na.wav,y,1,1.5,2.5\n"),
    ("m.csv", "a|In 1850|In eighteen fifty\na.wav|x|\n"),
    ("labels/a.lab", "0 3000000 sil\n3000000 9000000 x -1.5\n"),
    ("labels/a.lab", "0.1\t0:00.9\tx y\n\\\t1\t2\n"),
    ("labels/a.lab", "#\n0.5 125 x\n"),
    ("elan/b.eaf", ELAN),
    ("m.tsv", 'client_id\tpath\tsentence\ns\ta.wav\t"x\ns\ta.wav\ty"\n'),
    ("m.jsonl", '{"audio_filepath": "a.wav", "text": "x", "offset": 1, "duration": 2e0}\n'),
    ("m.jsonl", '[\n{\n"audio": {"path": "a.wav"},\n"text": "\\u00e9", "words": []}]'),
    ("m.jsonl", '{"path": "a.wav", "name": "a", "text": "x", "words": []}\n'),
    ("segments/segments", "u r 0 1.5\nv r 2 -1 1\n"),
    ("scp/wav.scp", "u a.wav\nv cat a.wav |\n"),
    ("s.fileids", "a\nb/c\n"),
    ("t.transcription", "<s> x(2) { y / @ / { z / w } } q;r </s> (a)\n"),
    ("m.ctm", "a%20 1 0.0 1.0 x 0.5\n"),
    ("m.txt", '"a\\t.wav"\t\'=x\nb/a.wav y\n'),
    ("grid/a.TextGrid", GRID + '"IntervalTier" "words" 0 9 2 0 1 "x\\e^" 1 9 """y"""\n'),
]
FIXED = {
    "segments/wav.scp": "r a.wav",
    "segments/text": "u x\nv y",
    "scp/text": "u x\nv y",
    "s.transcription": "x (a)",
    "t.fileids": "a",
}


def write(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(data)


def read(data):
    if not data:
        return
    name = SEEDS[data[0] % len(SEEDS)][0]
    write(name, data[1:])
    path = name.partition("/")[0]
    for reader in read_corpus, find_audio:
        with suppress(PhonotrellisError):
            corpus = reader(path)
            assert len({each.name for each in corpus.utterances}) == len(corpus.utterances)
            assert all(each.end is None or each.end > each.start >= 0 for each in corpus.utterances)
            assert not any("\n" in problem for problem in corpus.problems)
    for reference in path, {"a.wav": "x y", "b/a.wav": "z"}:
        with suppress(PhonotrellisError):
            assert score(reference, path).words >= 0


if __name__ == "__main__":
    logging.disable()
    findings = f"-artifact_prefix={os.getcwd()}/"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, text in FIXED.items():
            write(name, text.encode())
        for name in "a.wav", "grid/a.wav", "labels/a.wav", "elan/a.wav":
            write(name, b"")
            with wave.open(name, "wb") as file:  # A second of silence.
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(bytes(16000))
        for number, (_, text) in enumerate(SEEDS):
            write(f"seeds/{number}", bytes([number]) + text.encode())
        atheris.Setup([sys.argv[0], findings, "-timeout=5", *sys.argv[1:], "seeds"], read)
        atheris.Fuzz()
