import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_equal
from scipy import sparse

from phonotrellis import (
    HMM,
    Categorical,
    FactoredHMM,
    HigherOrderHMM,
    LogLikelihoods,
    PhonotrellisError,
    Recognizer,
    Variable,
    load_hmm,
    save_hmm,
)

COIN = Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["é", ("a", 1)])
MOVES = np.array([[0.7, 0.3], [0, 1]])
SPARSE = HMM([0.5, 0.5], {1: sparse.csr_array(MOVES)}, COIN, states=np.array(["x", "y"]))
SECOND_ORDER = HigherOrderHMM(MOVES / 2, {1: [MOVES, MOVES]}, COIN)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my model.hmm"


def check_round_trip(model, path, actions=None):
    save_hmm(model, path)
    first, loaded = path.read_bytes(), load_hmm(path)
    observations = model.sample(4, actions=actions, seed=0)[1]
    assert_equal(*(each.smooth(observations, actions=actions) for each in (loaded, model)))
    save_hmm(loaded, path)
    assert path.read_bytes() == first


def test_every_emission(random_model, kind, path):
    check_round_trip(random_model(kind), path)


@pytest.mark.parametrize(
    "model",
    [
        SPARSE,
        replace(SPARSE, transitions=[MOVES, MOVES.T[::-1].T[::-1]]),
        replace(SPARSE, transitions=[sparse.csc_matrix(MOVES)] * 2),
        SECOND_ORDER,
        SECOND_ORDER.first_order,
        FactoredHMM({"x": Variable([0.5, 0.5], {1: MOVES}, values="ab")}, COIN),
    ],
)
def test_every_structure(model, path):
    check_round_trip(model, path, actions=[1, 1, 1])


def test_a_function_is_refused_and_the_old_file_stays(path):
    save_hmm(replace(SPARSE, emissions=LogLikelihoods()), path)
    with pytest.raises(PhonotrellisError, match="a function cannot be saved"):
        save_hmm(replace(SPARSE, emissions=LogLikelihoods(np.log)), path)
    assert load_hmm(path).states == ("x", "y")


def test_many_long_names(path):
    names = [f"{number:0100}" for number in range(50_000)]
    start, stay = np.eye(1, len(names))[0], sparse.eye_array(len(names))
    save_hmm(HMM(start, stay, LogLikelihoods(), states=names), path)
    assert list(load_hmm(path).states) == names


def test_a_speech_model_is_not_an_hmm_file_nor_the_reverse(demo_model, path):
    with pytest.raises(PhonotrellisError, match=r"Recognizer\.load opens a speech model"):
        load_hmm(demo_model)
    save_hmm(SPARSE, path)
    with pytest.raises(PhonotrellisError, match="not a phonotrellis speech model"):
        Recognizer.load(path)


def as_bytes(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("header.json", lambda text: text.replace(b'"format": 2', b'"format": 3'), "upgrade"),
        ("structure.npy", lambda old: old.replace(b"Categorical", b"Subprocess_"), "damaged"),
        ("header.json", lambda _: b"[" * 100_000, "damaged"),
        ("0.npy", lambda _: as_bytes(np.array([None, None])), "damaged array 0"),
        ("0.npy", lambda _: as_bytes(np.array([0.5, np.nan])), r"start\[1\] is nan"),
        (
            "0.npy",
            lambda old: old.replace(b"(2,), }" + b" " * 11, b"(900000000000,), }"),
            "damaged",
        ),
        ("2.npy", lambda _: as_bytes(np.array([0, 99, 1])), "not a valid sparse matrix"),
        ("3.npy", lambda _: as_bytes(np.array([0, 99, 0])), "not a valid sparse matrix"),
        ("3.npy", lambda _: as_bytes(np.int32([0, 2**31 - 1, -(2**31)])), "not a valid sparse"),
    ],
)
def test_altered_members(path, member, change, message):
    save_hmm(SPARSE, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {member: change(members[member])}).items():
            archive.writestr(name, content)
    with pytest.raises(PhonotrellisError, match=f"my model.hmm: .*{message}"):
        load_hmm(path)


def test_damage_is_an_error_or_harmless(path):
    with pytest.raises(PhonotrellisError, match="cannot read"):
        load_hmm(path)
    save_hmm(SPARSE, path)
    whole = path.read_bytes()
    for place in range(0, len(whole), 5):
        for content in (whole[:place], whole[:place] + b"\xff" + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                save_hmm(load_hmm(path), path)
            except PhonotrellisError as error:
                assert "my model.hmm: " in str(error)
            else:
                assert path.read_bytes() == whole
