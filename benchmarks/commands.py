"""Voice commands beside PocketSphinx: python benchmarks/commands.py CASE... [--without-sphinx]

orders     coffee orders with every slot right: clean, and noisy at 12 and 6 dB
strangers  LibriSpeech's dev sentences that are accepted as orders
words      one-word commands under a list of five of them, and other words rejected
wake       wake words missed in noise at 10 dB, and false alarms in LibriSpeech, streamed
room       a wake word and then an order, streamed over a voice 20 dB below
waiting    the share of a core that waiting for a wake word takes, and the delay (timed)
load       clients that stream orders to the real server in real time (timed)

Only the odd-numbered orders and wake words are used. `wake` takes a quarter of an hour for each
engine, unless --hours shortens it or --as-files hears the books as `decode` does.
"""

import argparse
import json
import tempfile
import time
from functools import cache

import numpy as np
import pocketsphinx
from measuring import CORPORA
from noise import RATE, mixed, noisy, voice

from phonotrellis import Recognizer, read_corpus
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.lexicon.grammar.compiling import read_grammar

GRAMMAR = CORPORA / "orders/orders.gram"
WAKE_WORDS = "computer", "jarvis"
CHUNK = RATE // 50
SPHINX_THRESHOLD = 1e-10  # For keywords; the same for every word, as ours is.


def pcm(samples):
    return (samples / max(1, abs(samples).max()) * 32767).astype("<i2").tobytes()


def clips(folder):
    return {p.name: read_audio(p, RATE) for p in sorted((CORPORA / folder).glob("*[13579].opus"))}


@cache
def labelled_orders():
    labels = json.loads((CORPORA / "orders/slots.json").read_text())
    return [(samples, labels[name]) for name, samples in clips("orders").items()]


def is_right(slots, labels):
    return all(slots.get(name) == value.strip() for name, value in labels.items())


class Ours:
    """Each method takes samples, and so does its twin in `Sphinx`."""

    name = "phonotrellis"

    def __init__(self):
        self.english = Recognizer.load()
        self.ordering = self.english.using(grammar=GRAMMAR)
        self.waking = {word: self.ordering.using(wake=[word]) for word in WAKE_WORDS}
        self.using = cache(self.english.using)

    def order(self, samples):
        """The slots, which are none if it is rejected."""
        return self.ordering.decode(samples, RATE, jobs=1).slots

    def word(self, samples, words):
        return self.using(phrases=words).decode(samples, RATE, jobs=1).text

    def detections(self, samples, words):
        """Each keyword, and the time of the chunk that gave it."""
        stream = self.using(keywords=words).stream(RATE, keep=False)
        for first in range(0, len(samples), CHUNK):
            for result in stream.feed(samples[first : first + CHUNK]):
                yield result.text, (first + CHUNK) / RATE
        yield from ((result.text, len(samples) / RATE) for result in stream.end())

    def woken_order(self, samples, word):
        """It must come while the audio still runs."""
        results = self.waking[word].stream(RATE).feed(samples)
        return next((each.slots for each in results if each.words), {})


class Sphinx:
    name = "PocketSphinx"

    def __init__(self):
        self.decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
        graph, lexicon = read_grammar(GRAMMAR), Recognizer.load(features="mfcc")
        for word in graph.words:
            if not self.decoder.lookup_word(word):
                self.decoder.add_word(word, " ".join(lexicon.pronounce(word)[word][0].phones))
        self.decoder.add_jsgf_file("orders", str(GRAMMAR))
        self.parser = graph.parser

    def heard(self, search, samples):
        self.decoder.activate_search(search)
        self.decoder.start_utt()
        self.decoder.process_raw(pcm(samples), full_utt=True)
        self.decoder.end_utt()
        return self.decoder.hyp().hypstr if self.decoder.hyp() else ""

    def order(self, samples):
        parse = self.parser.parse(self.heard("orders", samples).split())
        return {each.slot: each.value for each in parse.fillers} if parse else {}

    def word(self, samples, words):
        grammar = f"#JSGF V1.0; grammar words; public <word> = {' | '.join(words)};"
        self.decoder.add_jsgf_string("words", grammar)
        return self.heard("words", samples)

    def detections(self, samples, words):
        decoder, data = self.decoder, pcm(samples)
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(f"{word} /{SPHINX_THRESHOLD}/\n" for word in words)
            file.flush()
            decoder.add_kws("keywords", file.name)
        decoder.activate_search("keywords")
        decoder.start_utt()
        found = []
        for first in range(0, len(samples), CHUNK):
            decoder.process_raw(data[2 * first : 2 * (first + CHUNK)])
            if decoder.hyp():
                found.append((decoder.hyp().hypstr.split()[0], (first + CHUNK) / RATE))
                decoder.end_utt()
                decoder.start_utt()
        decoder.end_utt()
        return found

    def woken_order(self, samples, word):
        """Its endpointer cannot end an order under a voice, so it is given all the rest."""
        found = self.detections(samples, (word,))
        return self.order(samples[round(found[0][1] * RATE) :]) if found else {}


