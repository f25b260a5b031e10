"""Bayes nets on one table."""

from sqlmln.tabular.bayesnet.learn import learn_bayesnet
from sqlmln.tabular.bayesnet.network import BayesNet
from sqlmln.tabular.bayesnet.tables import ProbabilityTable
from sqlmln.tabular.results import Posterior, Prediction

__all__ = ["BayesNet", "Posterior", "Prediction", "ProbabilityTable", "learn_bayesnet"]
