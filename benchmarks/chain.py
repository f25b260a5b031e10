"""Chains on CoNLL-2000, beside CRFsuite (pip install python-crfsuite). The data is in memory for both."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import report, run_jobs, time_call
from sqlmln.tabular.chain import learn_chain

TASKS = {"tags": 1, "chunks": 2}
ROLES = {"sequence": "sentence", "position": "position", "label": "label"}


def tokens(path: Path, task: str) -> pa.Table:
    rows = []
    for sentence, text in enumerate(path.read_text(encoding="utf-8").strip().split("\n\n")):
        lines = [line.split() for line in text.splitlines()]
        words = ["<s>", *(line[0] for line in lines), "</s>"]
        for position, line in enumerate(lines):
            before, word, after = words[position : position + 3]
            features = {"word": word, "lower": word.lower(), "ending": word[-3:], "before": before}
            features |= {"after": after, "title": word.istitle(), "digit": word.isdigit()}
            features |= {"tag": line[1]} if task == "chunks" else {}
            rows.append({"sentence": sentence, "position": position, "label": line[TASKS[task]], **features})
    return pa.Table.from_pylist(rows)


def split(data: Path, task: str) -> tuple[pa.Table, pa.Table]:
    return tokens(data / "conll2000/train.txt", task), tokens(data / "conll2000/test.txt", task)


def ours(data: Path, method: str) -> None:
    for task in TASKS:
        train, test = split(data, task)
        learn_chain(train.slice(0, 200), method=method, **ROLES)  # Loads the compiled loops.
        timing = time_call(lambda train=train: learn_chain(train, method=method, **ROLES))
        report(f"CoNLL-2000 {task}, {method}", timing, f"{timing.result.tag(test).accuracy:.2%}")


def peer(data: Path, scratch: Path, algorithm: str, settings: dict[str, int]) -> None:
    import pycrfsuite

    def sentences(table: pa.Table) -> list[tuple[list[list[str]], list[str]]]:
        found: dict[int, tuple[list[list[str]], list[str]]] = {}
        for row in table.to_pylist():
            features, labels = found.setdefault(row["sentence"], ([], []))
            features.append([f"{name}={value}" for name, value in row.items() if name not in ROLES.values()])
            labels.append(row["label"])
        return list(found.values())

    train, test = map(sentences, split(data, "tags"))
    trainer, tagger = pycrfsuite.Trainer(algorithm, settings, verbose=False), pycrfsuite.Tagger()
    for features, labels in train:
        trainer.append(features, labels)
    timing = time_call(lambda: trainer.train(str(scratch / "model")))
    tagger.open(str(scratch / "model"))
    right = np.concatenate([np.array(tagger.tag(features)) == labels for features, labels in test])
    report(f"CoNLL-2000 tags, CRFsuite {algorithm}", timing, f"{right.mean():.2%}")


def perceptron(data: Path, scratch: Path) -> None:
    ours(data, "perceptron")


def crf(data: Path, scratch: Path) -> None:
    ours(data, "crf")


def crfsuite_perceptron(data: Path, scratch: Path) -> None:
    peer(data, scratch, "ap", {"max_iterations": 10})


def crfsuite_crf(data: Path, scratch: Path) -> None:
    peer(data, scratch, "lbfgs", {})


if __name__ == "__main__":
    run_jobs(perceptron, crf, crfsuite_perceptron, crfsuite_crf)
