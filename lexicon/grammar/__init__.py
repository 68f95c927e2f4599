"""JSGF grammars and lists of phrases."""
