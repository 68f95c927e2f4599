"""Forced alignment: times for the words and phones of known text."""
