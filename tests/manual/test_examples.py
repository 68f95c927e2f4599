"""The examples in README.md and docs/ run, page by page, in a scratch folder.

Blocks tagged `python`, `sh`, `bash`, `shell` or `console` are run in order, and a page's Python
blocks share their names. A comment on the line above a block changes that:

    <!-- not run: the reason -->    leaves it out
    <!-- file: NAME -->             saves it as NAME

A file or folder that a block mentions, and that is not there yet, gets a stand-in made from the
demo corpus according to its suffix.
"""

import gzip
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import soundfile

from phonotrellis import NgramModel, read_corpus
from tests.audio.reading.test_reading import save

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?: *<!-- *([^\n]*?) *-->\n+)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)
NAME = re.compile(r"(?<![\w./:*-])(?:[\w-]+/)*(?:[\w-]+(?:\.\w+)+|[\w-]+/|corpus)(?![\w/(*-])")
WRITTEN = re.compile(r"(?:--out[ =]|out=|> *)\"?[\w./-]+")
SHELLS = "sh", "bash", "shell", "console"


class StandIns:
    """Files that agree with each other: every list and folder holds the same recordings."""

    def __init__(self, demo, model):
        self.demo, self.model = demo, model
        self.said = {
            f"{each.speaker}/{each.path.name}": each.text.strip()
            for each in read_corpus(demo / "corpus").utterances
            if each.speaker in ("f1", "m1")
        }

    def supply(self, code):
        for path in map(Path, NAME.findall(WRITTEN.sub("", code))):
            if not path.exists() and path.parts[0] != "examples":
                self.make(path)

    def make(self, path):
        sentences = (self.demo / "sentences.txt").read_text()
        suffix = Path(path.name.removesuffix(".gz")).suffix
        rows = [(f"examples/demo/corpus/{name}", text) for name, text in self.said.items()]
        texts = {
            ".txt": sentences,
            ".dict": (self.demo / "words.dict").read_text(),
            ".dic": (self.demo / "words.dict").read_text(),
            ".arpa": NgramModel.estimate(sentences).to_arpa(),
            ".gram": "public <command> = give me all your money [i have a gun] | go left;",
            ".csv": "path,text\n" + "".join(f"{ROOT / name},{text}\n" for name, text in rows),
            ".tsv": "".join(f"{name}\t{text}\n" for name, text in self.said.items()),
            ".trn": "".join(f"{text} ({name[:-5]})\n" for name, text in self.said.items()),
        }
        if suffix in (*texts, ".model", ".wav", ".flac", ".mp3", ".m4a"):
            path.parent.mkdir(parents=True, exist_ok=True)
        if suffix in texts:
            with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
                file.write(texts[suffix])
        elif suffix == ".model":
            shutil.copy(self.model, path)
        elif suffix in (".wav", ".flac", ".mp3", ".m4a"):
            save(path, *soundfile.read(self.demo / "gun.flac", dtype="float32"))
            if not path.with_suffix(".txt").exists():
                path.with_suffix(".txt").write_text("give me all your money i have a gun")
        elif not suffix:
            for speaker in "f1", "m1":
                shutil.copytree(self.demo / "corpus" / speaker, path / speaker)


def blocks(page):
    """(line, comment, language, code) for each block that is run or saved."""
    text = page.read_text()
    for match in BLOCK.finditer(text):
        comment, language, code = match[1] or "", match[2], textwrap.dedent(match[3])
        runs = language in ("python", *SHELLS) and not comment.startswith("not run")
        if runs or comment.startswith("file:"):
            yield text.count("\n", 0, match.start(3)), comment, language, code


def run_shell(code, where):
    programs = f'python() {{ "{sys.executable}" "$@"; }}\n'
    programs += 'phonotrellis() { python -m phonotrellis "$@"; }\n'
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", programs + code],
        env=os.environ | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{where}\n{code}\n{done.stderr}"


@pytest.mark.parametrize("page", [p for p in PAGES if any(blocks(p))], ids=lambda page: page.stem)
def test_the_examples_run(page, demo, demo_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", "examples")
    for script in "train.py", "decode.py":
        shutil.copy(ROOT / script, script)
    stand_ins, names = StandIns(demo, demo_model), {"__name__": "__main__"}
    for line, comment, language, code in blocks(page):
        if comment.startswith("file:"):
            path = Path(comment.removeprefix("file:").strip())
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
        elif language == "python":
            stand_ins.supply(" ".join(re.findall(r'(?:out=)?"[^"\n]*"', code)))
            with np.printoptions():
                exec(compile("\n" * line + code, page, "exec"), names)
        else:
            if language == "console":
                code = "".join(re.findall(r"^\$ ((?:.*\\\n)*.*\n)", code, re.M))
            stand_ins.supply(code)
            run_shell(code, f"{page.name}:{line}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_between_pages_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], anchor
