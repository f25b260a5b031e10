"""The structure prior: what a clause must gain to be worth its literals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sqlmln.learn.structure.conjunction import Conjunction, scored_literals
from sqlmln.learn.structure.profile import Profile

_DOUBT = math.log(10)
"""The log-odds against there being one more clause at all."""
_NEGLIGIBLE = 0.001
"""On large data everything is significant, so a literal must also explain this share of the entropy."""
_MATERIAL = 0.005
"""A plain clause is worth a risk if each literal explains this share of what the model still loses."""
_LONGEST_PLAIN = 4


@dataclass
class Prices:
    profile: Profile
    penalty: float
    entropy: Mapping[str, float]
    """For each scored predicate, what a model that knows only its base rates loses."""
    is_automatic: bool
    """Whether the penalty is ours, and may be adjusted to each clause."""
    loss: float = math.inf
    """What the model still loses, once a clause has shown that the data is more than noise."""

    def of(self, conjunction: Conjunction, weight: float = 0.0, edits: int | None = None) -> float:
        """The price of a new clause, or of one that is so many `edits` from the starting model's."""
        if edits == 0:
            return 0.0
        literals, scored = edits or len(conjunction), len(scored_literals(conjunction, self.entropy))
        price = self.penalty * literals
        if self.is_automatic:
            if edits is None:
                price += _DOUBT + self.naming(conjunction)
            if edits is None and self._is_plain(conjunction):
                price = min(price, max(price / 2, _MATERIAL * self.loss * literals))
            # A chance dependence is counted once for each scored literal in it.
            price = max(price * scored, self.least_gain(conjunction) * literals)
        # Of clauses with one effect, that with no negated condition and no negative weight reads best.
        is_negative = weight > 0 and scored > 1
        return price + 0.75 * self.penalty * (self._negated(conjunction) + 2 * is_negative)

    def least_gain(self, conjunction: Conjunction) -> float:
        """What is worth the trouble of one edit."""
        names = dict.fromkeys(one.predicate for one in scored_literals(conjunction, self.entropy))
        return _NEGLIGIBLE * sum(self.entropy[name] for name in names) if self.is_automatic else 0.0

    def precedence(self, conjunction: Conjunction) -> float:
        """A factor on merit, for the order of choice alone: where gains are large, near ties go to what is
        present in the data, and not to what is absent."""
        return 0.9 ** self._negated(conjunction)

    def naming(self, conjunction: Conjunction) -> float:
        """The nats that it takes to name a clause's constants, if the penalty is ours."""
        pairs = (pair for one in conjunction for pair in zip(one.terms, self.profile.types(one), strict=True))
        sizes = [len(self.profile.categories.get(name, ())) for term, name in pairs if isinstance(term, str)]
        return math.log(math.prod(size or 1 for size in sizes)) if self.is_automatic else 0.0

    def _is_plain(self, conjunction: Conjunction) -> bool:
        """Such clauses are a small share of the candidates, so chance seldom favours one."""
        has_constant = any(isinstance(term, str) for one in conjunction for term in one.terms)
        return len(conjunction) <= _LONGEST_PLAIN and not has_constant and not self._negated(conjunction)

    def _negated(self, conjunction: Conjunction) -> int:
        return sum(not (one.positive or one.predicate in self.entropy) for one in conjunction)
