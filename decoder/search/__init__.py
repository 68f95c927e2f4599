"""Composing phones, words and a word graph into one HMM, searching it, and reading lattices."""
