import gzip
import logging
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonotrellis import Lexicon, NgramModel, PhonotrellisError
from phonotrellis.lexicon.grammar.compiling import read_grammar
from phonotrellis.lexicon.text.files import read_text, read_utf8

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")

    def save(data, name="file.txt"):
        (folder / name).write_bytes(data)
        return folder / name

    return save


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["plain", "à la", "don’t café", "¿Dónde está?", "“yes” – no…"])
def test_every_encoding_and_line_ending_gives_the_same_text(saved, encoding, text):
    data = f"{text}\r\n{text}\r{text}\n".encode(encoding)
    for path in saved(data), saved(gzip.compress(data), "file.gz"):
        assert read_text(path) == read_utf8(path).decode() == f"{text}\n" * 3


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.text("akiyn εωáéí½°€£ʔ͡ʃ˥", min_size=1)
    | st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"))
)
def test_unicode_is_never_misread(saved, text):
    declared = f'<?xml encoding="windows-1252"?>{text}'
    assert read_text(saved(text.encode())) == text
    assert read_text(saved(declared.encode())) == declared
    assert read_text(saved(text.encode("utf-16"))) == text
    assert read_text(saved(f"\ufeff{text}".encode("utf-16-be"))) == text


@pytest.mark.parametrize(
    "data",
    [
        "привет мир".encode("cp1251"),
        "zażółć gęślą jaźń".encode("cp1250"),
        "你好世界".encode("gbk"),
        "no mark".encode("utf-16-le"),
        "cut off".encode("utf-16")[:-1],
        b"RIFF\x24\0\0\0WAVE",
    ],
)
def test_other_encodings_and_binary_files_are_refused(saved, data):
    for read in read_text, read_utf8:
        with pytest.raises(PhonotrellisError, match="save it as UTF-8"):
            read(saved(data))


def test_a_guessed_encoding_is_mentioned_once_for_each_folder(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    for name in "ab":
        (tmp_path / name).write_bytes(b"caf\xe9")
        read_text(tmp_path / name)
    assert ["Windows-1252" in message for message in caplog.messages] == [True]


def test_a_spreadsheet_is_named_as_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "words.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(PhonotrellisError, match="save it as CSV"):
        Lexicon.read(tmp_path / "words.xlsx")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_dictionaries_grammars_and_language_models_are_decoded_alike(saved, encoding):
    arpa = NgramModel.estimate(["grün"]).to_arpa()
    assert NgramModel.read(saved(arpa.encode(encoding))).words == ("grün",)
    assert list(Lexicon.read(saved("GRÜN g r y n\n".encode(encoding)))) == ["grün"]
    assert read_grammar(saved("public <a> = grün;".encode(encoding))).words == ("grün",)
