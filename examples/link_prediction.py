"""Who will buy what? Learn from a share of the purchases, and recommend products not yet bought."""

import numpy as np
import pyarrow as pa

import sqlmln
from sqlmln.api.assessment import CrossValidation
from sqlmln.api.evaluation import cross_validate

MODEL = """
Follows(customer, genre)
InGenre(product, genre)
Buys(customer, product)

Follows(c, g) ^ InGenre(p, g) => Buys(c, p)
"""


def main(customers: int = 200, products: int = 60) -> CrossValidation:
    rng = np.random.default_rng(0)
    taste, genre = rng.integers(6, size=customers), rng.integers(6, size=products)
    buyer, bought = np.nonzero(
        rng.random((customers, products)) < np.where(taste[:, None] == genre, 0.5, 0.02)
    )
    tables = {
        "Follows": pa.table({"customer": np.arange(customers), "genre": taste}),
        "InGenre": pa.table({"product": np.arange(products), "genre": genre}),
        "Buys": pa.table({"customer": buyer, "product": bought}),
    }
    with sqlmln.connect(tables) as database:
        validation = cross_validate(sqlmln.MLN(MODEL), database, query="Buys", fold_by="customer")
        fit = sqlmln.learn_weights(sqlmln.MLN(MODEL), database, query="Buys")
        print(validation, fit.model.infer(database, "Buys", top=2, per="customer"), sep="\n\n")
    return validation


if __name__ == "__main__":
    main()
