"""Small random models and graphs, and the only calls that depend on the kernels' signatures."""

from dataclasses import dataclass, replace

import numpy as np

from phonotrellis import NgramModel
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import make_scorer
from phonotrellis.decoder.acoustic.statistics import Occupancy, class_moments
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import TONE, Tying
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.composition import explore_all
from phonotrellis.decoder.search.forward_backward import forward_backward
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights, make_lexical_tree
from phonotrellis.lexicon.word_graph import WordGraph

DIMENSIONS = 8
PHONES = 5  # With silence, which is 0.


def random_gmms(
    random, monophone_state, *, most=3, dimensions=DIMENSIONS, rotated=False, spread=1.0
):
    sizes = random.integers(1, most + 1, len(monophone_state))
    shape = sizes.sum(), dimensions
    turns = random.normal(0, 0.2, ((monophone_state.max() + 1) * rotated, dimensions, dimensions))
    return Gmms(
        first=np.append(0, sizes.cumsum()).astype(np.int32),
        weights=np.concatenate([random.dirichlet([5] * size) for size in sizes]).astype("f4"),
        means=random.normal(0, spread, shape).astype("f4"),
        variances=random.uniform(0.5, 2, shape).astype("f4"),
        monophone_state=monophone_state.astype(np.int32),
        semi_tied=(np.eye(dimensions) + turns).astype("f4"),
    )


def random_transitions(random, states):
    return TransitionModel(random.uniform(0.2, 0.7, states).astype("f4"))


def sample(random, gmms, states):
    """A frame from each of the states, whose mixtures have no rotations."""
    ladder = np.cumsum(gmms.weights, dtype=float)  # Each state's weights add up to 1.
    chosen = np.searchsorted(ladder, np.asarray(states) + random.uniform(0.001, 0.999, len(states)))
    return random.normal(gmms.means[chosen], np.sqrt(gmms.variances[chosen])).astype("f4")


def random_tying(random, steps):
    """Trees that ask anything. Phones may share a context, and two may differ only in tone."""
    questions, monophone_state = [], []
    bases = random.choice([PHONES, PHONES - 1])

    def split_gaussians(number, depth):
        if not depth or random.random() < 0.25:
            monophone_state.append(number)
            return ~(len(monophone_state) - 1)
        row = [random.integers(TONE + 1), random.integers(1, 1 << PHONES)]
        questions.append(row)
        at = len(questions) - 1
        row += split_gaussians(number, depth - 1), split_gaussians(number, depth - 1)
        return at

    root = [split_gaussians(number, 3 * (number >= steps)) for number in range(bases * steps)]
    about, members, yes, no = np.array(questions, np.int32).T.copy()
    context = np.minimum(np.arange(PHONES), random.choice([PHONES, PHONES - 2])).astype(np.int32)
    base, tone = np.minimum(np.arange(PHONES), bases - 1), np.arange(PHONES) % 2
    trees = np.int32(root), about, members.astype("i8"), yes, no, np.int32(monophone_state)
    return Tying(context, *trees, np.int32(base), np.int32(tone))


def monophones(phones, steps):
    return Tying.monophones([(phone, "") for phone in range(phones)], steps)


def random_dictionary(random, more=3):
    """Homophones, a prefix of another word, a word of one phone, and variants: (phones, log p)."""
    a, b, c, d = (1 + random.permutation(PHONES - 1)).tolist()
    said = {"see": [(a, b)], "sea": [(a, b)], "seed": [(a, b, c), (a, d)], "oh": [(d,), (a,)]}
    for number in range(more):
        variants = [random.integers(1, PHONES, random.integers(1, 4)) for _ in range(2)]
        said[f"w{number}"] = sorted({tuple(phones.tolist()) for phones in variants})
    return {word: [(p, -random.random()) for p in variants] for word, variants in said.items()}


