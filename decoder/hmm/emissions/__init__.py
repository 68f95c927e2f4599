"""Emission distributions: P(observation | state), and how to estimate each from weighted data."""

from phonotrellis.decoder.hmm.inputs.checks import as_rows

__all__ = ["as_rows"]
