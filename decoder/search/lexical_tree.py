"""The lexical tree: a prefix tree of pronunciations, joined to the word graph and the state tying.

These are the fixed tables that composition reads. Ney and others, "Improvements in beam search for
10000-word continuous speech recognition", 1992.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import BEGINS, ENDS, SILENCE, Tying
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.lexicon.word_graph import WordGraph

ROOT, PAUSE = 0, 1  # Branches of the tree. Silence is the root's first child, and entry 0.

# Branches are in depth-first order, so a branch's entries, and its descendants, are each a range.
# Entries from `first` to `own` end here; those from `own` to `end` go on through the children.
BRANCH = np.dtype(
    [
        *((name, "i2") for name in ("phone", "base", "tone", "context")),
        *((name, "i4") for name in ("depth", "first", "own", "end", "after")),
    ],
    align=True,
)
HISTORY = np.dtype(
    [
        *((name, "i4") for name in ("first", "end", "shorter", "may_pause")),
        *((name, "f4") for name in ("backoff", "final")),
    ],
    align=True,
)
QUESTION = np.dtype([("members", "i8"), ("about", "i4"), ("yes", "i4"), ("no", "i4")], align=True)


class Pronunciations(NamedTuple):
    """Entry `e` is a way to say `word[e]`: `phones[first_phone[e]:first_phone[e + 1]]`."""

    word: NDArray[np.int32]
    first_phone: NDArray[np.int32]
    phones: NDArray[np.int32]
    log_probability: NDArray[np.float32]


class Weights(NamedTuple):
    """How the language's log-probabilities are set against the sound's."""

    language: float = 1.0
    word_penalty: float = 0.0  # Subtracted for each word, after the weighting.
    pause: float = 0.0  # The score for each silence.


class LexicalTree(NamedTuple):
    """Shared by every thread. A history is a state of the word graph, its arcs sorted by entry."""

    branches: NDArray[Any]
    word: NDArray[np.int32]  # Of each entry; -1 for silence.
    pronunciation: NDArray[np.int32]  # Likewise, its number among those given.
    edges: NDArray[np.int32]  # Likewise, whether it BEGINS and ENDS a word: a piece may not.
    histories: NDArray[Any]
    arc_entry: NDArray[np.int32]
    arc_target: NDArray[np.int32]
    arc_weight: NDArray[np.float32]
    questions: NDArray[Any]
    root: NDArray[np.int32]
    alike_left: NDArray[np.int32]
    pause: np.float32
    skip: np.float32
    states_per_phone: int


def make_lexical_tree(
    graph: WordGraph,
    pronunciations: Pronunciations,
    tying: Tying,
    weights: Weights,
) -> LexicalTree:
    """Join the tables. Words without a pronunciation can never be recognised."""
    word, first_phone, phones, log_probability = pronunciations
    lengths = np.diff(first_phone)
    spelt = np.zeros((len(word) + 1, lengths.max(initial=1) + 1), ">u2")  # Phone + 1; 0 ends it.
    spelt[0, 0] = SILENCE + 1
    spelt[1:][np.arange(spelt.shape[1]) < lengths[:, None]] = phones + 1
    order = np.argsort(spelt.view(f"S{2 * spelt.shape[1]}")[:, 0], kind="stable")
    branches = np.zeros(len(phones) + 2, BRANCH)
    path = np.zeros(spelt.shape[1], np.int32)
    branches = branches[: _grow_tree(spelt[order].astype(np.int32), branches, path)]
    for name in "base", "tone", "context":
        branches[name] = getattr(tying, name)[branches["phone"]]
    entry = np.argsort(order)[1:].astype(np.int32)

    # Each arc of the word graph becomes one arc for each pronunciation of its word.
    variants = np.bincount(word, minlength=len(graph.words))
    by_word = np.argsort(word, kind="stable")
    first_variant = np.concatenate([[0], np.cumsum(variants)])
    first_arc = np.concatenate([[0], np.cumsum(variants[graph.arc_word])])[graph.first_arc]
    keys = np.empty(first_arc[-1], np.int64)
    target, weight = np.empty(len(keys), np.int32), np.empty(len(keys), np.float32)
    _spell_arcs(graph.first_arc, graph.arc_word, first_variant, entry[by_word], keys, target)
    ranked = np.argsort(keys, kind="stable")
    arc_entry, source = keys[ranked].astype(np.int32), target[ranked]
    scale = np.float32(weights.language)
    begins, ends = graph.edges
    penalty = np.float32(weights.word_penalty) * ends[word]
    entry_weight = np.append(np.float32(0), scale * log_probability - penalty)[order]
    weight = scale * np.maximum(graph.arc_weight[source], -1e4) + entry_weight[arc_entry]

    final = np.where(graph.final_weight > -np.inf, scale * graph.final_weight.clip(-1e4), -np.inf)
    may_pause = np.ones(len(final), bool)
    if not ends.all():
        may_pause[graph.arc_target[~ends[graph.arc_word]]] = False
    histories = first_arc[:-1], first_arc[1:], graph.backoff_state, may_pause
    edges = np.append(BEGINS + ENDS, (BEGINS * begins + ENDS * ends)[word])
    return LexicalTree(
        branches=branches,
        word=np.append(np.int32(-1), word)[order],
        pronunciation=(order - 1).astype(np.int32),
        edges=edges[order].astype(np.int32),
        histories=_records(HISTORY, *histories, scale * graph.backoff_weight, final),
        arc_entry=arc_entry,
        arc_target=graph.arc_target[source],
        arc_weight=weight.astype(np.float32),
        questions=_records(QUESTION, tying.members, tying.about, tying.yes, tying.no),
        root=tying.root,
        alike_left=tying.alike_left,
        pause=np.float32(weights.pause),
        skip=np.float32(tying.skip),
        states_per_phone=tying.states_per_phone,
    )


def _records(kind: np.dtype[Any], *columns: NDArray[Any]) -> NDArray[Any]:
    records = np.zeros(len(columns[0]), kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        records[name] = column
    return records


@bare_kernel
def _grow_tree(spelt: NDArray[np.int32], branches: NDArray[Any], path: NDArray[np.int32]) -> int:
    count = 1
    for entry in range(len(spelt)):
        depth, shared = 0, entry > 0
        while spelt[entry, depth]:
            phone = spelt[entry, depth] - 1
            shared = shared and spelt[entry - 1, depth] == phone + 1
            depth += 1
            if not shared:
                new = branches[count]
                new["phone"], new["depth"] = phone, depth
                new["first"] = new["own"] = entry
                path[depth] = count
                count += 1
        branches[path[depth]]["own"] = entry + 1
        for level in range(depth + 1):
            branches[path[level]]["end"], branches[path[level]]["after"] = entry + 1, count
    return count


@bare_kernel
def _spell_arcs(
    first_arc: NDArray[np.int32],
    arc_word: NDArray[np.int32],
    first_variant: NDArray[np.int64],
    entries: NDArray[np.int32],
    keys: NDArray[np.int64],
    sources: NDArray[np.int32],
) -> None:
    count = 0
    for history in range(len(first_arc) - 1):
        for arc in range(first_arc[history], first_arc[history + 1]):
            for variant in range(first_variant[arc_word[arc]], first_variant[arc_word[arc] + 1]):
                keys[count], sources[count] = (history << 32) + entries[variant], arc
                count += 1
