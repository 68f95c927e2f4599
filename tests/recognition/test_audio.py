"""The same speech gives the same words however it was saved, and a bad file costs only itself."""

import json
import shutil
import struct

import numpy as np
import pytest
import soundfile
import soxr

from phonotrellis import PhonotrellisError, Recognizer, train
from tests.audio.reading.test_reading import CONTAINERS, save
from tests.audio.sounds import BANGS, STEADY, bang, steady


@pytest.mark.parametrize(("name", "subtype", "rate"), [c for c in CONTAINERS if c[2] >= 16000])
def test_any_format_and_rate(decode, gun, tmp_path, name, subtype, rate):
    save(tmp_path / name, soxr.resample(gun[0], 16000, rate) / 2, rate, subtype)
    assert decode(tmp_path).texts == [gun[1]]


def test_speech_on_one_side_of_a_stereo_file(decode, gun, tmp_path):
    path = save(tmp_path / "a.wav", np.column_stack([0 * gun[0], gun[0]]), 16000)
    assert decode(path).texts == decode(path, "--channel", 2).texts == [gun[1]]
    assert decode(path, "--channel", 1).texts == [""]
    done = decode(path, "--channel", 3)
    assert done.returncode == 1 and "a.wav" in done.stderr


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF, None])
def test_piped_sizes_and_extra_chunks(decode, gun, tmp_path, size):
    content = save(tmp_path / "a.wav", gun[0], 16000).read_bytes()
    at = content.index(b"data")
    chunks = b"JUNK\3\0\0\0abc\0LIST\4\0\0\0INFO"
    length = content[at + 4 : at + 8] if size is None else struct.pack("<I", size)
    (tmp_path / "a.wav").write_bytes(content[:at] + chunks + b"data" + length + content[at + 8 :])
    assert decode(tmp_path / "a.wav").texts == [gun[1]]


def test_standard_input(cli, demo, demo_model, gun):
    with (demo / "gun.flac").open("rb") as file:
        assert cli("decode", "-", "--model", demo_model, stdin=file).stdout == f"-\t{gun[1]}\n"


@pytest.mark.parametrize(("gain", "offset", "pad"), [(0.1, 0, 0), (0.5, 0.2, 0), (1, 0, 2)])
def test_level_offset_and_padding(recognizer, gun, tmp_path, gain, offset, pad):
    path = save(tmp_path / "a.wav", np.pad(gain * gun[0] + offset, pad * 16000), 16000)
    usual, changed = recognizer.decode(gun[0], 16000), recognizer.decode(path)
    assert changed.text == gun[1]
    starts = [word.start + pad for word in usual.words]
    assert [word.start for word in changed.words] == pytest.approx(starts, abs=0.05)


@pytest.mark.parametrize("kind", BANGS)
def test_a_bang_before_quiet_speech_changes_no_word(recognizer, gun, kind):
    random = np.random.default_rng(0)
    samples = np.pad(gun[0] / 100, (16000, 0))
    samples += random.normal(0, 3e-6, len(samples))
    samples[1600:11200] += 0.9 * bang(kind, random)
    assert recognizer.decode(samples, 16000).text == gun[1]


def test_a_knock_before_a_real_sentence(shared):
    heard = Recognizer.load().decode(shared / "cases/audio/knock.wav")
    assert heard.text == "she looked out of the window and saw that it was nearly dark"


@pytest.mark.parametrize("kind", STEADY)
def test_noise_alone_gives_no_words(recognizer, kind):
    for seconds, gain in (0.3, 0.2), (3, 1e-4), (45, 0.03):
        noise = gain * steady(kind, round(seconds * 16000), np.random.default_rng(0))
        assert recognizer.decode(noise, 16000).text == ""


def test_samples_of_any_type_and_rate(recognizer, gun):
    samples = soxr.resample(gun[0], 16000, 44100) / 2
    for given in samples.astype(float), np.int16(samples * 32767), np.stack([samples, samples]):
        assert recognizer.decode(given, rate=44100).text == gun[1]
    with pytest.raises(PhonotrellisError, match="rate"):
        recognizer.decode(samples)


