"""The training schedule: a table of the steps of each stage, after Kaldi's GMM recipes.

Each stage starts by aligning with the model of the one before, so a resumed run is the same as an
unbroken one. `gaussians` and `states` are multiples of sizes that follow the amount of audio.
"""

from collections.abc import Callable
from operator import methodcaller as step

from phonotrellis.audio.features.front_end import FrontEnd
from phonotrellis.training.augmentation import Copy
from phonotrellis.training.stages import STAGES
from phonotrellis.training.steps import Training

Steps = tuple[Callable[[Training], None], ...]  # Each names a method of `Training`.

_SPEEDS = 0.9, 1.1
_ENCODER_NOISE = 0.16  # The share of the utterances that are heard again in noise, by default.

# Small monophones, which also show whose transcripts are wrong.
START: Steps = (
    step("flat_start", 10),
    step("baum_welch", 3, gaussians=1 / 4, realign=[1]),
    step("align"),
)

# A stage that others follow need only be good enough to align by.
_ON_THE_WAY: dict[str, Steps] = {
    "mono": (step("baum_welch", 2, gaussians=1 / 4, realign=[1]),),
    "tri": (
        step("align"),
        step("grow_trees", states=0.7),
        step("baum_welch", 5, gaussians=1 / 3, realign=[3, 5]),
    ),
    "lda": (
        step("align"),
        step("lda", 40),
        step("baum_welch", 1),
        step("mllt"),
        step("baum_welch", 7, gaussians=1 / 3, realign=[4, 6], semi_tied=[3, 5, 7]),
    ),
}

_LAST: dict[str, Steps] = {
    "mono": (step("baum_welch", 6, gaussians=2 / 3, realign=[1, 3], semi_tied=[6]),),
    "tri": (
        step("align"),
        step("grow_trees"),
        step("baum_welch", 6, gaussians=1, realign=[3], semi_tied=[6]),
    ),
    "lda": (
        *_ON_THE_WAY["lda"],
        step("add_copies"),
        step("align"),
        step("grow_trees"),
        step("baum_welch", 6, gaussians=1, realign=[4], semi_tied=[6]),
    ),
    # Speaker-adaptive training (Anastasakos and others, 1996).
    "sat": (
        step("add_copies"),
        step("align"),
        step("learn_speakers", rounds=2),
        step("baum_welch", 4, gaussians=1 / 3, semi_tied=[4]),
        step("switch_to_adapted"),
        step("baum_welch", 9, gaussians=1, realign=[5, 8], semi_tied=[3, 4, 6, 7, 9]),
    ),
}

# An encoder's states hardly depend on the speaker, and part many more triphones. The cepstral
# stages only give the first labels, and the noisy copies join once the encoder can align them.
_WITH_ENCODER: dict[str, Steps] = {
    "mono": _ON_THE_WAY["mono"],
    "tri": (
        step("align"),
        step("grow_trees", states=0.7),
        step("baum_welch", 3, gaussians=1 / 4, realign=[3]),
    ),
    "lda": (
        step("align"),
        step("lda", 48),
        step("baum_welch", 2, gaussians=1 / 4),
        step("add_copies"),
        step("align"),
        step("grow_trees", states=1.1, power=0.5),
        step("lda", 64),
        step("baum_welch", 1),
        step("mllt"),
        step("baum_welch", 2, realign=[2]),
        step("grow_trees", states=1.3, power=0.5),
        step("baum_welch", 4, gaussians=2 / 3, realign=[3], semi_tied=[4]),
    ),
    "sat": _LAST["sat"],
}

# The held-out utterances have joined the others by now.
FINISH: Steps = (
    step("baum_welch", 4, realign=[1], semi_tied=[2, 3]),
    step("update_speaker_independent"),
)


def stages(until: str, front_end: FrontEnd) -> dict[str, Steps]:
    """The steps of each stage, up to the last one wanted."""
    earlier = STAGES[: STAGES.index(until)]
    if front_end.hidden_size:
        return {name: _WITH_ENCODER[name] for name in (*earlier, until)}
    return {name: _ON_THE_WAY[name] for name in earlier} | {until: _LAST[until]}


def copies(until: str, front_end: FrontEnd, noise: float | None = None) -> list[Copy]:
    """The audio as it is, and the versions of it that join at LDA, with a share in `noise`."""
    if until in STAGES[:2]:
        return [Copy()]
    if noise is None:
        noise = _ENCODER_NOISE if front_end.hidden_size else 0.0
    quiet = [] if front_end.hidden_size else map(Copy, _SPEEDS)
    noisy = [Copy(speed, noisy=True, share=noise / len(_SPEEDS)) for speed in _SPEEDS if noise]
    return [Copy(), *quiet, *noisy]


def run(training: Training, stage: str, steps: Steps) -> None:
    """Take some steps, under a stage's name."""
    training.stage = stage
    for each in steps:
        each(training)
