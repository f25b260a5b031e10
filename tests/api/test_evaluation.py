"""Evaluation scores every known atom, and nothing held out reaches a learner."""

import numpy as np
import pytest
from sklearn import metrics

import sqlmln
from sqlmln import MLN, InputError
from sqlmln.api.evaluation import cross_validate, evaluate

MODEL = """Smokes(person)\nCoughs(person)\nLikes(person, person)
1.5 Smokes(x) => Coughs(x)\nLikes(x, y) ^ Smokes(x)"""


def facts(seed, people=30):
    rng, lines = np.random.default_rng(seed), []
    for person in (f"P{seed}_{number}" for number in range(people)):
        smokes = rng.random() < 0.5
        lines += [
            f"{'' if smokes else '!'}Smokes({person})",
            f"Likes({person}, P{seed}_{rng.integers(people)})",
        ]
        lines += [f"Coughs({person})"] * (rng.random() < (0.8 if smokes else 0.1))
    return lines


@pytest.fixture
def write(tmp_path):
    def write_worlds(*worlds):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        for number, lines in enumerate(worlds):
            (folder / f"{number}.db").write_text("\n".join(lines))
        return sorted(folder.iterdir())

    return write_worlds


def test_metrics_are_those_of_the_known_atoms(write):
    lines, people = facts(0), [f"P0_{number}" for number in range(30)]
    result = evaluate(MLN(MODEL), sqlmln.connect(write([*lines, "?Coughs(Q)"])), query="Coughs")
    truth = [f"Coughs({person})" in lines for person in people]
    chances = [1 / (1 + np.exp(-1.5 * (f"Smokes({person})" in lines))) for person in people]
    assert (result.atoms, result.base_rate) == (30, np.mean(truth))
    assert result.average_precision == pytest.approx(metrics.average_precision_score(truth, chances))
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(truth, chances))
    assert result.conditional_log_likelihood == pytest.approx(-metrics.log_loss(truth, chances))
    assert evaluate(MLN(MODEL), sqlmln.connect(write(lines)), query="Coughs", for_view="Smokes").atoms == sum(
        np.array(chances) > 0.5
    )


@pytest.mark.parametrize("worlds", [2, 3])
def test_a_world_fold_equals_learning_from_the_other_files(write, worlds):
    paths, model = (
        write(*(facts(seed, 8) for seed in range(worlds))),
        MLN(MODEL + "\nLikes(x, +y) => Coughs(x)"),
    )
    result = cross_validate(model, sqlmln.connect(paths), query="Coughs")
    for path, fit, fold in zip(paths, result.fits, result.folds, strict=True):
        alone = sqlmln.learn_weights(
            model, sqlmln.connect([one for one in paths if one != path]), query="Coughs"
        )
        assert fit.weights == pytest.approx(alone.weights, abs=1e-6)
        expected = evaluate(alone.model, sqlmln.connect(path), query="Coughs")
        assert fold.conditional_log_likelihood == pytest.approx(expected.conditional_log_likelihood)


@pytest.mark.parametrize(
    ("query", "options", "atoms", "training"),
    [
        ("Coughs", {}, 30, 24),
        ("Likes", {"folds": 3}, 900, 600),
        ("Likes", {"folds": 3, "fold_by": "person"}, 900, 400),
    ],
)
def test_each_atom_is_held_out_once(write, query, options, atoms, training):
    result = cross_validate(MLN(MODEL), sqlmln.connect(write(facts(0))), query=query, **options)
    assert result.pooled.atoms == atoms
    assert result.pooled.truth.sum() == sum(line.startswith(query) for line in facts(0))
    assert {fit.atoms for fit in result.fits} == {training}


def test_a_held_out_label_changes_nothing_in_its_own_fold(write):
    lines = [line for line in facts(0) if line != "Coughs(P0_3)"]
    first, second = (
        cross_validate(MLN(MODEL), sqlmln.connect(write(own)), query="Coughs")
        for own in (lines, [*lines, "Coughs(P0_3)"])
    )
    holds_it = [(a.truth != b.truth).any() for a, b in zip(first.folds, second.folds, strict=True)]
    assert sum(holds_it) == 1
    assert [
        a.weights == pytest.approx(b.weights) for a, b in zip(first.fits, second.fits, strict=True)
    ] == holds_it


def test_blocks_are_hidden_whole(write):
    lines = [f"Word(P{n}, W{n % 3})\nTopic(P{n}, T{n % 3})" for n in range(30)]
    model = MLN("Word(page, word)\nTopic(page, topic!)\nWord(p, +w) ^ Topic(p, +t)")
    result = cross_validate(model, sqlmln.connect(write(lines)), query="Topic")
    assert [(fold.atoms, fold.truth.sum()) for fold in result.folds] == [(18, 6)] * 5
    assert result.pooled.average_precision == 1
    with pytest.raises(InputError, match="can't be divided by the type topic"):
        cross_validate(model, sqlmln.connect(write(lines)), query="Topic", fold_by="topic")


def test_one_atom_a_world_is_judged_pooled(write, command, tmp_path):
    paths = write(*(["Smokes(A)", "Coughs(A)"] if number % 2 else ["!Smokes(A)"] for number in range(8)))
    (tmp_path / "model.mln").write_text(MODEL)
    common = *paths, "-m", tmp_path / "model.mln", "--query", "Coughs", "--json"
    result = command("cross-validate", *common).json
    assert (result["average_precision"], result["pooled"]["average_precision"], len(result["folds"])) == (
        None,
        1,
        8,
    )
    assert len(command("cross-validate", *common, "--folds", 2, "--prior-sd", 1).json["folds"]) == 2
    assert command("evaluate", *common).json["roc_auc"] == 1
    assert "no option beam_width" in command("cross-validate", *common, "--beam-width", 2).err
