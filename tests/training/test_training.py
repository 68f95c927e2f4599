"""Training on corpora as people have them."""

import json
import shutil
import unicodedata
from dataclasses import replace

import pytest

from phonotrellis import (
    Lexicon,
    NgramModel,
    PhonotrellisError,
    Recognizer,
    read_corpus,
    score,
    train,
)
from phonotrellis.corpora import Corpus
from phonotrellis.training.stages import STAGES


@pytest.fixture
def quick(demo):
    """Train monophones, by default with the demo's dictionary."""
    return lambda *corpora, **options: train(
        *corpora, **{"lexicon": demo / "words.dict", "until": "mono", **options}
    )


def retype(corpus, change):
    for path in corpus.glob("*/*.txt"):
        path.write_bytes(change(path.read_text().strip()).encode())


def test_the_model_is_the_same_bytes_for_any_jobs(command, demo, demo_model, tmp_path):
    for jobs in 1, 3:
        options = "--lexicon", demo / "words.dict", "--jobs", jobs, "--out", tmp_path / "a.model"
        done = command("train", demo / "corpus", *options)
        assert (done.returncode, done.stdout) == (0, "") and "log-likelihood" in done.stderr
        assert (tmp_path / "a.model").read_bytes() == demo_model.read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["a.model"]


@pytest.mark.parametrize("until", STAGES)
def test_training_stops_at_any_stage(command, decode, corpus, demo, gun, tmp_path, until):
    model = tmp_path / "a.model"
    options = (
        "--lexicon",
        demo / "words.dict",
        "--until",
        until,
        "--out",
        model,
        "--features",
        "mfcc",
    )
    log = command("train", corpus, *options).stderr
    assert not any(f"{later}:" in log for later in STAGES[STAGES.index(until) + 1 :])
    facts = json.loads(command("info", model, "--json").stdout)
    assert facts["adapts_to_speakers"] == (until == "sat")
    assert decode(demo / "gun.flac", model=model).texts == [gun[1]]


def test_case_punctuation_and_windows_files_make_the_same_model(quick, corpus, demo, write):
    clean, messy = corpus.parent / "clean.model", corpus.parent / "messy.model"
    quick(corpus, out=clean)
    retype(corpus, lambda text: '\ufeff"{}."\r\n\r\n'.format(text.title().replace(" ", ",\t", 1)))
    entries = (demo / "words.dict").read_text().upper().replace(" AH", " AH1").splitlines()
    lexicon = write(
        "\ufeff;;; Mine\r\n\r\n" + "\r\n".join(e.replace(" ", "\t", 1) for e in entries)
    )
    quick(corpus, lexicon=lexicon, out=messy)
    assert messy.read_bytes() == clean.read_bytes()

    rows = [
        f"{u.speaker};corpus\\{u.speaker}\\{u.path.name};{' '.join(u.text.split()).strip(chr(34))}"
        for u in read_corpus(corpus).utterances
    ]
    quick(write("\r\n".join(["My recordings;;", "Speaker;PATH;Text", *rows]), "a.csv"), out=messy)
    assert messy.read_bytes() == clean.read_bytes()


def test_exact_entries_and_odd_phones_work_end_to_end(quick, corpus, demo, write, gun):
    words = {"money": "tén:", "gun": "jɛ̃", "have": "don’t"}
    phones = {"AH": "2", "M": "m", "N": "M", "IY": "6"}

    def renamed(text):
        return " ".join(words.get(part) or phones.get(part, part) for part in text.split())

    retype(corpus, lambda text: unicodedata.normalize("NFD", renamed(text)))
    lexicon = write("\n".join(map(renamed, (demo / "words.dict").read_text().splitlines())))
    recognizer = quick(corpus, lexicon=lexicon)
    result = recognizer.decode(demo / "gun.flac")
    assert result.text == renamed(gun[1]).replace("’", "'") and not recognizer.report.guessed
    assert [phone.phone for phone in result.words[4].phones] == ["m", "2", "M", "6"]


