"""The ways to learn weights, and the settings that each takes."""

from dataclasses import dataclass
from typing import get_args

from sqlmln.errors import InputError, SettingsConflictError, suggest
from sqlmln.learn.training import Learned, Training, learn_by_pseudo_likelihood
from sqlmln.optimise import Method as Optimiser

METHODS = ("pseudo-likelihood", "likelihood", "conditional", "perceptron")


@dataclass(frozen=True)
class Method:
    name: str = "pseudo-likelihood"
    em: bool = False
    optimiser: Optimiser = "auto"
    learning_rate: float | None = None
    plain_rate: bool = False

    @property
    def grounds(self) -> bool:
        return self.em or self.name != "pseudo-likelihood"

    def check(self, has_query: bool, narrowed: bool, balanced: bool, sampled: bool) -> None:
        """Refuse, before any work, a setting that this method would have to ignore."""
        for kind, value, choices in (
            ("method", self.name, METHODS),
            ("optimiser", self.optimiser, get_args(Optimiser)),
        ):
            if value not in choices:
                raise InputError(f"There is no {kind} {value}. {suggest(value, choices)}")
        if self.name in ("conditional", "perceptron") and not has_query:
            raise InputError(
                f"The method {self.name} predicts some predicates from others. Name them with --query."
            )
        settings = {
            "--balance-predicates": (balanced, ["pseudo-likelihood"]),
            "--sample": (sampled, ["pseudo-likelihood"]),
            "--for": (narrowed, ["pseudo-likelihood", "conditional", "perceptron"]),
            "--optimiser": (self.optimiser != "auto", ["likelihood", "conditional"]),
            "--learning-rate": (self.learning_rate is not None, ["perceptron"]),
            "--plain-rate": (self.plain_rate, ["perceptron"]),
        }
        for option, (given, methods) in settings.items():
            if given and self.name not in methods:
                raise SettingsConflictError(
                    f"{option} doesn't apply to the method {self.name}. Use {' or '.join(methods)}."
                )

    def learn(self, training: Training) -> Learned:
        """The methods that ground import SciPy and Numba, which take most of a second."""
        if self.name == "perceptron":
            from sqlmln.learn.perceptron import learn_by_perceptron

            rate = 1.0 if self.learning_rate is None else self.learning_rate
            return learn_by_perceptron(training, self.em, rate, scaled=not self.plain_rate)
        if self.name != "pseudo-likelihood":
            from sqlmln.learn.likelihood import learn_by_likelihood

            return learn_by_likelihood(training, self.optimiser)
        if self.em:
            from sqlmln.learn.em import learn_by_em

            return learn_by_em(training)
        return learn_by_pseudo_likelihood(training)
