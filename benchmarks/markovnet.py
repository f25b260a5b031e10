"""Feature search on NLTCS and Plants, beside L1 regression for each column. The data is in memory."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import report, run_jobs, time_call
from sqlmln.tabular.markovnet import learn_markovnet


def cells(data: Path, name: str, part: str) -> np.ndarray:
    return np.loadtxt(data / f"density/{name}.{part}.data", np.int8, delimiter=",")


def table(data: Path, name: str, part: str) -> pa.Table:
    return pa.table({f"x{i}": column for i, column in enumerate(cells(data, name, part).T)})


def search(data: Path, name: str) -> None:
    train = table(data, name, "train")
    timing = time_call(lambda: learn_markovnet(train))
    score = timing.result.score(table(data, name, "test"))
    figures = [f"{len(timing.result.features):,} features", f"pseudo {score.pseudo_log_likelihood:.4f}"]
    figures += [] if score.log_likelihood is None else [f"log-likelihood {score.log_likelihood:.4f}"]
    report(f"Feature search on {name}", timing, ", ".join(figures))


def nltcs(data: Path, scratch: Path) -> None:
    search(data, "nltcs")


def plants(data: Path, scratch: Path) -> None:
    search(data, "plants")


def l1_regression(data: Path, scratch: Path) -> None:
    """scikit-learn's logistic regression of each column on the others (C = 1), made symmetric."""
    from sklearn.linear_model import LogisticRegression

    def fit(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs, biases = np.zeros((rows.shape[1],) * 2), np.zeros(rows.shape[1])
        for i, column in enumerate(rows.T):
            if column.min() == column.max():
                biases[i] = (2 * column[0] - 1) * np.log(len(rows))
                continue
            others = np.arange(rows.shape[1]) != i
            model = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0).fit(
                rows[:, others], column
            )
            pairs[i, others], biases[i] = model.coef_[0], model.intercept_[0]
        return (pairs + pairs.T) / 2, biases

    for name in ("nltcs", "plants"):
        train, test = (cells(data, name, part).astype(float) for part in ("train", "test"))
        timing = time_call(lambda train=train: fit(train))
        pairs, biases = timing.result
        pseudo = -np.logaddexp(0, (1 - 2 * test) * (test @ pairs + biases)).sum(axis=1).mean()
        report(f"L1 regression on {name}", timing, f"pseudo {pseudo:.4f}")


if __name__ == "__main__":
    run_jobs(nltcs, plants, l1_regression)
