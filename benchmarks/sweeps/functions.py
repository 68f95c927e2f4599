"""The Python interface to words, files, scores and the recogniser."""

import pickle
from functools import partial
from pathlib import Path

import librosa
from measuring import CORPORA

import phonotrellis as pt
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.corpora import find_audio
from phonotrellis.lexicon.grammar.compiling import phrases_graph, read_grammar, read_phrases
from phonotrellis.lexicon.text.normalising import read_sentences
from phonotrellis.outputs.recordings import join_recordings
from phonotrellis.outputs.writing import FORMATS
from sweeps.inputs import (
    RATE,
    books,
    dictionary,
    folder,
    grammar,
    manifest,
    phrases,
    recording,
    saved,
    speech,
    spoken_orders,
    text,
    trigram,
)
from sweeps.rows import function
from sweeps.sessions import aligned, alignments, session

_TURNS = "turns", (200, 2000)


def words():
    def lexicon(entries):
        return pt.Lexicon.read(dictionary(entries))

    def sphinx(path):
        from pocketsphinx import Jsgf, LogMath

        parsed = Jsgf(path)
        return parsed.build_fsg(parsed.get_rule("g.s"), LogMath(), 1.0)

    entries = "entries", (1000, 100_000)
    function("`Lexicon.read`", *entries, dictionary, pt.Lexicon.read)
    function("`Lexicon(mapping)`", *entries, lambda size: dict(lexicon(size)), pt.Lexicon)
    function("`Lexicon.to_text`", *entries, lexicon, pt.Lexicon.to_text)
    function("`Lexicon.updated`", *entries, lexicon, lambda it: it.updated(it))
    lines = "sentences", (1000, 30_000)
    function("Normalising text", *lines, text, read_sentences)
    typed = partial(map, lambda line: f'"{line.capitalize().replace(" and", ", and")}."')
    function(
        "The same, punctuated",
        *lines,
        lambda n: saved(f"{n}.typed", typed(books()[:n])),
        read_sentences,
    )
    function("`NgramModel.with_words`", *lines, trigram, lambda it: it.with_words(["gub"]))
    function("`NgramModel.pruned`", *lines, trigram, lambda it: it.pruned(size=sum(it.sizes) // 2))
    function("`NgramModel.perplexity`", *lines, lambda n: books()[-n:], trigram(30_000).perplexity)
    function(
        "Phrases", "phrases", (100, 20_000), phrases, lambda it: phrases_graph(read_phrases(it))
    )
    function("A grammar", "rules", (10, 1000), grammar, read_grammar, ("PocketSphinx", sphinx))
    slots = partial(grammar, item="0..1000 {level}")
    function("A grammar with ranges and slots", "rules", (30, 300), slots, read_grammar)


def files():
    def mfcc(samples):
        sizes = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 30}
        return librosa.feature.mfcc(y=samples, sr=RATE, n_mfcc=front_end.size, **sizes)

    function("`read_corpus`, a folder", "files", (100, 5000), folder, pt.read_corpus)
    function("`read_corpus`, a manifest", "rows", (100, 5000), manifest, pt.read_corpus)
    seconds, front_end = ("s", (3, 600)), Mfcc.at(RATE)
    ours, peer = partial(read_audio, rate=RATE), ("librosa", partial(librosa.load, sr=RATE))
    for suffix, rate in ("wav", RATE), ("wav", 44100), ("flac", RATE):
        make = partial(recording, suffix=suffix, rate=rate)
        function(f"Reading {suffix.upper()} at {rate:,} Hz", *seconds, make, ours, peer)
    function("Cepstra", *seconds, speech, front_end.frames, ("librosa", mfcc))
    for format in FORMATS:
        write = partial(pt.write_results, format=format, out=f"out.{format}", overwrite=True)
        function(f"`write_results`, {format}", "words", (100, 10_000), aligned, write)
    for suffix in "TextGrid", "eaf", "srt", "txt", "lab":
        function(f"`read_corpus`, .{suffix}", *_TURNS, partial(session, suffix), pt.read_corpus)
    function("`check_corpus`, numerals", *_TURNS, partial(session, "txt"), pt.check_corpus)
    for suffix in "TextGrid", "eaf", "srt":
        write = partial(pt.write_results, format=suffix.lower(), out="copies/", overwrite=True)
        function(f"An aligned copy, .{suffix}", *_TURNS, partial(_results, suffix), write)
        if suffix != "srt":
            drafts = partial(_results, suffix, blanks=True)
            function(f"A drafted copy, .{suffix}", *_TURNS, drafts, write)


def _results(suffix, turns, *, blanks=False):
    """What `align` would give for a session, or `decode` for its `blanks`."""
    place = session(suffix, turns, blanks=blanks)
    corpus = find_audio(place, fill=suffix.lower()) if blanks else pt.read_corpus(place)

    def spread(each):
        said, end = (each.text or "some words of a draft").split(), each.end or 4 * turns
        edges = [each.start + (end - each.start) * n / len(said) for n in range(len(said) + 1)]
        timed = zip(said, edges, edges[1:], strict=False)
        words = tuple(pt.Word(w, a, b, phones=(pt.Phone("AH", a, b),)) for w, a, b in timed)
        return pt.Result(words, end, path=str(each.path), name=each.name, start=each.start)

    return list(join_recordings(corpus.utterances, map(spread, corpus.utterances)))


def scores():
    def beside_one_line(suffix, turns):
        words = " ".join(each.text for each in pt.read_corpus(session("lab", turns)).utterances)
        heard = ("the" if n % 7 == 0 else word for n, word in enumerate(words.split()))
        name = "talk.wav" if suffix == "txt" else f"talk.{suffix}"
        return f"{session(suffix, turns)}/{name}", {"talk": " ".join(heard)}

    for suffix in "TextGrid", "eaf", "srt", "stm", "txt":
        make, options = (
            partial(beside_one_line, suffix),
            {"language": "en"} if suffix == "txt" else {},
        )
        name = f"`score`, .{suffix} against one line" + ", with numerals" * bool(options)
        function(name, *_TURNS, make, lambda it, options=options: pt.score(*it, **options))
    for format in "json", "ctm", "eaf":
        function(
            f"`score(boundaries=True)`, {format}",
            *("words", (1000, 10_000), partial(alignments, format)),
            lambda it: pt.score(*sorted(Path(it).iterdir()), boundaries=True),
        )


def recognizer():
    english = pt.Recognizer.load()
    function("`Recognizer.load`", "", [1], str, lambda _: pt.Recognizer.load())
    function("`Recognizer.save`", "", [1], lambda _: "saved", english.save)
    function("`using(text=)`", "sentences", (100, 10_000), text, lambda it: english.using(text=it))
    seconds, decode = ("s", (3, 24), speech), {"rate": RATE, "jobs": 1}
    function("`features`", *seconds, partial(english.features, rate=RATE))
    function("`decode(nbest=10)`", *seconds, partial(english.decode, nbest=10, **decode))
    function("`decode`, phones", *seconds, partial(english.using(phones=True).decode, **decode))
    function(
        "`hmm`", "phrases", (3, 30), lambda n: english.using(phrases=text(n)), pt.Recognizer.hmm
    )
    function(
        "Pickling, there and back",
        "",
        [1],
        lambda _: english,
        lambda it: pickle.loads(pickle.dumps(it)),
    )
    for option in "keywords", "wake":
        function(
            f"`using({option}=)`",
            "phrases",
            (100, 1000),
            phrases,
            lambda it, option=option: english.using(**{option: it}).decode(speech(1), **decode),
        )
    orders = english.using(grammar=(CORPORA / "orders/orders.gram").read_text("utf-8"))

    def streamed(listener, samples, *, changing=False):
        stream = listener.stream(RATE)
        for first in range(0, len(samples), RATE // 10):
            if stream.feed(samples[first : first + RATE // 10]) and changing:
                stream.use(listener)
        return stream.finish()

    seconds = "s", (6, 60), spoken_orders
    function("`stream`, a grammar", *seconds, partial(streamed, orders))
    function("`Stream.use`, after each result", *seconds, partial(streamed, orders, changing=True))
    function("`stream`, a wake phrase", *seconds, partial(streamed, orders.using(wake="jarvis")))
