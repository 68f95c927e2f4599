"""Corpora in the layouts that people have, each read into one list of utterances."""

from phonotrellis.corpora.reading import find_audio, read_corpus
from phonotrellis.corpora.utterance import Corpus, Utterance

__all__ = ["Corpus", "Utterance", "find_audio", "read_corpus"]
