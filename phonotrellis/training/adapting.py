"""Fitting a trained model to a little transcribed audio from a new speaker or microphone."""

from dataclasses import replace

import numpy as np

from phonotrellis.corpora import Corpus
from phonotrellis.decoder.acoustic.fmllr import apply
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.updates import shift_means
from phonotrellis.model.acoustic_model import speaker_change
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.training import shards
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import gather
from phonotrellis.training.report import Report, make_report
from phonotrellis.training.screening import Screen
from phonotrellis.training.scripts import deal

_PRIOR_FRAMES = 10.0
_MOST_FRAMES = 100_000  # For the transform, which has learnt all that it can long before.
_ROUNDS = 3


def adapt(model: Model, corpus: Corpus, workers: Workers) -> tuple[Model, Report]:
    """Fold the speaker's transform into the features, and move the means that the audio reaches."""
    old = model.acoustics
    material = gather(cut_long(corpus, workers, model), model.lexicon, model.guesser, old.phones)
    scripts = workers.column(deal(material))
    clips = workers.keep(shards.read_clips, scripts, old.front_end, (1.0,))
    screen = Screen(material, *shards.surveyed(workers.each(shards.survey, clips)))
    mean, _ = workers.total(shards.channel_sums, clips).prior()
    projection = replace(old.projection, prior_mean=mean)
    graphs = workers.keep(shards.compose, scripts, old.tying)
    plain = features = workers.keep(shards.project, clips, projection, 1)
    mixtures, speakers, matrix = old.mixtures, old.speakers, projection.matrix
    for number in range(_ROUNDS):
        work = scripts, graphs, features, mixtures, screen.usable, 0.3, 60.0
        alignment = workers.keep(shards.align, *work)
        if number == 1:
            misfits = workers.each(shards.misfits, features, alignment, mixtures)
            screen.judge(np.concatenate(list(misfits)))
        if speakers and number < _ROUNDS - 1:
            stride = 1 + int(screen.lengths.sum()) // _MOST_FRAMES
            frames, states = zip(
                *workers.each(shards.sample, plain, alignment, stride), strict=True
            )
            change = speakers.matrix(speaker_change(speakers, frames, states, _MOST_FRAMES))
            matrix = np.vstack(
                [projection.matrix[:-1] @ change[:-1], apply(change, projection.matrix[-1:])]
            )
            features = workers.keep(shards.project, clips, replace(projection, matrix=matrix), 1)
            mixtures = old.final
    moments, tally, _ = workers.total(shards.accumulate, features, alignment, mixtures, False)
    mixtures = shift_means(mixtures, moments, _PRIOR_FRAMES)
    if speakers:
        target = Mixtures.single(speakers.means, 1 / speakers.precisions, old.tying.family)
        moments = workers.total(shards.state_moments, features, alignment)
        speakers = replace(speakers, means=shift_means(target, moments, _PRIOR_FRAMES).means)
    acoustics = replace(
        old,
        lowest_rate=min(old.lowest_rate, material.band(old.front_end.rate)[1]),
        projection=replace(projection, matrix=matrix),
        mixtures=mixtures,
        speakers=speakers,
        adapted=mixtures if speakers else None,
    )
    report = make_report("Adapted to", acoustics, material, screen, tally.visits, None)
    notes = *model.notes, report.summary
    return replace(model, acoustics=acoustics, lexicon=material.lexicon, notes=notes), report
