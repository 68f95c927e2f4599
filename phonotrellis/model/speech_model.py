"""Everything that training makes, and the one versioned file that holds it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError, checked_number, require
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.ngram.open_vocabulary import SpellingModel
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.pronunciation.g2p import G2p
from phonotrellis.model import acoustic_file, migration
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.model.archive import Archive, part, under, write_archive

KIND = "phonotrellis model"
FORMAT = 2


@dataclass(frozen=True)
class Model:
    """Acoustic model, lexicon and language model. `notes` are lines about its making, for `info`.

    The words of `phone_language` are the numbers of phones, since phones may differ only in case.
    `calibration` is added to the log-odds of each word's confidence, under this language model.
    With a model of `new_words`, the vocabulary is open by default.
    """

    acoustic: AcousticModel
    lexicon: Lexicon
    g2p: G2p
    language: NgramModel
    phone_language: NgramModel
    lm_weight: float
    word_penalty: float
    notes: tuple[str, ...] = ()
    calibration: float = 0.0
    new_words: SpellingModel | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model file of any released format."""
        with naming(path):
            arrays: Arrays
            header, arrays = Archive.open(path)
            if header.get("kind") != KIND:
                raise PhonotrellisError("not a phonotrellis speech model")
            if (version := checked_number(header, "format", 1, 1 << 30)) > FORMAT:
                newer = f"its format, {version}, is newer than this program's, {FORMAT}"
                raise PhonotrellisError(f"{newer}; upgrade phonotrellis")
            if version == 1:
                header, arrays = migration.from_format_1(header, arrays)
            return cls.unpack(
                header, arrays, arrays, acoustic_file.unpack(header, arrays), str(path)
            )

    @classmethod
    def unpack(
        cls,
        header: dict[str, Any],
        arrays: Arrays,
        words: Arrays,
        acoustic: AcousticModel,
        source: str,
    ) -> "Model":
        """Check and load the rest of what `pack` returned.

        The lexicon, G2P and language model are in `words`. Errors in G2P will name the `source`.
        """
        notes: Any = header.get("notes")
        require(isinstance(notes, list) and all(type(n) is str for n in notes), "header: notes")
        phone_language = NgramModel.from_arrays(part(arrays, "phone_language"))
        numbers = map(str, range(1, len(acoustic.phones)))
        require(set(phone_language.words) <= set(numbers), "phone language model")
        new_words = None
        if spelling := part(arrays, "new_words"):
            share = checked_number(header, "new_word_share", 1e-6, 1.0)
            new_words = SpellingModel(NgramModel.from_arrays(spelling), share)
            names = set(acoustic.phones[1:])
            said = (own and names.issuperset(own) for _, own in new_words.pieces)
            require(all(said), "model of spelling")
        return cls(
            acoustic,
            Lexicon.from_arrays(part(words, "lexicon")),
            G2p(part(words, "letter_to_sound"), part(words, "spelling"), source),
            NgramModel.from_arrays(part(words, "language")),
            phone_language,
            checked_number(header, "lm_weight", 0.0, 1000.0),
            checked_number(header, "word_penalty", -1000.0, 1000.0),
            tuple(notes),
            checked_number(header, "calibration", -100.0, 100.0),
            new_words,
        )

    def pack(self, *, halved: bool = False) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The header and the arrays. `halved` keeps the large tables in half precision."""
        header, arrays = acoustic_file.pack(self.acoustic)
        if halved:
            large = ("/means", "/variances", "/precisions", "/semi_tied")
            arrays = {n: a.astype("f2") if n.endswith(large) else a for n, a in arrays.items()}
        for name in "lexicon", "language", "phone_language":
            arrays |= under(name, getattr(self, name).to_arrays())
        arrays |= under("letter_to_sound", self.g2p.letter_to_sound)
        arrays |= under("spelling", self.g2p.spelling)
        numbers = {n: float(getattr(self, n)) for n in ("lm_weight", "word_penalty", "calibration")}
        if self.new_words:
            arrays |= under("new_words", self.new_words.ngram.to_arrays())
            numbers["new_word_share"] = self.new_words.share
        return {"kind": KIND, "format": FORMAT, "notes": self.notes} | numbers | header, arrays

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file in one step."""
        write_archive(path, *self.pack())

    def pronounce(self, words: Iterable[str]) -> Lexicon:
        """The words' entries in the dictionary, and guesses for those that it lacks."""
        words = list(dict.fromkeys(words))
        guesses = self.g2p.guess(words, self.lexicon, self.acoustic.phones)
        known = {word: self.lexicon.get(word) or guesses.get(word) for word in words}
        found = {word: variants for word, variants in known.items() if variants}
        return Lexicon(found, letters=self.lexicon.letters)

    def opened(self, share: float) -> "Model":
        """The model with a vocabulary that is open to a `share` of new words, if it can spell."""
        if not share or not self.g2p.spelling:
            return replace(self, new_words=None)
        from phonotrellis.lexicon.pronunciation.spelling import Spelling

        rules, phones = Spelling.from_arrays(self.g2p.spelling), set(self.acoustic.phones)
        words = [word for word in self.language.words if phones.issuperset(rules.pronounce(word))]
        return replace(self, new_words=SpellingModel.estimate(words, rules.pronounce, share))

    def describe(self) -> dict[str, Any]:
        """The model's settings and sizes."""
        sound = self.acoustic
        final = sound.final_gmms
        return {
            "format": FORMAT,
            "features": sound.front_end.name,
            "frame_seconds": sound.front_end.frame_seconds,
            "sample_rate": sound.front_end.rate,
            "lowest_sample_rate": sound.lowest_rate,
            "feature_dimensions": final.means.shape[1],
            "phones": list(sound.phones[1:]),
            "states": final.states,
            "gaussians": len(final.means),
            "adapts_to_speakers": sound.fmllr_prior is not None,
            "dictionary_words": len(self.lexicon),
            "language_model_words": len(self.language.words),
            "language_model_order": self.language.order,
            "open_vocabulary": self.new_words is not None,
            "lm_weight": self.lm_weight,
            "word_penalty": self.word_penalty,
            "notes": list(self.notes),
        }


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put a file's name before any complaint about its content."""
    try:
        yield
    except PhonotrellisError as error:
        mend = "; copy or train it again" if "damaged" in str(error) else ""
        raise PhonotrellisError(f"{path}: {error}{mend}") from error
