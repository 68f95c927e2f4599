"""One run of training: gather the material, go through the stages, and report."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.corpora import read_corpus
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.model.acoustic_model import Acoustics
from phonotrellis.model.speech_model import Model, check_destination
from phonotrellis.parallel.workers import workers_for
from phonotrellis.recognition.tasks import (
    Options,
    PathLike,
    Sentences,
    as_language,
    checked,
    pronouncing,
)
from phonotrellis.recognizer import Recognizer
from phonotrellis.training import holding_out, screening
from phonotrellis.training.checkpoint import Checkpoint
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import Material, choose_lexicon, gather
from phonotrellis.training.report import amount, make_report
from phonotrellis.training.schedule import Schedule
from phonotrellis.training.scripts import deal
from phonotrellis.training.stages import STAGES

_log = logging.getLogger(__name__)
_LEAST_SECONDS_FOR_CONTEXT = 30.0


def train(
    *corpora: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    lexicon: PathLike | Mapping[str, Any] | None = None,
    spelling: PathLike | Mapping[str, Any] | None = None,
    letters: bool = False,
    lm: PathLike | NgramModel | None = None,
    text: Sentences | None = None,
    until: str = STAGES[-1],
    rate: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Recognizer:
    """Train a recogniser on folders and manifests of transcribed audio. See docs/training.md.

    With `out`, the model is saved there, and a run that is cut short resumes when it is repeated.
    """
    text = checked(Options(lm=lm, text=text)).get("text")  # A generator has become a list.
    if until not in STAGES:
        raise PhonotrellisError(f"no stage {until!r}; choose from {', '.join(STAGES)}")
    if out is not None:
        check_destination(out)
    paths = [
        p for each in corpora for p in ([each] if isinstance(each, str | os.PathLike) else each)
    ]
    corpus = read_corpus(*paths)
    words = choose_lexicon(corpus, lexicon, spelling, letters)
    with workers_for(jobs, cluster) as workers:
        material = gather(cut_long(corpus, workers, lexicon=words[0]), *words)
        language = as_language(lm, text, material.lexicon)
        rate, lowest_rate = material.band(rate)
        if material.seconds.sum() < _LEAST_SECONDS_FOR_CONTEXT:
            until = STAGES[0]
        checkpoint = Checkpoint(out, material, (until, rate)) if out is not None else None
        _log.info("reading %s", amount(material, np.ones(len(material.utterances), bool)))
        front_end = FrontEnd(rate)
        schedule = Schedule(workers, deal(material), front_end, lowest_rate, material.phones, until)
        held, whole = holding_out.choose(material)
        screen = screening.Screen(material, schedule.lengths, schedule.problems)
        done = -1
        if checkpoint and (saved := checkpoint.load()) and saved[0] in STAGES:
            done, misfits = STAGES.index(saved[0]), saved[2]
            _log.info("resuming after the %s stage", saved[0])
            schedule.resume(saved[1])
        else:
            misfits = schedule.flat_start(screen.usable)
        screen.judge(misfits)
        held &= screen.usable & (screen.usable & ~held).any()
        for stage in STAGES[done + 1 : STAGES.index(until) + 1]:
            schedule.run(stage, screen.usable & ~held, held)
            if checkpoint and stage != until:
                checkpoint.save(stage, schedule.acoustics(), misfits)
        early = _model(schedule.acoustics(), material, screen.usable & ~held, language)
        held_out = holding_out.evaluate(early, material, held, whole, workers)
        visits = schedule.finish(screen.usable)
        material = replace(material, lexicon=_weighted(material.lexicon, schedule.variant_counts()))
    model = _model(schedule.acoustics(), material, screen.usable, language)
    model = pronouncing(model, model.language.words)
    final = model.acoustics.final
    opening = f"Trained {final.states} states and {len(final.means)} Gaussians on"
    report = make_report(opening, model.acoustics, material, screen, visits, held_out)
    notes = report.summary, *([f"Held out: {held_out}."] if held_out else [])
    recognizer = Recognizer(replace(model, notes=notes), report=report)
    if out is not None and checkpoint:
        recognizer.save(out)
        checkpoint.remove()
    return recognizer


def _weighted(lexicon: Lexicon, counts: dict[tuple[str, int], float]) -> Lexicon:
    """The dictionary with each variant's probability drawn toward how often it was said."""
    entries = {}
    for word in sorted({word for word, _ in counts}):
        seen = [said.probability + counts.get((word, n), 0) for n, said in enumerate(lexicon[word])]
        pairs = zip(lexicon[word], seen, strict=True)
        entries[word] = [said._replace(probability=count / max(seen)) for said, count in pairs]
    return lexicon.updated(entries)


def _model(
    acoustics: Acoustics, material: Material, used: NDArray[np.bool_], language: NgramModel | None
) -> Model:
    sentences: Sequence[list[str]] = [material.sentences[n] for n in np.flatnonzero(used)]
    words = list({word: None for sentence in material.sentences for word in sentence})
    word, first_phone, phones, _ = material.lexicon.table(words, material.phones)
    said = zip(word.tolist(), np.split(phones.astype(str), first_phone[1:-1]), strict=True)
    spelt = {words[number]: names.tolist() for number, names in reversed(list(said))}
    bare = [[phone for word in sentence for phone in spelt[word]] for sentence in sentences]
    return Model(
        acoustics,
        material.lexicon,
        material.guesser,
        language or NgramModel.estimate(sentences, 2).with_words(words),
        NgramModel.estimate(bare, 2),
        *_weights(float(material.seconds[used].sum())),
    )


def _weights(seconds: float) -> tuple[float, float]:
    """The language weight and word penalty. More audio makes the sound more worth trusting.

    A lighter language model charges less for each word, and the penalty makes up for it.
    """
    weight = float(np.clip(17 * (seconds / 2400) ** -0.1, 14, 18))
    return round(weight, 1), round(3.3 * (20 - weight), 1)
