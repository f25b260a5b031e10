"""The structure prior: what a clause must gain to be worth its literals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import Conjunction, scored_literals
from sqlmln.learn.structure.profile import Profile

_DOUBT = math.log(10)
"""The log-odds against there being one more clause at all."""
NEGLIGIBLE = 0.001
"""On large data everything is significant, so a literal must also explain this share of the entropy."""


@dataclass(frozen=True)
class Prices:
    profile: Profile
    penalty: float
    entropy: Mapping[str, float]
    """For each scored predicate, what a model that knows only its base rates loses."""
    is_automatic: bool
    """Whether the penalty is ours, and may be raised where pseudo-likelihood overstates a gain."""

    def merit(self, conjunction: Conjunction, gain: float, literals: int, weight: float = 0.0) -> float:
        """A clause's gain, less the price of the `literals` that it adds to the model's cost."""
        gain -= self.clumsiness(conjunction, weight)
        if not self.is_automatic:
            return gain - self.penalty * literals
        scored = scored_literals(conjunction, self.entropy)
        least = NEGLIGIBLE * sum(
            self.entropy[name] for name in dict.fromkeys(one.predicate for one in scored)
        )
        if literals == 0:
            # An edit that costs nothing must still be worth the trouble.
            return gain - least
        price = self.penalty * literals
        if literals == len(conjunction):
            price += _DOUBT + self.naming(conjunction)
        # A chance dependence is counted once for each scored literal in it.
        return gain - max(price * len(scored), least * literals, key=abs)

    def naming(self, conjunction: Conjunction) -> float:
        """The nats that it takes to name a clause's constants, if the penalty is ours."""
        pairs = (pair for one in conjunction for pair in zip(one.terms, self.profile.types(one), strict=True))
        sizes = [len(self.profile.categories.get(name, ())) for term, name in pairs if isinstance(term, str)]
        return math.log(math.prod(size or 1 for size in sizes)) if self.is_automatic else 0.0

    def clumsiness(self, conjunction: Conjunction, weight: float) -> float:
        """Of clauses with one effect, that with no negated condition and no negative weight reads best."""
        negated = sum(
            not (one.positive or one.predicate in self.entropy or one.is_equality) for one in conjunction
        )
        is_negative = weight > 0 and len(scored_literals(conjunction, self.entropy)) > 1
        return 0.75 * self.penalty * (negated + 2 * is_negative)
