"""What a recogniser listens for: from the user's options to a model and a word graph."""

import logging
import os
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, cast

import numpy as np

from phonotrellis.decoder.acoustic.tying import PLACE
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.grammar.compiling import (
    GrammarGraph,
    as_phrase,
    phrases_graph,
    read_grammar,
    read_phrases,
)
from phonotrellis.lexicon.grammar.expansions import DICTATION, GARBAGE, WILDCARDS
from phonotrellis.lexicon.grammar.wildcards import SplicedGraph, spliced
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.ngram.open_vocabulary import OpenGraph
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.normalising import normalise, read_sentences
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.config import DEFAULT_PRESET, PRESETS, DecoderConfig
from phonotrellis.recognition.decoder import Decoder

_log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]
Sentences = PathLike | Iterable[str]  # A file with one on each line, or the lines themselves.
Phrases = frozenset[tuple[str, ...]]
_CLOSED = "grammar", "phrases", "keywords", "phones"  # These take the place of an n-gram.
LANGUAGES = "lm", "text", *_CLOSED
_PAUSE = -3.0
_PHONE_WEIGHT = 0.5  # Of the weight for words.
_GARBAGE_WEIGHT, _GARBAGE_PHONE = 0.5, -1.0  # On the phone bigram, and added for each phone.
_MOST_KEYWORDS = 20_000  # Words. Each costs time at every frame.
_OPEN_BEAM = 0.8  # Letters cost little each, so far more paths would fit in the usual beam.
_NEW_WORDS = 0.05  # Their share, where training saw none and the user expects some.
_LIKE_A_PATH = re.compile(r"[/\\]|\.\w+$")
_RANGES = {
    "beam": (1, np.inf),
    "lm_weight": (0, 1000),
    "word_penalty": (-1000, 1000),
    "threshold": (0, 1),
    "wake_threshold": (0, 1),
}


class Options(TypedDict, total=False):
    """The keyword options of `Recognizer.load` and `Recognizer.using`.

    Attributes:
        lexicon: A dictionary file, or a mapping from words to phones, to add to the model's.
        add_words: Whether the language model gains the new words of `lexicon`.
        lm: An n-gram language model, or its ARPA file.
        text: Sentences, or a file of them, for a bigram.
        grammar: A JSGF file, or a string of JSGF, which can import nothing.
        rule: The grammar's rule to use. By default, every public one.
        phrases: The only phrases to recognise, or a file of them.
        keywords: Phrases to spot in running speech, or a file of them.
        wake: Phrases, or a file of them, one of which must come before each sentence. A string
            that is not like a path is the phrases themselves, with commas between them.
        phones: Whether to recognise phones, in place of words.
        open_vocabulary: Whether words that the n-gram lacks may be spelt out. By default, where
            letters are the phones and training's held-out sentences had such words.
        preset: The decoder's configuration: "fast", "balanced" or "accurate".
        beam: The final pass's beam, in nats. Other passes widen in proportion.
        lm_weight: The language model's weight against the acoustic model.
        word_penalty: The cost of each word, in nats.
        threshold: The confidence below which a grammar's or a keyword's match is rejected.
        wake_threshold: The same for a wake phrase.
    """

    lexicon: PathLike | Mapping[str, Any] | None
    add_words: bool
    lm: PathLike | NgramModel | None
    text: Sentences | None
    grammar: PathLike | None
    rule: str | None
    phrases: Sentences | None
    keywords: Sentences | None
    wake: Sentences | None
    phones: bool
    open_vocabulary: bool | None
    preset: str | None
    beam: float | None
    lm_weight: float | None
    word_penalty: float | None
    threshold: float | None
    wake_threshold: float | None


def checked(options: Options) -> Options:
    """The options that are set. Unknown, clashing and senseless ones are refused."""
    if unknown := sorted(options.keys() - Options.__annotations__.keys()):
        raise TypeError(
            f"unknown option {unknown[0]!r}; there are {', '.join(Options.__annotations__)}"
        )
    given: Any = {
        name: value
        for name, value in options.items()
        if value is not None and (value is not False or name == "open_vocabulary")
    }
    if len(languages := [name for name in LANGUAGES if name in given]) > 1:
        raise PhonotrellisError(f"give only one of {' and '.join(languages)}")
    if given.get("open_vocabulary") and (closed := given.keys() & _CLOSED):
        raise PhonotrellisError(f"an open vocabulary needs an n-gram; leave out {closed.pop()}")
    for name, (low, high) in _RANGES.items():
        if not low <= given.get(name, low) <= high:
            raise PhonotrellisError(f"{name} is {given[name]}; it must be from {low} to {high}")
    if given.get("preset", DEFAULT_PRESET) not in PRESETS:
        raise PhonotrellisError(f"no preset {given['preset']!r}; choose from {', '.join(PRESETS)}")
    if "rule" in given and "grammar" not in given:
        raise PhonotrellisError("a rule needs a grammar")
    if "wake" in given and "keywords" in given:
        raise PhonotrellisError("give only one of wake and keywords")
    wake = given.get("wake")
    if isinstance(wake, str) and not (_LIKE_A_PATH.search(wake) or os.path.isfile(wake)):
        given["wake"] = wake.split(",")
    for name in "text", "phrases", "keywords", "wake":  # A generator could be read only once.
        if not isinstance(given.get(name, ""), str | os.PathLike):
            given[name] = list(given[name])
    return cast(Options, given)


