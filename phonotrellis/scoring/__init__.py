"""Evaluation: error rates, boundary errors, and whether two recognisers really differ."""

from phonotrellis.scoring.comparison import Comparison
from phonotrellis.scoring.measuring import compare, score
from phonotrellis.scoring.scores import Counts, Score, ScoredUtterance

__all__ = ["Comparison", "Counts", "Score", "ScoredUtterance", "compare", "score"]
