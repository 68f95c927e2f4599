"""Grapheme-to-phoneme conversion (G2P): pronunciations for the words that a dictionary lacks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon


@dataclass(frozen=True)
class G2p:
    """The arrays of a `Spelling` or a `LetterToSound`, unpacked only if a word is missing."""

    letter_to_sound: Arrays = field(default_factory=dict)
    spelling: Arrays = field(default_factory=dict)
    source: str = "model"

    def ready(self, lexicon: Lexicon) -> "G2p":
        """Itself or, if it has neither, letter-to-sound learnt from the dictionary in use."""
        if self.spelling or self.letter_to_sound:
            return self
        from phonotrellis.lexicon.pronunciation.letter_to_sound import LetterToSound

        return replace(self, letter_to_sound=LetterToSound.learn(lexicon).to_arrays())

    def guess(
        self, words: Iterable[str], lexicon: Lexicon, phones: Collection[str] | None = None
    ) -> Lexicon:
        """Guesses, within any given phones, for the words that `lexicon` lacks. Some get none."""
        missing = [word for word in dict.fromkeys(words) if word not in lexicon]
        if not missing:
            return Lexicon()
        from phonotrellis.lexicon.pronunciation.letter_to_sound import LetterToSound
        from phonotrellis.lexicon.pronunciation.spelling import Spelling

        usable = None if phones is None else set(phones)
        try:
            if self.spelling:
                spelling = Spelling.from_arrays(self.spelling)
                guesses = [spelling.pronounce(word, usable) for word in missing]
            else:
                arrays = self.ready(lexicon).letter_to_sound
                guesses = LetterToSound.from_arrays(arrays).pronounce_all(missing)
        except PhonotrellisError as error:
            raise PhonotrellisError(f"{self.source}: {error}") from error
        if usable is not None:
            guesses = [tuple(phone for phone in guess if phone in usable) for guess in guesses]
        found = {word: [guess] for word, guess in zip(missing, guesses, strict=True) if guess}
        return Lexicon(found, letters=lexicon.letters)