def orders(engine, _):
    for decibels in None, 12, 6:
        right = [
            is_right(engine.order(noisy(samples, decibels, n) if decibels else samples), labels)
            for n, (samples, labels) in enumerate(labelled_orders())
        ]
        kinds = ", ".join(f"{np.mean(right[n::3]):.0%}" for n in range(3))
        where = f"at {decibels} dB (music, babble, hum: {kinds})" if decibels else "clean"
        yield f"{sum(right)} of {len(right)} right, {np.mean(right):.1%}, {where}"


def strangers(engine, _):
    dev = read_corpus(CORPORA / "librispeech/dev").utterances
    accepted = sum(bool(engine.order(read_audio(each.path, RATE))) for each in dev)
    yield f"{accepted} of {len(dev)} sentences accepted"


def words(engine, _):
    test, other = (read_corpus(CORPORA / f"commands/{n}.csv").utterances for n in ("test", "other"))
    audio = [read_audio(each.path, RATE) for each in test + other]
    said = np.array([each.text for each in test + other])
    for five in ("yes", "no", "up", "down", "left"), ("right", "on", "off", "stop", "go"):
        heard, inside = np.array([engine.word(each, five) for each in audio]), np.isin(said, five)
        right, rejected = (heard == said)[inside].mean(), (heard == "")[~inside].mean()
        yield f"{' '.join(five)}: {right:.1%} right, {rejected:.1%} of others rejected"


def wake(engine, options):
    for word in WAKE_WORDS:
        padded = (np.pad(each, RATE // 2) for each in clips(f"wake/{word}").values())
        found = [list(engine.detections(noisy(x, 10, n), (word,))) for n, x in enumerate(padded)]
        missed = sum(not each for each in found)
        yield f"{word}: {missed} of {len(found)} missed, {missed / len(found):.1%}"
    alarms, seconds = dict.fromkeys(WAKE_WORDS + tuple(options.also), 0), 0.0
    books = read_corpus(CORPORA / "librispeech/dev", CORPORA / "librispeech/train").utterances
    for each in sorted(books, key=lambda each: "train" in each.path.parts):
        if seconds < 3600 * options.hours:
            samples = read_audio(each.path, RATE)
            if options.as_files and isinstance(engine, Ours):
                heard = engine.using(keywords=tuple(alarms)).decode(samples, RATE, jobs=1).text
            else:
                heard = " ".join(word for word, _ in engine.detections(samples, tuple(alarms)))
            for word in alarms:
                alarms[word] += max(0, heard.count(word) - each.text.lower().count(word))
            seconds += len(samples) / RATE
    yield f"false alarms in {seconds / 3600:.1f} hours: {alarms}"


def room(engine, _):
    calls, right = {word: list(clips(f"wake/{word}").values()) for word in WAKE_WORDS}, []
    for number, (order, labels) in enumerate(labelled_orders()):
        word = WAKE_WORDS[number % 2]
        call = calls[word][number // 2]
        both = np.concatenate([call * abs(order).max() / abs(call).max(), order])
        scene = np.pad(both, 3 * RATE)
        scene = mixed(scene, voice(len(scene), np.random.default_rng(number)), 20)
        right.append(is_right(engine.woken_order(scene, word), labels))
    yield f"{sum(right)} of {len(right)} right, {np.mean(right):.1%}"


def waiting(engine, _):
    talk = voice(60 * RATE, np.random.default_rng(0)) / 30
    hiss = np.random.default_rng(0).normal(0, 0.001, len(talk)).astype(np.float32)
    list(engine.detections(talk[:RATE], WAKE_WORDS))
    for name, samples in ("speech", talk), ("a quiet room", hiss):
        began = time.process_time()
        list(engine.detections(samples, WAKE_WORDS))
        yield f"{(time.process_time() - began) / 60:.1%} of a core in {name}"
    english, delays = Recognizer.load(), []
    for word in WAKE_WORDS:
        for clip in list(clips(f"wake/{word}").values())[:30]:
            end, samples = english.align(clip, word, RATE).words[-1].end, np.pad(clip, (0, RATE))
            delays += [at - end for _, at in engine.detections(samples, (word,))][:1]
    median, high, worst = np.percentile(delays, [50, 95, 100])
    yield f"after the word's end: median {median:.2f} s, 95% {high:.2f} s, worst {worst:.2f} s"


def load(engine, options):
    if isinstance(engine, Ours):  # PocketSphinx has no server.
        from server_load import measure

        yield from measure(GRAMMAR, labelled_orders(), is_right, options.clients, options.minutes)


def main():
    cases = {c.__name__: c for c in (orders, strangers, words, wake, room, waiting, load)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--without-sphinx", action="store_true")
    parser.add_argument("--only-sphinx", action="store_true")
    parser.add_argument("--hours", type=float, default=np.inf, help="of books, for wake")
    parser.add_argument("--as-files", action="store_true")
    parser.add_argument("--also", nargs="+", default=[], help="more words to count alarms for")
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=1, help="of load; 10 tests the memory")
    options = parser.parse_args()
    kinds = [Ours] * (not options.only_sphinx) + [Sphinx] * (not options.without_sphinx)
    engines = [kind() for kind in kinds]
    for case in options.cases:
        for engine in engines:
            for line in cases[case](engine, options):
                print(f"{case}, {engine.name}: {line}", flush=True)


if __name__ == "__main__":
    main()
