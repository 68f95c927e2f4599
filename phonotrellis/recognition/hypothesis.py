"""A hypothesis: what one pass made of a recording, and the times of its words and phones."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.search.composition import CLOSES, PHONE_SHIFT
from phonotrellis.decoder.search.lattice import LINK, Lattice, lengths
from phonotrellis.model.acoustic_model import AcousticModel, Features
from phonotrellis.results import Phone


@dataclass(frozen=True)
class Hypothesis:
    """A recording's frames, their features in the last pass, its lattice, and its path's scores.

    `mean_shifts` move the means of each state, after MAP adaptation.
    """

    frames: Frames
    features: Features
    lattice: Lattice = field(default_factory=lambda: Lattice(np.zeros(0, LINK), -np.inf))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    mean_shifts: NDArray[np.float32] | None = None

    @property
    def path(self) -> NDArray[np.int32]:
        """Each frame's state: silence, if nothing was heard."""
        states = self.lattice.states
        return states if len(states) else np.zeros(len(self.features), np.int32)

    def following(self, links: NDArray[Any]) -> "Hypothesis":
        """The same with one path, without competitors, through `links`, which it takes over."""
        links["previous"] = np.arange(len(links)) - 1
        return replace(self, lattice=Lattice(links, self.lattice.score))

    def span_sums(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """The sum of some values over the frames of each word or pause of the best path."""
        return lengths(values.cumsum(dtype=float)[self.lattice.spans["end"] - 1])

    def timings(
        self, acoustic: AcousticModel, ends: NDArray[np.float64] | None = None
    ) -> list[tuple[int, tuple[Phone, ...], float]]:
        """For each word: its number among the path's spans, its phones, and its log-likelihood.

        `ends` are finer estimates, in frames, of where the path leaves each phone.
        """
        best, names = self.lattice.best, acoustic.phones
        last_steps = best[acoustic.tying.ends_phone[best["state"]]]
        phones = (last_steps["flags"] >> PHONE_SHIFT).tolist()
        edges = np.append(0, last_steps["end"])
        exact = edges if ends is None else np.append(0, ends).round(3)
        clock, step = self.frames.starts, self.frames.step  # It jumps over digital silence.
        after, before = exact[:-1].astype(int), np.ceil(exact[1:]).astype(int) - 1
        begins = (clock[after] + (exact[:-1] - after) * step).round(4).tolist()
        stops = (clock[before] + (exact[1:] - before) * step).round(4).tolist()
        totals = np.append(0, self.scores.cumsum(dtype=float))[edges].tolist()
        closes = [0, *(np.flatnonzero(last_steps["flags"] & CLOSES) + 1).tolist()]
        return [
            (
                span,
                tuple(Phone(names[phones[p]], begins[p], stops[p]) for p in range(low, high)),
                totals[high] - totals[low],
            )
            for span, (low, high) in enumerate(pairwise(closes))
            if phones[low]
        ]
