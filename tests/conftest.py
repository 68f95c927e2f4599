import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DEMO = ROOT / "examples/demo"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside corpora and sample files, which lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        if os.environ.get("PHONOTRELLIS_REQUIRE_SHARED"):
            pytest.fail("../shared is absent")
        pytest.skip("needs the corpora and sample files in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `phonotrellis ARGUMENTS` in a process of its own, and return the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "phonotrellis", *map(str, arguments)]
        options = {"capture_output": True, "encoding": "utf-8", **options}
        options["env"] = os.environ | {"PYTHONPATH": str(ROOT)} | options.get("env", {})
        return subprocess.run(command, check=False, **options)

    return run


@pytest.fixture(scope="session")
def demo_model(tmp_path_factory):
    """The path of a model trained on the synthetic demo corpus."""
    from phonotrellis import train

    path = tmp_path_factory.mktemp("demo") / "demo.model"
    train(DEMO / "corpus", lexicon=DEMO / "words.dict", out=path)
    return path


@pytest.fixture(scope="session")
def demo():
    """The folder of the synthetic demo: `corpus`, `words.dict`, `text.txt` and `gun.flac`."""
    return DEMO


@pytest.fixture(scope="session")
def an4_model(shared, tmp_path_factory):
    """The path of a model that `train.py` made from AN4."""
    an4, path = shared / "corpora/an4", tmp_path_factory.mktemp("an4") / "an4.model"
    arguments = an4 / "train", "--lexicon", an4 / "an4.dic", "--out", path
    subprocess.run([sys.executable, ROOT / "train.py", *arguments], check=True)
    return path


@pytest.fixture
def command(capsys, caplog):
    """Do as `cli` within this process, which saves a second each time."""
    from phonotrellis.commands import main

    caplog.set_level(logging.INFO, "phonotrellis")

    def run(*arguments):
        capsys.readouterr()
        caplog.clear()
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        logged = "".join(f"{message}\n" for message in caplog.messages)
        return subprocess.CompletedProcess(arguments, ending.value.code, out, logged + err)

    return run


@pytest.fixture
def write(tmp_path):
    """Save text exactly as given, and return its path."""

    def save(text, name="file.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return save
