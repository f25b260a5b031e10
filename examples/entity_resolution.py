"""Which records are of the same person? Learn from one labelled batch, and match the next."""

import numpy as np
import pyarrow as pa

import sqlmln
from sqlmln.api.assessment import Evaluation
from sqlmln.api.evaluation import evaluate

MODEL = """
Has(record, field, value)
Same(record, record)

Has(a, +f, x) ^ Has(b, +f, x) => Same(a, b)
"""
VALUES = {"Surname": 40, "Postcode": 200, "BirthYear": 30}


def batch(seed: int, records: int = 120) -> dict[str, pa.Table]:
    """Several records of each person, with a fifth of their values mistyped."""
    rng = np.random.default_rng(seed)
    person, fields = rng.integers(records // 3, size=records), []
    for field, count in VALUES.items():
        right, wrong = rng.integers(count, size=records)[person], rng.integers(count, size=records)
        values = np.where(rng.random(records) < 0.2, wrong, right)
        fields.append(pa.table({"record": np.arange(records), "field": [field] * records, "value": values}))
    first, second = np.nonzero(person[:, None] == person)
    return {"Has": pa.concat_tables(fields), "Same": pa.table({"record_1": first, "record_2": second})}


def main() -> Evaluation:
    with sqlmln.connect(batch(0)) as labelled, sqlmln.connect(batch(1)) as new:
        fit = sqlmln.learn_weights(sqlmln.MLN(MODEL), labelled, query="Same")
        result = evaluate(fit.model, new, query="Same")
    print(fit, result, sep="\n\n")
    return result


if __name__ == "__main__":
    main()
