"""What inference returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sqlmln.infer.graph import Booleans, Floats

Covariance = Literal["full", "diagonal"] | None


@dataclass(frozen=True, eq=False)
class Marginals:
    probabilities: Floats
    standard_errors: Floats
    """Each probability's Monte Carlo error, judged across independent chains; 0 where it is exact."""
    methods: Mapping[str, int]
    """How many atoms each method served: "exact", "gibbs", "tempering" or "mc-sat"."""
    samples: int = 0
    mixed: bool = True
    """False if the chains disagree by more than chance allows, so that the answer cannot be trusted."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as why the chains did not mix."""


@dataclass(frozen=True, eq=False)
class BestState:
    state: Booleans
    score: float
    """Σ w·n in that state."""
    methods: Mapping[str, int]
    """How many atoms each method served: "exact" or "maxwalksat"."""
    counts: Floats
    """Each feature's count in that state."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """log Z and its derivatives by the weights."""

    log_partition: float | None
    """None where any component was sampled."""
    counts: Floats
    """E[n], the gradient."""
    standard_errors: Floats
    """The Monte Carlo error of `counts`."""
    covariance: Floats | None = None
    """Cov[n], the Hessian, or its diagonal, if that was asked for."""

    def __add__(self, other: "Expectations") -> "Expectations":
        """The expectations of two independent parts together."""
        first, second = self.log_partition, other.log_partition
        return Expectations(
            None if first is None or second is None else first + second,
            self.counts + other.counts,
            (self.standard_errors**2 + other.standard_errors**2) ** 0.5,
            None
            if self.covariance is None or other.covariance is None
            else self.covariance + other.covariance,
        )
