"""The pronunciation lexicon, held in flat arrays so that a large one loads at once."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError, require
from phonotrellis.lexicon import arrays as stored
from phonotrellis.lexicon.arrays import Arrays, Integers, offsets, runs
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.lexicon.pronunciation.dictionary_file import MAX_PHONES, Entry, log, read_entries
from phonotrellis.lexicon.text.letters import Letters, capitals_in, dictionary_capitals
from phonotrellis.lexicon.text.normalising import fold
from phonotrellis.lexicon.text.tags import is_noise_entry


class Pronunciation(NamedTuple):
    """One way to say a word.

    Attributes:
        phones: The phones, in order.
        probability: How likely this variant is, relative to the word's likeliest, which has 1.
    """

    phones: tuple[str, ...]
    probability: float = 1.0


class _Store(NamedTuple):
    """Ragged arrays: a row for each word, its entries (variants), and each entry's phones.

    A row that no word points to has been overridden.
    """

    symbols: Sequence[str]
    first_entry: NDArray[np.int32]  # (rows + 1,)
    first_phone: NDArray[np.int32]  # (entries + 1,)
    phone_ids: NDArray[np.int32]
    probability: NDArray[np.float32]  # (entries,)

    def select(self, rows: Integers) -> "_Store":
        variants = self.first_entry[rows + 1] - self.first_entry[rows]
        entries = runs(self.first_entry[rows], variants)
        lengths = self.first_phone[entries + 1] - self.first_phone[entries]
        phone_ids = self.phone_ids[runs(self.first_phone[entries], lengths)]
        return _Store(
            self.symbols, offsets(variants), offsets(lengths), phone_ids, self.probability[entries]
        )

    def used(self) -> tuple[str, ...]:
        numbers = np.flatnonzero(np.bincount(self.phone_ids)).tolist()
        return tuple(sorted(self.symbols[number] for number in numbers))

    def numbered_as(self, phones: Sequence[str]) -> NDArray[np.int32]:
        """Return `phone_ids` as positions in `phones`, with -1 for a phone that is not there."""
        numbers = {phone: number for number, phone in enumerate(phones)}
        return np.array([numbers.get(name, -1) for name in self.symbols], np.int32)[self.phone_ids]


class Lexicon(Mapping[str, tuple[Pronunciation, ...]]):
    """A pronunciation dictionary: an immutable mapping from normalised words to their variants.

    Args:
        mapping: Each word's variants, or its only one. A variant is a `Pronunciation`, a sequence
            of phones, or one string with spaces between the phones.
        letters: Another lexicon's `letters`, for words that are spelt as its own are.

    Raises:
        PhonotrellisError: If a word or phone is empty or has a space, or a variant is impossible.
    """

    _rows: dict[str, int]
    _store: _Store
    _ruled: tuple[str, ...] = ()

    @uncollected()
    def __init__(
        self,
        mapping: Mapping[str, Iterable[Pronunciation | Sequence[str]] | str] | None = None,
        *,
        letters: Letters | None = None,
    ) -> None:
        typed = [
            (word, _as_pronunciation(variant))
            for word, variants in (mapping or {}).items()
            for variant in ([variants] if isinstance(variants, str) else variants)
        ]
        if letters:
            self._ruled, capitals = letters.ruled, letters.capitals
        else:
            capitals = dictionary_capitals([(word, variant.phones) for word, variant in typed])
        self._fill(_entry(word, variant, capitals) for word, variant in typed)

    @classmethod
    @uncollected()
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        phones: Collection[str] | None = None,
        complain: Callable[[str], None] = log.warning,
    ) -> "Lexicon":
        """Read a dictionary file. Unusable entries are left out, and logged by line.

        Args:
            path: A file with a word and its phones on each line, which may be gzipped.
            phones: If given, entries that use any other phone are unusable.
            complain: What to call with a line about unusable entries. By default it is logged.

        Raises:
            PhonotrellisError: If the file is unreadable, its columns are unclear, or no entry is
                usable.
        """
        lexicon = cls.__new__(cls)
        lexicon._fill(read_entries(path, phones, complain))
        return lexicon

    def __getitem__(self, word: str) -> tuple[Pronunciation, ...]:
        row = self._rows[word]
        symbols, first_entry, first_phone, phone_ids, probability = self._store
        variants = []
        for entry in range(first_entry[row], first_entry[row + 1]):
            numbers = phone_ids[first_phone[entry] : first_phone[entry + 1]].tolist()
            rounded = _rounded(probability.item(entry))
            variants.append(Pronunciation(tuple([symbols[n] for n in numbers]), rounded))
        return tuple(variants)

    def __contains__(self, word: object) -> bool:
        return word in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self)} words>"

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """Every phone that an entry uses, sorted."""
        return self._live_store().used()

    @cached_property
    def letters(self) -> Letters:
        """The marks and capitals that are letters in these words, which normalising keeps."""
        return Letters(self._ruled, capitals_in("".join(self._rows)))

    @cached_property
    def noises(self) -> frozenset[str]:
        """The entries that stand for a noise and not for a word, such as `[laughter] spn`."""
        store, words = self._live_store(), list(self._rows)
        rows = np.flatnonzero(np.diff(store.first_phone[store.first_entry]) == 1)
        only = store.phone_ids[store.first_phone[store.first_entry[rows]]]
        pairs = zip(rows.tolist(), only.tolist(), strict=True)
        return frozenset(words[r] for r, p in pairs if is_noise_entry(words[r], store.symbols[p]))

    @cached_property
    def speech_phones(self) -> tuple[str, ...]:
        """Those of `phones` that any entry but the `noises` uses."""
        if not self.noises:
            return self.phones
        rows = (row for word, row in self._rows.items() if word not in self.noises)
        return self._store.select(np.fromiter(rows, np.int32)).used()

    def updated(self, other: Mapping[str, Iterable[Pronunciation]]) -> "Lexicon":
        """Return a lexicon with the words of both.

        Args:
            other: Entries to add. For a word that both have, only these variants are kept.
        """
        added = other if isinstance(other, Lexicon) else Lexicon(other, letters=self.letters)
        old, new = self._store, added._store
        symbols = list(dict.fromkeys([*old.symbols, *new.symbols]))
        store = _Store(
            symbols,
            np.concatenate([old.first_entry[:-1], new.first_entry + old.first_entry[-1]]),
            np.concatenate([old.first_phone[:-1], new.first_phone + old.first_phone[-1]]),
            np.concatenate([old.phone_ids, new.numbered_as(symbols)]),
            np.concatenate([old.probability, new.probability]),
        )
        shift = len(old.first_entry) - 1
        rows = self._rows | {word: row + shift for word, row in added._rows.items()}
        return self._of(rows, store, self._ruled or added._ruled)

    def table(
        self, words: Sequence[str], phones: Sequence[str]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]:
        """Look up many words at once, as flat arrays for building a search graph.

        Args:
            words: The words. Those that the lexicon lacks are left out.
            phones: The phone set. Variants that use any other phone are left out.

        Returns:
            For the variants, in the order of `words`: each one's position in `words`, (variants,);
            where its phones start, (variants + 1,); those phones as positions in `phones`; and its
            natural log probability, (variants,).
        """
        rows = np.fromiter(map(self._rows.get, words, repeat(-1)), np.int32, len(words))
        found = np.flatnonzero(rows >= 0).astype(np.int32)
        store = self._store.select(rows[found])
        phone_ids, lengths = store.numbered_as(phones), np.diff(store.first_phone)
        usable = np.minimum.reduceat(phone_ids, store.first_phone[:-1]) >= 0
        return (
            np.repeat(found, np.diff(store.first_entry))[usable],
            offsets(lengths[usable]),
            phone_ids[np.repeat(usable, lengths)],
            np.log(store.probability[usable]),
        )

    def to_text(self) -> str:
        """Return the lines of a dictionary file, with probabilities only if any is below 1."""
        symbols, first_entry, first_phone, phone_ids, probability = self._live_store()
        phones = [symbols[number] for number in phone_ids.tolist()]
        sounds = [" ".join(phones[start:end]) for start, end in pairwise(first_phone.tolist())]
        if (probability < 1).any():
            shares = map(_rounded, probability.tolist())
            sounds = [f"{share!r} {sound}" for share, sound in zip(shares, sounds, strict=True)]
        heads = (
            f"{word}({variant + 1})" if variant else word
            for word, variants in zip(self, np.diff(first_entry).tolist(), strict=True)
            for variant in range(variants)
        )
        return "".join([f"{head} {sound}\n" for head, sound in zip(heads, sounds, strict=True)])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the lexicon as plain arrays, for a model file."""
        store = self._live_store()
        return {
            "words": stored.pack_strings(self),
            "phones": stored.pack_strings(self.phones),
            "variants": stored.pack_integers(np.diff(store.first_entry)),
            "lengths": stored.pack_integers(np.diff(store.first_phone)),
            "phone_ids": stored.pack_integers(store.numbered_as(self.phones)),
            "probabilities": stored.pack_floats(store.probability),
        } | ({"letters": stored.pack_strings(self._ruled)} if self._ruled else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Lexicon":
        """Check and load what `to_arrays` returned.

        Args:
            arrays: The arrays, by name.

        Raises:
            PhonotrellisError: If they are damaged.
        """
        words, symbols = (stored.unpack_strings(arrays, name) for name in ("words", "phones"))
        rows = dict(zip(words, range(len(words)), strict=True))
        phone_ids = stored.unpack_integers(arrays, "phone_ids", below=len(symbols))
        lengths = stored.unpack_integers(arrays, "lengths", below=MAX_PHONES + 1)
        variants = stored.unpack_integers(arrays, "variants", below=1 << 31, size=len(words))
        probability = stored.unpack_floats(arrays, "probabilities", size=len(lengths))
        require(
            len(rows) == len(words)
            and len(set(symbols)) == len(symbols)
            and variants.sum() == len(lengths)
            and lengths.sum() == len(phone_ids)
            and variants.all()
            and lengths.all()
            and ((probability > 0) & (probability <= 1)).all(),
            "dictionary: its arrays disagree",
        )
        store = _Store(symbols, offsets(variants), offsets(lengths), phone_ids, probability)
        ruled = stored.unpack_strings(arrays, "letters") if "letters" in arrays else ()
        require(all(ruled), "dictionary: an empty letter")
        return cls._of(rows, store, tuple(ruled))

    @classmethod
    def _of(cls, rows: dict[str, int], store: _Store, ruled: tuple[str, ...]) -> "Lexicon":
        lexicon = cls.__new__(cls)
        lexicon._rows, lexicon._store, lexicon._ruled = rows, store, ruled
        return lexicon

    def _fill(self, entries: Iterable[Entry]) -> None:
        rows: dict[str, int] = {}
        distinct: dict[tuple[int, tuple[str, ...]], float] = {}
        for word, phones, weight in entries:
            key = rows.setdefault(word, len(rows)), phones
            if weight > distinct.get(key, 0.0):
                distinct[key] = weight
        row_of = np.array([row for row, _ in distinct], np.int32)
        order = np.argsort(row_of, kind="stable")
        keys = list(distinct)
        variants = [keys[entry][1] for entry in order.tolist()]
        symbols = sorted(set(chain.from_iterable(variants)))
        numbers = {phone: number for number, phone in enumerate(symbols)}
        first_entry = offsets(np.bincount(row_of))
        probability = np.fromiter(distinct.values(), np.float64)[order]
        probability /= np.maximum.reduceat(probability, first_entry[:-1])[row_of[order]]
        self._rows = rows
        self._store = _Store(
            symbols,
            first_entry,
            offsets(np.fromiter(map(len, variants), np.int32)),
            np.fromiter(map(numbers.__getitem__, chain.from_iterable(variants)), np.int32),
            np.maximum(probability, np.finfo(np.float32).tiny).astype(np.float32),
        )

    def _live_store(self) -> _Store:
        """Return a store with one row for each word, in order."""
        if len(self._store.first_entry) - 1 == len(self._rows):
            return self._store
        return self._store.select(np.fromiter(self._rows.values(), np.int32))


def _rounded(probability: float) -> float:
    """Six digits are all that float32 holds, and 0.3 should come back as 0.3."""
    return float(f"{probability:.6g}")


def _as_pronunciation(variant: Pronunciation | Sequence[str]) -> Pronunciation:
    if isinstance(variant, Pronunciation):
        return variant
    return Pronunciation(tuple(variant.split() if isinstance(variant, str) else variant))


def _entry(word: str, variant: Pronunciation, capitals: str) -> Entry:
    head, phones = fold(word, capitals), tuple(variant.phones)
    if " ".join([head, *phones]).split() != [head, *phones]:
        raise PhonotrellisError(f"{word!r}: a word or phone is empty or has a space in it")
    if not 0 < len(phones) <= MAX_PHONES:
        raise PhonotrellisError(f"{word!r}: a pronunciation needs from 1 to {MAX_PHONES} phones")
    if not 0 < variant.probability < float("inf"):
        raise PhonotrellisError(f"{word!r}: a pronunciation's probability must be above 0")
    return head, phones, variant.probability
