"""Linear chains: one row a token, a label to predict, and every other column a feature."""

from sqlmln.tabular.chain.learn import ChainMethod, learn_chain
from sqlmln.tabular.chain.model import Chain
from sqlmln.tabular.chain.tagging import Tagging

__all__ = ["Chain", "ChainMethod", "Tagging", "learn_chain"]
