"""Results as text: tables, JSON, NIST's formats, subtitles, and tiers for Praat and ELAN."""

from phonotrellis.outputs.writing import FORMATS, write_results

__all__ = ["FORMATS", "write_results"]
