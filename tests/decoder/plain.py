"""Slow and obvious twins of the scorer and the search."""

import math
from functools import cache

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

START = None


def gaussian_scores(gmms, frames):
    """Weighted log-densities, frames by Gaussians, from full covariances in the frames' space."""
    columns = []
    for number, state in enumerate(gmms.owner):
        back = np.eye(frames.shape[1])
        if len(gmms.semi_tied):
            back = np.linalg.inv(gmms.semi_tied[gmms.monophone_state[state]].astype(float))
        covariance = back.T @ np.diag(gmms.variances[number]) @ back
        density = multivariate_normal(gmms.means[number] @ back, covariance).logpdf(frames)
        columns.append(np.atleast_1d(density) + math.log(gmms.weights[number]))
    return np.stack(columns, axis=1)


def state_scores(gmms, frames):
    parts = np.split(gaussian_scores(gmms, frames), gmms.first[1:-1], axis=1)
    return np.stack([logsumexp(part, axis=1) for part in parts], axis=1)


class PlainHmm:
    """Every phone of every word, copied for every history and every pair of neighbours.

    A node is (history after the word, word, variant, position, step, left phone, right phone).
    Silence is the word None. Nothing is shared, looked ahead to or pruned.
    """

    def __init__(self, task):
        self.steps = task.tying.states_per_phone
        self.task = task
        self.moves, self.state = cache(self._moves), cache(self._state)

    def phones(self, word, variant):
        return (0,) if word is None else self.task.dictionary[word][variant][0]

    def _state(self, node):
        _, word, variant, position, step, left, right = node
        tying, phones = self.task.tying, self.phones(word, variant)
        place = (position == 0) + 2 * (position == len(phones) - 1)
        begins, ends = self._edges(word)
        place &= begins + 2 * ends
        phone = phones[position]
        facts = int(tying.context[left]), int(tying.context[right]), place, int(tying.tone[phone])
        at = tying.root[self.steps * tying.base[phone] + step]
        while at >= 0:
            yes = int(tying.members[at]) >> facts[tying.about[at]] & 1
            at = tying.yes[at] if yes else tying.no[at]
        return int(~at)

    def _edges(self, word):
        """Whether a label begins a word, and whether it ends one."""
        return not (word or "").startswith("-"), not (word or "").endswith("-")

    def _copies(self, history, word, variant, position, left):
        rights = self.phones(word, variant)[position + 1 : position + 2]
        everyone = range(len(self.task.tying.context))
        return [(history, word, variant, position, 0, left, right) for right in rights or everyone]

    def _arcs(self, history, word):
        graph, paid = self.task.graph, 0.0
        while history >= 0:
            arcs = range(graph.first_arc[history], graph.first_arc[history + 1])
            if arcs := [arc for arc in arcs if graph.words[graph.arc_word[arc]] == word]:
                return [(graph.arc_target.item(a), paid + graph.arc_weight.item(a)) for a in arcs]
            paid, history = paid + graph.backoff_weight.item(history), graph.backoff_state[history]
        return []

    def _openings(self, history, left, last=None):
        scale, penalty, pause = self.task.weights[:3]
        for node in self._copies(history, None, 0, 0, left) if self._edges(last)[1] else ():
            yield node, pause, ()
        for word, variants in self.task.dictionary.items():
            for target, weight in self._arcs(history, word):
                for variant, (_, chance) in enumerate(variants):
                    for node in self._copies(target, word, variant, 0, left):
                        cost = penalty * self._edges(word)[1]
                        yield node, scale * (weight + chance) - cost, (word,)

    def _moves(self, node):
        """(next node, weight, words begun) for every way on, including staying put."""
        if node is START:
            return list(self._openings(self.task.graph.start, 0))
        history, word, variant, position, step, left, right = node
        phones = self.phones(word, variant)
        if step < self.steps - 1:
            onward = [((history, word, variant, position, step + 1, left, right), 0.0, ())]
            if step == 0 and word is not None and (skip := self.task.tying.skip) > -math.inf:
                onward.append(((history, word, variant, position, 2, left, right), skip, ()))
        elif position + 1 < len(phones):
            copies = self._copies(history, word, variant, position + 1, phones[position])
            onward = [(copy, 0.0, ()) for copy in copies]
        else:
            openings = self._openings(history, phones[-1], word)
            onward = [
                (to, weight, said)
                for to, weight, said in openings
                if self.phones(*to[1:3])[0] == right
            ]
        stay, leave = self._stay_and_leave(node)
        return [(node, stay, ()), *((to, leave + w, said) for to, w, said in onward)]

    def _stay_and_leave(self, node):
        chance = self.task.transitions.self_loop.item(self.state(node))
        return math.log(chance), math.log(1 - chance)

    def final(self, node):
        history, word, variant, position, step, _, right = node
        if step < self.steps - 1 or position + 1 < len(self.phones(word, variant)) or right:
            return -math.inf
        _, leave = self._stay_and_leave(node)
        return leave + self.task.weights.language * self.task.graph.final_weight.item(history)

    def paths(self, scores):
        """Every whole path, one by one: (score, nodes, words)."""
        paths = [(0.0, (START,), ())]
        for row in scores.tolist():
            paths = [
                (total + weight + row[self.state(to)], (*nodes, to), words + said)
                for total, nodes, words in paths
                for to, weight, said in self.moves(nodes[-1])
            ]
        ended = ((total + self.final(nodes[-1]), nodes[1:], words) for total, nodes, words in paths)
        return [path for path in ended if path[0] > -math.inf]

    def viterbi(self, scores, *, each_sentence=False):
        """(score, states, words) of the best path, or of each sentence's best path, best first."""
        column = {(START, ()): (0.0, (), ())}
        for row in scores.tolist():
            previous, column = column, {}
            for (node, _), (total, states, words) in previous.items():
                for to, weight, said in self.moves(node):
                    state = self.state(to)
                    key = to, words + said if each_sentence else ()
                    value = total + weight + row[state]
                    if key not in column or value > column[key][0]:
                        column[key] = value, (*states, state), words + said
        best = {}
        for (node, sentence), (total, *path) in column.items():
            if (total := total + self.final(node)) > best.get(sentence, [-math.inf])[0]:
                best[sentence] = total, *path
        return sorted(best.values(), reverse=True)
