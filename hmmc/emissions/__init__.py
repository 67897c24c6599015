"""Emission families: what each state's observations look like. Give one to :class:`hmmc.HMM`."""

from hmmc.emissions._base import Emission
from hmmc.emissions._categorical import Categorical
from hmmc.emissions._gaussian import Gaussian
from hmmc.emissions._mixture import GaussianMixture
from hmmc.emissions._multinomial import Multinomial
from hmmc.emissions._poisson import Poisson

__all__ = ["Categorical", "Emission", "Gaussian", "GaussianMixture", "Multinomial", "Poisson"]
