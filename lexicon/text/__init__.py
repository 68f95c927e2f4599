"""Bytes to text, and text to words."""
