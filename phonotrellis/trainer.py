"""`train`: from transcribed audio to a recogniser."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phonotrellis.audio.features.choosing import choose_encoder, make_front_end
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.features.whisper import WhisperEncoder
from phonotrellis.corpora import Corpus, read_corpus
from phonotrellis.corpora.reading import TierNames
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.outputs.guard import check_destination
from phonotrellis.parallel.choosing import workers_for
from phonotrellis.recognition import tasks
from phonotrellis.recognition.batches import as_corpus
from phonotrellis.recognition.tasks import PathLike, Sentences
from phonotrellis.recognizer import Recognizer
from phonotrellis.training import assembling, holding_out, schedule
from phonotrellis.training.checkpoint import Checkpoint
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import choose_lexicon, gather
from phonotrellis.training.report import amount, make_report
from phonotrellis.training.screening import Screen
from phonotrellis.training.scripts import as_heard, deal, word_counts
from phonotrellis.training.stages import STAGES
from phonotrellis.training.steps import Mask, Training

_log = logging.getLogger(__name__)
_LEAST_SECONDS_FOR_CONTEXT = 30.0


def train(
    *corpora: PathLike | Iterable[PathLike] | Corpus,
    out: PathLike | None = None,
    lexicon: PathLike | Mapping[str, Any] | None = None,
    spelling: PathLike | Mapping[str, Any] | None = None,
    letters: bool = False,
    lm: PathLike | NgramModel | None = None,
    text: Sentences | None = None,
    features: PathLike | None = None,
    until: str | None = None,
    noise: float | None = None,
    tier: TierNames = None,
    rate: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Recognizer:
    """Train a recogniser.

    Args:
        corpora: Folders and manifests of transcribed audio, or one `Corpus`.
        out: Where to save the model. A run that is cut short then resumes when it is repeated.
        lexicon: A dictionary file, or a mapping from words to phones. By default, the English one
            if it has the words, and otherwise the letters are the phones.
        spelling: Rules from letters to phones, as a file or a mapping.
        letters: Whether the letters are the phones, whatever the language.
        lm: The n-gram language model to keep, or its ARPA file.
        text: Sentences, or a file of them, for a bigram. By default, the transcripts.
        features: "mfcc", "whisper-tiny", "whisper-base", "whisper-small", or a folder that holds a
            Whisper checkpoint. By default whisper-base, unless it cannot be downloaded.
        until: The last stage: "mono", "tri", "lda" or "sat". By default "lda" with an encoder,
            which comes in at that stage, and otherwise "sat".
        noise: The share of the utterances that are heard again in rooms, babble, music and other
            noise, from 0 to 1. By default 0.16 with an encoder, and 0 on cepstra.
        tier: The TextGrid or ELAN tiers that hold the transcripts: names, or patterns.
        rate: The model's sample rate. By default, the corpus's lowest, up to 16,000 Hz.
        jobs: The number of threads. By default, one for each core.
        cluster: The address of a Dask scheduler whose workers do the work.

    Returns:
        The recogniser, with its training `report`.
    """
    text = tasks.checked(tasks.Options(lm=lm, text=text)).get("text")  # A generator is now a list.
    if until is not None and until not in STAGES:
        raise PhonotrellisError(f"no stage {until!r}; choose from {', '.join(STAGES)}")
    if noise is not None and not 0 <= noise <= 1:
        raise PhonotrellisError(f"noise is {noise}; it must be from 0 to 1")
    if out is not None:
        check_destination(out, "model")
    paths = [
        p
        for each in corpora
        for p in ([each] if isinstance(each, str | os.PathLike | Corpus) else each)
    ]
    corpus = as_corpus(read_corpus, paths, tier)
    words = choose_lexicon(corpus, lexicon, spelling, letters)
    with workers_for(jobs, cluster) as workers:
        material = gather(cut_long(corpus, workers, lexicon=words[0]), *words)
        language = tasks.as_language(lm, text, material.lexicon)
        rate, lowest_rate = material.band(rate)
        seconds = float(material.seconds.sum())
        encoder, until = _encoder_and_last_stage(features, until, seconds)
        front_end = make_front_end(encoder, rate)
        copies = schedule.copies(until, front_end, noise)
        checkpoint = None if out is None else Checkpoint(out, material, front_end, until, copies)
        _log.info("reading %s", amount(material, np.ones(len(material.utterances), bool)))
        fixed = front_end, lowest_rate, material.phones, copies
        training = Training(workers, deal(material), *fixed, with_trees=until != STAGES[0])
        screen = Screen(material, training.lengths, training.problems)
        held, whole_speakers = holding_out.choose(material)
        _run_stages(training, schedule.stages(until, front_end), screen, held, checkpoint)

        unseen = language
        if text is not None:
            said = [material.sentences[number] for number in np.flatnonzero(training.held_out)]
            rest = assembling.without(tasks.as_sentences(text, material.lexicon), said)
            unseen = NgramModel.estimate(rest, 2) if rest and said else language
        early = assembling.assemble(
            training.acoustic_model(), material, training.chosen, unseen, {}
        )
        new_share = holding_out.unseen_share(early, material, training.held_out, language is None)
        early = assembling.opened(early, new_share)
        held_out, calibration = holding_out.evaluate(
            early, material, training.held_out, whole_speakers, workers
        )

        training.chosen = screen.usable
        schedule.run(training, until, schedule.FINISH)
        acoustic, counts = training.acoustic_model(), training.variant_counts()
        heard = workers.each(word_counts, training.scripts, training.alignment)
        material = as_heard(material, heard)
    gmms = acoustic.final_gmms
    opening = f"Trained {gmms.states} states and {len(gmms.means)} Gaussians on"
    report = make_report(opening, acoustic, material, screen, training.visits, held_out)
    notes = report.summary, *([f"Held out: {held_out}."] if held_out else [])
    model = assembling.assemble(acoustic, material, screen.usable, language, counts)
    model = assembling.finished(replace(model, notes=notes, calibration=calibration))
    recognizer = Recognizer(assembling.opened(model, new_share), report=report)
    if out is not None and checkpoint:
        recognizer.save(out)
        checkpoint.remove()
    return recognizer


def _encoder_and_last_stage(
    features: PathLike | None, until: str | None, seconds: float
) -> tuple[WhisperEncoder | None, str]:
    """An encoder comes in at LDA, so a run that stops sooner has cepstra alone."""
    if until in STAGES[:2] and features not in (None, Mfcc.name):
        raise PhonotrellisError(f"an encoder comes in after the {until} stage; leave out --until")
    encoder = None if until in STAGES[:2] else choose_encoder(features)
    if encoder is None and seconds < _LEAST_SECONDS_FOR_CONTEXT:
        return None, STAGES[0]
    return encoder, until or ("lda" if encoder else "sat")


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