def as_lexicon(given: PathLike | Mapping[str, Any], phones: Sequence[str] | None = None) -> Lexicon:
    """A dictionary file, or a mapping from words to their phones."""
    if not isinstance(given, Mapping):
        return Lexicon.read(given, phones=phones)
    lexicon = given if isinstance(given, Lexicon) else Lexicon(given)
    if phones is not None and (strange := sorted(set(lexicon.phones) - set(phones))):
        raise PhonotrellisError(
            f"the model lacks the phones {some(strange)}; it has {' '.join(phones)}"
        )
    return lexicon


def as_language(
    lm: PathLike | NgramModel | None, text: Sentences | None, known: Container[str]
) -> NgramModel | None:
    """An ARPA file or a model as it is, a bigram of some text, or None for neither."""
    if lm is not None:
        return lm if isinstance(lm, NgramModel) else NgramModel.read(lm)
    return None if text is None else NgramModel.estimate(as_sentences(text, known), 2)


def as_sentences(text: Sentences, known: Container[str]) -> list[list[str]]:
    """The words of each line of a file or a list."""
    return _sentences(text, known, read_sentences, normalise)


def prepare(model: Model, options: Options) -> tuple[Model, WordGraph | None, Phrases]:
    """The model with the options' words and weights, any grammar, and any phrases to spot."""
    lexicon, added = model.lexicon, Lexicon()
    if (given := options.get("lexicon")) is not None:
        added = as_lexicon(given, model.acoustic.phones[1:])
        lexicon = lexicon.updated(added)
    language = as_language(options.get("lm"), options.get("text"), lexicon) or model.language
    graph = _grammar(options, lexicon)
    new = [word for word in added if word not in language]
    if new and options.get("add_words"):
        language = language.with_words(new)
    elif new and graph is None and not options.keys() & {"phones", "keywords"}:
        _log.warning(
            "the language model lacks %s, so these cannot be heard; --add-words adds them",
            some(new),
        )
    model = replace(
        model,
        lexicon=lexicon,
        language=language,
        calibration=0.0 if options.keys() & {"lm", "text"} else model.calibration,
        lm_weight=float(options.get("lm_weight", model.lm_weight) or 0),
        word_penalty=float(options.get("word_penalty", model.word_penalty) or 0),
    )
    if graph or options.keys() & {"lm", "text"}:
        words = graph.words if graph else language.words
        model = pronouncing(model, [word for word in words if word not in WILDCARDS])
    if options.get("open_vocabulary") and not (model.new_words or model.g2p.spelling):
        raise PhonotrellisError(
            "an open vocabulary needs a model whose phones are letters; train with --letters,"
            " or add words with --lexicon and --add-words"
        )
    spotted: Phrases = frozenset()
    if (lines := options.get("keywords", options.get("wake"))) is not None:
        spotted = frozenset(map(tuple, _phrases(lines, lexicon)))
        words = [word for phrase in spotted for word in phrase]
        if GARBAGE in words:
            raise PhonotrellisError("[unk] cannot be part of a keyword or a wake phrase")
        if len(words) > _MOST_KEYWORDS:
            raise PhonotrellisError(f"over the limit of {_MOST_KEYWORDS:,} words to spot")
        model = pronouncing(model, sorted(set(words)))
    return model, graph, spotted


def pronouncing(model: Model, words: Sequence[str]) -> Model:
    """The model with guesses for the words that its dictionary lacks, which are listed."""
    guesses = model.g2p.guess(words, model.lexicon, model.acoustic.phones)
    if guesses:
        model = replace(model, lexicon=model.lexicon.updated(guesses))
        if not model.g2p.spelling:
            listed = [f"{word} ({' '.join(said[0].phones)})" for word, said in guesses.items()]
            _log.warning("guessed the pronunciation of %s; --lexicon corrects it", some(listed))
    if lost := [word for word in words if word not in model.lexicon]:
        if len(lost) == len(words):
            raise PhonotrellisError(f"no pronunciation for {some(lost)}; give a --lexicon")
        _log.warning("cannot pronounce %s, so these cannot be heard; give a --lexicon", some(lost))
    return model


