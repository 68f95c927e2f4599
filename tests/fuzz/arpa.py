"""Fuzz ARPA language models: python tests/fuzz/arpa.py -max_total_time=300"""

import atheris
import numpy as np
from harness import fuzz

with atheris.instrument_imports(include=["phonotrellis"]):
    from phonotrellis.lexicon.ngram.model import NgramModel

SEEDS = [
    NgramModel.estimate(["a b a", "b c"], 3).to_arpa(),
    "iARPA\n" + NgramModel.estimate(["a b é"], 3).to_arpa(),
    "note\n\\data\\\nngram 1=3\n\\1-grams:\n-1 A -.5\n-inf a\n-2 <unk> 1\n"
    "\\2-grams:\n\\3-grams:\n-1e-1 A a A\n-0.2 A A <unk>\n",
]


def check(model):
    graph = NgramModel.from_arrays(model.to_arrays()).graph()
    sentence = [*model.words[:4], *model.words[:2]]
    np.testing.assert_allclose(graph.score(sentence), model.log_probabilities(sentence), atol=1e-3)
    changed = model.pruned(threshold=1e-3).with_words(["new"])
    assert np.isfinite(changed.graph().arc_weight).all()
    assert changed.to_arpa().endswith("\\end\\\n")


if __name__ == "__main__":
    fuzz(NgramModel.read, check, SEEDS)
