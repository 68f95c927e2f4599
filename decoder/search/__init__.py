"""Composing the large HMM, searching it, and reading off alternatives."""
