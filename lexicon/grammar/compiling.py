"""Compiling JSGF grammars and phrase lists into word graphs.

A grammar's rules are expanded into an acceptor with epsilon arcs, much as in Thompson's
construction, and a phrase list into a prefix tree. `automaton` then makes either one small.
"""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.automaton import (
    ENTRY,
    EXIT,
    MAX_ARCS,
    Acceptor,
    Arc,
    State,
    compile_acceptor,
    minimal_graph,
)
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.lexicon.grammar.expansions import (
    DICTATION,
    GARBAGE,
    Choice,
    Expansion,
    Range,
    Reference,
    Repeat,
    Series,
    Tagged,
    Words,
)
from phonotrellis.lexicon.grammar.parsing import Marks, Parser
from phonotrellis.lexicon.grammar.ranges import range_expansion
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.lexicon.word_graph import WordGraph

if TYPE_CHECKING:
    from phonotrellis.lexicon.grammar.jsgf import Grammar, Rule

_MAX_BYTES = 4 << 20
_MAX_PHRASE_BYTES = 16 << 20
_MAX_FILES = 100
_MAX_DEPTH = 1000
_MAX_COPIES = 50_000
_JSGF_TEXT = re.compile(r"\A\ufeff?\s*+#\s*+JSGF\s|<[^<>\s]++>\s*+=", re.IGNORECASE)
_ANY_SPEECH = {"GARBAGE": GARBAGE, "DICTATION": DICTATION, "[unk]": GARBAGE}
UNKNOWN_SPEECH = re.compile(r"\[unk\]", re.IGNORECASE)  # Vosk's name for any other speech.


@dataclass(frozen=True)
class GrammarGraph(WordGraph):
    """The word graph of a JSGF grammar, with the `parser` that finds a sentence's meaning."""

    parser: Parser


@uncollected()
def read_grammar(
    source: str | os.PathLike[str], known: Container[str] = (), rule: str | None = None
) -> GrammarGraph:
    """Compile a JSGF grammar.

    Args:
        source: A file, or a string of JSGF. A string can import nothing, so it opens no file.
        known: The dictionary's words, whose punctuation is kept.
        rule: The one rule to use. By default all the public rules, which are equally likely.
    """
    text = source if isinstance(source, str) and _JSGF_TEXT.search(source) else None
    path = source if text is None else "grammar"
    main, library = Path(path), _Library(text)
    rules = library.grammar(main).rules
    if rule is None:
        chosen = [each for each in rules.values() if each.public]
        if not chosen:
            raise PhonotrellisError(
                f"{path}: no rule is public; write `public` before the main one"
            )
    else:
        name = rule.strip("<>")
        name = name if name in rules else name.rpartition(".")[2]
        if name not in rules:
            names = ", ".join(f"<{name}>" for name in list(rules)[:20])
            raise PhonotrellisError(f"{path}: there is no rule <{name}>; the rules are {names}")
        chosen = [rules[name]]
    marks = Marks()
    acceptor = Acceptor(_expand(library, main, chosen, known, marks))
    graph = compile_acceptor(acceptor, str(path))
    return GrammarGraph(**vars(graph), parser=Parser(acceptor, marks))


def grammar_files(path: str | os.PathLike[str]) -> tuple[Path, ...]:
    """Return a JSGF file and every file that it refers to, directly or not, without compiling.

    Faults are left for `read_grammar` to report: the files found before one are still listed.
    """
    library, files = _Library(), [Path(path)]
    for file in files:
        with suppress(PhonotrellisError):
            grammar = library.grammar(file)
            for reference in [*grammar.imports, *grammar.references()]:
                if name := reference.name.rpartition(".")[0]:
                    with suppress(PhonotrellisError):
                        found = library.find(file, name, "")
                        files += [found] * (found not in files)
    return tuple(files)


def read_phrases(path: str | os.PathLike[str], known: Container[str] = ()) -> list[list[str]]:
    """Return the words of each line that has any and is not a `#` comment."""
    return [words for _, words in read_phrase_lines(path, known)]


def read_phrase_lines(
    path: str | os.PathLike[str], known: Container[str] = ()
) -> list[tuple[str, list[str]]]:
    """Return each phrase of a list as it was typed, and its words."""
    text = read_text(path, max_bytes=_MAX_PHRASE_BYTES)
    if text.lstrip().upper().startswith("#JSGF"):
        raise PhonotrellisError(f"{path}: this is a JSGF grammar, not a list; use --grammar")
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    phrases = [(" ".join(line.split()), said) for line in lines if (said := as_phrase(line, known))]
    if not phrases:
        raise PhonotrellisError(f"{path}: no phrases; write one on each line")
    return phrases


