"""Bayes nets on one table."""

from sqlmln.tabular.bayesnet.learn import learn_bayesnet
from sqlmln.tabular.bayesnet.network import BayesNet
from sqlmln.tabular.bayesnet.results import Posterior, Prediction, ProbabilityTable

__all__ = ["BayesNet", "Posterior", "Prediction", "ProbabilityTable", "learn_bayesnet"]
