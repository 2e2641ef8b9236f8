import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.files import read_graph, write_graph
from fastwalk.graphs.graph import Graph
from tests.logs.support import SAVINGS, value_of

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

EDGES = (
    "source,target,probability,length\nhome,São Paulo,0.5,1\nhome,*,0.5,0.2\nSão Paulo,*,1,2.5\n"
)
MATRIX = "from,home,café,out\nhome,0.5,0.5,0\ncafé,0,0.5,0.5\nout,0,0,1\n"
MARKET = "%%MatrixMarket matrix coordinate "
P = "source,target,probability\n"


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(
    ("clean", "right"),
    [(EDGES, {"home": 1.85, "São Paulo": 2.5}), (MATRIX, {"home": 4, "café": 2})],
    ids=["edges", "matrix"],
)
def test_however_saved(write, clean, right, saving):
    assert value_of(read_graph(write(SAVINGS[saving](clean)))) == pytest.approx(right)


@pytest.mark.parametrize(
    ("content", "options", "right"),
    [
        ("source,target,count\na,b,1\na,b,2\na,*,1\nb,*,1\n", {}, {"a": 1.75, "b": 1}),
        (P + "a,b,0.5\n", {}, {"a": 1.5, "b": 1}),
        (P + "a,b,50%\n", {}, {"a": 1.5, "b": 1}),
        (P + "a,b,1/3\n# a note\na,*,2/3\n" + P + "b,*,1\n", {}, {"a": 4 / 3, "b": 1}),
        (",a,b\na,1/2,1/2\nb,0,1/3\n", {}, {"a": 3.5, "b": 1.5}),
        ("# x\n/a#top b {'weight': 3}\n", {"exit": "link"}, {"/a#top": 1.75, "b": 1}),
        ("a b {}\na c {'weight': 2}\nb c {'weight': 0.5}\n", {}, {"a": 7 / 3, "b": 2, "c": 1}),
        ("1 2 {}\n", {"exit": "link"}, {"1": 1.5, "2": 1}),
        (P + "007,NA,1\nNA,\\*,1\n", {}, {"007": 3, "NA": 2, "*": 1}),
        (P + "10,9,1\n9,-1,1\n", {}, {"-1": 1, "9": 2, "10": 3}),
        (P + '#a,5" disk,1\n"b,c",#a,1\n', {}, {"#a": 2, '5" disk': 1, "b,c": 3}),
        (P + "café,b,0.5\ncafe\u0301,*,0.5\n", {}, {"café": 1.5, "b": 1}),
        ("source;target;probability\na;*;1.000\n", {}, {"a": 1}),
        ("P,Note,To,From\n1,x,b,a\n", {}, {"a": 2, "b": 1}),
        ('"from" "to" "prob"\n"a b"  "c" 0.5\n', {}, {"a b": 1.5, "c": 1}),
        ("source,target,weight\na,b,3\na,*,1\n", {}, {"a": 1.75, "b": 1}),
        ('source,target,count\na,b,"3,000"\na,*,1000\n', {"decimal": "point"}, {"a": 1.75, "b": 1}),
        ("source,target,count\na,b,0\n", {}, {"a": 1, "b": 1}),
        ("source,target,count\na,a,3\n", {"exit": "link"}, {"a": 4}),
        ("0.5,0.5\n0,0.5\n", {}, {"0": 4, "1": 2}),
        ("a,b\n0.5,0.5\n0,0.5\n", {}, {"a": 4, "b": 2}),
        (",0,1\n0,0.5,0.5\n1,,0.5\n", {}, {"0": 4, "1": 2}),
        ("s,b,a,*\na,0.5,0.5,0\nb,0.5,0,0.5\n", {}, {"a": 4, "b": 2}),
        ('"a" "b"\n"a" 0.5 0.5\n"b" 0 0.5\n', {}, {"a": 4, "b": 2}),
        (",a,b\na,2,2\nb,0,7\n", {"weights": "count"}, {"a": 2}),
        (MARKET + "real general\n% x\n2 2 3\n1 1 .5\n1 2 0,5\n2 2 0.5\n", {}, {"1": 4, "2": 2}),
        (MARKET + "real general\n2 2 3\n1 1 .5\n1 2 .5\n2 2 1\n", {}, {"1": 2}),
        (MARKET + "pattern symmetric\n2 2 1\n2 1\n", {"exit": "link"}, {"1": 2, "2": 2}),
        ("%%MatrixMarket matrix array real general\n2 2\n.5\n0\n.5\n.5\n", {}, {"1": 4, "2": 2}),
        ("# x\n# FromNodeId\tToNodeId\n1\t2\n% y\n2\t1\n", {"exit": "link"}, {"1": 2, "2": 2}),
        ("1 2\n2 3\n", {"exit": "none"}, {"1": 3, "2": 2, "3": 1}),
        ("1 2\n2 3\n", {"exit": 0.5}, {"1": 1.75, "2": 1.5, "3": 1}),
        ("a b\nb a\n", {"exit": "link", "directed": False}, {"a": 2, "b": 2}),
        ("source,target\n# x\na,b\n", {"exit": "link"}, {"a": 1.5, "b": 1}),
        ("a b 3\na * 1\n", {"weights": "count"}, {"a": 1.75, "b": 1}),
        ("1,2,0.5,3\n1,*,0.5,0\n", {"weights": "probability"}, {"1": 2, "2": 1}),
    ],
)
def test_values_and_node_order(write, content, options, right):
    found = value_of(read_graph(write(content), **options))
    assert list(found) == list(right)
    assert found == pytest.approx(right)


