"""Changing what a trained model listens for."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from phonotrellis import NgramModel, Recognizer, score
from phonotrellis.outputs.writing import FORMATS

DIGITS = "<digit> = zero | one | two | three | four | five | six | seven | eight | nine;"


def test_a_result_has_times_phones_and_the_bigrams_own_scores(recognizer, gun):
    result = recognizer.decode(gun[0], 16000)
    assert result.text == gun[1] and result.duration == pytest.approx(len(gun[0]) / 16000)
    phones = [phone for word in result.words for phone in word.phones]
    times = [0, *(time for phone in phones for time in (phone.start, phone.end)), result.duration]
    assert times == sorted(times)
    for word in result.words:
        said = tuple(phone.phone for phone in word.phones)
        assert said in [variant.phones for variant in recognizer.lexicon[word.word]]
        assert 0 <= word.confidence <= 1 and np.isfinite(word.acoustic)
    expected = recognizer.language_model.log_probabilities(gun[1].split())
    assert [word.language for word in result.words] == pytest.approx(expected[:-1], abs=1e-4)
    assert result.language == pytest.approx(sum(expected), abs=1e-4)


def test_new_words_are_named_until_they_are_added(decode, clip, write):
    path, lexicon = clip("i have a gun"), write("GUN Z UW Z UW\npistol G AH1 N\n")
    done = decode(path, "--lexicon", lexicon)
    assert "pistol" in done.stderr and "--add-words" in done.stderr
    assert not {"gun", "pistol"} & set(done.texts[0].split())
    done = decode(path, "--lexicon", lexicon, "--add-words")
    assert done.texts[0].endswith(" pistol") and not done.stderr


def test_entries_that_the_model_cannot_say_are_named(decode, demo, gun, write):
    done = decode(
        demo / "gun.flac", "--lexicon", write("gun G AH N\nbare\nloch L AA X\n", "a.dict")
    )
    assert done.texts == [gun[1]] and "words lost: 2 (bare, loch)" in done.stderr
    assert "a.dict:2: 'bare'" in done.stderr and "a.dict:3: 'loch'" in done.stderr


def test_text_and_arpa_files_set_the_vocabulary(decode, demo, write, tmp_path):
    lines = ["Give me all your money.", "I have a gunn!"]
    arpa = "Made by hand\n" + NgramModel.estimate(lines, 3).to_arpa().rstrip()
    (tmp_path / "a.gz").write_bytes(gzip.compress(arpa.encode()))
    for options in ("--text", write("\n".join(lines))), ("--lm", tmp_path / "a.gz"):
        done = decode(demo / "gun.flac", *options)
        assert done.texts == ["give me all your money i have a gunn"]
        assert "guessed" in done.stderr and "gunn" in done.stderr


def test_a_text_of_equally_common_words(recognizer, clip):
    digits = DIGITS[10:-1].split(" | ") * 45
    assert recognizer.using(text=digits).decode(clip("four five six")).text == "four five six"


def test_a_changed_recogniser_is_saved_and_the_old_one_unchanged(recognizer, gun, tmp_path):
    text = gun[1].replace("gun", "pistol")
    recognizer.using(lexicon={"pistol": "G AH N"}, text=[text]).save(tmp_path / "a.model")
    assert Recognizer.load(tmp_path / "a.model").decode(gun[0], 16000).text == text
    assert recognizer.decode(gun[0], 16000).text == gun[1] and "pistol" not in recognizer.lexicon


def test_bare_phones(decode, demo, gun):
    heard = decode(demo / "gun.flac", "--phones").texts
    assert score([gun[1]], heard, lexicon=demo / "words.dict", phones=True).wer < 0.35


def test_weights_and_the_beam_take_effect(decode, demo, gun):
    path = demo / "gun.flac"
    assert decode(path, "--beam", 1000).texts == [gun[1]]
    assert len(decode(path, "--word-penalty", 1000).texts[0].split()) < 9
    assert len(decode(path, "--word-penalty", -1000).texts[0].split()) > 9
    assert decode(path, "--lm-weight", 1000).texts != [gun[1]]


def test_phrases_match_or_give_nothing(decode, clip, write):
    phrases = write("Open the door.\nClose the door.\nturn the light on\n")
    done = decode(*map(clip, ["close the door", "seven eight nine"]), "--phrases", phrases)
    assert (done.returncode, done.texts) == (0, ["close the door", ""])
    forced = decode(clip("seven eight nine"), "--phrases", phrases, "--threshold", 0)
    assert forced.texts[0] in {"open the door", "close the door", "turn the light on"}


def test_a_grammar_never_gives_a_mixture_of_its_sentences(decode, clip, write):
    grammar = write(f"public <a> = (what time is it) | (<digit>+ please); {DIGITS}", "a.gram")
    assert decode(clip("what time is it"), "--grammar", grammar).texts == ["what time is it"]
    only = decode(
        clip("one two three"), "--grammar", write(f"<a> = <digit>+; {DIGITS}"), "--rule", "a"
    )
    assert only.texts == ["one two three"]


@pytest.mark.parametrize("threshold", [None, 0])
def test_speech_that_mixes_two_sentences_gives_one_or_none(recognizer, clip, write, threshold):
    import soundfile

    grammar = write(f"public <a> = (what time is it) | (<digit>+ please); {DIGITS}", "a.gram")
    mixed = np.concatenate(
        [soundfile.read(clip(t))[0] for t in ("one two three", "what time is it")]
    )
    text = recognizer.using(grammar=grammar, threshold=threshold).decode(mixed, 16000).text
    *digits, last = text.split() or [""]
    assert text in ("", "what time is it") or (
        last == "please" and all(d in DIGITS for d in digits)
    )


@pytest.mark.parametrize("swell", [0, 1])
def test_noise_matches_no_phrase(recognizer, swell):
    loudness = 1.01 - swell * np.cos(np.linspace(0, 2 * np.pi, 16000))
    noise = np.random.default_rng(0).normal(0, 0.05, 16000) * loudness
    assert recognizer.using(phrases=DIGITS[10:-1].split(" | ")[:5]).decode(noise, 16000).text == ""


def test_keywords_are_spotted_in_running_speech(decode, demo, clip, write):
    keywords = write("your money\ngun\ndoor\n")
    done = decode(demo / "gun.flac", clip("seven eight nine"), "--keywords", keywords)
    assert done.texts == ["your money gun", ""]


def test_the_n_best_differ_and_are_in_order(decode, demo, gun, write):
    text = write("\n".join(gun[1].replace("gun", word) for word in ("gun", "gub", "bun", "cub")))
    options = "--text", text, "--nbest", 4, "--format", "json"
    result = json.loads(decode(demo / "gub.flac", *options).stdout)
    rivals = result["alternatives"]
    assert rivals[0] == {"text": result["text"], "score": 0}
    assert 1 < len({rival["text"] for rival in rivals}) == len(rivals) <= 4
    assert rivals == sorted(rivals, key=lambda rival: rival["score"])


@pytest.mark.parametrize(
    "options",
    [
        ("--phones", "--text", "a.txt"),
        ("--beam", "nan"),
        ("--lm-weight", "-1"),
        ("--nbest", "5000"),
        ("--rule", "a"),
        ("--lm", "absent.arpa"),
        ("--jobs", "0"),
        ("--format", "docx"),
    ],
)
def test_senseless_options_get_one_line(decode, demo, options):
    done = decode(demo / "gun.flac", *options)
    assert done.returncode and not done.stdout and done.stderr.count("\n") == 1


@pytest.mark.parametrize("format", FORMATS)
def test_awkward_paths_in_every_format(decode, clip, tmp_path, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    said = {"a/01": "open the door", "allá 9": "i have a gun", "b/01": "one two three"}
    for name, text in said.items():
        Path(f"my data/{name}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip(text), f"my data/{name}.flac")
        Path(f"my data/{name}.txt").write_text(text)
    assert decode("my data", "--format", format, "--out", "out").returncode == 0
    if Path("out").is_dir():
        files = sorted(Path("out").rglob("*.*"))
        assert [path.with_suffix("") for path in files] == [Path("out", name) for name in said]
        assert all(
            t.split()[-1] in p.read_text() for p, t in zip(files, said.values(), strict=True)
        )
    elif format == "phone-ctm":
        assert len({line.split()[0] for line in Path("out").read_text().splitlines()}) == 3
    else:
        result = score("my data", "out")
        assert (result.words, result.errors) == (10, 0)
