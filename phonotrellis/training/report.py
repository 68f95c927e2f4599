"""What training has to say when it ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FRAME_SECONDS
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.errors import some
from phonotrellis.model.acoustic_model import Acoustics
from phonotrellis.training.material import Material
from phonotrellis.training.screening import Screen

_THIN_SECONDS = 2.0


@dataclass(frozen=True)
class HeldOut:
    """Word errors on `what` the model had not yet been trained on."""

    what: str
    errors: int
    words: int

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.errors / self.words

    def __str__(self) -> str:
        return f"{self.wer:.1%} word errors ({self.errors} of {self.words}) on {self.what}"


@dataclass(frozen=True)
class Report:
    """Printing it gives the report that the `train` command ends with.

    `left_out` and `unreadable` have one line for each file. `guessed` has (word, count, phones).
    `weakest` names the utterances that fit their transcripts worst, and `thin_phones` maps each
    phone with little data to its seconds.
    """

    summary: str
    left_out: tuple[str, ...]
    unreadable: tuple[str, ...]
    guessed: tuple[tuple[str, int, str], ...]
    weakest: tuple[str, ...]
    thin_phones: dict[str, float]
    held_out: HeldOut | None

    def __str__(self) -> str:
        sections = {
            "Could not be read": self.unreadable,
            "Left out": self.left_out,
            "Missing from the dictionary, with the count and the guess": [
                f"{word}\t{count}\t{phones}" for word, count, phones in self.guessed
            ],
            "Weakest utterances, worth checking against their transcripts": self.weakest,
        }
        lines = []
        for title, rows in sections.items():
            lines += [f"{title}:", *(f"  {row}" for row in rows)] if rows else []
        if self.thin_phones:
            thin = [f"{phone} ({seconds:.1f} s)" for phone, seconds in self.thin_phones.items()]
            lines.append(f"Phones with little data: {some(thin, 20)}")
        lines.append(self.summary)
        if self.held_out:
            lines.append(f"Held out: {self.held_out}.")
        return "\n".join(lines)


def make_report(
    opening: str,
    acoustics: Acoustics,
    material: Material,
    screen: Screen,
    visits: NDArray[np.float64],
    held_out: HeldOut | None,
) -> Report:
    """`visits` are each state's frames, and `opening` begins the summary."""
    seconds = np.bincount(acoustics.tying.family // STEPS, visits) * FRAME_SECONDS
    thin = [p for p in np.argsort(seconds, kind="stable") if p and seconds[p] < _THIN_SECONDS]
    return Report(
        summary=f"{opening} {amount(material, screen.usable)}.",
        left_out=(*material.left_out, *screen.left_out),
        unreadable=(*material.unreadable, *screen.unreadable),
        guessed=tuple(
            (word, count, " ".join(material.lexicon[word][0].phones))
            for word, count in material.guessed.most_common()
        ),
        weakest=screen.weakest,
        thin_phones={acoustics.phones[phone]: float(seconds[phone]) for phone in thin},
        held_out=held_out,
    )


def amount(material: Material, used: NDArray[np.bool_]) -> str:
    """How much audio the `used` utterances are."""
    speakers = len({material.utterances[number].speaker for number in np.flatnonzero(used)})
    minutes = material.seconds[used].sum() / 60
    whose = f"{speakers} speaker{'s' * (speakers > 1)}"
    return f"{minutes:.1f} minutes: {used.sum()} utterances by {whose}"
