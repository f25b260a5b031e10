"""Label pages by the pages that they link to, when most of those have no label either."""

import numpy as np
import pyarrow as pa

import sqlmln

MODEL = """
Links(page, page)
Topic(page, topic!)

Links(p, q) ^ Topic(p, t) ^ Topic(q, t)
"""


def main(pages: int = 400) -> float:
    rng = np.random.default_rng(0)
    topics = rng.choice(["Art", "Law", "Sport"], pages)
    chance = np.where(topics[:, None] == topics, 16, 1) / pages
    source, target = np.nonzero(np.triu(rng.random((pages, pages)) < chance, 1))
    labelled = np.flatnonzero(rng.random(pages) < 0.3)
    tables = {
        "Links": pa.table({"page_1": source, "page_2": target}),
        "Topic": pa.table({"page": labelled, "topic": topics[labelled]}),
    }
    with sqlmln.connect(tables) as database:
        fit = sqlmln.learn_weights(sqlmln.MLN(MODEL), database, query="Topic")
        best = fit.model.infer(database, "Topic", top=1, per="page")
        guesses = [arguments for _, arguments, _ in best]
        accuracy = float(np.mean([topics[int(page)] == topic for page, topic in guesses]))
        print(fit, best.why("Topic({}, {})".format(*guesses[0])), f"Accuracy: {accuracy:.2f}", sep="\n\n")
    return accuracy


if __name__ == "__main__":
    main()
