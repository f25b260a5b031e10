"""Random networks, and their scores and probabilities by brute force."""

import itertools
from collections import Counter
from math import lgamma, log, prod

import numpy as np

from sqlmln.tabular.bayesnet import BayesNet
from sqlmln.tabular.coding import Coding, Column


def random_network(count, seed, most_parents=2, most_values=3, sharpness=0.5):
    rng = np.random.default_rng(seed)
    sizes, order = rng.integers(2, most_values + 1, count), rng.permutation(count).tolist()
    parents = [()] * count
    for place, node in enumerate(order):
        drawn = rng.permutation(order[:place])[: rng.integers(1, most_parents + 1)]
        parents[node] = tuple(sorted(drawn.tolist()))
    tables = [rng.dirichlet([sharpness] * sizes[i], tuple(sizes[list(parents[i])])) for i in range(count)]
    columns = [Column(f"c{i}", tuple(f"v{value}" for value in range(size))) for i, size in enumerate(sizes)]
    return BayesNet(Coding(tuple(columns)), tuple(parents), tuple(tables))


def family_score(columns, child, parents, kind="bdeu", ess=1.0):
    """`columns` maps names to lists of values."""
    cells = Counter(zip(*(columns[name] for name in (*parents, child)), strict=True))
    margins = Counter()
    for cell, count in cells.items():
        margins[cell[:-1]] += count
    values, configurations = len(set(columns[child])), prod(len(set(columns[name])) for name in parents)
    if kind == "bic":
        fit = sum(count * log(count / margins[cell[:-1]]) for cell, count in cells.items())
        return fit - log(len(columns[child])) / 2 * configurations * (values - 1)
    prior = 1 if kind == "k2" else ess / values / configurations
    return sum(lgamma(prior + count) - lgamma(prior) for count in cells.values()) - sum(
        lgamma(prior * values + count) - lgamma(prior * values) for count in margins.values()
    )


def best_score(columns, kind="bdeu"):
    """The top score of any network, by dynamic programming over the sets of columns."""
    sets = [own for size in range(len(columns) + 1) for own in itertools.combinations(columns, size)]
    family, best = {}, {(): 0.0}
    for own in sets:
        less = {name: tuple(other for other in own if other != name) for name in own}
        for child in set(columns) - set(own):
            inherited = [family[child, smaller] for smaller in less.values()]
            family[child, own] = max([family_score(columns, child, own, kind), *inherited])
        if own:
            best[own] = max(best[smaller] + family[name, smaller] for name, smaller in less.items())
    return best[sets[-1]]


def posterior(network, target, evidence):
    """`evidence` maps columns' numbers to codes."""
    chances = np.zeros(network.coding.sizes[target])
    choices = [[evidence[i]] if i in evidence else range(size) for i, size in enumerate(network.coding.sizes)]
    for row in itertools.product(*choices):
        families = enumerate(zip(network.parents, network.probabilities, strict=True))
        chances[row[target]] += prod(table[*(row[p] for p in own), row[i]] for i, (own, table) in families)
    return chances / chances.sum()
