"""Parsing the JSpeech Grammar Format (JSGF 1.0; W3C Note, 2000) into rules and their expansions."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.expansions import (
    NOTHING,
    Choice,
    Expansion,
    Range,
    Reference,
    Repeat,
    Series,
    Tag,
    Tagged,
    Words,
)

_SYNTAX = r"""
start: _HEADER? ("grammar" WORD ";")? (import_ | rule | ";")*
import_: "import" RULE ";"
rule: [PUBLIC] RULE "=" choice ";"
choice: option ("|" option | PLAIN_OPTIONS)*
option: [WEIGHT] item+
?item: WORD -> words
     | QUOTED -> words
     | RANGE -> range_
     | RULE -> reference
     | UNK -> unknown
     | "(" choice ")"
     | "[" choice "]" -> optional
     | item "*" -> star
     | item "+" -> plus
     | item TAG -> tagged

PUBLIC: "public"
_HEADER.2: /#[ \t]*JSGF[^;\n]*/i ";"?
RULE: /<[^<>\s]+>/
UNK.1: /\[unk\]|"\[unk\]"/i
// Anything like a range is taken for one, so that a faulty one is reported and not pronounced.
RANGE.1: /[-−]?\d[\d,.]{0,40}?[ \t]*+\.\.\.?[ \t]*+[-−]?\d[\w,.]*+/
// `1/2` and `C++` mean nothing else in JSGF, so they need no quotation marks.
WORD: /(?![-−]?\d[\d,.]{0,40}?[ \t]*+\.\.\.?[ \t]*+[-−]?\d)/ _LETTERS
_LETTERS: /[^\s;=|*+<>()\[\]{}"\/]([^\s;=|*+<>()\[\]{}"\/]++|(?<=\d)\/(?=\d)|\+\+)*+/
// What makes a grammar large is a list of bare words, and that is far quicker as one token.
PLAIN_OPTIONS: ("|" /\s*+/ (WORD /\s*+/)+ /(?=[|;)\]])/)+
QUOTED: /"(\\.|[^"\\\n])*+"/
TAG: /\{(\\.|[^}\\])*+\}/s
WEIGHT: /\/[ \t]*+(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?[fF]?[ \t]*+\//
COMMENT.1: /\/\/[^\n]*/ | /\/\*.*?\*\//s
%ignore COMMENT
%ignore /\s+/
"""
# Any other tag, such as a script for another recogniser, is ignored.
_SLOT_TAG = re.compile(
    r"""\{\s*+(?P<slot>(?![\d-])[^\s!-,./:-@\[-^`{-~]++)\s*+"""
    r"""(?:=\s*+(?:"(?P<quoted>[^"]*+)"\s*+|(?P<bare>[^;="{}]++)))?\}"""
)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_UNCLOSED = {
    "/": "a weight is a number between slashes, as in /2.5/, and a comment ends with */",
    '"': "the quotation mark is not closed",
    "{": "a tag follows a word, and ends with }",
    "<": "a rule's name has no spaces, and ends with >",
}


class Rule(NamedTuple):
    """A rule's definition, and the line on which it begins."""

    name: str
    line: int
    public: bool
    expansion: Expansion


@dataclass
class Grammar:
    """One file's statements. `name` is the one that it declares, if any."""

    name: str = ""
    imports: list[Reference] = field(default_factory=list)
    rules: dict[str, Rule] = field(default_factory=dict)

    def references(self) -> list[Reference]:
        """Return one use of each name that the rules refer to."""
        expansions = [rule.expansion for rule in self.rules.values()]
        for expansion in expansions:
            match expansion:
                case Series(items):
                    expansions += items
                case Choice(options):
                    expansions += [option for _, option in options]
                case Repeat(item) | Tagged(item):
                    expansions.append(item)
        return list({e.name: e for e in expansions if isinstance(e, Reference)}.values())


def parse(text: str, source: str) -> Grammar:
    """Return the statements in a grammar's text. `source` names it in messages."""
    try:
        statements: Any = _parser().parse(text)
    except UnexpectedInput as error:
        raise PhonotrellisError(f"{source}:{error.line}: {_cause(error, text)}") from None
    grammar = Grammar()
    for statement in statements:
        if isinstance(statement, Reference):
            grammar.imports.append(statement)
        elif not isinstance(statement, Rule):
            grammar.name = str(statement)
        elif statement.name in grammar.rules or statement.name in ("NULL", "VOID"):
            raise PhonotrellisError(
                f"{source}:{statement.line}: <{statement.name}> is already defined; rename one"
            )
        else:
            grammar.rules[statement.name] = statement
    return grammar


def _cause(error: UnexpectedInput, text: str) -> str:
    expected = error.expected if isinstance(error, UnexpectedToken) else set()
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return "the file ends inside a statement; close its brackets and end it with ;"
    found = text[error.pos_in_stream or 0 :][:20].split("\n")[0]
    if "IMPORT" in expected:
        advice = "a JSGF rule looks like `public <name> = words;`"
    elif found.startswith("="):
        advice = "is a ; missing at the end of the rule before?"
    else:
        advice = _UNCLOSED.get(found[:1], "look for an unmatched bracket, an empty choice or no ;")
    return f"unexpected {found!r}: {advice}"


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def start(self, *statements: Any) -> tuple[Any, ...]:
        return statements

    def import_(self, name: Token) -> Reference:
        return Reference(name[1:-1], name.line or 0)

    def rule(self, public: Token | None, name: Token, expansion: Expansion) -> Rule:
        return Rule(name[1:-1], name.line or 0, public is not None, expansion)

    def choice(self, *parts: tuple[float, Expansion] | Token) -> Expansion:
        options: list[tuple[float, Expansion]] = []
        for part in parts:
            if isinstance(part, Token):
                options += [(1.0, Words(text.split())) for text in part.split("|")[1:]]
            else:
                options.append(part)
        return options[0][1] if len(options) == 1 and options[0][0] else Choice(options)

    def option(self, weight: Token | None, *items: Expansion) -> tuple[float, Expansion]:
        # Without its <NULL>s, a rule that ends in itself is seen to do so.
        said, tags = [], []
        for item in items:
            if isinstance(item, Tagged) and item.item is NOTHING:
                tags += item.tags
            elif item is not NOTHING:
                said.append(item)
        whole = Series(said) if len(said) > 1 else said[0] if said else NOTHING
        number = min(float(weight.strip("/ \tfF")), 1e100) if weight else 1.0
        return number, Tagged(whole, tags) if tags else whole

    def words(self, token: Token) -> Words:
        return Words([re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] == '"' else str(token)])

    def range_(self, token: Token) -> Range:
        return Range(str(token), token.line or 0)

    def unknown(self, token: Token) -> Reference:
        return Reference("[unk]", token.line or 0)

    def tagged(self, item: Expansion, token: Token) -> Expansion:
        if not (match := _SLOT_TAG.fullmatch(token.replace("\N{NO-BREAK SPACE}", " "))):
            return item
        bare = match["bare"] and match["bare"].strip()
        value = int(bare) if bare and _INTEGER.fullmatch(bare) else bare or match["quoted"]
        match item:
            case Choice([(1.0, inner), (1.0, absent)]) if absent is NOTHING:
                # What is optional fills its slot only if it is said.
                return self.optional(_with_tag(inner, Tag(match["slot"], value)))
        return _with_tag(item, Tag(match["slot"], value))

    def reference(self, name: Token) -> Expansion:
        special: dict[str, Expansion] = {"<NULL>": NOTHING, "<VOID>": Choice([])}
        return special.get(name, self.import_(name))

    def optional(self, item: Expansion) -> Choice:
        return Choice([(1.0, item), (1.0, NOTHING)])

    def star(self, item: Expansion) -> Choice:
        return self.optional(Repeat(item))

    def plus(self, item: Expansion) -> Repeat:
        return Repeat(item)


def _with_tag(item: Expansion, tag: Tag) -> Expansion:
    if isinstance(item, Tagged):
        item.tags.append(tag)
        return item
    return item if item is NOTHING and tag.value is None else Tagged(item, [tag])


@cache
def _parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr", transformer=_Builder())
