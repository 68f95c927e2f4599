"""Words: text normalisation, pronunciations and G2P, n-gram models, grammars and word graphs."""