def as_phrase(line: str, known: Container[str] = ()) -> list[str]:
    """Return a line's words, with garbage for `[unk]`. That alone is left to rejection."""
    parts = [normalise(part, known) for part in UNKNOWN_SPEECH.split(line)]
    return [word for part in parts for word in (GARBAGE, *part)][1:] if any(parts) else []


@uncollected()
def phrases_graph(phrases: Iterable[Sequence[str]]) -> WordGraph:
    """Return the smallest deterministic graph in which each distinct phrase is equally likely."""
    children: list[dict[str, int]] = [{}]
    through, ends = [0], set()
    for phrase in dict.fromkeys(tuple(normalise(p) if isinstance(p, str) else p) for p in phrases):
        node = 0
        through[node] += 1
        for word in phrase:
            node = children[node].setdefault(word, len(children))
            if node == len(children):
                children.append({})
                through.append(0)
            through[node] += 1
        ends.add(node)
        if len(children) > MAX_ARCS:
            raise PhonotrellisError(
                f"the phrases are over the limit of {MAX_ARCS:,} words; use a language model"
            )
    if not children[0]:
        raise PhonotrellisError("there is no phrase with words in it")
    return minimal_graph(
        [
            State((node in ends) / total, [(w, to, through[to] / total) for w, to in arcs.items()])
            for node, (arcs, total) in enumerate(zip(children, through, strict=True))
        ]
    )


class _Library:
    """The files of one grammar, each read once, and what the names in them refer to.

    Given the `text` of a grammar, it holds that alone and never looks at a file.
    """

    def __init__(self, text: str | None = None) -> None:
        self._text = text and re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
        self._grammars: dict[Path, Grammar] = {}
        self._files: dict[tuple[Path, str], Path] = {}
        self._imported: dict[Path, dict[str, dict[Path, Rule]]] = {}
        self._bytes = 0

    def grammar(self, path: Path) -> "Grammar":
        from phonotrellis.lexicon.grammar.jsgf import parse

        if path not in self._grammars:
            text = self._text or read_text(path, max_bytes=_MAX_BYTES)
            self._bytes += len(text)
            if self._bytes > _MAX_BYTES or len(self._grammars) == _MAX_FILES:
                raise PhonotrellisError(
                    f"{path}: with its imports, a grammar is over the limit of"
                    f" {_MAX_BYTES >> 20} MB or {_MAX_FILES} files"
                )
            self._grammars[path] = parse(text, str(path))
        return self._grammars[path]

    def resolve(self, path: Path, reference: Reference) -> "tuple[Path, Rule]":
        if rule := self.grammar(path).rules.get(reference.name):
            return path, rule
        if "." in reference.name.strip("."):
            found = self._qualified(path, reference)
        else:
            found = list(self.imported(path).get(reference.name, {}).items())
        if len(found) == 1:
            return found[0]
        cause = (
            "could be any of several imported rules; put its grammar's name before it"
            if found
            else "is not defined or imported"
        )
        raise PhonotrellisError(f"{path}:{reference.line}: <{reference.name}> {cause}")

    def wildcard(self, path: Path, name: str) -> str | None:
        """Return the wildcard that a name stands for, unless the grammar has such a rule."""
        if name not in _ANY_SPEECH or name in self.grammar(path).rules:
            return None
        return None if name in self.imported(path) else _ANY_SPEECH[name]

    def imported(self, path: Path) -> "dict[str, dict[Path, Rule]]":
        if path not in self._imported:
            self._imported[path] = {}
            for reference in {each.name: each for each in self.grammar(path).imports}.values():
                for file, rule in self._qualified(path, reference):
                    self._imported[path].setdefault(rule.name, {})[file] = rule
        return self._imported[path]

    def _qualified(self, path: Path, reference: Reference) -> "list[tuple[Path, Rule]]":
        """Return the rules that `<grammar.rule>` or `<grammar.*>` names."""
        where = f"{path}:{reference.line}"
        grammar, _, name = reference.name.rpartition(".")
        if (path, grammar) not in self._files:
            self._files[path, grammar] = self.find(path, grammar, where)
        file = self._files[path, grammar]
        rules = self.grammar(file).rules
        if name == "*":
            return [(file, rule) for rule in rules.values() if rule.public]
        if name not in rules or not (rules[name].public or file == path):
            raise PhonotrellisError(f"{where}: {file} has no public rule <{name}>")
        return [(file, rules[name])]

    def find(self, path: Path, name: str, where: str) -> Path:
        own = self.grammar(path)
        if name and name in (own.name, own.name.rpartition(".")[2]):
            return path
        if self._text:
            raise PhonotrellisError(
                f"{where}: a grammar given as text cannot import {name}; save it as a file"
            )
        packages = (each.name.rpartition(".")[0] for each in own.imports)
        name = next((full for full in packages if full.endswith(f".{name}")), name)
        parts = name.split(".")
        # Plain names only, so that an import cannot lead out of the grammar's folders.
        if not all(part.replace("-", "_").replace("_", "a").isalnum() for part in parts):
            raise PhonotrellisError(f"{where}: name a rule as <grammar.rule> or <grammar.*>")
        main = next(iter(self._grammars))
        for folder in path.parent, main.parent:
            for stem in os.path.join(*parts), name, parts[-1]:
                for suffix in ".gram", ".jsgf", main.suffix:
                    if os.path.isfile(file := folder / (stem + suffix)):
                        return file
        raise PhonotrellisError(
            f"{where}: cannot import {name}; put {parts[-1]}.gram beside this file"
        )


