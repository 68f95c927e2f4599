"""The commands around a model, and what starting one costs."""

import json
import subprocess
import sys

import pytest
import soundfile
from scipy.signal import lfilter

from phonotrellis import Lexicon, NgramModel, Recognizer, score, train


def test_info_describes_a_model_and_gives_back_its_words(command, demo, demo_model, write):
    facts = json.loads(command("info", demo_model, "--json").stdout)
    lexicon = Lexicon.read(demo / "words.dict")
    assert (facts["sample_rate"], facts["phones"]) == (16000, list(lexicon.phones))
    assert "128 utterances" in command("info", demo_model).stdout
    kept = Lexicon.read(write(command("info", demo_model, "--dictionary").stdout))
    assert kept.keys() == lexicon.keys()
    assert all({v.phones for v in kept[w]} == {v.phones for v in lexicon[w]} for w in lexicon)
    said = {" ".join(variant.phones): variant.probability for variant in kept["a"]}
    assert said["EY"] < 0.1 < said["AH"] == 1  # The voices never stress the article.
    language = NgramModel.read(write(command("info", demo_model, "--arpa").stdout))
    assert (len(language.words), language.order) == (facts["language_model_words"], 2)


def test_pronounce_uses_a_models_dictionary_and_guesses_by_it(command, demo_model):
    done = command("pronounce", "Money", "nub", "--model", demo_model)
    assert done.stdout == "money M AH N IY\nnub N AH B\n" and "guessed: nub" in done.stderr


def test_adapting_to_a_new_voice_and_microphone_helps_cepstra(command, demo, tmp_path):
    demo_model = tmp_path / "demo.model"
    train(demo / "corpus", lexicon=demo / "words.dict", features="mfcc", out=demo_model)
    for number, path in enumerate(sorted(demo.glob("corpus/f[12]/*.flac"))):
        copy = tmp_path / ("enrol" if number % 4 else "test") / path.name
        copy.parent.mkdir(exist_ok=True)
        # Played a quarter too fast, through a resonance.
        samples = lfilter([0.1], [1, -1.2, 0.8], soundfile.read(path)[0])
        soundfile.write(copy, samples, 20000)
        copy.with_suffix(".txt").write_text(path.with_suffix(".txt").read_text())
    out, before = tmp_path / "adapted.model", demo_model.read_bytes()
    done = command("adapt", tmp_path / "enrol", "--model", demo_model, "--out", out)
    assert done.returncode == 0 and demo_model.read_bytes() == before
    assert "Adapted to" in command("info", out).stdout
    options = {"lexicon": demo / "words.dict", "phones": True}
    old, new = (
        score(
            tmp_path / "test",
            Recognizer.load(model, phones=True).decode_files(tmp_path / "test"),
            **options,
        ).wer
        for model in (demo_model, out)
    )
    assert new < 0.7 * old


def test_the_built_in_model_needs_no_options(command, shared):
    chapter = sorted(shared.glob("corpora/librispeech/dev/*/*"))[0]
    clips = sorted(chapter.glob("*.opus"))[:6]
    heard = dict(line.split("\t") for line in command("decode", *clips).stdout.splitlines())
    lines = next(chapter.glob("*.trans.txt")).read_text().splitlines()
    said = dict(line.split(" ", 1) for line in lines)
    assert score({clip.stem: said[clip.stem] for clip in clips}, heard).wer < 0.5


def test_the_built_in_model_hears_phrases_and_pronounces(command, clip):
    listening = Recognizer.load(phrases=["open the door", "close the door", "what time is it"])
    assert listening.using(threshold=0).decode(clip("close the door")).text == "close the door"
    assert command("pronounce", "gub").stdout == "gub G AH B\n"
    assert json.loads(command("info", "--json").stdout)["dictionary_words"] > 10_000


@pytest.mark.parametrize(
    "arguments", [["--help"], ["decode", "--help"], ["score", "a.txt", "a.txt"]]
)
def test_help_and_score_do_not_import_numba(cli, write, tmp_path, arguments):
    write("one-1 a b\n", "a.txt")
    done = cli(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0 and " click\n" in done.stderr and "numba" not in done.stderr


def test_compiling_is_announced_once_and_only_when_it_happens(demo, tmp_path):
    code = """if True:
        import logging, numpy, phonotrellis.recognizer
        from phonotrellis.decoder.search.lattice import LINK, Lattice
        logging.basicConfig()
        logging.getLogger("phonotrellis").setLevel("INFO")
        lattice = Lattice(numpy.zeros(0, LINK), 0.0)
        lattice.best, lattice.competitors(1.0)
    """
    command = ["env", f"NUMBA_CACHE_DIR={tmp_path}", sys.executable, "-c", code]
    for count in 1, 0:
        done = subprocess.run(command, cwd=demo.parents[1], capture_output=True, check=True)
        assert done.stderr.count(b"inner loops") == count
