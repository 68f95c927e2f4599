import json
import random
import zipfile

import numpy as np
import pytest

from phonotrellis import PhonotrellisError, Recognizer
from tests.model.damage import damaged, make_small_model, members, saved, use, zipped


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "a.model"
    make_small_model(path)
    return path.read_bytes()


def with_header(content, **changes):
    files = members(content)
    return zipped(files | {"header.json": json.dumps(json.loads(files["header.json"]) | changes)})


def flipped(content):
    at = content.index(b"adapted_gmms/means.npy") + 1000
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "not a phonotrellis model"),
        (lambda content: b"gun G AH N\n", "not a phonotrellis model"),
        (lambda content: content[:10], "cut off"),
        (lambda content: content[: len(content) // 2], "cut off"),
        (lambda content: content[:-1], "cut off"),
        (flipped, "damaged array adapted_gmms/means"),
        (lambda content: with_header(content, format=99), "upgrade"),
        (lambda content: with_header(content, kind="other"), "not a phonotrellis speech model"),
        (lambda content: with_header(content, lm_weight=float("nan")), "lm_weight"),
        (lambda content: zipped({"header.json": "[" * 100_000}), "damaged"),
        (lambda content: zipped(members(content), zipfile.ZIP_BZIP2), "damaged"),
    ],
)
def test_a_bad_model_gets_one_line(command, content, demo, tmp_path, change, cause):
    (tmp_path / "a.model").write_bytes(change(content))
    done = command("decode", demo / "gun.flac", "--model", tmp_path / "a.model")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "a.model" in done.stderr and cause in done.stderr


def test_a_model_that_can_say_none_of_its_words_is_refused(cli, content, demo, tmp_path):
    phones = json.loads(members(content)["header.json"])["phones"]
    (tmp_path / "a.model").write_bytes(with_header(content, phones=[f"{p}?" for p in phones]))
    done = cli("decode", demo / "gun.flac", "--model", tmp_path / "a.model")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr


def test_a_pickle_in_a_model_is_never_run(content, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    files = members(content) | {"gmms/means.npy": saved(np.array([Trap()]))}
    (tmp_path / "a.model").write_bytes(zipped(files))
    with pytest.raises(PhonotrellisError, match="damaged"):
        Recognizer.load(tmp_path / "a.model")
    assert not (tmp_path / "sprung").exists()


def test_random_damage_is_refused_or_harmless(content, tmp_path):
    files, path, used = members(content), tmp_path / "a.model", 0
    for seed in range(250):
        path.write_bytes(damaged(files, random.Random(seed).randrange))
        used += use(path)
    assert 10 < used < 125


@pytest.mark.parametrize("out", ["words.dict", ".", "words.dict/a.model"])
def test_a_model_is_not_written_over_other_things(command, demo, write, out):
    path = write("gun G AH N\n", "words.dict")
    done = command("train", demo / "corpus", "--out", path.parent / out)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert path.read_text() == "gun G AH N\n"