def word_decoder(
    model: Model,
    graph: WordGraph | None,
    options: Options | None = None,
) -> Decoder:
    """A decoder for a graph of words, or else for the model's n-gram."""
    words, said = _pronounced(model, graph or model.language.graph())
    if len(words.words) and not len(said.word):
        raise PhonotrellisError("the model can pronounce none of its words; copy or train it again")
    spells = graph is None and is_open(model, options or {})
    if spells and (spelling := model.new_words or model.opened(_NEW_WORDS).new_words):
        words = spelling.opened(words)
        said = _with_pieces(said, words, model.acoustic.phones)
    weights = Weights(model.lm_weight, model.word_penalty, _PAUSE)
    config = configured(options or {}, weights.language, spells=spells)
    return Decoder.build(
        model.acoustic,
        words,
        said,
        weights,
        config,
        open_ended=graph is None,
        calibration=0.0 if graph else model.calibration,
    )


def _pronounced(model: Model, graph: WordGraph) -> tuple[WordGraph, Pronunciations]:
    """The graph with its wildcards filled in, and the ways to say its words."""
    inner = {}
    if isinstance(graph, GrammarGraph) and DICTATION in graph.words:
        inner[DICTATION] = model.language.graph()
    if GARBAGE in graph.words:
        phones = model.phone_language.graph()
        inner[GARBAGE] = replace(
            phones,
            words=[GARBAGE] * len(phones.words),
            arc_weight=phones.arc_weight * _GARBAGE_WEIGHT + _GARBAGE_PHONE,
            backoff_weight=phones.backoff_weight * _GARBAGE_WEIGHT,
            final_weight=phones.final_weight * _GARBAGE_WEIGHT,
        )
    whole = spliced(graph, inner) if inner else graph
    said = Pronunciations(*model.lexicon.table(whole.words, model.acoustic.phones))
    if isinstance(whole, SplicedGraph) and whole.garbage:
        said = _extended(said, whole.garbage, [[int(phone)] for phone in phones.words])
    return whole, said


def _with_pieces(said: Pronunciations, graph: OpenGraph, phones: Sequence[str]) -> Pronunciations:
    numbers = {name: number for number, name in enumerate(phones)}
    ways = [[numbers[phone] for phone in piece.phones] for piece in graph.pieces]
    return _extended(said, range(graph.known, len(graph.words)), ways)


def _extended(said: Pronunciations, labels: range, ways: list[list[int]]) -> Pronunciations:
    ends = said.first_phone[-1] + np.cumsum([len(way) for way in ways])
    more: tuple[Any, ...] = (
        labels,
        ends,
        [phone for way in ways for phone in way],
        np.zeros(len(ways)),
    )
    pairs = zip(said, more, strict=True)
    return Pronunciations._make(np.append(old, new).astype(old.dtype) for old, new in pairs)


def phone_decoder(model: Model, options: Options) -> Decoder:
    """A decoder for a phone loop, under the phone bigram."""
    graph, sound = model.phone_language.graph(), model.acoustic
    phones = np.array(graph.words, np.int32)
    each = np.arange(len(phones) + 1, dtype=np.int32)
    said = Pronunciations(each[:-1], each, phones, np.zeros(len(phones), np.float32))
    # Without words there are no places in them: every phone is taken to be inside one.
    tying = sound.tying
    members = np.where(tying.about == PLACE, -(tying.members & 1), tying.members)
    weights = Weights(_PHONE_WEIGHT * model.lm_weight, options.get("word_penalty") or 0.0, _PAUSE)
    return Decoder.build(
        replace(sound, tying=replace(tying, members=members)),
        replace(graph, words=[sound.phones[phone] for phone in phones]),
        said,
        weights,
        configured(options, weights.language),
        open_ended=True,
    )


def uses_ngram(options: Options) -> bool:
    """Whether words are recognised under an n-gram."""
    return options.keys().isdisjoint(_CLOSED)


def is_open(model: Model, options: Options) -> bool:
    """Whether new words may be spelt out."""
    return uses_ngram(options) and bool(options.get("open_vocabulary", model.new_words))


def configured(options: Options, lm_weight: float, *, spells: bool = False) -> DecoderConfig:
    """The options' preset, with its beams in nats. They are narrower for a search that `spells`."""
    preset = PRESETS[options.get("preset") or DEFAULT_PRESET]
    return preset.in_nats(lm_weight * (_OPEN_BEAM if spells else 1), options.get("beam"))


def _grammar(options: Options, known: Container[str]) -> WordGraph | None:
    if (path := options.get("grammar")) is not None:
        return read_grammar(path, known, options.get("rule"))
    lines = options.get("phrases")
    return None if lines is None else phrases_graph(_phrases(lines, known))


def _phrases(lines: Sentences, known: Container[str]) -> list[list[str]]:
    return _sentences(lines, known, read_phrases, as_phrase)


def _sentences(
    given: Sentences,
    known: Container[str],
    read: Callable[[PathLike, Container[str]], list[list[str]]],
    split: Callable[[str, Container[str]], list[str]],
) -> list[list[str]]:
    is_file = isinstance(given, str | os.PathLike)
    if isinstance(given, str | os.PathLike):
        sentences = read(given, known)
    else:
        sentences = [words for line in given if (words := split(line, known))]
    if not sentences:
        where = f"{given}: " if is_file else ""
        raise PhonotrellisError(f"{where}no words; give one sentence a line")
    return sentences
