"""Inference and learning in hidden Markov models of any subject. Knows nothing of speech.

`model.HMM` is where to start. Its queries are in `queries`, which has `reader` check the data and
`inference` choose among the `kernels`. `fitting` and `learning` estimate its parameters.
"""

from phonotrellis.decoder.hmm.emissions.categorical import Categorical
from phonotrellis.decoder.hmm.emissions.counts import NegativeBinomial, Poisson
from phonotrellis.decoder.hmm.emissions.exponential_families import Gamma, VonMises
from phonotrellis.decoder.hmm.emissions.gaussian import Gaussian
from phonotrellis.decoder.hmm.emissions.given import LogLikelihoods
from phonotrellis.decoder.hmm.emissions.mixture import GaussianMixture
from phonotrellis.decoder.hmm.emissions.regression import GaussianRegression
from phonotrellis.decoder.hmm.emissions.sensors import Sensors
from phonotrellis.decoder.hmm.factored import FactoredHMM, Variable
from phonotrellis.decoder.hmm.higher_order import HigherOrderHMM
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.constraints import Dirichlet
from phonotrellis.decoder.hmm.learning import Fit
from phonotrellis.decoder.hmm.logistic import LogisticTransitions
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.decoder.hmm.particles import ParticleFilter
from phonotrellis.decoder.hmm.semi_markov import SemiMarkovHMM
from phonotrellis.decoder.hmm.tracker import Tracker

__all__ = [
    "HMM",
    "Categorical",
    "Dirichlet",
    "FactoredHMM",
    "Fit",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "GaussianRegression",
    "HigherOrderHMM",
    "LogLikelihoods",
    "LogisticTransitions",
    "NegativeBinomial",
    "ParticleFilter",
    "Poisson",
    "SemiMarkovHMM",
    "Sensors",
    "Tracker",
    "Variable",
    "VonMises",
    "checks",
]
