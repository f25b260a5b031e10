"""Tag web requests as browsing or buying, from features made in SQL with lag and lead."""

import duckdb
import numpy as np
import pyarrow as pa

from sqlmln.tabular.chain import learn_chain

PAGES = ["home", "search", "product", "reviews", "basket", "pay"]
HABITS = {"browsing": [0.3, 0.3, 0.25, 0.1, 0.05, 0.0], "buying": [0.05, 0.1, 0.25, 0.2, 0.25, 0.15]}

rng = np.random.default_rng(0)
rows = []
for visit in range(1000):
    intent = "browsing"
    for step in range(20):
        if rng.random() < 0.1:
            intent = "buying" if intent == "browsing" else "browsing"
        rows.append(
            {"visit": visit, "step": step, "page": rng.choice(PAGES, p=HABITS[intent]), "intent": intent}
        )

db = duckdb.connect()
db.from_arrow(pa.Table.from_pylist(rows)).create("requests")
db.execute("""
    CREATE VIEW tokens AS
    SELECT *, lag(page) OVER steps AS previous_page, lead(page) OVER steps AS next_page
    FROM requests WINDOW steps AS (PARTITION BY visit ORDER BY step)
""")

train, test = "SELECT * FROM tokens WHERE visit < 800", "SELECT * FROM tokens WHERE visit >= 800"
chain = learn_chain(db, select=train, sequence="visit", position="step", label="intent", method="crf")
print(chain, chain.tag(db, select=test), sep="\n\n")
