import pytest

from phonotrellis import PhonotrellisError, Result, Word, write_results
from phonotrellis.outputs.writing import FORMATS, SUFFIXES


def result(name):
    return Result((Word("word", 0, 1),), 1, path=f"{name}.wav", name=name)


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_each_result_is_printed_as_it_comes(capsys):
    def results():
        yield result("a")
        assert capsys.readouterr().out == "a.wav\tword\n"
        yield result("b")

    write_results(results())
    assert capsys.readouterr().out == "b.wav\tword\n"


def test_a_failure_is_not_written_as_silence(capsys):
    write_results([Result(path="bad.wav", error="cut off"), result("a")])
    assert capsys.readouterr().out == "a.wav\tword\n"


@pytest.mark.parametrize("format", FORMATS)
def test_one_result_goes_to_a_file_or_the_screen(tmp_path, capsys, monkeypatch, format):
    monkeypatch.chdir(tmp_path)
    write_results([result("a")], format)
    write_results([result("a")], format, "out.txt")
    assert (tmp_path / "out.txt").read_text() == capsys.readouterr().out


@pytest.mark.parametrize("format", ["tsv", "srt"])
def test_a_failure_leaves_the_old_file(tmp_path, format):
    def results():
        yield result("a")
        raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_results(results(), format, tmp_path / "out")
    assert (listing(tmp_path), (tmp_path / "out").read_text()) == (["out"], "old")


def test_no_output_overwrites_another_or_leaves_the_folder(tmp_path):
    names = [
        "a/01",
        "b/01",
        "a/01",
        "A/01",
        "../up",
        "..\\up",
        f"{tmp_path}/abs",
        "v1.2",
        "v1.3",
        "..",
    ]
    write_results(map(result, names), "textgrid", tmp_path / "out")
    files = listing(tmp_path)
    assert len(files) == len({name.lower() for name in files}) == len(names)
    assert all(name.startswith("out/") for name in files)
    assert {"out/a/01.TextGrid", "out/b/01.TextGrid", "out/v1.2.TextGrid"} <= set(files)


def test_a_name_without_a_suffix_is_a_folder_even_for_one(tmp_path):
    write_results([result("a")], "vtt", tmp_path / "out")
    assert listing(tmp_path) == ["out/a.vtt"]


def test_destinations_that_cannot_work(tmp_path, capsys):
    for out in None, tmp_path / "all.srt":
        with pytest.raises(PhonotrellisError, match="give --out a folder"):
            write_results([result("a"), result("b")], "srt", out)
    with pytest.raises(PhonotrellisError, match="name a file"):
        write_results([result("a")], "tsv", tmp_path)
    with pytest.raises(PhonotrellisError, match="choose from tsv"):
        write_results([], "docx")
    assert (listing(tmp_path), capsys.readouterr().out) == ([], "")


@pytest.mark.parametrize("format", ["tsv", "srt"])
def test_a_recording_is_never_replaced(write, format):
    recording = write("samples", "a.WAV")
    with pytest.raises(PhonotrellisError, match="a recording, which would be lost"):
        write_results([result("b")], format, recording)
    assert recording.read_text() == "samples"


@pytest.mark.parametrize("format", SUFFIXES)
def test_tiers_and_subtitles_are_replaced_only_on_request(tmp_path, format):
    write_results([result("b")], format, tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_text(corrected := path.read_text().replace("word", "corrected"))
    for results, out in ([result("a"), result("b")], tmp_path), (iter([result("b")]), path):
        with pytest.raises(PhonotrellisError, match=f"{path.name}: .* --overwrite"):
            write_results(results, format, out)
    with pytest.raises(PhonotrellisError, match="--overwrite"):
        write_results(iter([result("b")]), format, tmp_path)
    assert (listing(tmp_path), path.read_text()) == ([path.name], corrected)
    write_results([result("b")], format, tmp_path, overwrite=True)
    assert "corrected" not in path.read_text()


@pytest.mark.parametrize("format", [each for each in FORMATS if each not in SUFFIXES])
def test_earlier_results_are_replaced(tmp_path, format):
    for results in [result("a")], [Result(path="-", name="stdin")], [result("newest")]:
        write_results(results, format, tmp_path / "out.txt")
    assert format == "phone-ctm" or "newest" in (tmp_path / "out.txt").read_text()


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_is_written_if_every_file_fails(tmp_path, write, format):
    old = write("earlier results", "old.txt")
    for out in old, tmp_path / "new/out":
        write_results([Result(path="bad.wav", error="cut off")] * 2, format, out)
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "earlier results")


def test_json_keeps_a_failure_among_successes(tmp_path):
    write_results([Result(path="bad.wav", error="cut off"), result("a")], "json", tmp_path / "out")
    lines = (tmp_path / "out").read_text().splitlines()
    assert ["cut off" in line for line in lines] == [True, False]
