"""Statistical relational learning on the database you already have."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlmln.api.answer import Answer as Answer
    from sqlmln.api.database import Database as Database
    from sqlmln.api.database import connect as connect
    from sqlmln.api.evaluation import cross_validate as cross_validate
    from sqlmln.api.evaluation import evaluate as evaluate
    from sqlmln.api.fit import Fit as Fit
    from sqlmln.api.inspection import inspect as inspect
    from sqlmln.api.mln import MLN as MLN
    from sqlmln.api.structure import learn_structure as learn_structure
    from sqlmln.api.weights import learn_weights as learn_weights
    from sqlmln.api.weights import score as score
    from sqlmln.errors import InputError as InputError
    from sqlmln.errors import LimitError as LimitError
    from sqlmln.experiments.grid import grid as grid
    from sqlmln.experiments.run_log import RunLog as RunLog
    from sqlmln.tabular.bayesnet import BayesNet as BayesNet
    from sqlmln.tabular.bayesnet import learn_bayesnet as learn_bayesnet
    from sqlmln.tabular.chain import Chain as Chain
    from sqlmln.tabular.chain import learn_chain as learn_chain
    from sqlmln.tabular.markovnet import MarkovNet as MarkovNet
    from sqlmln.tabular.markovnet import learn_markovnet as learn_markovnet

__version__ = "0.1.0"

# Each name is imported on first use, so that `sqlmln --help` loads no database.
_MODULES = {
    "Database": "api.database",
    "connect": "api.database",
    "Fit": "api.fit",
    "inspect": "api.inspection",
    "MLN": "api.mln",
    "learn_weights": "api.weights",
    "score": "api.weights",
    "Answer": "api.answer",
    "evaluate": "api.evaluation",
    "cross_validate": "api.evaluation",
    "learn_structure": "api.structure",
    "RunLog": "experiments.run_log",
    "grid": "experiments.grid",
    "InputError": "errors",
    "LimitError": "errors",
    "BayesNet": "tabular.bayesnet",
    "learn_bayesnet": "tabular.bayesnet",
    "Chain": "tabular.chain",
    "learn_chain": "tabular.chain",
    "MarkovNet": "tabular.markovnet",
    "learn_markovnet": "tabular.markovnet",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sqlmln' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sqlmln.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
