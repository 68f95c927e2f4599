"""The syntax tree of a grammar's rule, which JSGF calls its expansion."""

from typing import NamedTuple

# The wildcards, as words of a word graph: any speech, which is ignored, and free words.
WILDCARDS = GARBAGE, DICTATION = "<GARBAGE>", "<DICTATION>"


class Words(NamedTuple):
    """Words and quotations in a row, as typed."""

    texts: list[str]


class Reference(NamedTuple):
    """The name of a rule, and the line that uses it."""

    name: str
    line: int


class Range(NamedTuple):
    """A range of whole numbers, as typed, and its line."""

    text: str
    line: int


class Series(NamedTuple):
    """Items, one after another."""

    items: "list[Expansion]"


class Choice(NamedTuple):
    """Alternatives, each with its weight."""

    options: "list[tuple[float, Expansion]]"


class Repeat(NamedTuple):
    """An item, one or more times."""

    item: "Expansion"


class Tag(NamedTuple):
    """A slot to fill with `value` or, if that is None, with the words that were said."""

    slot: str
    value: str | int | None


class Tagged(NamedTuple):
    """An item that fills slots."""

    item: "Expansion"
    tags: list[Tag]


Expansion = Words | Reference | Range | Series | Choice | Repeat | Tagged
NOTHING = Words([])
