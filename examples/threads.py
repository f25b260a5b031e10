"""Where conditional likelihood beats pseudo-likelihood: labels that are passed down long chains.

Posts in a thread nearly always share a topic, and each has only weak cues to it. Given its neighbours' topics
a post needs no cue, so pseudo-likelihood learns little about them. But when all topics are hidden, the cues
are all there is.
"""

import numpy as np
import pyarrow

import sqlmln

MODEL = sqlmln.MLN("""
    Reply(post, post)
    Has(post, cue)
    Sport(post)
    Reply(x, y) => (Sport(x) <=> Sport(y))
    Has(x, +c) ^ Sport(x)
""")
CUES_OF_SPORT = np.array([0.30, 0.12, 0.70, 0.50, 0.80, 0.30])
CUES_OF_OTHERS = np.array([0.20, 0.20, 0.70, 0.60, 0.80, 0.30])


def generate(seed, threads=60, posts=40):
    rng = np.random.default_rng(seed)
    changes = rng.random((threads, posts)) < 0.002
    sport = ((rng.random((threads, 1)) < 0.3) ^ (changes.cumsum(axis=1) % 2 == 1)).ravel()
    post, cue = np.nonzero(
        rng.random((len(sport), 6)) < np.where(sport[:, None], CUES_OF_SPORT, CUES_OF_OTHERS)
    )
    replied = np.flatnonzero(np.arange(1, len(sport) + 1) % posts)
    tables = {
        "Reply": {"earlier": replied, "later": replied + 1},
        "Has": {"post": post, "cue": cue},
        "Sport": {"post": np.flatnonzero(sport)},
    }
    return sqlmln.connect({name: pyarrow.table(columns) for name, columns in tables.items()})


def held_out_precision(method, seed):
    fit = sqlmln.learn_weights(MODEL, generate(seed), query="Sport", method=method)
    return sqlmln.evaluate(fit.model, generate(seed + 1_000), query="Sport").average_precision


if __name__ == "__main__":
    for method in "pseudo-likelihood", "conditional", "perceptron":
        precision = np.mean([held_out_precision(method, seed) for seed in range(5)])
        print(f"{method}: average precision {precision:.3f}")