def test_missing_words_and_numerals_are_guessed_and_listed(quick, corpus, demo, gun):
    retype(corpus, lambda text: text.replace("nine", "9"))
    lexicon = dict(Lexicon.read(demo / "words.dict"))
    del lexicon["gun"]
    said = " ".join(path.read_text() for path in corpus.glob("*/*.txt")).split()
    recognizer = quick(corpus, lexicon=lexicon)
    expected = {("gun", said.count("gun"), "G AH N"), ("9", said.count("9"), "N AY N")}
    assert set(recognizer.report.guessed) == expected and "G AH N" in str(recognizer.report)
    assert recognizer.decode(demo / "gun.flac").text == gun[1]


def test_the_unpaired_are_listed_and_the_hidden_ignored(quick, corpus, demo):
    shutil.copy(demo / "gun.flac", corpus / "f1/mute.flac")
    for name in "lonely.txt", "._f1-01.flac", "._f1-01.txt", ".DS_Store":
        (corpus / "f1" / name).write_text("give me")
    report = quick(corpus).report
    assert len(report.left_out) == 2 and not report.unreadable
    assert "mute.flac" in str(report) and "lonely.txt" in str(report)


def test_wrong_and_overlong_transcripts_are_left_out_by_name(quick, corpus):
    wrong, long = corpus / "f1/f1-01.txt", corpus / "m1/m1-00.txt"
    wrong.write_text("she is in the sun")
    long.write_text("give me all your money " * 30)
    first, second = sorted(quick(corpus).report.left_out)
    assert "f1-01.flac" in first and "does not match" in first
    assert "m1-00.flac" in second and "too long" in second


def test_three_utterances_make_a_small_model_that_decodes(clip, demo, recognizer):
    texts = ["give me the money", "i have a gun", "call me at nine"]
    small = train(map(clip, texts), lexicon=demo / "words.dict")
    assert [small.decode(clip(text)).text for text in texts] == texts
    assert small.info()["gaussians"] < recognizer.info()["gaussians"]
    # No transcript has the phones of these words.
    assert small.using(text=["thank you", *texts]).decode(clip(texts[0])).text == texts[0]


def test_a_speaker_with_one_clip(corpus, demo, gun):
    (corpus / "once").mkdir()
    for path in demo.glob("corpus/f2/f2-00.*"):
        shutil.copy(path, corpus / "once")
    recognizer = train(corpus, lexicon=demo / "words.dict")
    assert "4 speakers" in recognizer.report.summary
    assert recognizer.decode(demo / "gun.flac").text == gun[1]


def test_the_language_model_may_be_given(quick, corpus, demo, write):
    lines = ["i have a gub", "zebra"]
    arpa = write(NgramModel.estimate(lines, 3).to_arpa().replace("gub", "GUB"), "a.arpa")
    for options, order in ({"text": write("\n".join(lines))}, 2), ({"lm": arpa}, 3):
        recognizer = quick(corpus, **options)
        assert set(recognizer.language_model.words) == {"i", "have", "a", "gub", "zebra"}
        assert recognizer.language_model.order == order and "zebra" in recognizer.lexicon


def test_english_needs_no_dictionary(command, decode, corpus, demo, gun, tmp_path):
    done = command("train", corpus, "--until", "mono", "--out", tmp_path / "a.model")
    assert "built-in dictionary" in done.stderr
    assert decode(demo / "gun.flac", model=tmp_path / "a.model").texts == [gun[1]]