def random_ngram(random, words, order):
    sentences = [list(random.choice(words, random.integers(1, 5))) for _ in range(8)]
    model = NgramModel.estimate([[str(word) for word in each] for each in sentences], order)
    return model.pruned(size=sum(model.sizes) * 3 // 4).with_words(words)


def random_grammar(random, words):
    """A graph with loops, a dead end, and several arcs for one word."""
    arcs = [(n % 4, word, random.integers(5), -3 * random.random()) for n, word in enumerate(words)]
    arcs += [(random.integers(4), word, random.integers(4), -random.random()) for word in words * 2]
    return WordGraph.from_arcs([*arcs, (0, "oh", 3, -1.0)], {3: -0.5, 1: -2.0})


@dataclass
class Task:
    """All that is composed into one HMM."""

    graph: WordGraph
    dictionary: dict
    tying: Tying
    gmms: Gmms
    transitions: TransitionModel
    weights: Weights
    ngram: NgramModel | None = None

    @classmethod
    def random(cls, random, order, more=3, steps=3):
        """An n-gram's task or, for an order of 0, a grammar's. One word has no pronunciation."""
        dictionary, tying = random_dictionary(random, more), random_tying(random, steps)
        words = [*dictionary, "unsayable"]
        ngram = random_ngram(random, words, order) if order else None
        graph = ngram.graph() if ngram else random_grammar(random, words)
        weights = Weights(random.uniform(0.5, 3), random.uniform(-2, 2), -random.random())
        gmms = random_gmms(random, tying.monophone_state)
        transitions = random_transitions(random, gmms.states)
        return cls(graph, dictionary, tying, gmms, transitions, weights, ngram)

    def but(self, **changes):
        return replace(self, **changes)

    def noise(self, random, count):
        return random.normal(0, 1.2, (count, DIMENSIONS)).astype("f4")

    def tree(self):
        entries = [
            (number, *variant)
            for number, word in enumerate(self.graph.words)
            for variant in self.dictionary.get(word, [])
        ]
        word, phones, weight = zip(*entries, strict=True)
        first = np.cumsum([0, *map(len, phones)], dtype=np.int32)
        said = Pronunciations(np.int32(word), first, np.int32(sum(phones, ())), np.float32(weight))
        return make_lexical_tree(self.graph, said, self.tying, self.weights)

    def search(self, blocks, search=None, **pruning):
        """The lattice after some blocks of frames. Without options, nothing is pruned."""
        search = search or Search(self.tree())
        search.start(self.graph.start, make_scorer(self.gmms), self.transitions, Pruning(**pruning))
        for block in blocks:
            search.advance(block)
        return search.lattice()

    def words(self, numbers):
        return tuple(self.graph.words[number] for number in numbers if number >= 0)

    def posteriors(self, clips, **options):
        """Forward-backward's findings, and each state's expected stays and visits."""
        network = explore_all(self.tree(), np.int32([self.graph.start]))
        frames = np.concatenate(clips), np.cumsum([0, *map(len, clips)])
        starts = np.zeros(len(clips), np.int32)
        found = forward_backward(
            network.nodes,
            network.arcs,
            starts,
            make_scorer(self.gmms),
            self.transitions,
            *frames,
            **options,
        )
        state, states = network.nodes["state"] + 1, self.gmms.states + 1
        return found, *(np.bincount(state, n, states)[1:] for n in (found.stays, found.visits))


def occupancy_of(states, count):
    """Each frame wholly in the state given for it."""
    return Occupancy.sort(np.arange(len(states)), np.asarray(states), np.ones(len(states)), count)


def moments_of(frames, states, count):
    return class_moments(frames.astype("f4"), occupancy_of(states, count))


def shares_table(occupancy, frames):
    """Frames by states."""
    table = np.zeros((frames, len(occupancy.first) - 1))
    states = np.repeat(np.arange(table.shape[1]), np.diff(occupancy.first))
    np.add.at(table, (occupancy.frame, states), occupancy.weight)
    return table
