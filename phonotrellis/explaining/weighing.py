"""From a recording to its explanation."""

from dataclasses import replace

import numpy as np

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.features.voice_activity import WHOLE_SECONDS, Samples
from phonotrellis.errors import PhonotrellisError
from phonotrellis.explaining.beam import nearest_rival, rival_words, watch
from phonotrellis.explaining.explanation import Explanation
from phonotrellis.explaining.readings import read_as
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.passes import decode
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.searches import Searches
from phonotrellis.results import Word

_FAINTEST_KEYWORD = 0.02  # The least confidence that is worth showing.


def explain(searches: Searches, recording: Recording, versus: str | None) -> Explanation:
    """Weigh the words heard against `versus`, or else against their nearest rival.

    Both are fitted to the features of the last pass, so adaptation cannot tell them apart.
    """
    if "wake" in searches.options:
        raise PhonotrellisError(
            "explain weighs one sentence; leave out --wake, and pass over the phrase with --start,"
            " or else give it as --keywords"
        )
    model, decoder = searches.model, searches.decoder
    where = f"{recording.utterance.path}: " if recording.utterance else ""
    front_end = decoder.acoustic.front_end
    samples = _one_sentence(recording, front_end.rate, where)
    heard = decode(decoder, front_end.frames(samples, recording.start))
    if not len(heard.features):
        raise PhonotrellisError(f"{where}no speech, so there is nothing to explain")
    spoken = decoder.words(heard.lattice)
    winner = read_as(spoken, heard, decoder, model) if len(heard.lattice.links) else None
    if winner is None:
        raise PhonotrellisError(
            f"{where}no sentence fits the recording, so there is nothing to explain; "
            "check the grammar, or try a wider --beam"
        )
    nearest, lattice = nearest_rival(decoder, heard)
    words = nearest if versus is None else _as_words(versus, decoder, model)
    rival = None if words is None else read_as(words, heard, decoder, model)
    if words is not None and rival is None:
        raise PhonotrellisError(
            f"{where}the recording is too short for the {len(words)} rival words; give fewer"
        )
    return Explanation(
        result=recording.result([searches.read(heard, 0)]),
        heard=winner,
        rival=rival,
        lm_weight=decoder.weights.language,
        rival_words=rival_words(decoder, heard, lattice),
        trellis=watch(decoder, heard),
        samples=samples,
        rate=front_end.rate,
        start=recording.start,
        keywords=_keywords(searches, heard.frames) if searches.spotted else None,
    )


def _keywords(searches: Searches, frames: Frames) -> tuple[Word, ...]:
    """The words of the keywords that are found, even below the threshold."""
    spotter = searches.spotter
    return replace(spotter, threshold=min(spotter.threshold, _FAINTEST_KEYWORD))(frames).words


def _one_sentence(recording: Recording, rate: int, where: str) -> Samples:
    """The samples of a recording that decoding would take whole."""
    blocks, count = [np.zeros(0, np.float32)], 0
    for block in recording.blocks():
        blocks.append(block)
        count += len(block)
        if count > WHOLE_SECONDS * rate:
            raise PhonotrellisError(
                f"{where}over {WHOLE_SECONDS} seconds is too long to explain; "
                "choose a part with --start and --end"
            )
    return np.concatenate(blocks)


def _as_words(text: str, decoder: Decoder, model: Model) -> list[str]:
    # Phones may differ only in case, so words that the decoder knows are taken as typed.
    known = set(decoder.graph.words)
    return text.split() if known.issuperset(text.split()) else normalise(text, model.lexicon)
