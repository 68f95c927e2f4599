"""Supervised adaptation of a trained model to a speaker or microphone, by fMLLR and then MAP."""

from dataclasses import replace

import numpy as np

from phonotrellis.corpora import Corpus
from phonotrellis.decoder.acoustic.fmllr import apply
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.updates import map_means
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
    old = model.acoustic
    material = gather(cut_long(corpus, workers, model), model.lexicon, model.g2p, old.phones)
    scripts = workers.column(deal(material))
    clips = workers.keep(shards.read_clips, scripts, old.front_end, (1.0,))
    screen = Screen(material, *shards.surveyed(workers.each(shards.survey, clips)))
    mean, _ = workers.total(shards.channel_sums, clips).prior()
    projection = replace(old.projection, prior_mean=mean)
    graphs = workers.keep(shards.compose, scripts, old.tying)
    plain = features = workers.keep(shards.project, clips, projection, 1)
    gmms, prior, matrix = old.gmms, old.fmllr_prior, projection.matrix
    for number in range(_ROUNDS):
        work = scripts, graphs, features, gmms, old.transitions, screen.usable, 0.3, 60.0
        alignment = workers.keep(shards.align, *work)
        if number == 1:
            misfits = workers.each(shards.misfits, features, alignment, gmms)
            screen.judge(np.concatenate(list(misfits)))
        if prior and number < _ROUNDS - 1:
            stride = 1 + int(screen.lengths.sum()) // _MOST_FRAMES
            frames, states = zip(
                *workers.each(shards.sample, plain, alignment, stride), strict=True
            )
            change = prior.matrix(
                prior.estimate_from_paths(frames, states, old.tying, _MOST_FRAMES)
            )
            matrix = np.vstack(
                [projection.matrix[:-1] @ change[:-1], apply(change, projection.matrix[-1:])]
            )
            features = workers.keep(shards.project, clips, replace(projection, matrix=matrix), 1)
            gmms = old.final_gmms
    moments, tally, _ = workers.total(shards.accumulate, features, alignment, gmms, False)
    gmms = map_means(gmms, moments, _PRIOR_FRAMES)
    if prior:
        target = Gmms.single(prior.means, 1 / prior.precisions, old.tying.monophone_state)
        moments = workers.total(shards.state_moments, features, alignment)
        prior = replace(prior, means=map_means(target, moments, _PRIOR_FRAMES).means)
    acoustic = replace(
        old,
        lowest_rate=min(old.lowest_rate, material.band(old.front_end.rate)[1]),
        projection=replace(projection, matrix=matrix),
        gmms=gmms,
        fmllr_prior=prior,
        adapted_gmms=gmms if prior else None,
    )
    report = make_report("Adapted to", acoustic, material, screen, tally.visits, None)
    notes = *model.notes, report.summary
    return replace(
        model, acoustic=acoustic, lexicon=material.lexicon_of(screen.usable), notes=notes
    ), report