def test_zeros_and_scraps_are_empty_and_training_names_them(decode, corpus, demo, gun, tmp_path):
    scraps = [np.zeros(16000), *(gun[0][8000 : 8000 + count] for count in (0, 100, 500))]
    paths = [save(corpus / f"f1/scrap{n}.wav", each, 16000) for n, each in enumerate(scraps)]
    done = decode(*paths)
    assert (done.returncode, done.texts) == (0, [""] * 4)
    for path in paths:
        path.with_suffix(".txt").write_text("give me")
    report = train(corpus, lexicon=demo / "words.dict", until="mono").report
    assert sorted(line.partition(":")[0] for line in report.left_out) == list(map(str, paths))


def test_a_narrow_band_is_refused_by_both_rates_or_trained_for(decode, command, corpus, demo, gun):
    narrow = save(corpus.parent / "narrow.wav", soxr.resample(gun[0], 16000, 8000), 8000)
    done = decode(narrow)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(part in done.stderr for part in ("narrow.wav", "8000", "16000"))

    for path in corpus.glob("m1/*.flac"):
        soundfile.write(path, soxr.resample(soundfile.read(path)[0], 16000, 8000), 8000)
    model = corpus.parent / "mixed.model"
    done = command("train", corpus, "--lexicon", demo / "words.dict", "--out", model)
    assert done.returncode == 0 and "8000 Hz" in done.stderr
    assert decode(narrow, demo / "gun.flac", model=model).texts == [gun[1]] * 2


@pytest.fixture
def bad_files(corpus, gun):
    samples = gun[0].copy()
    samples[9000] = np.nan
    paths = [corpus / f"f1/{name}" for name in ("nan.wav", "cut.wav", "cut.flac", "text.wav")]
    save(paths[0], samples, 16000, "FLOAT")
    for path in paths[1:3]:
        path.write_bytes(save(path, gun[0], 16000).read_bytes()[:15000])
    paths[3].write_text("give me all your money")
    return paths


def test_a_bad_file_costs_only_itself_in_decoding(decode, bad_files, demo, gun):
    bad = [*bad_files, demo / "absent.wav"]
    for options in (), ("--adapt",):
        done = decode(*bad, demo / "gun.flac", *options)
        assert (done.returncode, done.texts) == (1, [gun[1]])
        lines = done.stderr.splitlines()
        assert len(lines) == len(bad) and all(path.name in done.stderr for path in bad)


def test_a_bad_file_costs_only_itself_in_training(command, bad_files, corpus, demo, tmp_path):
    for path in bad_files:
        path.with_suffix(".txt").write_text("give me all your money")
    options = "--lexicon", demo / "words.dict", "--until", "mono", "--out", tmp_path / "a.model"
    done = command("train", corpus, *options)
    assert done.returncode == 1 and (tmp_path / "a.model").exists()
    assert all(path.name in done.stderr for path in bad_files) and "48 utterances" in done.stderr


def test_a_result_does_not_depend_on_its_neighbours_or_the_jobs(decode, demo, tmp_path):
    first, copy, others = demo / "gun.flac", tmp_path / "copy.flac", demo / "corpus/f1"
    shutil.copy(first, copy)

    def results(*arguments):
        lines = decode(*arguments, "--format", "json", "--nbest", 3).stdout.splitlines()
        return [json.loads(line) | {"path": "", "name": "", "speaker": ""} for line in lines]

    (alone,) = results(first)
    batch = results(first, others, copy, first, "--jobs", 1)
    assert batch[0] == batch[-2] == batch[-1] == alone
    assert results(others, copy, "--jobs", 3) == batch[1:-1]
    assert results(others, "--adapt", "--jobs", 3) == results(others, "--adapt", "--jobs", 1)
