"""Fuzz dictionaries and spelling rules: python tests/fuzz/dictionary.py -max_total_time=300"""

from contextlib import suppress

import atheris
from harness import fuzz

with atheris.instrument_imports(include=["phonotrellis"]):
    from phonotrellis.errors import PhonotrellisError
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.lexicon.pronunciation.letter_to_sound import LetterToSound
    from phonotrellis.lexicon.pronunciation.spelling import Spelling
    from phonotrellis.lexicon.text.normalising import normalise

SEEDS = [
    ";;; note\nREAD  R IY1 D\nREAD(2) R EH1 D # past\n#hash R D\na. EY\nbare\n",
    "a\t0.5\t0.1\t1.0\t2.0\tx y\nb\t1\ty\ntén: 1e-3 t e\u0303\n$1,000.5 x\n21st y\n",
    'Title\nword,phones\n"a ""b","x y"\nc,z\n10:05,x\n',
    "dog [woof] 0.5 d ao g sp\nice cream ay s k sp\n-1/2 /h a f/\nc#1½ [] s iy\n",
    "ng = ŋ\n^h -\ne$ @\n한국 h a\nक़ि k i\nきょー o\nเม m\nሰላም s\n",
]


def read(path):
    with suppress(PhonotrellisError):
        Spelling.from_arrays(Spelling.read(path).to_arrays()).pronounce("hnge")
    with suppress(PhonotrellisError):
        Lexicon.read(path, phones=["R", "IY", "D"])
    return Lexicon.read(path)


def check(lexicon):
    assert Lexicon.from_arrays(lexicon.to_arrays()) == lexicon
    assert len(lexicon.table(list(lexicon), lexicon.phones)[0]) == lexicon.to_text().count("\n")
    words = normalise(lexicon.to_text(), lexicon)[:20]
    assert all(phone.split() == [phone] for word in words for phone in Spelling().pronounce(word))
    guesser = LetterToSound.from_arrays(LetterToSound.learn(lexicon).to_arrays())
    assert all(set(phones) <= set(lexicon.phones) for phones in guesser.pronounce_all(words))


if __name__ == "__main__":
    fuzz(read, check, SEEDS)
