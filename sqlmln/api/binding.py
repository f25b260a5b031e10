"""A model and a database, checked against each other and ready to count."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlmln.errors import InputError, located, suggest
from sqlmln.logic.formula import Constant, free_variables, substitute
from sqlmln.logic.model import Model, Predicate, Rule
from sqlmln.logic.templates import expand_templates
from sqlmln.logic.write import format_formula
from sqlmln.sources.remote.store import ServerStore
from sqlmln.sources.store import Store
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.counts import violations
from sqlmln.statistics.scored import Scope

Names = str | Iterable[str] | None
"""One name, several with commas between them, or a list of either."""


def split_names(names: Names) -> list[str]:
    texts = [names] if isinstance(names, str) else names or ()
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",") if name.strip()))


def find_predicates(names: Names, predicates: Mapping[str, Predicate]) -> list[Predicate]:
    wanted = [names] if isinstance(names, str) and names in predicates else split_names(names)
    for name in wanted:
        if name not in predicates:
            raise InputError(f"There is no predicate {name}. {suggest(name, predicates)}")
    return [predicates[name] for name in wanted]


@dataclass(frozen=True, eq=False)
class Binding:
    model: Model
    constants: Mapping[str, Sequence[str]]
    """For the type of each `+` variable, its constants in all the worlds together."""
    in_evidence: Model
    """The model with those constants listed, since they belong to every world."""
    store: Store | ServerStore
    counter: Counter

    @cached_property
    def rules(self) -> list[Rule]:
        """The model's rules, with each `+` template written out."""
        return [one for rule in self.model.rules for one in expand_templates(rule, self.constants)]

    def scope(self, view: str | None) -> Scope | None:
        return None if view is None else Scope(view, *self.store.scope(view, self.in_evidence))

    def check_hard_rules(self) -> None:
        """Refuse data that breaks a hard formula, with one grounding that does."""
        for rule in (rule for rule in self.model.rules if rule.hard):
            with located(rule.place):
                count, worlds, keys = violations(self.counter, rule.formula, limit=1)
            if count:
                variables = free_variables(rule.formula)
                texts = (
                    self.store.decode(one.type, key)[0] for one, key in zip(variables, keys, strict=True)
                )
                values = {one: Constant(text, one.type) for one, text in zip(variables, texts, strict=True)}
                example = format_formula(substitute(rule.formula, values))
                raise InputError(
                    f"The data breaks this hard formula {'once' if count == 1 else f'{count:,} times'}. In "
                    f"{self.counter.evidence.worlds[worlds[0]]}, {example} is false. "
                    "Correct the data, or remove the full stop to make the formula soft.",
                    rule.place,
                )
