"""Markov networks on one table: weighted conjunctions of `column = value` conditions."""

from sqlmln.tabular.markovnet.fit import MarkovMethod
from sqlmln.tabular.markovnet.learn import learn_markovnet
from sqlmln.tabular.markovnet.model import MarkovNet

__all__ = ["MarkovMethod", "MarkovNet", "learn_markovnet"]
