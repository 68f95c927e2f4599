"""Language models beside IRSTLM, and letter-to-sound: python benchmarks/language.py [CASE...]

The cases are `estimate`, `load`, `start`, `guess` and `grammar`. They need ../shared, and the
first two need Debian's `irstlm`. Every hundredth sentence of the books is held out for perplexity.
"""

import gzip
import random
import sys
import time
import zlib
from pathlib import Path

from measuring import CORPORA, OURS, in_process, ratios, scratch, whole_process
from rapidfuzz.distance import Levenshtein

from phonotrellis import LetterToSound, Lexicon, NgramModel
from phonotrellis.lexicon.grammar.compiling import phrases_graph, read_grammar

TRIGRAM = CORPORA / "books/trigram.arpa.gz"


def compare(title, ours, theirs):
    ours, theirs = whole_process(ours), whole_process(theirs)
    print(f"{title}: ours {ours}; IRSTLM {theirs}; {ratios(ours, theirs)}")


def estimate():
    lines = gzip.decompress((CORPORA / "books/sentences.txt.gz").read_bytes()).decode().splitlines()
    training = [line for number, line in enumerate(lines) if number % 100]
    for name, some in ("1,000 sentences", training[:1000]), ("books", training):
        Path("text").write_text("".join(f"{line}\n" for line in some))
        Path("marked").write_text("".join(f"<s> {line} </s>\n" for line in some))
        compare(
            f"trigram of {name}",
            [*OURS, "lm", "text", "--order", "3", "--out", "ours.arpa"],
            ["irstlm", "tlm", "-tr=marked", "-n=3", "-lm=ikn", "-ps=no", "-o=irstlm.arpa"],
        )
    for name in "ours", "irstlm":
        model = NgramModel.read(f"{name}.arpa")
        perplexity = model.perplexity(lines[::100])
        print(f"  {name}: {sum(model.sizes):,} n-grams, perplexity {perplexity:.1f}")


def load():
    code = f"import phonotrellis; phonotrellis.NgramModel.read({str(TRIGRAM)!r}).graph()"
    compare(
        "ARPA to graph",
        [sys.executable, "-c", code],
        ["irstlm", "compile-lm", TRIGRAM, "compiled"],
    )


def start():
    seconds, english = in_process(lambda: Lexicon.read(CORPORA / "cmudict.dict"))
    print(f"reading cmudict: {seconds:.2f} s")
    model = NgramModel.read(TRIGRAM)
    guesser = LetterToSound.learn(english)
    for name, thing, use in (
        ("dictionary, 20,000 look-ups", english, lambda it: it.table(model.words, english.phones)),
        ("trigram, graph", model, NgramModel.graph),
        ("letter-to-sound, one word", guesser, lambda it: it.pronounce("phonotrellis")),
    ):
        arrays = thing.to_arrays()
        seconds, _ = in_process(lambda: use(type(thing).from_arrays(arrays)))  # noqa: B023
        size = sum(len(zlib.compress(array.tobytes())) for array in arrays.values())
        print(f"from arrays: {name}: {1000 * seconds:.0f} ms, {size / 1e6:.2f} MB deflated")


def guess():
    english = Lexicon.read(CORPORA / "cmudict.dict")
    held_out = [word for word in english if zlib.crc32(word.encode()) % 10 == 0]
    rest = sorted(set(english) - set(held_out))
    for size in 100, 1000, 10_000, len(rest):
        lexicon = Lexicon({word: english[word] for word in random.Random(0).sample(rest, size)})
        began = time.process_time()
        model = LetterToSound.learn(lexicon)
        learnt = time.process_time()
        guesses = model.pronounce_all(held_out)
        speed = len(held_out) / (time.process_time() - learnt)
        errors = [
            min((Levenshtein.distance(phones, v.phones), len(v.phones)) for v in english[word])
            for word, phones in zip(held_out, guesses, strict=True)
        ]
        words = sum(wrong > 0 for wrong, _ in errors) / len(errors)
        phones = sum(wrong for wrong, _ in errors) / sum(length for _, length in errors)
        print(
            f"from {size:,} words: {words:.1%} of {len(errors):,} words and {phones:.1%} of phones"
            f" wrong; learnt in {learnt - began:.2f} s; {speed:,.0f} words a second"
        )


def grammar():
    from pocketsphinx import Jsgf, LogMath

    chance = random.Random(0)
    names = [[f"first{chance.randrange(500)}", f"last{n}"] for n in range(5000)]
    choices = " | ".join(map(" ".join, names))
    Path("g.gram").write_text(
        f"#JSGF V1.0; grammar g; public <s> = [please] (call | text) <n> [now]; <n> = {choices};"
    )

    def peer():
        parsed = Jsgf("g.gram")
        return parsed.build_fsg(parsed.get_rule("g.s"), LogMath(), 1.0)

    (seconds, graph), (peer_seconds, _) = map(in_process, (lambda: read_grammar("g.gram"), peer))
    print(
        f"grammar of 5,000 names: {seconds:.3f} s, {len(graph.final_weight)} states;"
        f" PocketSphinx, which does not determinise, {peer_seconds:.3f} s"
    )
    print(f"the names as phrases: {in_process(lambda: phrases_graph(names))[0]:.3f} s")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (estimate, load, start, guess, grammar)}
    with scratch():
        for name in sys.argv[1:] or cases:
            cases[name]()