def _expand(
    library: _Library, main: Path, rules: "list[Rule]", known: Container[str], marks: Marks
) -> Iterator[Arc]:
    """Yield the arcs of an acceptor for the rules, and note in `marks` what its states mean.

    A rule is expanded once for each state that follows it. So one that ends in itself finds its
    own copy and becomes a loop, and one that comes back any other way would never finish.
    """
    library.imported(main)  # A broken import is an error even if nothing uses it.
    new_state = count(EXIT + 1).__next__
    copies: dict[tuple[Path, str, int], int] = {}
    bits: dict[tuple[Path, str], int] = {}
    # What to expand, from where to where, how likely; the file, depth and rules that it lies in.
    tasks: list[tuple[Expansion, int, int, float, tuple[Path, int, int]]] = [
        (Reference(rule.name, rule.line), ENTRY, EXIT, 1.0, (main, 0, 0)) for rule in rules
    ]
    size = 0
    while tasks:
        expansion, source, target, weight, (file, depth, within) = tasks.pop()
        inner = file, depth + 1, within
        if (size := size + 1) > MAX_ARCS:
            raise PhonotrellisError(f"{main}: over the limit of {MAX_ARCS:,} arcs; simplify it")
        if depth > _MAX_DEPTH:
            raise PhonotrellisError(f"{file}: over the limit of {_MAX_DEPTH} levels of nesting")
        match expansion:
            case Words(texts):
                *words, last = [word for text in texts for word in normalise(text, known)] or [""]
                size += len(words)
                for word in words:
                    yield source, word, (source := new_state()), weight
                yield source, last, target, weight
            case Series(items):
                states = [source, *(new_state() for _ in items[1:]), target]
                for item, (before, after) in zip(items, pairwise(states), strict=True):
                    tasks.append((item, before, after, weight, inner))
            case Choice(options):
                total = sum(share for share, _ in options)
                for share, option in options:
                    if share:
                        tasks.append(
                            (option, source, target, max(weight * share / total, 1e-100), inner)
                        )
            case Repeat(item):
                before, after = new_state(), new_state()
                yield from [
                    (source, "", before, weight),
                    (after, "", before, 1),
                    (after, "", target, 1),
                ]
                tasks.append((item, before, after, 1.0, inner))
            case Tagged(item, tags):
                marks.tags[entry := new_state()] = tags, target
                yield source, "", entry, weight
                tasks.append((item, entry, target, 1.0, (file, depth, within)))
            case Range(text, line):
                marks.ranges[entry := new_state()] = target
                yield source, "", entry, weight
                tasks.append((range_expansion(text, f"{file}:{line}"), entry, target, 1.0, inner))
            case Reference(name) if wildcard := library.wildcard(file, name):
                if wildcard == GARBAGE:  # It may be no speech at all.
                    yield source, "", target, (weight := weight / 2)
                yield source, wildcard, target, weight
            case Reference(name, line):
                home, rule = library.resolve(file, expansion)
                if (home, rule.name, target) not in copies:
                    bit = 1 << bits.setdefault((home, rule.name), len(bits))
                    if within & bit:
                        raise PhonotrellisError(
                            f"{file}:{line}: <{name}> refers to itself before its end;"
                            " only right recursion is allowed, so put it last or use * or +"
                        )
                    if len(copies) == _MAX_COPIES:
                        raise PhonotrellisError(
                            f"{main}: over the limit of {_MAX_COPIES:,} uses of rules; simplify it"
                        )
                    entry = copies[home, rule.name, target] = new_state()
                    tasks.append(
                        (rule.expansion, entry, target, 1.0, (home, depth + 1, within | bit))
                    )
                yield source, "", copies[home, rule.name, target], weight
    marks.rules.update({copies[main, rule.name, EXIT]: rule.name for rule in rules})
