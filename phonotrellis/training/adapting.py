"""Supervised adaptation of a trained model to a speaker or microphone, in two steps.

The features are moved toward the model, by fMLLR or, for an encoder, by ridge regression. MAP
adaptation then moves the means.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.corpora import Corpus
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.statistics import Moments
from phonotrellis.decoder.acoustic.updates import map_means
from phonotrellis.model.acoustic_model import Projection
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.training import shards
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.long_recordings import cut_long
from phonotrellis.training.material import gather
from phonotrellis.training.report import Report, make_report
from phonotrellis.training.screening import Screen
from phonotrellis.training.scripts import as_heard, deal, word_counts

_PRIOR_FRAMES, _SHIFT_PRIOR_FRAMES = 10.0, 4.0
_MOST_FRAMES = 100_000  # For the transform, which has learnt all that it can long before.
_ROUNDS = 3
_SCALE_AND_BEAM = 0.3, 60.0  # Of each round's forward-backward.
_RIDGE, _RIDGE_A_FRAME = 100.0, 0.4  # The weight of an encoder's old projection.


def adapt(model: Model, corpus: Corpus, workers: Workers) -> tuple[Model, Report]:
    """Fold the speaker's transform into the features, move the means, and learn any new words."""
    old = model.acoustic
    material = gather(cut_long(corpus, workers, model), model.lexicon, model.g2p, old.phones)
    scripts = workers.column(deal(material))
    clips = workers.keep(shards.read_clips, scripts, old.front_end, [Copy()])
    screen = Screen(material, *shards.surveyed(workers.each(shards.survey, clips)))
    mean, _ = workers.total(shards.channel_sums, clips).prior()
    projection = replace(old.projection, prior_mean=mean)
    graphs = workers.keep(shards.compose, scripts, old.tying)
    plain = features = workers.keep(shards.project, clips, projection, 1)
    gmms, prior, adapted = old.gmms, old.fmllr_prior, projection
    for number in range(_ROUNDS):
        task, compared = (scripts, graphs, features, gmms, old.transitions), screen.usable
        alignment = workers.keep(shards.align, *task, compared, *_SCALE_AND_BEAM)
        if number == 1:  # The features now suit the speaker, so a bad fit is the transcript's.
            misfits = workers.each(shards.misfits, features, alignment, gmms)
            screen.judge(np.concatenate(list(misfits)), from_encoder=projection.from_encoder)
            if (compared & ~screen.usable).any():
                alignment = workers.keep(shards.align, *task, screen.usable, *_SCALE_AND_BEAM)
        if prior and number < _ROUNDS - 1:
            stride = 1 + int(screen.lengths.sum()) // _MOST_FRAMES
            frames, states = zip(
                *workers.each(shards.sample, plain, alignment, stride), strict=True
            )
            change = prior.matrix(
                prior.estimate_from_paths(frames, states, old.tying, _MOST_FRAMES)
            )
            adapted = projection.then(change)
            features = workers.keep(shards.project, clips, adapted, 1)
            gmms = old.final_gmms
        elif projection.from_encoder and number < _ROUNDS - 1:
            work = clips, alignment, projection, old.gmms.states
            adapted = _regressed(projection, old.gmms, *workers.total(shards.lda_statistics, *work))
            features = workers.keep(shards.project, clips, adapted, 1)
    material = as_heard(material, workers.each(word_counts, scripts, alignment))
    moments, tally, _ = workers.total(shards.accumulate, features, alignment, gmms, False)
    gmms = map_means(_shifted(gmms, moments), moments, _PRIOR_FRAMES)
    if prior:
        target = Gmms.single(prior.means, 1 / prior.precisions, old.tying.monophone_state)
        moments = workers.total(shards.state_moments, features, alignment)
        prior = replace(prior, means=map_means(target, moments, _PRIOR_FRAMES).means)
    acoustic = replace(
        old,
        lowest_rate=min(old.lowest_rate, material.band(old.front_end.rate)[1]),
        projection=adapted,
        gmms=gmms,
        fmllr_prior=prior,
        adapted_gmms=gmms if prior else None,
    )
    report = make_report("Adapted to", acoustic, material, screen, tally.visits, None)
    notes = *model.notes, report.summary
    lexicon = material.lexicon_of(screen.usable)
    said = (word for n in np.flatnonzero(screen.usable) for word in material.sentences[n])
    language = model.language.with_words(said)
    model = replace(model, acoustic=acoustic, lexicon=lexicon, language=language, notes=notes)
    return model.opened(model.new_words.share) if model.new_words else model, report


def _shifted(gmms: Gmms, moments: Moments) -> Gmms:
    """Move each state's Gaussians together, since a few takes reach only some of them."""
    residuals = moments._replace(sums=moments.sums - moments.counts[:, None] * gmms.means)
    counts, sums, _ = residuals.pooled(gmms.owner, gmms.states)
    shifts = sums / (counts[:, None] + _SHIFT_PRIOR_FRAMES)
    return replace(gmms, means=(gmms.means + shifts[gmms.owner]).astype(np.float32))


def _regressed(
    projection: Projection, gmms: Gmms, classes: Moments, scatter: NDArray[np.float64]
) -> Projection:
    """Ridge regression of an encoder's projection, to bring frames to their states' means."""
    means = gmms.means
    if len(gmms.semi_tied):
        back = np.linalg.inv(gmms.semi_tied)
        parts = np.split(means, np.flatnonzero(np.diff(gmms.monophone_state[gmms.owner])) + 1)
        means = np.concatenate([part @ each for part, each in zip(parts, back, strict=True)])
    targets = np.add.reduceat(means * gmms.weights[:, None], gmms.first[:-1])
    sums = np.column_stack([classes.sums, classes.counts])  # Each input has a 1 appended.
    products = np.vstack([np.column_stack([scatter, classes.sums.sum(axis=0)]), sums.sum(axis=0)])
    pull = sums.T @ targets - products @ projection.matrix
    ridge = _RIDGE + _RIDGE_A_FRAME * classes.counts.sum()
    change = np.linalg.solve(products + ridge * np.eye(len(products)), pull)
    return replace(projection, matrix=(projection.matrix + change).astype(np.float32))
