"""`train`: from transcribed audio to a recogniser."""

import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.corpora import read_corpus
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.model.speech_model import check_destination
from phonotrellis.parallel.choosing import workers_for
from phonotrellis.recognition import tasks
from phonotrellis.recognition.tasks import PathLike, Sentences
from phonotrellis.recognizer import Recognizer
from phonotrellis.training import assembling, holding_out, schedule
from phonotrellis.training.checkpoint import Checkpoint
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import choose_lexicon, gather
from phonotrellis.training.report import amount, make_report
from phonotrellis.training.screening import Screen
from phonotrellis.training.scripts import deal
from phonotrellis.training.stages import STAGES
from phonotrellis.training.steps import Mask, Training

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
    """Train a recogniser.

    Args:
        corpora: Folders and manifests of transcribed audio.
        out: Where to save the model. A run that is cut short then resumes when it is repeated.
        lexicon: A dictionary file, or a mapping from words to phones. By default, the English one
            if it has the words, and otherwise the letters are the phones.
        spelling: Rules from letters to phones, as a file or a mapping.
        letters: Whether the letters are the phones, whatever the language.
        lm: The n-gram language model to keep, or its ARPA file.
        text: Sentences, or a file of them, for a bigram. By default, the transcripts.
        until: The last stage: "mono", "tri", "lda" or "sat".
        rate: The model's sample rate. By default, the corpus's lowest, up to 16,000 Hz.
        jobs: The number of threads. By default, one for each core.
        cluster: The address of a Dask scheduler whose workers do the work.

    Returns:
        The recogniser, with its training `report`.
    """
    text = tasks.checked(tasks.Options(lm=lm, text=text)).get("text")  # A generator is now a list.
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
        language = tasks.as_language(lm, text, material.lexicon)
        rate, lowest_rate = material.band(rate)
        if material.seconds.sum() < _LEAST_SECONDS_FOR_CONTEXT:
            until = STAGES[0]
        checkpoint = Checkpoint(out, material, (until, rate)) if out is not None else None
        _log.info("reading %s", amount(material, np.ones(len(material.utterances), bool)))
        fixed = Mfcc.at(rate), lowest_rate, material.phones, schedule.speeds(until)
        training = Training(workers, deal(material), *fixed)
        screen = Screen(material, training.lengths, training.problems)
        held, whole_speakers = holding_out.choose(material)
        _run_stages(training, schedule.stages(until), screen, held, checkpoint)

        unseen = language
        if text is not None:
            said = [material.sentences[number] for number in np.flatnonzero(training.held_out)]
            rest = assembling.without(tasks.as_sentences(text, material.lexicon), said)
            unseen = NgramModel.estimate(rest, 2) if rest and said else language
        early = assembling.assemble(
            training.acoustic_model(), material, training.chosen, unseen, {}
        )
        held_out = holding_out.evaluate(early, material, training.held_out, whole_speakers, workers)

        training.chosen = screen.usable
        schedule.run(training, until, schedule.FINISH)
        acoustic, counts = training.acoustic_model(), training.variant_counts()
    gmms = acoustic.final_gmms
    opening = f"Trained {gmms.states} states and {len(gmms.means)} Gaussians on"
    report = make_report(opening, acoustic, material, screen, training.visits, held_out)
    notes = report.summary, *([f"Held out: {held_out}."] if held_out else [])
    model = assembling.assemble(acoustic, material, screen.usable, language, counts)
    recognizer = Recognizer(assembling.finished(model, notes), report=report)
    if out is not None and checkpoint:
        recognizer.save(out)
        checkpoint.remove()
    return recognizer


def _run_stages(
    training: Training,
    stages: Mapping[str, schedule.Steps],
    screen: Screen,
    held: Mask,
    checkpoint: Checkpoint | None,
) -> None:
    """Start or resume, leave out the wrong transcripts, and train without the `held` utterances."""
    names = list(stages)
    if checkpoint and (saved := checkpoint.load()) and saved[0] in names:
        done, model, misfits = saved
        _log.info("resuming after the %s stage", done)
        training.resume(model)
        names = names[names.index(done) + 1 :]
    else:  # These monophones serve only for the first alignment, so all may take part.
        training.chosen = screen.usable
        schedule.run(training, names[0], schedule.START)
        misfits = training.misfits()
    screen.judge(misfits)
    training.held_out = held & screen.usable & (screen.usable & ~held).any()
    training.chosen = screen.usable & ~training.held_out
    for name in names:
        schedule.run(training, name, stages[name])
        if checkpoint and name != names[-1]:
            checkpoint.save(name, training.acoustic_model(), misfits)
