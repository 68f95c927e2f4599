"""Dealing a corpus into shards, the same way however many workers there are."""

from itertools import groupby, pairwise

import numpy as np

from phonotrellis.aligning.graphs import chains
from phonotrellis.decoder.search.lexical_tree import Pronunciations
from phonotrellis.recognition.speaker_groups import group_openings, is_varied
from phonotrellis.training.material import Material
from phonotrellis.training.shards import Script

_SHARDS = 16
_SHARD_SECONDS = 60.0, 600.0


def deal(material: Material) -> list[Script]:
    """Cut the utterances into shards of whole groups."""
    utterances, sentences, seconds = material.utterances, material.sentences, material.seconds
    size = float(np.clip(seconds.sum() / _SHARDS, *_SHARD_SECONDS))
    opens = np.zeros(len(utterances), bool)
    for speaker, own in groupby(range(len(utterances)), lambda n: utterances[n].speaker):
        numbers = list(own)
        if is_varied(speaker, [" ".join(sentences[n]) for n in numbers]):
            opens[numbers] = group_openings(seconds[numbers])
        else:
            opens[numbers] = True
    group = np.cumsum(opens, dtype=np.int32)
    group_start = (np.cumsum(seconds) - seconds)[opens][group - 1]
    bounds = np.flatnonzero(np.diff(group_start // size, prepend=-1, append=-1))
    scripts = []
    for low, high in pairwise(bounds.tolist()):
        graph, starts = chains(sentences[low:high])
        said = Pronunciations(*material.lexicon.table(graph.words, material.phones))
        scripts.append(
            Script(low, tuple(utterances[low:high]), group[low:high], graph, starts, said)
        )
    return scripts
