"""What each kind of output may replace."""

import gzip
import io
from typing import get_args

import numpy as np
import pytest
import soundfile

from phonotrellis import NgramModel, PhonotrellisError
from phonotrellis.model.archive import write_archive
from phonotrellis.model.speech_model import KIND
from phonotrellis.outputs.guard import Kind, check_destination

KINDS = set(get_args(Kind)) - {"folder"}
TEXTS = KINDS - {"model", "HMM"}
ARPA = NgramModel.estimate(["a b"]).to_arpa().encode()
GRID = 'File type = "ooTextFile"\nObject class = "TextGrid"\n'


def sound(format):
    soundfile.write(data := io.BytesIO(), np.full(4000, 0.3), 8000, format=format)
    return data.getvalue()


# A file's name and content, the kinds that replace it, and whether `overwrite` lets all of them.
CASES = [
    ("empty", b"", KINDS, False),
    ("heard.tsv", b"a.wav\tgo\n", TEXTS, False),
    ("heard.tsv", "a.wav\tgo\n".encode("utf-16"), TEXTS, False),
    ("a.txt", b"my data/a.wav\tgo\n", TEXTS, False),
    ("b.txt", b"go", TEXTS, False),
    ("b.WAV", b"cut off", set(), False),
    *[("take", sound(format), set(), False) for format in ("WAV", "FLAC", "OGG", "NIST")],
    ("take.srt", sound("WAV"), set(), False),
    ("lm", b"Made by hand\n" + ARPA, {"n-gram"}, False),
    ("lm.gz", gzip.compress(ARPA), {"n-gram"}, False),
    ("why.png", b"\x89PNG\r\n\x1a\n\0", {"picture"}, False),
    ("m", {"kind": KIND}, {"model"}, False),
    ("m", {"kind": "phonotrellis HMM"}, {"HMM"}, False),
    *[(f"b.{suffix}", b"", set(), True) for suffix in ("TextGrid", "EAF", "srt", "vtt")],
    ("grid", GRID.encode("utf-16"), set(), True),
    ("grid", b'<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT>', set(), True),
    ("cues", b"\xef\xbb\xbf1\r\n00:00:00,500 --> 00:00:01,000\r\n", set(), True),
    *[(name, b"go", set(), True) for name in ("a.txt", "a.lab", "a.wav.txt", "b.dict", "b.gram")],
    ("list.csv", b"path,text\na.wav,go\n", set(), True),
]


def allowed(path, **options):
    kinds = set()
    for kind in KINDS:
        try:
            check_destination(path, kind, **options)
            kinds.add(kind)
        except PhonotrellisError as error:
            assert str(error).startswith(f"{path}: ")
    return kinds


@pytest.mark.parametrize("case", range(len(CASES)))
def test_what_replaces_what(tmp_path, case):
    name, content, kinds, hand_work = CASES[case]
    (tmp_path / "a.wav").touch()
    path = tmp_path / name
    write_archive(path, content, {}) if isinstance(content, dict) else path.write_bytes(content)
    (link := tmp_path / "link").symlink_to(path)
    assert allowed(path) == allowed(link) == kinds
    assert allowed(path, overwrite=True) == (KINDS if hand_work else kinds)


def test_an_input_is_kept_under_any_name(tmp_path, write):
    path = write("go left")
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    for other in tmp_path / "soft", tmp_path / "hard", tmp_path / ".." / tmp_path.name / path.name:
        assert not allowed(other, inputs=["absent", path], overwrite=True)
        assert not allowed(path, inputs=[other], overwrite=True)


def test_tiers_may_be_realigned_in_place_on_request(write):
    path = write(GRID, "a.TextGrid")
    assert allowed(path, inputs=[path], overwrite=True) == {"annotations"}


def test_places_that_cannot_be_written(tmp_path, write):
    assert allowed(tmp_path / "new/folders/out") == KINDS
    assert not allowed(tmp_path) and not allowed(write("") / "out")
    with pytest.raises(PhonotrellisError, match="cannot write in"):
        check_destination(write(""), "folder")
