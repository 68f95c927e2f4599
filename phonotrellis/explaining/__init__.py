"""Why some words won: their scores beside a rival's, and what the search held on the way."""

from phonotrellis.explaining.explanation import Explanation
from phonotrellis.explaining.weighing import explain

__all__ = ["Explanation", "explain"]
