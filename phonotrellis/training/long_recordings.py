"""Cutting a transcribed recording that is long, or has several speakers, into utterances."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from phonotrellis.aligning.anchors import sounding, stretches
from phonotrellis.audio.features.voice_activity import WHOLE_SECONDS
from phonotrellis.corpora import Corpus, Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.text.transcripts import Token, TranscriptReader, possible_words
from phonotrellis.model.built_in import english
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.speaker_groups import seconds

_log = logging.getLogger(__name__)
_PAUSE_SECONDS = 0.1
# The English phone nearest to each symbol's usual value, in spelling, SAMPA and the IPA.
_PAIRS = (
    "a:AA b:B c:K d:D e:EH f:F g:G h:HH i:IY j:Y k:K l:L m:M n:N o:OW p:P q:K r:R s:S t:T u:UW v:V"
    " w:W x:HH y:IY z:Z I:IH O:AO U:UH V:AH S:SH Z:ZH C:SH N:NG @:AH {:AE 2:ER 3:ER 4:R 6:AH 9:ER"
    " ə:AH ɪ:IH ʊ:UH ʌ:AH ɔ:AO ʃ:SH ʒ:ZH ç:SH ŋ:NG θ:TH ð:DH"
)
_SOUNDS = dict(pair.split(":") for pair in _PAIRS.split())


class _Said(NamedTuple):
    typed: str
    token: Token
    speaker: str


def cut_long(
    corpus: Corpus, workers: Workers, model: Model | None = None, lexicon: Lexicon | None = None
) -> Corpus:
    """The corpus with each long recording cut at the pauses where `model` is sure of the words.

    A recording whose transcript labels several speakers is also cut where the speaker changes.
    With no model yet, the English one listens for its own likeness of each word of the `lexicon`.
    That is a poor likeness of another language, but it need only find its place in a known text.
    """
    long = [u for u in corpus.utterances if len(u.turns) > 1 or seconds(u) > WHOLE_SECONDS]
    if not long:
        return corpus
    _log.info("finding the words of %d long recording%s", len(long), "s" * (len(long) > 1))
    known = model.lexicon if model else Lexicon() if lexicon is None else lexicon
    reader = TranscriptReader(known, (utterance.text or "" for utterance in corpus.utterances))
    tokens = [
        [_Said(*pair, speaker) for speaker, text in each.turns for pair in reader.typed(text)]
        for each in long
    ]
    words = dict.fromkeys(possible_words(each.token for own in tokens for each in own))
    listening = model or english("mfcc")
    if model:
        said = known.updated(model.g2p.guess(words, known, model.acoustic.phones))
    else:
        said = _likenesses(words, known, listening)
    if model is None:  # Telephone speech is heard badly, but well enough for this.
        listening = replace(listening, acoustic=replace(listening.acoustic, lowest_rate=0))
    plans = workers.stream(_cut, zip(long, tokens, strict=True), replace(listening, lexicon=said))
    cut = dict(zip(long, plans, strict=True))
    parts = (part for each in corpus.utterances for part in cut.get(each, [each]))
    return replace(corpus, utterances=tuple(parts))


def _likenesses(words: Collection[str], known: Lexicon, likeness: Model) -> Lexicon:
    """Each word read as English, and sounded out from its own phones or else its letters."""
    from anyascii import anyascii

    names = {word: anyascii(word).lower() for word in words}
    read, phones = likeness.pronounce(names.values()), likeness.acoustic.phones
    likenesses = {}
    for word, name in names.items():
        variants = [each.phones for each in read.get(name, ())]
        if word in known:
            variants += [_sounded(each.phones, phones) for each in known[word]]
        elif name not in likeness.lexicon:
            variants.append(_sounded(name, ()))
        if usable := list(dict.fromkeys(filter(None, variants))):
            likenesses[word] = usable
    return Lexicon(likenesses, letters=known.letters)


def _sounded(symbols: Sequence[str], phones: Collection[str]) -> tuple[str, ...]:
    """The nearest English phones. A dictionary that already uses those `phones` keeps them."""
    from anyascii import anyascii

    bare = [symbol.rstrip("012").upper() for symbol in symbols]
    if all(name in phones for name in bare):
        return tuple(bare)
    nearest = (_SOUNDS.get(s[0]) or _SOUNDS.get(anyascii(s).lower()[:1]) for s in symbols)
    return tuple(filter(None, nearest))


def _cut(task: tuple[Utterance, list[_Said]], model: Model) -> list[Utterance]:
    """A stretch in which the change of speaker was not found goes to the one who says most."""
    utterance, said = task
    pieces, tokens = sounding(Recording(model.acoustic, utterance)), [each.token for each in said]
    turns = [at for at in range(1, len(said)) if said[at].speaker != said[at - 1].speaker]
    pause = _PAUSE_SECONDS if seconds(utterance) > WHOLE_SECONDS else inf
    try:
        plan = stretches(model, pieces, tokens, Workers(1), pause=pause, turns=turns)
    except PhonotrellisError:
        return [utterance]  # Reading it will fail again, and say why.
    parts = []
    for stretch in plan:
        speakers = Counter(each.speaker for each in said[stretch.words])
        speaker = max(speakers, key=speakers.__getitem__, default=utterance.speaker)
        text = " ".join(each.typed for each in said[stretch.words])
        part = replace(utterance, text=text, speaker=speaker, origin=None)
        parts.append(replace(part, start=stretch.start, end=stretch.end))
    return parts or [utterance]
