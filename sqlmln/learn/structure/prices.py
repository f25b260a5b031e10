"""The structure prior: what a clause must gain to be worth its literals."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import Conjunction, scored_literals

NEGLIGIBLE = 0.001
"""On large data everything is significant, so a literal must also explain this share of the entropy."""


@dataclass(frozen=True)
class Prices:
    penalty: float
    entropy: Mapping[str, float]
    """For each scored predicate, what a model that knows only its base rates loses."""
    is_automatic: bool
    """Whether the penalty is ours, and may be raised where pseudo-likelihood overstates a gain."""

    def merit(self, conjunction: Conjunction, gain: float, literals: int, weight: float = 0.0) -> float:
        """A clause's gain, less the price of the `literals` that it adds to the model's cost."""
        price = least = self.penalty
        if self.is_automatic:
            scored = scored_literals(conjunction, self.entropy)
            least = NEGLIGIBLE * sum(
                self.entropy[name] for name in dict.fromkeys(one.predicate for one in scored)
            )
            # A chance dependence is counted once for each scored literal in it.
            price = max(self.penalty * len(scored), least)
        # An edit that costs nothing must still be worth the trouble.
        return (
            gain
            - (price * literals or min(least, price / 2) * self.is_automatic)
            - self.clumsiness(conjunction, weight)
        )

    def clumsiness(self, conjunction: Conjunction, weight: float) -> float:
        """Of clauses with one effect, that with no negated condition and no negative weight reads best."""
        negated = sum(
            not (one.positive or one.predicate in self.entropy or one.is_equality) for one in conjunction
        )
        is_negative = weight > 0 and len(scored_literals(conjunction, self.entropy)) > 1
        return self.penalty / 4 * (negated + 2 * is_negative)
