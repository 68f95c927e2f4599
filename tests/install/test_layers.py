"""Imports run one way, between folders and between modules, even those made inside functions."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Each may import only those after it.
LAYERS = [
    "__main__",
    "commands",
    "serving",
    "trainer",
    "recognizer",
    "training",
    "aligning",
    "explaining",
    "plots",
    "recognition",
    "parallel",
    "model",
    "scoring",
    "outputs",
    "corpora",
    "audio",
    "decoder",
    "lexicon",
    "results",
    "errors",
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("phonotrellis."): path
    for folder in ("phonotrellis", "audio", "decoder", "lexicon")
    for path in (ROOT / folder).rglob("*.py")
    if path != ROOT / "phonotrellis/__init__.py"
}


def imports(path):
    """Our modules that one imports, other than for annotations."""
    pending = [ast.parse(path.read_text("utf-8"))]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.ImportFrom) and node.module.startswith("phonotrellis"):
            base = node.module.removeprefix("phonotrellis")
            for alias in node.names:
                names = (
                    f"{base}{end}"[1:] for end in (f".{alias.name}", f".{alias.name}.__init__")
                )
                candidates = *names, base[1:], f"{base[1:]}.__init__"
                yield next(name for name in candidates if name in MODULES)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            pending += ast.iter_child_nodes(node)


GRAPH = {name: set(imports(path)) for name, path in MODULES.items()}


def test_each_folder_imports_only_those_below_it():
    def depth(name):
        return LAYERS.index(name.partition(".")[0])

    assert [(a, b) for a in GRAPH for b in GRAPH[a] if depth(b) < depth(a)] == []


def test_no_modules_import_one_another_in_a_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) == set(MODULES)


def test_the_top_folder_holds_little_but_the_public_api():
    assert len(list(ROOT.glob("phonotrellis/*.py"))) <= 7
