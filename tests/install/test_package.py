"""What is installed, and what it exports. `.ci/install` tries the wheel itself."""

import inspect
import re
import subprocess
import sys
import tomllib
from functools import cached_property
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import phonotrellis

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SOURCES = [
    path
    for folder in ("phonotrellis", "audio", "decoder", "lexicon")
    for path in (ROOT / folder).rglob("*.py")
]


def in_source(pattern):
    return {name for path in SOURCES for name in re.findall(pattern, path.read_text("utf-8"), re.M)}


def test_every_package_is_in_the_wheel():
    folders = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    packages = {n if n.startswith("phonotrellis") else f"phonotrellis.{n}" for n in folders}
    assert packages == set(PROJECT["tool"]["setuptools"]["packages"])


def test_every_dependency_is_imported():
    imported, owners = in_source(r"^ *(?:from|import) (\w+)"), packages_distributions()
    used = {owner.lower().replace("_", "-") for name in imported for owner in owners.get(name, ())}
    assert {re.match(r"[\w-]+", each)[0] for each in PROJECT["project"]["dependencies"]} <= used


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, phonotrellis; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "phonotrellis" in loaded and not {"numpy", "numba", "matplotlib"} & set(loaded)


def results_of(thing):
    """The annotations of what a function returns, or of a class's public fields and methods."""
    if isinstance(thing, property | cached_property):
        thing = getattr(thing, "fget", None) or thing.func
    if inspect.isroutine(thing):
        return [getattr(thing, "__annotations__", {}).get("return")]
    if not inspect.isclass(thing):
        return []
    fields = [kind for name, kind in inspect.get_annotations(thing).items() if name[0] != "_"]
    members = [member for name, member in inspect.getmembers(thing) if name[0] != "_"]
    return fields + [kind for member in members for kind in results_of(member)]


@pytest.mark.parametrize("name", phonotrellis.__all__)
def test_what_a_public_name_returns_is_public(name):
    returned = set(re.findall(r"\w+", str(results_of(getattr(phonotrellis, name)))))
    inner = {"Table", "WordGraph", "Origin", "Letters"}  # What passes between our own parts.
    assert not returned & in_source(r"^class ([A-Z]\w*)") - {*phonotrellis.__all__, *inner}
