"""Emission families: what each state's observations look like. Give one to :class:`hmmc.HMM`."""

from hmmc.emissions._autoregressive import Autoregressive
from hmmc.emissions._base import Emission
from hmmc.emissions._bernoulli import Bernoulli
from hmmc.emissions._categorical import Categorical
from hmmc.emissions._gamma import Gamma
from hmmc.emissions._gaussian import Gaussian
from hmmc.emissions._mixed import Mixed
from hmmc.emissions._mixture import GaussianMixture
from hmmc.emissions._multinomial import Multinomial
from hmmc.emissions._negative_binomial import NegativeBinomial
from hmmc.emissions._poisson import Poisson
from hmmc.emissions._student import StudentT
from hmmc.emissions._von_mises import VonMises

__all__ = [
    "Autoregressive",
    "Bernoulli",
    "Categorical",
    "Emission",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "Mixed",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "StudentT",
    "VonMises",
]
