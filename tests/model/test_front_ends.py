"""Choosing features, and what a model keeps of its encoder."""

import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from phonotrellis import PhonotrellisError, Recognizer, train
from phonotrellis.audio.features.choosing import choose_encoder, make_front_end
from phonotrellis.training.checkpoint import Checkpoint
from tests.model.damage import members, saved, zipped


@pytest.fixture
def offline(tmp_path):
    return {"HF_HUB_OFFLINE": "1", "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}


def test_without_the_hub_one_line_says_so_and_cepstra_serve(cli, demo, offline):
    done = cli("decode", demo / "natural.flac", env=offline)
    assert done.returncode == 0 and "window" in done.stdout
    assert done.stderr.count("\n") == 1 and "using mfcc" in done.stderr


def test_without_the_hub_an_encoder_named_is_an_error(cli, demo, offline):
    done = cli("decode", demo / "natural.flac", "--features", "whisper-base", env=offline)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


def test_a_trained_model_holds_its_encoder(cli, demo, demo_model, encoder, gun, offline):
    done = cli("decode", demo / "gun.flac", "--model", demo_model, env=offline)
    assert (done.stdout.split("\t")[1].strip(), done.stderr) == (gun[1], "")
    assert Recognizer.load(demo_model).info()["features"] == encoder
    assert demo_model.stat().st_size < 40e6


def test_features_that_cannot_be_had_are_refused(demo, demo_model):
    with pytest.raises(PhonotrellisError, match="its features are"):
        Recognizer.load(demo_model, features="whisper-tiny")
    with pytest.raises(PhonotrellisError, match="no built-in model"):
        Recognizer.load(features="whisper-small")
    with pytest.raises(PhonotrellisError, match="leave out --until"):
        train(demo / "corpus/f1", features="whisper-base", until="mono")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_an_encoders_frames_keep_the_clock_at_any_level(encoder, gun, rate):
    front_end, samples = make_front_end(choose_encoder(encoder), rate), gun[0][:: 16000 // rate]
    usual, quiet = front_end.frames(samples), front_end.frames(np.pad(samples / 16, rate))
    assert usual.hidden.shape == (len(usual), front_end.hidden_size)
    assert usual.values.shape == (len(usual), front_end.size)
    assert quiet.starts == pytest.approx(usual.starts + 1)
    assert np.corrcoef(usual.hidden.ravel(), quiet.hidden.ravel())[0, 1] > 0.99
    assert len(front_end.frames(samples[:100])) == len(front_end.frames(0 * samples)) == 0


@pytest.mark.parametrize("name", ["projection/matrix", "front_end/encoder/layers.0.fc1.weights"])
def test_arrays_that_do_not_suit_the_encoder_are_refused(demo_model, encoder, tmp_path, name):
    files = members(demo_model.read_bytes()) | {f"{name}.npy": saved(np.zeros((33, 48), "f4"))}
    (tmp_path / "a.model").write_bytes(zipped(files))
    with pytest.raises(PhonotrellisError, match="damaged"):
        Recognizer.load(tmp_path / "a.model")


def test_training_on_an_encoder_resumes(demo, encoder, tmp_path, monkeypatch, caplog):
    out, corpus = tmp_path / "a.model", demo / "corpus/f1"
    monkeypatch.setattr(Checkpoint, "remove", lambda self: None)
    out.touch(0o600)
    train(corpus, lexicon=demo / "words.dict", out=out)
    unbroken, (resume,) = out.read_bytes(), tmp_path.glob(".*")
    assert resume.stat().st_mode == out.stat().st_mode and resume.stat().st_size < 1e6
    with caplog.at_level("INFO", "phonotrellis"):
        train(corpus, lexicon=demo / "words.dict", out=out)
    assert "resuming after the tri" in caplog.text and out.read_bytes() == unbroken


def test_a_recogniser_pickles(demo, demo_model, gun):
    recognizer = Recognizer.load(demo_model, phrases=[gun[1], "open the door"])
    result = recognizer.decode(demo / "gun.flac")
    assert pickle.loads(pickle.dumps(recognizer)).pronounce("nub") == recognizer.pronounce("nub")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(recognizer.decode, demo / "gun.flac").result() == result


def test_presets_are_shown_and_chosen(command, recognizer, demo_model, gun):
    facts = json.loads(command("info", demo_model, "--json").stdout)
    assert facts["preset"] == "balanced" and facts["passes"][-1]["pass"] == "final"
    beams = []
    for preset in "fast", "balanced", "accurate":
        chosen = recognizer.using(preset=preset)
        assert chosen.decode(gun[0], 16000).text == gun[1]
        beams.append(chosen.info()["passes"][-1]["beam"])
    assert beams == sorted(set(beams))
    with pytest.raises(PhonotrellisError, match="no preset"):
        recognizer.using(preset="best")
