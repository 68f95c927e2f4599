"""Praat TextGrids, in the long and short text formats, and Praat's backslash trigraphs.

praatio is not used, because it drops the end of a cut-off file, or of one without a final line
break, and says nothing.
"""

import re
import unicodedata
from pathlib import Path

from phonotrellis.corpora.intervals import MAX_FILE_BYTES, Interval, Tier
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text

# Praat reads only free-standing strings and numbers, so its long and short formats are one.
# Comments and indices such as `[1]` are matched so as to be passed over.
_VALUE = re.compile(r'"([^"]*+(?:""[^"]*+)*+)"|![^\n]*|(?<![^\s=])([-+.\d][^\s"]*)')
_STRING, _NUMBER = 1, 2  # The groups of `_VALUE`.

# In Praat, a backslash and two characters stand for one: `\e'` is é, and `\sh` is ʃ.
# An accent's sign, its combining mark, and the letters that take it in either case:
_ACCENTS = {
    '"': ("\u0308", "aeiouy"),
    "'": ("\u0301", "aceinosuyz"),
    "`": ("\u0300", "aeiou"),
    "^": ("\u0302", "aeiou"),
    "~": ("\u0303", "ano"),
    "<": ("\u030c", "cdegnrstz"),
    ";": ("\u0328", "ae"),
    ":": ("\u030b", "ou"),
    ",": ("\u0327", "c"),
    "!": ("\u0307", "z"),
    "o": ("\u030a", "au"),
}
# The others, each as its two characters and then the one that they stand for.
_LETTERS = "aeæ AeÆ oeœ o/ø O/Ø ssß thþ ThÞ l/ł L/Ł d-đ D-Đ"
_IPA = (
    "abɒ asɑ atɐ ayɒ ctɔ e-ɘ efɛ erɜ hsʊ i-ɨ icɪ idɿ irʅ kbɞ mtɯ o-ɵ Oeɶ rhɤ srɚ swə u-ʉ vtʌ ycʏ"
    " b^ɓ bcʙ bfβ ccɕ cfχ d.ɖ d^ɗ dhð f.ɽ ffɸ fhɾ g^ɠ G^ʛ gcɢ gfɣ gsɡ h-ħ h^ɦ hcʜ hjɧ htɥ j-ɟ j^ʄ"
    " jcʝ l-ɬ l.ɭ lcʟ lzɮ l~ɫ mjɱ mlɰ n.ɳ ncɴ ngŋ njɲ r.ɻ rcʀ riʁ rlɺ rtɹ s.ʂ shʃ t.ʈ tfθ tSʧ tsʦ"
    " vsʋ wtʍ ytʎ z.ʐ zcʑ zhʒ ?gʔ ?-ʡ 9eʕ 9-ʢ O.ʘ |1ǀ |2ǁ |-ǂ |f| [f[ ]f] '1ˈ '2ˌ :fː .fˑ apʼ hr˞"
    " ^hʰ ^Hʱ ^jʲ ^wʷ ^gˠ ^9ˁ ^?ˀ ^lˡ ^mᵐ ^nⁿ ^Nᵑ ^sˢ ^xˣ ^yʸ ^fᶠ ^Gᶭ ^Mᵚ ^Yᶣ _u‿"
)
_DIACRITICS = (
    "`^\u0300 '^\u0301 ^^\u0302 ~^\u0303 -^\u0304 N^\u0306 :^\u0308 0^\u030a v^\u030c T(\u0318"
    " T)\u0319 cn\u031a cv\u031c T^\u031d Tv\u031e +v\u031f -v\u0320 :v\u0324 0v\u0325 |v\u0329"
    " Nv\u032a nv\u032f ~v\u0330 ~<\u0334 3v\u0339 Uv\u033a Dv\u033b li\u0361"
)
_GREEK = (
    "alα beβ gaγ deδ epε zeζ etη teθ ioι kaκ laλ muμ"
    " nuν xiξ onο piπ roρ siσ taτ upυ fiφ ciχ psψ omω"
)
_SIGNS = (
    "bs\\ un_ !d¡ ?d¿ <<« >>» \"l“ \"r” 'a' --– -m− +-± xx× :-÷ dg° eu€ Lp£ Y=¥ c/¢ SS§ .c· s2ς"
)
_TRIGRAPHS = {
    **{
        letter + sign: unicodedata.normalize("NFC", letter + mark)
        for sign, (mark, letters) in _ACCENTS.items()
        for letter in letters + letters.upper()
    },
    **{
        entry[:2]: entry[2]
        for table in (_LETTERS, _IPA, _DIACRITICS, _GREEK, _SIGNS)
        for entry in table.split()
    },
    **{entry[:2].capitalize(): entry[2].upper() for entry in _GREEK.split()},
    **{f"{sign} ": sign for sign in "#%&$^_"},  # Bare, these mark bold, italics and the like.
}


def read_textgrid(path: Path, *, verbatim: bool = False) -> tuple[float, float, list[Tier]]:
    """Return a TextGrid's start, end and tiers. Unless `verbatim`, trigraphs become characters.

    Raises:
        PhonotrellisError: If the file is not a whole TextGrid in one of the text formats.
    """
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    try:
        return _grid(text, verbatim)
    except (ValueError, StopIteration) as error:
        raise PhonotrellisError(
            f"{path}: not a readable TextGrid ({str(error) or 'it is cut off'}); "
            "save it from Praat as a text file"
        ) from error


def _grid(text: str, verbatim: bool) -> tuple[float, float, list[Tier]]:
    values = (match for match in _VALUE.finditer(text) if match.lastindex)

    def take(kind: int, expected: str) -> str:
        match = next(values)
        if match.lastindex != kind or (kind == _NUMBER and not _is_time(match[kind])):
            line = text.count("\n", 0, match.start()) + 1
            raise ValueError(f"expected {expected} on line {line}")
        return match[kind]

    def string() -> str:
        typed = take(_STRING, "text in quotes").replace('""', '"')
        if verbatim or "\\" not in typed:
            return typed
        return re.sub(r"\\([^\\]{2})", lambda match: _TRIGRAPHS.get(match[1], match[0]), typed)

    def number() -> float:
        return float(take(_NUMBER, "a number"))

    if "ooTextFile" not in text[:100] or not string() or string() != "TextGrid":
        raise ValueError("it lacks Praat's header")
    domain = number(), number()
    tiers = []
    for _ in range(0 if "<absent>" in text[:300] else int(number())):
        kind, name, first, last, size = string(), string(), number(), number(), int(number())
        intervals = []
        for _ in range(size):
            start = number()
            intervals.append(
                Interval(start, number() if kind == "IntervalTier" else start, string())
            )
        tiers.append(Tier(name, intervals, start=first, end=last, praat_class=kind))
    if next(values, None):
        raise ValueError("it holds more than its sizes say")
    return *domain, tiers


def _is_time(typed: str) -> bool:
    try:
        return abs(float(typed)) < 1e9
    except ValueError:
        return False
