import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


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
    train(ROOT / "examples/demo/corpus", lexicon=ROOT / "examples/demo/words.dict", out=path)
    return path