def test_different_lengths_stay_parallel_edges(write):
    graph = read_graph(write("source,target,count,length\na,*,1,2\na,*,1,5\na,*,2,2\n"))
    assert (graph.probability.tolist(), graph.length.tolist()) == ([0.75, 0.25], [2, 5])


def test_a_node_is_found_in_either_spelling_of_its_accents(write):
    graph = read_graph(write(P + "café,the\u0301,1\n"))
    assert (graph.index("cafe\u0301"), graph.index("thé")) == (0, 1)


def test_options_may_be_typed_after_the_path(write):
    graph = load_graph(f"{write('1 2', 'links.txt')}:exit=0.25,directed=false")
    assert value_of(graph) == pytest.approx({"1": 4, "2": 4})


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (P + "a,a,0.5\na,*,0.49999\n", {}, "'a' sum to 0.99999"),
        (P + "a,b,1\nb,a,1\n", {}, "'a', 'b' can't reach the exit"),
        (P + "a,a,1\n", {}, "can't reach the exit"),
        (P + "\na,b,0,5\n", {}, "line 3: more than"),
        (P + "\n\na,b,1\n\nb,c,-0.5\n", {}, "line 6.*negative"),
        (P + "a,b,NaN\n", {}, "line 2.*'NaN'"),
        (P + "a,b,\n", {}, "line 2.*empty"),
        (P + "a,,1\n", {}, "line 2.*target is empty"),
        (P + "*,a,1\n", {}, "line 2.*no edge leaves"),
        (P + 'a,b,1\n"b,c,1\nc,d,1\n', {}, "line 3.*quote"),
        (P, {}, "no edges"),
        (" \n", {}, "is empty"),
        (P + "a,b,1\n", {"exit": 0.1}, "probabilities, which settle"),
        ("source,target,probabilty\na,b,0.5\n", {}, "no column named probability"),
        ("source,target\na,*\n", {}, "no column named probability"),
        ("target,count\na,1\n", {}, "source and a target"),
        ("source,target,p,prob\na,b,1,1\n", {}, "same role"),
        ("source,target,weight\na,b,0.5\n", {}, "weights=probability or"),
        ("source;target;count\na;b;1.200\na;*;3\n", {}, "decimals or thousands"),
        ("source,target,count\na,b,1\na,*,2\nTotal,,3\n", {}, "line 4.*totals"),
        ("a,b,0.5\nb,a,0.5\n", {}, "third column"),
        ("a b\n", {"exit": 2}, "exit must be"),
        ("a b\n", {"weights": "cuont"}, "Did you mean 'count'"),
        (",a,b\na,0.9,0.5\nb,0.1,0.5\n", {}, "Transpose"),
        (",a,b,c\na,0,0,1\nb,0,0,1\nd,0,0,1\n", {}, "'d' has no column"),
        (",a,b,Total\na,.25,.25,.5\nb,0,.5,.5\n", {}, "column of totals"),
        ("n/a,0.5\n0,0.5\n", {}, "line 1.*'n/a'"),
        ("[[0.5, 0.5],\n [0, 0.5]]\n", {}, "is JSON"),
        ("1 2 3 4 5\n2 1\n3 4 1\n" * 2, {}, "fastwalk fit"),
        ("0.5,0.5\n0,0.5\n0.1,0.1\n", {}, "square"),
        (MARKET + "real general\n2 3 1\n1 1 0.5\n", {}, "square"),
        (MARKET + "real general\n2 2 2\n1 1 0.5\n", {}, "Truncated"),
        (MARKET + "real general\n2 2 1\n1 1 0.5x\n", {}, "line 3"),
        (MARKET + "pattern general\n9999999999 9999999999 1\n1 1\n", {}, "limit"),
    ],
)
def test_mistakes_name_their_cause(write, content, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_graph(write(content), **options)


@pytest.mark.parametrize(
    ("content", "options", "doubt", "nodes"),
    [
        ("1 2\n", {}, "one more link", 2),
        ("u v\n1 2\n2 3\n", {"exit": "link"}, "above line 2", 3),
        ("a b\nb a\n#tag a\n", {"exit": "link"}, "skipped line 3", 2),
        ("source,target,value\na,b,3\n", {"exit": "link"}, "'value' is unused", 2),
        (P + "a,exit,1\n", {}, "write it as", 2),
        (P + "1,1.0,1\n", {}, "look alike", 2),
        ("source,target,probability,seconds\na,b,1,2\n", {}, "isn't named length", 2),
        (P + "home,Home,1\n", {}, "look alike", 2),
        ("source,target,probability,lenght\na,b,1,2\n", {}, "isn't named length", 2),
    ],
)
def test_guesses_are_never_silent(write, content, options, doubt, nodes):
    with pytest.warns(FastwalkWarning, match=doubt):
        assert read_graph(write(content), **options).nodes == nodes


_LABELS = st.text('ab1*\\,;"\t\n #=é', min_size=1, max_size=4).filter(lambda x: x == x.strip())


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(_LABELS, max_size=6, unique=True), st.integers(0, 99), st.booleans())
def test_a_graph_reads_back_as_written(tmp_path, labels, seed, packed):
    labels, rng = [*labels, "last"], np.random.default_rng(seed)
    source = np.arange(len(labels)).repeat(2)
    target = rng.integers(source + 1, len(labels) + 1)
    probability = rng.dirichlet([1, 1], len(labels)).ravel()
    graph = Graph.from_edges(source, target, probability, rng.random(len(source)), labels=labels)
    path = tmp_path / ("graph.csv.gz" if packed else "graph.csv")
    write_graph(graph, path, overwrite=True)
    assert read_graph(path).digest == graph.digest
    assert path.read_bytes().startswith(b"\x1f\x8b") == packed


def test_writing_loses_nothing(write, tmp_path, monkeypatch):
    path = write(EDGES)
    graph = read_graph(path)
    with pytest.raises(FastwalkError, match="exists"):
        write_graph(graph, path)
    with pytest.raises(FastwalkError, match="wouldn't read back"):
        write_graph(Graph.from_matrix([[0.5]], labels=[" a"]), path, overwrite=True)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FastwalkError, match="No space"):
        write_graph(graph, path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == EDGES.encode()
