"""Optimisers and the prior, for any model."""

from sqlmln.optimise.ascent import Method, maximise
from sqlmln.optimise.choice import Choices
from sqlmln.optimise.objective import Curvature, Evaluation, Floats, GaussianPrior, Objective, Optimum
from sqlmln.optimise.perceptron import voted_perceptron
from sqlmln.optimise.stochastic import Estimate, SampledObjective, maximise_sampled

__all__ = [
    "Choices",
    "Curvature",
    "Estimate",
    "Evaluation",
    "Floats",
    "GaussianPrior",
    "Method",
    "Objective",
    "Optimum",
    "SampledObjective",
    "maximise",
    "maximise_sampled",
    "voted_perceptron",
]
