from pathlib import Path

import pytest

import sqlmln

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def text_database(tmp_path):
    """Connect to a model and some worlds, all given as text."""

    def connect(model, *worlds, **options):
        (tmp_path / "model.mln").write_text(model)
        paths = [tmp_path / f"world{number}.db" for number in range(len(worlds))]
        for path, facts in zip(paths, worlds, strict=True):
            path.write_text(facts)
        return sqlmln.connect(paths, model=tmp_path / "model.mln", **options)

    return connect
