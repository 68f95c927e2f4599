"""From a corpus to a recogniser."""

from phonotrellis.training.running import train

__all__ = ["train"]
