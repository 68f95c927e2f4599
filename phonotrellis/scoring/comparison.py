"""Paired significance testing of two systems' error rates on the same utterances."""

from dataclasses import dataclass
from typing import Any, Self

from phonotrellis.errors import PhonotrellisError
from phonotrellis.scoring.resampling import bootstrap_interval, permutation_p_value
from phonotrellis.scoring.scores import Score, table

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Comparison:
    """Two scores, and whether their difference is more than chance. Printing it gives a report.

    Attributes:
        first: The first system's score.
        second: The second system's.
        interval: A 95% paired bootstrap interval of `difference`.
        p_value: That of a two-sided paired permutation test.
        better: The number of utterances in which the second system makes fewer errors.
        worse: The number in which it makes more.
    """

    first: Score
    second: Score
    interval: tuple[float, float]
    p_value: float
    better: int
    worse: int

    @classmethod
    def of(cls, first: Score, second: Score) -> Self:
        """Compare two scores.

        Args:
            first: One system's score.
            second: Another's, against the same references.

        Returns:
            The comparison of the second with the first.

        Raises:
            PhonotrellisError: The scores are of different utterances, or in different units.
        """
        if [each.name for each in first.utterances] != [each.name for each in second.utterances]:
            raise PhonotrellisError(
                "the two scores are of different utterances; score both against one reference"
            )
        if first.unit != second.unit:
            raise PhonotrellisError("one system gives words and the other phones; score each alone")
        pairs = list(zip(first.utterances, second.utterances, strict=True))
        changes = [two.errors - one.errors for one, two in pairs]
        words = [len(one.reference) for one, _ in pairs]
        return cls(
            first,
            second,
            bootstrap_interval(zip(changes, words, strict=True)),
            permutation_p_value(changes),
            sum(change < 0 for change in changes),
            sum(change > 0 for change in changes),
        )

    @property
    def difference(self) -> float:
        """The second system's error rate minus the first's."""
        return self.second.wer - self.first.wer

    def to_dict(self) -> dict[str, Any]:
        """Return what the report shows and both scores, ready for JSON."""
        names = "difference", "interval", "p_value", "better", "worse"
        scores = {"first": self.first.to_dict(), "second": self.second.to_dict()}
        return {name: getattr(self, name) for name in names} | scores

    def __str__(self) -> str:
        low, high = self.interval
        rows = [
            [f"{which} {each.unit} error rate", f"{each.wer:.2%}", f"{each.errors} of {each.words}"]
            for which, each in (("first", self.first), ("second", self.second))
        ] + [
            ["difference", f"{self.difference:+.2%}", f"95% interval {low:+.2%} to {high:+.2%}"],
            ["second better in", str(self.better), f"of {self.first.sentences} sentences"],
            ["second worse in", str(self.worse), ""],
        ]
        verdict = "The difference could be chance"
        if self.p_value < _SIGNIFICANT:
            verdict = f"The {'second' if self.difference < 0 else 'first'} is better"
        return f"{table(rows, '<><')}\n\n{verdict} (p = {self.p_value:.2g})."
