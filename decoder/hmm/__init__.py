"""Inference and learning in hidden Markov models of any kind. Knows nothing of speech."""

from phonotrellis.decoder.hmm.categorical import Categorical
from phonotrellis.decoder.hmm.emissions import LogLikelihoods
from phonotrellis.decoder.hmm.factored import FactoredHMM, Variable
from phonotrellis.decoder.hmm.gaussian import Gaussian
from phonotrellis.decoder.hmm.higher_order import HigherOrderHMM
from phonotrellis.decoder.hmm.learning import Fit
from phonotrellis.decoder.hmm.mixture import GaussianMixture
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.decoder.hmm.particles import ParticleFilter
from phonotrellis.decoder.hmm.sensors import Sensors
from phonotrellis.decoder.hmm.tracker import Tracker

__all__ = [
    "HMM",
    "Categorical",
    "FactoredHMM",
    "Fit",
    "Gaussian",
    "GaussianMixture",
    "HigherOrderHMM",
    "LogLikelihoods",
    "ParticleFilter",
    "Sensors",
    "Tracker",
    "Variable",
]
