"""The training schedule: flat-start monophones, triphones, LDA and MLLT, then adaptive training."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import CONTEXT, delta_projection
from phonotrellis.decoder.acoustic import transforms, updates
from phonotrellis.decoder.acoustic.fmllr import SpeakerSpace
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.statistics import Moments
from phonotrellis.decoder.acoustic.trees import grow_trees
from phonotrellis.decoder.acoustic.tying import STEPS, Tying
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model.acoustic_model import Acoustics, Projection, without_offset
from phonotrellis.parallel.workers import Column, Workers
from phonotrellis.training import shards

_log = logging.getLogger(__name__)
Mask = NDArray[np.bool_]
DIMENSIONS = 40
SPEEDS = 1.0, 0.9, 1.1
_LEAST_REACH = 3
_SMOOTHING = 20.0
_FRAMES_A_GAUSSIAN = 20.0
_FRAMES_A_LEAF = 50.0
_CORRELATION_SMOOTHING = 300.0
# Frames overlap, so their log-likelihoods count too much unless they are scaled down. The last
# stage can trust them more. Each scale is followed by its beam.
_SOFT, _SHARP = (0.15, 18.0), (0.3, 24.0)
_FIRST_PASSES_FRAMES = 60_000
_MOST_GAUSSIANS = 60_000
_MOST_FRAMES = 7_000_000  # The model grows no further after about 20 hours.


class Schedule:
    """The corpus on the workers, and the model so far.

    Each stage starts by aligning with the model of the one before, so a resumed run is the same
    as an unbroken one. A mask such as `chosen` has one flag for each utterance.
    """

    projection: Projection
    tying: Tying
    mixtures: Mixtures
    features: Column[shards.Features]
    alignment: Column[shards.Alignment]
    _unadapted: Column[shards.Features]
    _fresh: Mixtures | None  # What made the alignment, until its likelihood has been shown.
    _copies: int  # Of each utterance, at different speeds, that the features cover.
    _visits: NDArray[np.float64]

    def __init__(
        self,
        workers: Workers,
        scripts: Sequence[shards.Script],
        front_end: FrontEnd,
        lowest_rate: int,
        phones: tuple[str, ...],
        until: str,
    ) -> None:
        self.workers, self.scripts, self.until = workers, workers.column(scripts), until
        self._fixed = front_end, lowest_rate, phones
        self._speeds = SPEEDS if until in ("lda", "sat") else SPEEDS[:1]
        self.clips = workers.keep(shards.read_clips, self.scripts, front_end, self._speeds)
        self.lengths, self.problems = shards.surveyed(workers.each(shards.survey, self.clips))
        self.speakers: SpeakerSpace | None = None
        self.adapted: Mixtures | None = None

    def acoustics(self) -> Acoustics:
        """The model as it stands."""
        parts = *self._fixed, self.projection, self.tying, self.mixtures
        return Acoustics(*parts, self.speakers, self.adapted)

    def resume(self, acoustics: Acoustics) -> None:
        """Take up a model that an earlier run left."""
        self.projection, self.mixtures = acoustics.projection, acoustics.mixtures
        self._tie(acoustics.tying)
        self._project(1)

    def flat_start(self, chosen: Mask) -> NDArray[np.float64]:
        """Learn small monophones from nothing, and return `shards.misfits` under them.

        They serve only for the first alignment, so utterances that will be held out may take part.
        """
        self.stage, self.chosen = "mono", chosen
        mean, firmness = self.workers.total(shards.channel_sums, self.clips).prior()
        deltas = delta_projection(len(mean), DIMENSIONS)
        self.projection = Projection(mean, firmness, without_offset(deltas))
        self._project(1)
        self._tie(Tying.monophones(len(self._fixed[2])))
        both = self.workers.total(shards.loudness_moments, self.clips, self.features)
        # All phones start alike, as the loud frames; silence starts as the quiet ones.
        halves = updates.fit_singles(both, np.zeros(2, np.int32), _SMOOTHING)
        loud = (self.tying.family >= STEPS) * 1
        mixtures = Mixtures.single(halves.means[loud], halves.variances[loud], self.tying.family)
        # Short utterances leave a flat start the least room to go wrong.
        draw = np.random.default_rng(0).random(len(self.lengths))
        order = np.argsort(np.where(self.chosen, self.lengths * (draw + 0.1), np.inf))
        few = self.chosen.copy()
        few[order[1:][np.cumsum(self.lengths[order])[:-1] > _FIRST_PASSES_FRAMES]] = False
        for number in range(10):
            self._align(mixtures, few, (min(0.3, 0.1 + 0.05 * number), 60.0))
            mixtures = self._update(mixtures, 2.0 * mixtures.states if number > 5 else 0)
        self._align(mixtures, chosen)
        mixtures = self._refine(mixtures, self._gaussians() / 4, "uuu")
        self._align(mixtures, chosen)
        work = shards.misfits, self.features, self.alignment, mixtures
        self.mixtures = mixtures
        return np.concatenate(list(self.workers.each(*work)))

    def run(self, stage: str, chosen: Mask, held: Mask) -> None:
        """Train one stage on the `chosen` utterances. The `held` ones will join in `finish`."""
        self.stage, self.chosen, self._held = stage, chosen, held
        if stage == "sat":
            self._project(len(self._speeds))
        self._align(self.mixtures, chosen)
        {"mono": self._mono, "tri": self._tri, "lda": self._lda, "sat": self._sat}[stage]()

    def finish(self, chosen: Mask) -> NDArray[np.float64]:
        """The last passes. Returns how many frames each state has, at the audio's own speed."""
        self.chosen = chosen
        final = self._refine(self.adapted or self.mixtures, 0, "Arru")
        if self.adapted:
            self.adapted, self.features = final, self._unadapted
            final = self._refine(self.mixtures, 0, "r")
        self.mixtures = final
        return self._visits / self._copies

    def variant_counts(self) -> dict[tuple[str, int], float]:
        """How often each variant of a word was said, by the last alignment."""
        counts = self.workers.total(shards.variant_counts, self.scripts, self.alignment)
        return {variant: count / self._copies for variant, count in counts.items()}

    def _mono(self) -> None:
        if self.until == "mono":
            self.mixtures = self._refine(self.mixtures, self._gaussians() / 1.5, "uuAuur")
        else:
            self.mixtures = self._refine(self.mixtures, self._gaussians() / 4, "uu")

    def _tri(self) -> None:
        if self.until == "tri":
            self._retie(1.0)
            self.mixtures = self._refine(self._singles(), self._gaussians(), "uuAuur")
        else:
            self._retie(0.7)
            self.mixtures = self._refine(self._singles(), self._gaussians() / 3, "uuAuA")

    def _lda(self) -> None:
        self._learn_projection()
        self.mixtures = self._refine(self._singles(), self._gaussians() / 3, "uurArAr")
        if self.until == "lda":
            self._project(len(self._speeds))
            self._align(self.mixtures, self.chosen)
            self._retie(1.0)
            self.mixtures = self._refine(self._singles(), self._gaussians(), "uuuAur")

    def _sat(self) -> None:
        """Learn how speakers differ, and train mixtures on features with that taken out."""
        self._unadapted = self.features
        scatter = self.workers.total(shards.speech_scatter, self.features, self.alignment)
        centre = scatter[-1, :-1] / scatter[-1, -1]
        covariance = scatter[:-1, :-1] / scatter[-1, -1] - np.outer(centre, centre)
        for _ in range(2):
            target = self._singles()
            self._adapt(SpeakerSpace.around(target.means, target.variances, centre, covariance), 0)
        self._retie(1.0)
        target = self._singles()
        space = SpeakerSpace.around(target.means, target.variances, centre, covariance)
        work = self.scripts, self.clips, self.alignment, self.projection, space
        changes = np.concatenate(list(self.workers.each(shards.speaker_changes, *work)))
        self.speakers = space.knowing(changes)

        self.features, alignment = self._unadapted, self.alignment
        self.mixtures = self._refine(self._singles(), self._gaussians() / 3, "uuur")
        self._align(self.mixtures, self._held)
        self.alignment = self.workers.keep(shards.with_paths, alignment, self.alignment)
        self._adapt(self.speakers, 1)
        self.alignment, self._fresh = alignment, None
        self.adapted = self._refine(target, self._gaussians(), "uurrArrAr")

    @property
    def _frames(self) -> int:
        return min(int(self.lengths[self.chosen].sum()), _MOST_FRAMES)

    def _gaussians(self) -> float:
        size = self._frames / 250_000
        return min(3000 * float(max(size**0.9, size**1.1)), _MOST_GAUSSIANS)

    def _project(self, copies: int) -> None:
        self.features = self.workers.keep(shards.project, self.clips, self.projection, copies)
        self._copies = copies

    def _tie(self, tying: Tying) -> None:
        self.tying, self.graphs = tying, self.workers.keep(shards.compose, self.scripts, tying)

    def _adapt(self, space: SpeakerSpace, alone: int) -> None:
        work = self.scripts, self.clips, self.alignment, self.projection, space, alone
        self.features = self.workers.keep(shards.adapt, *work)

    def _learn_projection(self) -> None:
        work = self.clips, self.alignment, self.projection, len(self.tying.family)
        classes, scatter = self.workers.total(shards.spliced_moments, *work)
        outer = (CONTEXT - self._reach(classes.counts)) * len(self.projection.prior_mean)
        inner = slice(outer, len(scatter) - outer)
        matrix = np.zeros((len(scatter), DIMENSIONS))
        near = classes._replace(sums=classes.sums[:, inner])
        matrix[inner] = transforms.discriminants(near, scatter[inner, inner], DIMENSIONS)
        self.projection = replace(self.projection, matrix=without_offset(matrix))
        self._project(self._copies)
        mixtures = self._refine(self._singles(), self._gaussians() / 3, "u")
        moments, _, scatter = self._accumulate(mixtures, with_scatter=True)
        counts, covariances = transforms.within_gaussians(mixtures, moments, scatter, 50.0)
        counts[:STEPS] /= 10
        matrix = matrix @ transforms.decorrelation(counts, covariances)
        self.projection = replace(self.projection, matrix=without_offset(matrix))
        self._project(self._copies)

    def _reach(self, visits: NDArray[np.float64]) -> int:
        """The frames on each side that LDA may use: about as many as a state of speech lasts.

        More tell frames apart better but words worse, by repeating the neighbours' evidence.
        """
        speech = self.tying.family >= STEPS
        lasting = visits[speech].sum() / (visits * (1 - self.mixtures.stay))[speech].sum()
        return int(np.clip(round(lasting), _LEAST_REACH, CONTEXT))

    def _retie(self, share: float) -> None:
        work = self.features, self.alignment, self.tying
        seen = self.workers.total(shards.context_moments, *work)
        leaves = int(share * 500 * (self._frames / 250_000) ** 0.8)
        least = _FRAMES_A_LEAF * self._copies**0.7
        self._tie(grow_trees(seen, len(self.tying.context), leaves, least))
        self.alignment = self.workers.keep(shards.retie, *work, self.tying)

    def _singles(self) -> Mixtures:
        moments = self.workers.total(shards.state_moments, self.features, self.alignment)
        return updates.fit_singles(moments, self.tying.family, _SMOOTHING)

    def _refine(self, mixtures: Mixtures, gaussians: float, passes: str) -> Mixtures:
        """Each letter is an update: A after aligning afresh, r with rotations, u neither."""
        for number, kind in enumerate(passes):
            if kind == "A":
                self._align(mixtures, self.chosen)
            growing = number < len(passes) - 1
            mixtures = self._update(mixtures, gaussians * growing, rotate=kind == "r")
        return mixtures

    def _align(
        self, mixtures: Mixtures, chosen: Mask, trust: tuple[float, float] | None = None
    ) -> None:
        scale, beam = trust or (_SHARP if self.stage == "sat" else _SOFT)
        work = self.scripts, self.graphs, self.features, mixtures, chosen, scale, beam
        self.alignment = self.workers.keep(shards.align, *work)
        self._fresh = mixtures

    def _accumulate(
        self, mixtures: Mixtures, *, with_scatter: bool
    ) -> tuple[Moments, shards.Tally, NDArray[np.float64]]:
        work = self.features, self.alignment, mixtures, with_scatter
        return self.workers.total(shards.accumulate, *work)

    def _update(self, mixtures: Mixtures, gaussians: float, *, rotate: bool = False) -> Mixtures:
        moments, tally, scatter = self._accumulate(mixtures, with_scatter=rotate)
        self._visits = tally.visits
        if not tally.visits.any():
            raise PhonotrellisError(
                "nothing to train on: every transcript is too long for its audio"
            )
        if self._fresh and not np.isnan(tally.log_likelihood):
            _log.info(
                "%s: %d states, %d Gaussians, log-likelihood %.3f a frame",
                *(self.stage, self._fresh.states, len(self._fresh.means)),
                tally.log_likelihood / tally.visits.sum(),
            )
            self._fresh = None
        worth = self._copies**0.7  # Copies are not quite new frames.
        if rotate:
            mixtures, moments = transforms.rotated(
                mixtures, moments, scatter, _CORRELATION_SMOOTHING * worth
            )
        least = _FRAMES_A_GAUSSIAN * worth
        mixtures = updates.reestimate(
            mixtures, moments, smoothing=_SMOOTHING * worth, least_frames=least / 4
        )
        mixtures = updates.with_durations(mixtures, tally.stays, tally.visits, _SMOOTHING)
        return updates.grow(mixtures, tally.visits, gaussians, least) if gaussians else mixtures
