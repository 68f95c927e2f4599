"""What training has to say when it ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import some
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.training.material import Material
from phonotrellis.training.screening import Screen

_THIN_SECONDS = 2.0


@dataclass(frozen=True)
class HeldOut:
    """Errors on utterances that neither the acoustic nor the language model had been trained on.

    Attributes:
        what: Which utterances they were.
        errors: Word errors, in so many `words`.
        character_errors: Character errors, in so many `characters`, spaces included.
        unseen: How many of the words the language model lacked.
    """

    what: str
    errors: int
    words: int
    character_errors: int
    characters: int
    unseen: int

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction."""
        return self.errors / self.words

    @property
    def cer(self) -> float:
        """The character error rate, as a fraction."""
        return self.character_errors / self.characters

    def __str__(self) -> str:
        return (
            f"{self.wer:.1%} word errors ({self.errors} of {self.words}) and {self.cer:.1%}"
            f" character errors on {self.what}; {self.unseen / self.words:.1%} of the words"
            " were unseen"
        )


@dataclass(frozen=True)
class Report:
    """Printing it gives the report that the `train` command ends with.

    `left_out` and `unreadable` have one line for each file. `guessed` has (word, count, phones).
    `weakest` names the utterances that fit their transcripts worst, and `thin_phones` maps each
    phone with little data to its seconds. `all_read` is false if any file or row could not be used.
    """

    summary: str
    left_out: tuple[str, ...]
    unreadable: tuple[str, ...]
    guessed: tuple[tuple[str, int, str], ...]
    weakest: tuple[str, ...]
    thin_phones: dict[str, float]
    held_out: HeldOut | None
    all_read: bool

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
    acoustic: AcousticModel,
    material: Material,
    screen: Screen,
    visits: NDArray[np.float64],
    held_out: HeldOut | None,
) -> Report:
    """`visits` are each state's frames, and `opening` begins the summary."""
    base = acoustic.tying.monophone_state // acoustic.tying.states_per_phone
    seconds = np.bincount(base, visits)[acoustic.tying.base] * acoustic.front_end.frame_seconds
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
        thin_phones={acoustic.phones[phone]: float(seconds[phone]) for phone in thin},
        held_out=held_out,
        all_read=material.all_read and not material.unreadable and not screen.unreadable,
    )


def amount(material: Material, used: NDArray[np.bool_]) -> str:
    """How much audio the `used` utterances are."""
    speakers = len({material.utterances[number].speaker for number in np.flatnonzero(used)})
    minutes = material.seconds[used].sum() / 60
    whose = f"{speakers} speaker{'s' * (speakers > 1)}"
    return f"{minutes:.1f} minutes: {used.sum()} utterances by {whose}"
