"""Decode with the built-in English model, train a small model, and see why "gun" beats "gub".

Run `python examples/demo.py [PICTURE.png | PAGE.html]`. All the speech here is synthetic.
"""

import logging
import sys
from pathlib import Path

from phonotrellis import Recognizer, train

DEMO = Path(__file__).parent / "demo"
logging.basicConfig(format="   %(message)s")
sys.stdout.reconfigure(line_buffering=True)

print("The first run is slow, because it compiles the inner loops for this machine.\n")
print("1. The built-in English model hears a synthetic voice.")
print("   said: ", (DEMO / "natural.txt").read_text().strip())
print("   heard:", Recognizer.load().decode(DEMO / "natural.flac").text)

print("\n2. A new model learns from scratch, from eight other synthetic voices.")
recognizer = train(DEMO / "corpus", lexicon=DEMO / "words.dict", text=DEMO / "text.txt")
for note in recognizer.info()["notes"][:1]:
    print("  ", note)

print('\n3. It hears a new voice. Its dictionary and its bigram have both "gun" and "gub".')
print("   said:  Give me all your money, I have a gun.")
print("   heard:", recognizer.decode(DEMO / "gun.flac").text)

print('\n4. The voice says it again in a hurry, and this time the last word comes out as "gub".\n')
why = recognizer.explain(DEMO / "gub.flac", versus="Give me all your money, I have a gub.")
print(why)

if len(sys.argv) > 1:
    why.save(sys.argv[1])
