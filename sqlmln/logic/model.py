"""A Markov logic network: declarations, and formulas with their weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlmln.errors import Place
from sqlmln.logic.formula import Constant, Formula, Variable, terms, walk


@dataclass(frozen=True)
class Predicate:
    name: str
    types: tuple[str, ...]
    exclusive: tuple[int, ...] = ()
    """The positions marked `!`: each setting of the other arguments is a block with one true atom."""
    closed: bool = False
    """Tuffy's `*` mark."""


@dataclass(frozen=True)
class Rule:
    """A formula of a model. It is soft with a weight, soft and not yet weighted, or hard."""

    formula: Formula
    weight: float | None = None
    hard: bool = False
    templates: tuple[Variable, ...] = ()
    """The free variables marked `+`: the rule stands for one rule for each of their constants."""
    place: Place | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Model:
    predicates: Mapping[str, Predicate] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    listed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each type, the constants that the model lists."""
    schema: str | None = None
    """The text of the schema file that the model was learned with."""

    def constants(self) -> dict[str, list[str]]:
        """For each type, the constants that the model lists or mentions. They belong to every world."""
        found = {name: dict.fromkeys(listed) for name, listed in self.listed.items()}
        for rule in self.rules:
            for part in walk(rule.formula):
                for term in terms(part):
                    if isinstance(term, Constant):
                        found.setdefault(term.type, {})[term.text] = None
        return {name: list(texts) for name, texts in found.items()}
