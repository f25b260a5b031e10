"""What a user may set about a search."""

from dataclasses import dataclass

from sqlmln import defaults
from sqlmln.errors import InputError, LimitError, suggest
from sqlmln.optimise import GaussianPrior
from sqlmln.statistics.sampling import check_rate

SEARCHES = ("beam", "shortest-first")
MOST_LITERALS = 7


@dataclass(frozen=True)
class Settings:
    search: str = "beam"
    max_literals: int = 5
    max_variables: int = 5
    beam_width: int = 5
    penalty: float | None = None
    """For each literal. None is what it takes to name its predicate."""
    prior_sd: float = defaults.PRIOR_SD
    sample: float | None = None
    seed: int = 0

    @property
    def search_sd(self) -> float:
        """A tight prior rewards a needless literal, whose extra groundings allow a smaller weight."""
        return self.prior_sd * (3 if self.penalty is None else 1)

    def __post_init__(self) -> None:
        if self.search not in SEARCHES:
            raise InputError(f"There is no search {self.search}. {suggest(self.search, SEARCHES)}")
        for name in "max_literals", "max_variables", "beam_width":
            if getattr(self, name) < 1:
                raise InputError(f"--{name.replace('_', '-')} is {getattr(self, name)}. Give 1 or more.")
        if self.max_literals > MOST_LITERALS:
            raise LimitError(f"--max-literals is {self.max_literals}, and the limit is {MOST_LITERALS}.")
        if self.penalty is not None and not 0 <= self.penalty < float("inf"):
            raise InputError(f"The penalty is {self.penalty}. Give a number of 0 or more.")
        GaussianPrior(sd=self.prior_sd)
        check_rate(self.sample)
