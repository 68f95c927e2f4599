"""From a recording to its explanation."""

from collections.abc import Callable

import numpy as np

from phonotrellis.audio.features.normalisation import cepstra
from phonotrellis.audio.features.voice_activity import WHOLE_SECONDS, Samples
from phonotrellis.errors import PhonotrellisError
from phonotrellis.explaining.beam import nearest_rival, rival_words, watch
from phonotrellis.explaining.explanation import Explanation
from phonotrellis.explaining.readings import read_as
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.rejection import Verifier
from phonotrellis.results import Result


def explain(
    model: Model,
    listener: Listener,
    read: Callable[[Heard, int], Result],
    recording: Recording,
    versus: str | None,
) -> Explanation:
    """Weigh the words heard against `versus`, or else against their nearest rival.

    Both are fitted to the features of the last pass, so adaptation cannot tell them apart.
    """
    where = f"{recording.utterance.path}: " if recording.utterance else ""
    front_end = listener.acoustics.front_end
    samples = _one_sentence(recording, front_end.rate, where)
    heard = listener.hear(cepstra(front_end, samples, recording.start))
    if not len(heard.features):
        raise PhonotrellisError(f"{where}no speech, so there is nothing to explain")
    if isinstance(read, Verifier):
        heard, _ = read.clearest(heard)
    spoken = listener.spoken(heard.lattice)
    winner = read_as(spoken, heard, listener, model) if len(heard.lattice.links) else None
    if winner is None:
        raise PhonotrellisError(
            f"{where}no sentence fits the recording, so there is nothing to explain; "
            "check the grammar, or try a wider --beam"
        )
    nearest, lattice = nearest_rival(listener, heard)
    words = nearest if versus is None else _as_words(versus, listener, model)
    rival = None if words is None else read_as(words, heard, listener, model)
    if words is not None and rival is None:
        raise PhonotrellisError(
            f"{where}the recording is too short for the {len(words)} rival words; give fewer"
        )
    return Explanation(
        result=recording.result([read(heard, 0)]),
        heard=winner,
        rival=rival,
        lm_weight=listener.weights.language,
        rival_words=rival_words(listener, heard, lattice),
        trellis=watch(listener, heard),
        samples=samples,
        rate=front_end.rate,
        start=recording.start,
    )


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


def _as_words(text: str, listener: Listener, model: Model) -> list[str]:
    # Bare phones may differ only in case, so words that the listener knows are taken as typed.
    known = set(listener.graph.words)
    return text.split() if known.issuperset(text.split()) else normalise(text, model.lexicon)
