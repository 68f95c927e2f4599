"""The steps of training, each a map over the corpus's shards and an update of the model.

`schedule.py` puts them in order. Every GMM and transition probability is estimated by Baum-Welch,
from the posteriors of `align`. Trees, LDA and fMLLR use each frame's likeliest state instead.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.audio.features.normalisation import CONTEXT, delta_projection
from phonotrellis.decoder.acoustic import transforms, trees, updates
from phonotrellis.decoder.acoustic.fmllr import FmllrPrior
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import Tying
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.pronunciation.tones import split_tone
from phonotrellis.model.acoustic_model import AcousticModel, Projection
from phonotrellis.parallel.workers import Column, Workers
from phonotrellis.training import shards
from phonotrellis.training.augmentation import Copy

_log = logging.getLogger(__name__)
Mask = NDArray[np.bool_]  # One flag for each utterance.
_DELTAS = 40  # Cepstra and their deltas, before LDA.
_STATES_PER_PHONE = 3
_LEAST_PHONE_SECONDS = 0.04  # Where three frames last longer, the middle state may be skipped.
_SKIP = -1.0
_RIDGE = 0.1  # Of the median variance, added to each of an encoder's in LDA.
_LEAST_REACH = 3
# In frames.
_SMOOTHING, _ENCODER_SMOOTHING, _SEMI_TIED_SMOOTHING = 20.0, 60.0, 300.0
_LEAST_FOR_A_GAUSSIAN, _LEAST_FOR_A_LEAF = 20.0, 50.0
_FLAT_START_SECONDS = 600.0
# The model's size follows the audio from this reference, and stops growing at about 20 hours.
_REFERENCE_SECONDS, _REFERENCE_STATES, _REFERENCE_GAUSSIANS = 2500.0, 500, 3000
_MOST_SECONDS, _MOST_GAUSSIANS = 70_000.0, 60_000


class Training:
    """The corpus on the workers, and the model so far.

    Attributes:
        stage: The name under which progress is logged.
        chosen: The utterances to train on.
        held_out: Those that will join them only for the last steps.
        lengths: Each utterance's number of frames.
        visits: Each state's expected frames in the last update, at the audio's own speed.
    """

    stage: str
    chosen: Mask
    held_out: Mask
    visits: NDArray[np.float64]
    projection: Projection
    tying: Tying
    transitions: TransitionModel
    gmms: Gmms
    features: Column[shards.ShardFeatures]
    alignment: Column[shards.Alignment]
    _copies: int  # How many versions of the corpus the features cover.
    _unlogged: Gmms | None  # What made the alignment, until its likelihood has been shown.

    def __init__(
        self,
        workers: Workers,
        scripts: Sequence[shards.Script],
        front_end: FrontEnd,
        lowest_rate: int,
        phones: tuple[str, ...],
        copies: Sequence[Copy],
        *,
        with_trees: bool = True,
    ) -> None:
        self.workers, self.scripts, self._plan = workers, workers.column(scripts), copies
        self._front_end, self._lowest_rate, self._phones = front_end, lowest_rate, phones
        # Only trees can tell apart the tones that share a phone's states.
        self._bases = [split_tone(phone) if with_trees else (phone, "") for phone in phones]
        self.clips = workers.keep(shards.read_clips, self.scripts, front_end, copies)
        self.lengths, self.problems = shards.surveyed(workers.each(shards.survey, self.clips))
        self._fmllr_prior: FmllrPrior | None = None
        self._set_aside: tuple[Gmms, Column[shards.ShardFeatures]] | None = None

    def acoustic_model(self) -> AcousticModel:
        """The model as it stands."""
        fixed = self._front_end, self._lowest_rate, self._phones
        parts = *fixed, self.projection, self.tying, self.transitions
        if self._set_aside is None:
            return AcousticModel(*parts, self.gmms)
        return AcousticModel(*parts, self._set_aside[0], self._fmllr_prior, self.gmms)

    def resume(self, model: AcousticModel) -> None:
        """Take up the model of a finished stage."""
        self.projection, self.gmms = model.projection, model.gmms
        self.transitions = model.transitions
        self._tie(model.tying)
        self._project(1)

    @property
    def seconds(self) -> float:
        """The length of the chosen utterances."""
        return float(self.lengths[self.chosen].sum()) * self._frame_seconds

    @property
    def gaussians(self) -> float:
        """The usual number of Gaussians for so much audio."""
        growth = float(max(self._size**0.9, self._size**1.1))
        return min(_REFERENCE_GAUSSIANS * growth, _MOST_GAUSSIANS)

    def misfits(self) -> NDArray[np.float64]:
        """How badly each utterance fits its transcript, by the last alignment."""
        work = shards.misfits, self.features, self.alignment, self.gmms
        return np.concatenate(list(self.workers.each(*work)))

    def variant_counts(self) -> dict[tuple[str, int], float]:
        """How often each pronunciation of a word was said, by the last alignment."""
        counts = self.workers.total(shards.variant_counts, self.scripts, self.alignment)
        return {variant: count / self._expansion for variant, count in counts.items()}

    # The steps.

    def flat_start(self, iterations: int) -> None:
        """Learn monophones from nothing, on cepstra and deltas of the shorter utterances."""
        mean, weight = self.workers.total(shards.channel_sums, self.clips).prior()
        self.projection = Projection(mean, weight, _affine(delta_projection(len(mean), _DELTAS)))
        self._project(1)
        tying = Tying.monophones(self._bases, _STATES_PER_PHONE)
        too_long = _STATES_PER_PHONE * self._frame_seconds > _LEAST_PHONE_SECONDS
        self._tie(replace(tying, skip=_SKIP) if too_long else tying)
        # All phones start alike, as the loud frames; silence starts as the quiet ones.
        both = self.workers.total(shards.loudness_moments, self.clips, self.features)
        halves = updates.single_gaussians(both, np.zeros(2, np.int32), _SMOOTHING)
        states = self.tying.monophone_state
        loud = self.tying.is_speech(states) * 1
        self.gmms = Gmms.single(halves.means[loud], halves.variances[loud], states)
        self.transitions = TransitionModel.flat(len(states))
        # Short utterances leave a flat start the least room to go wrong.
        draw = np.random.default_rng(0).random(len(self.lengths))
        order = np.argsort(np.where(self.chosen, self.lengths * (draw + 0.1), np.inf))
        seconds, few = np.cumsum(self.lengths[order]) * self._frame_seconds, self.chosen.copy()
        few[order[1:][seconds[:-1] > _FLAT_START_SECONDS]] = False
        for number in range(iterations):
            self._align(few, min(0.3, 0.1 + 0.05 * number), 60.0)
            self._update(2.0 * len(states) * (number >= iterations - 4))

    def align(self) -> None:
        """The expectation step: forward-backward through each transcript."""
        self._align(self.chosen, *self._trust)

    def baum_welch(
        self,
        iterations: int,
        *,
        gaussians: float = 0.0,
        realign: Collection[int] = (),
        semi_tied: Collection[int] = (),
    ) -> None:
        """Re-estimate the GMMs and transitions. Iterations are numbered from 1.

        Args:
            iterations: How many updates to make. All but the last also split Gaussians.
            gaussians: The multiple of the usual number of Gaussians to split toward.
            realign: The iterations that align first. The others reuse the states' posteriors.
            semi_tied: The iterations that also update the semi-tied covariances.
        """
        target = gaussians * self.gaussians
        for number in range(1, iterations + 1):
            if number in realign:
                self.align()
            self._update(target * (number < iterations), semi_tied=number in semi_tied)

    def grow_trees(self, states: float = 1.0, power: float = 0.8) -> None:
        """Tie triphones afresh, into a multiple of the usual `states` that grows by a `power`."""
        work = self.features, self.alignment, self.tying
        seen = self.workers.total(shards.context_moments, *work)
        leaves = int(states * _REFERENCE_STATES * self._size**power)
        self._tie(trees.grow_trees(seen, self.tying, leaves, _LEAST_FOR_A_LEAF * self._worth))
        self.alignment = self.workers.keep(shards.retie, *work, self.tying)
        self._start_gmms()
        self.transitions = TransitionModel.flat(self.gmms.states)

    def lda(self, dimensions: int) -> None:
        """Find the directions that best part the tied states, in the encoder or spliced cepstra."""
        hidden = self._front_end.hidden_size
        inputs = hidden or (2 * self._reach() + 1) * self._front_end.size
        blank = replace(
            self.projection, matrix=np.zeros((inputs + 1, 0), "f4"), from_encoder=hidden > 0
        )
        work = self.clips, self.alignment, blank, self.gmms.states
        classes, scatter = self.workers.total(shards.lda_statistics, *work)
        matrix = transforms.lda(classes, scatter, dimensions, _RIDGE if hidden else 0.0)
        offset = -classes.sums.sum(axis=0) / classes.counts.sum() @ matrix
        self._reproject(replace(blank, matrix=np.vstack([matrix, offset]).astype(np.float32)))

    def mllt(self) -> None:
        """Rotate the features so that diagonal covariances fit them best."""
        work = self.features, self.alignment, self.gmms, True
        moments, _, scatter = self.workers.total(shards.accumulate, *work)
        counts, covariances = transforms.within_gaussians(self.gmms, moments, scatter, 50.0)
        counts[: self.tying.states_per_phone] /= 10  # Silence would outweigh the speech.
        self._reproject(self.projection.then(_affine(transforms.mllt(counts, covariances))))

    def add_copies(self) -> None:
        """Bring in the augmented copies of the audio."""
        self._project(len(self._plan))

    def learn_speakers(self, rounds: int) -> None:
        """Alternate fMLLR and single Gaussians, retie, and learn how the speakers differ."""
        plain = self.features
        scatter = self.workers.total(shards.speech_scatter, plain, self.alignment)
        centre = scatter[-1, :-1] / scatter[-1, -1]
        spread = centre, scatter[:-1, :-1] / scatter[-1, -1] - np.outer(centre, centre)
        for _ in range(rounds):
            self._start_gmms()
            self._adapt(FmllrPrior.around(self.gmms.means, self.gmms.variances, *spread), 0)
        self.grow_trees()
        prior = FmllrPrior.around(self.gmms.means, self.gmms.variances, *spread)
        work = self.scripts, self.clips, self.alignment, self.projection, self.tying, prior
        deltas = np.concatenate(list(self.workers.each(shards.speaker_transforms, *work)))
        self._fmllr_prior, self.features = prior.knowing(deltas), plain
        self._start_gmms()

    def switch_to_adapted(self) -> None:
        """Set the speaker-independent GMMs aside, and start new ones on features after fMLLR."""
        assert self._fmllr_prior
        alignment, self._set_aside = self.alignment, (self.gmms, self.features)
        self._align(self.held_out, *self._trust)  # Their transforms need paths too.
        self.alignment = self.workers.keep(shards.with_paths, alignment, self.alignment)
        self._adapt(self._fmllr_prior, 1)
        self.alignment, self._unlogged = alignment, None
        means, precisions = self._fmllr_prior.means, self._fmllr_prior.precisions
        self.gmms = Gmms.single(means, 1 / precisions, self.tying.monophone_state)

    def update_speaker_independent(self) -> None:
        """Re-estimate the GMMs that were set aside, from the adapted GMMs' alignment."""
        if self._set_aside:
            adapted, (self.gmms, self.features) = self.gmms, self._set_aside
            self._update(0, semi_tied=True)
            self._set_aside, self.gmms = (self.gmms, self.features), adapted

    @property
    def _frame_seconds(self) -> float:
        return self._front_end.frame_seconds

    @property
    def _size(self) -> float:
        return min(self.seconds, _MOST_SECONDS) / _REFERENCE_SECONDS

    @property
    def _expansion(self) -> float:
        return sum(copy.share for copy in self._plan[: self._copies])

    @property
    def _worth(self) -> float:
        return float(self._expansion**0.7)  # Copies are not quite new frames.

    @property
    def _trust(self) -> tuple[float, float]:
        """The acoustic scale and the beam. Frames overlap, so their likelihoods count too much."""
        return (0.3, 24.0) if self.stage == "sat" else (0.15, 18.0)

    def _project(self, copies: int) -> None:
        self.features = self.workers.keep(shards.project, self.clips, self.projection, copies)
        self._copies = copies

    def _reproject(self, projection: Projection) -> None:
        self.projection = projection
        self._project(self._copies)
        self._start_gmms()

    def _tie(self, tying: Tying) -> None:
        self.tying, self._graphs = tying, self.workers.keep(shards.compose, self.scripts, tying)

    def _adapt(self, prior: FmllrPrior, alone: int) -> None:
        work = self.scripts, self.clips, self.alignment, self.projection, self.tying, prior, alone
        self.features = self.workers.keep(shards.adapt, *work)

    def _reach(self) -> int:
        """The frames on each side that LDA may use: about as many as a state of speech lasts.

        More tell frames apart better but words worse, by repeating the neighbours' evidence.
        """
        visits = self.workers.total(shards.state_moments, self.features, self.alignment).counts
        speech = self.tying.is_speech(self.tying.monophone_state)
        exits = visits * (1 - self.transitions.self_loop)
        return int(
            np.clip(round(visits[speech].sum() / exits[speech].sum()), _LEAST_REACH, CONTEXT)
        )

    def _start_gmms(self) -> None:
        moments = self.workers.total(shards.state_moments, self.features, self.alignment)
        self.gmms = updates.single_gaussians(moments, self.tying.monophone_state, _SMOOTHING)

    def _align(self, chosen: Mask, scale: float, beam: float) -> None:
        work = self.scripts, self._graphs, self.features, self.gmms, self.transitions
        self.alignment = self.workers.keep(shards.align, *work, chosen, scale, beam)
        self._unlogged = self.gmms

    def _update(self, gaussians: float, *, semi_tied: bool = False) -> None:
        """The maximisation step, followed by splitting toward so many `gaussians`."""
        gmms, worth = self.gmms, self._worth
        work = self.features, self.alignment, gmms, semi_tied
        moments, tally, scatter = self.workers.total(shards.accumulate, *work)
        if not tally.visits.any():
            raise PhonotrellisError(
                "nothing to train on: every transcript is too long for its audio"
            )
        if self._unlogged and not np.isnan(tally.log_likelihood):
            _log.info(
                "%s: %d states, %d Gaussians, log-likelihood %.3f a frame",
                *(self.stage, self._unlogged.states, len(self._unlogged.means)),
                tally.log_likelihood / tally.visits.sum(),
            )
            self._unlogged = None
        if semi_tied:
            smoothing = _SEMI_TIED_SMOOTHING * worth
            gmms, moments = transforms.update_semi_tied(gmms, moments, scatter, smoothing)
        least = _LEAST_FOR_A_GAUSSIAN * worth
        smoothing = worth * (_ENCODER_SMOOTHING if self.projection.from_encoder else _SMOOTHING)
        gmms = updates.reestimate(gmms, moments, smoothing=smoothing, least_frames=least / 4)
        self.gmms = (
            updates.split_gaussians(gmms, tally.visits, gaussians, least) if gaussians else gmms
        )
        self.transitions = TransitionModel.estimate(tally.stays, tally.visits, _SMOOTHING)
        self.visits = tally.visits / self._expansion


def _affine(matrix: NDArray[np.floating]) -> NDArray[np.float32]:
    """A linear transform as an affine one, with an offset of zero."""
    return np.pad(matrix, [(0, 1), (0, 0)]).astype(np.float32)
