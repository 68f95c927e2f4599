import pytest

from phonotrellis import Lexicon, NgramModel

TEXT = "Give me your money.\nI have a gun!\nI have your money\n"


def test_lm_estimates_writes_prunes_and_tests(cli, write, tmp_path):
    text, out = write(TEXT), tmp_path / "model.arpa.gz"
    expected = NgramModel.estimate(TEXT.splitlines(), 3)
    assert cli("lm", text, "--order", 3).stdout == expected.to_arpa()
    assert cli("lm", text, "--order", 3, "--out", out).stdout == ""
    tested = cli("lm", "--lm", out, "--test", write("I have a gub", "test.txt")).stdout
    assert f"perplexity {expected.perplexity(['i have a gub']):.2f}" in tested
    assert "1 unknown" in tested
    assert cli("lm", "--lm", out, "--size", 14, "--out", tmp_path / "small").returncode == 0
    assert sum(NgramModel.read(tmp_path / "small").sizes) == 14


@pytest.mark.parametrize("arguments", [["lm"], ["lm", "absent.txt"], ["pronounce"]])
def test_mistakes_take_one_line(cli, arguments):
    result = cli(*arguments)
    assert result.returncode and result.stderr.startswith("error: ")
    assert result.stderr.count("\n") == 1


def test_pronounce_looks_up_guesses_and_names_failures(cli, write):
    lexicon = write("gun G AH N\nbug B AH G\nnub N AH B\na AH\na EY\n", "words.dict")
    result = cli("pronounce", "A", "gub!", "日本", "--lexicon", lexicon)
    assert result.stdout == "a AH\na(2) EY\ngub G AH B\n"
    assert result.returncode == 1 and "guessed: gub" in result.stderr and "日本" in result.stderr
    result = cli("pronounce", "--text", write("A gun, a bun."), "--lexicon", lexicon, "--missing")
    assert Lexicon.read(write(result.stdout)) == Lexicon({"bun": "B AH N"})


def test_pronounce_by_spelling(cli, write):
    assert cli("pronounce", "Ngoma", "--spelling", write("ng ŋ")).stdout == "ngoma ŋ o m a\n"
    assert cli("pronounce", "!aT", "--spelling", write("! ǃ\nT ʈ\nt t")).stdout == "!aT ǃ a ʈ\n"


def test_the_version_is_printed_installed_or_not(cli):
    done = cli("--version")
    assert done.returncode == 0 and done.stdout.startswith("phonotrellis, ")
