from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sqlmln.errors import InputError
from sqlmln.tabular.bayesnet import BayesNet, learn_bayesnet
from sqlmln.tabular.bayesnet.bif_reader import parse_bif
from sqlmln.tabular.bayesnet.bif_writer import format_bif
from sqlmln.tabular.coding import Coding, Column
from tests.tabular.bayesnet.oracle import random_network

NETWORK = random_network(5, 0)
AWKWARD = ["", " ", "a b", "a,b", "%41", "//", "/*", "(x)", "{};|", '"', "é\n", "defaulted", "table", "<5"]
FOREIGN = """
network "Dogs" { property "any; text"; }  // a comment
variable "out" { type discrete[2] { "yes" "no" }; property "position = (1, 2)" ; }
/* more
   comment */
variable light { type discrete [ 3 ] { on, dim, off }; }
variable bark { type discrete [ 2 ] { loud, not loud }; }
probability ( "out" ) { table 0.15 0.85 ; }
probability ( "light" "out" ) { table 0.6 0.1 0.3 0.2 0.1 0.7 ; }
probability ( bark | light, out ) { (dim, no) 1.0, 0.0; default 0.5, 0.5; }
"""


def renamed(names, values):
    pairs = zip(names, NETWORK.coding.sizes, strict=True)
    columns = (Column(name, tuple(values[i : i + size])) for i, (name, size) in enumerate(pairs))
    return replace(NETWORK, coding=Coding(tuple(columns)), score=-1.25)


texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), min_size=8, max_size=8, unique=True)


@given(texts, texts)
def test_any_names_and_values_survive(names, values):
    network = renamed(names[:5], values)
    text = format_bif(network.coding, network.parents, network.probabilities, network.score)
    coding, parents, tables, score = parse_bif(text, "net.bif")
    assert (coding, parents, score) == (network.coding, network.parents, network.score)
    assert all(map(np.array_equal, tables, network.probabilities))


def test_bins_survive_and_a_prior_network_keeps_them(tmp_path):
    network = learn_bayesnet(pa.table({"x": np.arange(100) / 7}))
    network.write(tmp_path / "net.bif")
    assert BayesNet.read(tmp_path / "net.bif").coding == network.coding
    assert (
        learn_bayesnet(pa.table({"x": np.arange(500) / 3}), start=tmp_path / "net.bif").coding
        == network.coding
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("first", [None, 0, 4, 7])
def test_pgmpy_reads_our_files_and_we_read_its(first, tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite", reason="pgmpy is not installed")
    network = NETWORK if first is None else renamed(AWKWARD[first + 2 : first + 7], AWKWARD[first:])
    network.write(tmp_path / "ours.bif")
    reader = readwrite.BIFReader(tmp_path / "ours.bif")
    model = reader.get_model()
    assert model.check_model() and len(model.edges) == len(network.arcs)
    for name, table in zip(reader.variable_names, network.probabilities, strict=True):
        assert np.moveaxis(model.get_cpds(name).values, 0, -1) == pytest.approx(table)
    if first is None:
        assert set(model.edges) == set(network.arcs)
        (tmp_path / "theirs.bif").write_text(str(readwrite.BIFWriter(model)))
        again = BayesNet.read(tmp_path / "theirs.bif")
        assert again.query("c0", {"c3": "v1"})["c0"] == pytest.approx(network.query("c0", {"c3": "v1"})["c0"])


def test_other_programs_spellings_are_read():
    coding, parents, tables, score = parse_bif(FOREIGN, "dogs.bif")
    assert [column.values for column in coding.columns] == [
        ("yes", "no"),
        ("on", "dim", "off"),
        ("loud", "not loud"),
    ]
    assert (parents, score) == (((), (0,), (1, 0)), None)
    assert tables[1] == pytest.approx(np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]))
    assert tables[2][:, :, 0].tolist() == [[0.5, 0.5], [0.5, 1.0], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.15 0.85", "0.15 0.5", "dogs.bif:8: out needs probabilities that sum to 1"),
        ("0.15 0.85", "0.15 x", "dogs.bif:8: a number can't be read"),
        ("0.15 0.85", "1", "1 probabilities where 2 are due"),
        ("default 0.5, 0.5;", "", "bark needs probabilities"),
        ("(dim, no)", "(dull, no)", "not values of the parents"),
        ("| light", "| lihgt", "Did you mean light"),
        ("[ 3 ]", "[ 4 ]", "dogs.bif:6: light needs"),
        ("0.5, 0.5; }", "0.5", "dogs.bif:10: a whole"),
        ('( "out" ) { table', "( out | bark ) { default", "has a cycle"),
        ('probability ( "out" )', "// ", "no probabilities for out"),
        ('"any; text"', "sqlmln_format = 2", "later release"),
    ],
)
def test_a_damaged_file_is_explained(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_bif(FOREIGN.replace(old, new), "dogs.bif")
