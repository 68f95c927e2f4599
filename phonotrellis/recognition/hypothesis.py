"""What one pass made of a recording, and the times of its words and phones."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lattice import LINK, Lattice
from phonotrellis.model.acoustic_model import Acoustics, Frames
from phonotrellis.results import Phone


@dataclass(frozen=True)
class Heard:
    """A recording, its features in the last pass, that pass's lattice, and its path's scores.

    `shifts` move the means of each state, once the speaker's accent is known.
    """

    recording: Cepstra
    features: Frames
    lattice: Lattice = field(default_factory=lambda: Lattice(np.zeros(0, LINK), -np.inf))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    shifts: NDArray[np.float32] | None = None

    @property
    def path(self) -> NDArray[np.int32]:
        """Each frame's state: silence, if nothing was heard."""
        states = self.lattice.states
        return states if len(states) else np.zeros(len(self.features), np.int32)

    def following(self, links: NDArray[Any]) -> "Heard":
        """The same with one path, without rivals, through `links`, which it takes over."""
        links["previous"] = np.arange(len(links)) - 1
        return replace(self, lattice=Lattice(links, self.lattice.score))

    def timings(
        self, acoustics: Acoustics, ends: NDArray[np.float64] | None = None
    ) -> list[tuple[int, tuple[Phone, ...], float]]:
        """For each word: its number among the path's spans, its phones, and its log-likelihood.

        `ends` are finer estimates, in frames, of where the path leaves each state.
        """
        best, names = self.lattice.best, acoustics.phones
        family = acoustics.tying.family[best["state"]]
        last = family % STEPS == STEPS - 1
        last_steps, phones = best[last], (family[last] // STEPS).tolist()
        edges = np.append(0, last_steps["end"])
        exact = edges if ends is None else np.append(0, ends[last]).round(3)
        clock, step = self.recording.starts, self.recording.step  # It jumps over digital silence.
        after, before = exact[:-1].astype(int), np.ceil(exact[1:]).astype(int) - 1
        begins = (clock[after] + (exact[:-1] - after) * step).round(4).tolist()
        stops = (clock[before] + (exact[1:] - before) * step).round(4)
        stops = np.minimum(stops, [*begins[1:], np.inf]).tolist()  # A margin's frames are briefer.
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