@pytest.mark.parametrize(
    ("alphabet", "space"),
    [
        ("абвгдежзиклмнопрстуфхцчшщъыьэюяђєѕіјљњћџ", " "),
        ("กขคฆงจฉชซฌญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรลวศษสห", ""),
        ("阿八擦大额发嘎哈一家卡拉妈那哦怕七然撒他五下呀杂波次的风个和机可了米年片去日三", ""),
    ],
    ids=["Cyrillic", "Thai", "Chinese"],
)
def test_letters_serve_as_phones_in_other_scripts(demo, gun, tmp_path, alphabet, space):
    """The demo's words are respelt with a letter for each phone. The sentence heard is new."""
    lexicon = Lexicon.read(demo / "words.dict")
    letter = dict(zip(lexicon.phones, alphabet, strict=False))

    def respelt(text):
        return space.join("".join(map(letter.get, lexicon[w][0].phones)) for w in text.split())

    corpus = shutil.copytree(demo / "corpus", tmp_path / "corpus")
    retype(corpus, respelt)
    train(corpus, until="mono", out=tmp_path / "a.model")
    heard = Recognizer.load(tmp_path / "a.model").decode(demo / "gun.flac")
    assert score([respelt(gun[1])], [heard]).wer <= 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"until": "quad"}, "no stage"),
        ({"jobs": 0}, "jobs"),
        ({"rate": 100}, "100 Hz"),
        ({"letters": True}, "not both"),
        ({"lexicon": {"да": "d a"}}, "nothing to train on"),
    ],
)
def test_senseless_options_are_refused(quick, corpus, options, cause):
    with pytest.raises(PhonotrellisError, match=cause):
        quick(corpus, **options)


def test_the_text_may_be_a_generator(demo):
    lines = (line for line in ["give me a gun"])
    trained = train(demo / "corpus/f1", lexicon=demo / "words.dict", text=lines, until="mono")
    assert set(trained.language_model.words) == {"give", "me", "a", "gun"}


@pytest.mark.parametrize("letters", [False, True])
def test_a_model_keeps_no_word_of_an_utterance_that_was_left_out(quick, corpus, letters):
    (corpus / "m1/m1-00.txt").write_text("my password is qwertyж " * 30)
    recognizer = quick(corpus, **({"lexicon": None, "letters": True} if letters else {}))
    assert any("m1-00" in line for line in recognizer.report.left_out)
    kept = recognizer.lexicon.to_text() + recognizer.language_model.to_arpa()
    kept += str(recognizer.info())
    assert not any(secret in kept for secret in ("password", "qwerty", "ж"))


@pytest.mark.parametrize("as_text", [False, True])
def test_held_out_words_are_unseen_by_the_language_model_tested(quick, corpus, demo, as_text):
    """Each transcript's first word gets a spelling of its own."""
    lexicon, lines = dict(Lexicon.read(demo / "words.dict")), []
    for number, path in enumerate(sorted(corpus.glob("*/*.txt"))):
        first, *rest = path.read_text().split()
        lexicon[f"{first}{number}x"] = lexicon[first]
        lines.append(" ".join([f"{first}{number}x", *rest]))
        path.write_text(lines[-1])
    recognizer = quick(corpus, lexicon=lexicon, text=lines if as_text else None)
    held_out = recognizer.report.held_out
    assert held_out.errors >= held_out.unseen >= int(held_out.what.split()[0]) > 0
    assert all(line.split()[0] in recognizer.language_model for line in lines)


def test_a_file_that_is_dropped_makes_the_exit_status_one(command, corpus, demo, tmp_path):
    (corpus / "f1/f1-01.txt").write_bytes(b"\0\1\2")
    options = "--lexicon", demo / "words.dict", "--until", "mono", "--out", tmp_path / "a.model"
    done = command("train", corpus, *options)
    assert done.returncode == 1 and "f1-01.txt" in done.stderr and (tmp_path / "a.model").exists()


def test_adapting_keeps_right_transcripts_of_a_voice_that_fits_badly(shared, features):
    said = list(read_corpus(shared / "corpora/fsdd/train.csv").utterances[::67])
    said[0] = replace(said[0], text="seventy six")
    (line,) = Recognizer.load(features=features).adapt(Corpus(tuple(said), ())).report.left_out
    assert line.startswith(str(said[0].path))
