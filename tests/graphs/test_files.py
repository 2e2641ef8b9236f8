import csv
import json
import os
import re
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastwalk.errors import FastwalkError, FastwalkWarning
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.files import read_graph, write_graph
from fastwalk.graphs.graph import Graph
from fastwalk.logs.reading import read_log
from tests.logs.support import SAVINGS, fastwalk, value_of

pytestmark = pytest.mark.filterwarnings("error::fastwalk.errors.FastwalkWarning")

CASES = Path(__file__).with_name("cases")
EDGES = (
    "source,target,probability,length\nhome,São Paulo,0.5,1\nhome,*,0.5,0.2\nSão Paulo,*,1,2.5\n"
)
MATRIX = "from,home,café,out\nhome,0.5,0.5,0\ncafé,0,0.5,0.5\nout,0,0,1\n"
MARKET = "%%MatrixMarket matrix coordinate "
P = "source,target,probability\n"
LINK, ENDS, NONE = {"exit": "link"}, {"exit": "ends"}, {"exit": "none"}
COUNT = {"weights": "count"}
TRIANGLE = "1 2\n2 3\n3 1\n"  # With exit=link, each value is 2.
TWOS = {"1": 2, "2": 2, "3": 2}
GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
A_TO_B = '<graph edgedefault="directed"><node id="a">{}</node><edge source="a" target="b"/></graph>'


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
        ("a b {}\na c {'weight': 2}\nb c {'weight': 0.5}\n", NONE, {"a": 7 / 3, "b": 2, "c": 1}),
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
        ("source,target,count\na,b,0\n", NONE, {"a": 1, "b": 1}),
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
        ("source,target\na,*\n", {}, {"a": 1}),
        # Ordinary files need no option beyond the exit of bare links.
        ("Links from page to page\n" + P + "a,b,0.5\n", {}, {"a": 1.5, "b": 1}),
        ("# source,target,count\n" + P + "a,b,0.5\n", {}, {"a": 1.5, "b": 1}),
        (P + "# 2 rows, or 3\na,b,0.5\n#note\n# a,c,0.5\n", {}, {"a": 1.5, "b": 1}),
        ("# target source count\nb a 3\n* a 1\n", {}, {"a": 1.75, "b": 1}),
        ("#,source,target,p\n1,a,b,0.5\n", {}, {"a": 1.5, "b": 1}),
        (",source,target,label,kind\n0,a,b,x,menu\n1,b,a,y,text\n", LINK, {"a": 2, "b": 2}),
        ("source,target,p,timestamp\na,b,0.5,1700000000\n", {}, {"a": 1.5, "b": 1}),
        ("# states: a, b\n,a,b\na,0.5,0.5\nb,0,0.5\n", {}, {"a": 4, "b": 2}),
        ("b,a,from\n0.5,0.5,a\n0.5,0,b\n", {}, {"a": 4, "b": 2}),
        ("b,from,a\n0.5,a,0.5\n0.5,b,0\n", {}, {"a": 4, "b": 2}),
        ("c,b,a,from\n0,0,.5,a\n0,.5,0,b\n0,0,1,c\n", {}, {"a": 2, "b": 2, "c": 3}),
        (",a,b,note\na,0.5,0.5,checked\nb,0,0.5,\n", {}, {"a": 4, "b": 2}),
        ("from\tto\tn\na\tb # 1\t2\nb # 1\t*\t1\n", {}, {"a": 2, "b # 1": 1}),
        ("2\n0.5 0.5\n0 0.5\n", {}, {"0": 4, "1": 2}),
        ("0,1\n0.5,0.5\n0,0.5\n", {}, {"0": 4, "1": 2}),
        (P + "a,a,0.5\na,b,0.4\nb,*,1\n", {}, {"a": 2.8, "b": 1}),
        (",a,b\na,0.49,0.5\nb,0.5,0.49\n", {}, {"a": 100, "b": 100}),
        ("u v\n" + TRIANGLE, LINK, TWOS),
        ("3\n3\n" + TRIANGLE, LINK, TWOS),
        ("3 3 3\n" + TRIANGLE, LINK, TWOS),
        ("1 2 # first\n2\t3\n3\t1\n", LINK, TWOS),
        ("#a #b\n#b #a\n", LINK, {"#a": 2, "#b": 2}),
        ("1 2 1\n2 3 1\n3 1 1\n", LINK | COUNT, TWOS),
        (MARKET + "unsigned-integer general\n1 1 1\n1 1 3\n", LINK, {"1": 4}),
        (MARKET + "integer general\n1 1 1\n1 1 1e2\n", LINK, {"1": 101}),
        (MARKET + "integer general\n1 1 1\n1 1 1.9\n", LINK, {"1": 2.9}),
        ("% x\n*Vertices 3\n*Arcslist\n1 2\n2 3\n3 1\n", LINK, TWOS),
        ("*vertices 3\n*Matrix\n0 1 0\n0 0 1\n1 0 0\n", LINK, TWOS),
        (
            '*Vertices 3\n1 "a b"\n2 c\n3 d\n*Arcs\n1 2 3 c Blue\n*Edges\n2 3\n',
            LINK,
            {"a b": 2.5, "c": 2, "d": 2},
        ),
        (
            GRAPHML.format(
                '<key id="w" for="all" attr.name="probability" attr.type="double">'
                f"<default>0.25</default></key>{A_TO_B.format('')}"
            ),
            {},
            {"a": 1.25, "b": 1},
        ),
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
        (P + "a,a,1\n", {}, "no way out of 'a'"),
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
        ("target,count\na,1\n", {}, "source and a target"),
        ("source,target,p,prob\na,b,1,1\n", {}, "same role"),
        ("source,target,weight\na,b,0.5\n", {}, "probabilities or relative weights"),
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
        (MARKET + "pattern general\n2 2 1\n1 2 5\n", LINK, "line 3"),
        (MARKET + "integer general\n2 2 1\n1 2 1,000\n", LINK, "line 3"),
        (MARKET + "integer symmetric\n2 2 2\n1 2 5\n2 1 5\n", LINK, "each pair once"),
        ("*Vertices 2\n*Arcs\n1 3\n", LINK, "line 3.*Pajek"),
        ("*Vertices 99999999999\n", LINK, "limit"),
        (GRAPHML.format(A_TO_B.format("") * 2), LINK, "2 graphs"),
        (GRAPHML.format(A_TO_B.format("<graph/>")), LINK, "nested"),
        *(
            (adjacency, LINK, "adjacency list")
            for adjacency in (
                "1 2 3\n2 3\n3 1\n",
                "1 2\n2 3 1\n3 1\n4 1\n",
                "a b c\nb c\nc a\n",
                "a b c\nb c a\nc a b\n",
                "1 2 3\n2 3 4\n3 4 1\n4 1 2\n",
                "1 2 3 4 5\n2 1\n3 1\n4 1\n5 1\n",
                "0 1 2\n1 2\n2\n",
                "a: b\nb: a\n",
                "a: b, c\nb: a, c\n",
                "a\tb,c\nb\ta\nc\ta\n",
                'source,target\na,"b c"\nb,a\n',
                "node,neighbours\na,b;c\nb,a\n",
            )
        ),
    ],
)
def test_mistakes_name_their_cause(write, content, options, cause):
    with pytest.raises(FastwalkError, match=cause):
        read_graph(write(content), **options)


@pytest.mark.parametrize(
    ("content", "given", "cause", "option", "right"),
    [
        ("1 2\n", {}, "bare links", "exit=link", {"1": 1.5, "2": 1}),
        ("1 2\n", {}, "bare links", "exit=ends", {"1": 1}),
        ("from,to,n\na,b,3\n", {}, "no way out of 'b'", "exit=none", {"a": 2, "b": 1}),
        ("from,to,n\na,a,1\na,b,1\nb,b,5\n", {}, "no way out of 'b'", "exit=ends", {"a": 2}),
        ("from,to,n\na,*,1\na,(null),1\n", {}, "'\\(null\\)'", "exit=ends", {"a": 1}),
        (P + "a,exit,1\n", {}, "'exit'", "exit=ends", {"a": 1}),
        (",a,b\na,0.5,0.5\n", {}, "no way out of 'b'", "exit=ends", {"a": 2}),
        (",a,b\na,2,2\nb,0,0\n", {}, "2 doubts", "exit=ends,weights=count", {"a": 2}),
        ("0.5,0.5\n0.5,0.5\n", {}, "can't reach", "weights=count,exit=link", {"0": 2, "1": 2}),
        (P + "a,a,0.5\na,*,0.51\n", {}, "1.01", "weights=count", {"a": 1.01 / 0.51}),
        (
            P + "a,a,0.49\na,b,0.5\nb,*,1\n",
            {},
            "0.99",
            "weights=probability",
            {"a": 1.5 / 0.51, "b": 1},
        ),
        (",a,b\na,0.33,0.66\nb,1,0\n", {}, "0.99", "weights=probability", {"a": 166, "b": 167}),
        ("source,target,value\na,a,3\n", LINK, "'value'", "weights=count", {"a": 4}),
        ("source,target,p,seconds\na,*,1,2\n", {}, "'seconds'", "length=seconds", {"a": 2}),
        ("source,target,p,lenght\na,*,1,2\n", {}, "'lenght'", "length=none", {"a": 1}),
        ("a a 3 1700000000\n", LINK | COUNT, "1700000000", "length=none", {"a": 4}),
        ("3 3\n" + TRIANGLE, LINK, "line 1.*numbers of nodes", "header=true", TWOS),
        (
            "4 3\n1 1\n" + TRIANGLE,
            LINK,
            "line 1",
            "header=true",
            {"1": 18 / 7, "2": 15 / 7, "3": 16 / 7},
        ),
        ("3 2\n1 2\n2 3\n", LINK, "line 1", "header=false", TWOS),
        ("3 3 3\n1 2 1\n2 3 1\n3 1 1\n", LINK | COUNT, "line 1", "header=true", TWOS),
        ("parent child\na a\n", LINK, "line 1.*header", "header=true", {"a": 2}),
        ("from,to,type\n1,2,Mutual\n2,3,?\n3,1,\n", LINK, "line 3", "directed=true", TWOS),
        (",a,b\na,50,50\nb,0,100\n", {}, "over 1", "weights=count", {"a": 2}),
        (",a,b,*\na,0.6,0.3,0\nb,0,0,1\n", {}, "0.9", "weights=count", {"a": 4, "b": 1}),
        ("a to\nfrom to\nto a\n", LINK, "line 1", "header=false", {"a": 2, "to": 2, "from": 2}),
        ("a a\n#tag a\n", LINK, "line 2", "comments=false", {"a": 2, "#tag": 2}),
        (P + "a,a,0.5\n#a,b,0.5\n", {}, "line 3", "comments=true", {"a": 2}),
        ("# directed, or undirected\n" + TRIANGLE, LINK, "both", "directed=true", TWOS),
        ("5 0 5\n0 3 3\n0 0 7\n", COUNT, "matrix, or edges", "layout=matrix", {"0": 2, "1": 2}),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    write, content, given, cause, option, right
):
    path = write(content)
    with pytest.raises(FastwalkError, match=cause) as refusal:
        read_graph(path, **given)
    offered = re.findall(rf"{re.escape(str(path))}:(\S+)", str(refusal.value))
    assert set(option.split(",")) in [set(each.split(",")) for each in offered]
    assert value_of(load_graph(f"{path}:{option}", parameters=given)) == pytest.approx(right)


def test_one_refusal_lists_every_doubt_with_commands_that_work(write):
    path = write("4 6\n1 2\n2 3\n3 1\n3 4\n4 1\n1 3\n")
    refusal = fastwalk("inspect", path, "--format", "csv", fails=True).stderr
    assert "line 1" in refusal and "bare links" in refusal
    commands = re.findall(r"(?m)^ +fastwalk (.*)", refusal)
    printed = [fastwalk(*shlex.split(command)).stdout for command in commands]
    assert len(printed) == 4 and "1,2.66666" in printed[0]


def test_labels_that_look_alike_stay_apart_with_a_warning(write):
    for rows in "1,1.0,1\n", "home,Home,1\n":
        with pytest.warns(FastwalkWarning, match="look alike"):
            assert read_graph(write(P + rows)).nodes == 2


@pytest.mark.parametrize(
    ("name", "cause", "options", "right"),
    [
        (
            "row_of_zeros.csv",
            "exit=",
            ENDS,
            {"home": 2.621359223, "news": 2.13592233, "shop": 1.844660194},
        ),
        (
            "rounded_rows.csv",
            "0.99",
            COUNT,
            {"home": 33.142857143, "news": 33.357142857, "shop": 29.928571429},
        ),
        (
            "counts_with_ends.csv",
            "exit=",
            ENDS,
            {"home": 1.756521739, "news": 1.337792642, "shop": 1.642140468},
        ),
        (
            "size_line.txt",
            "line 1",
            LINK | {"header": True},
            {"1": 8 / 3, "2": 7 / 3, "3": 8 / 3, "4": 7 / 3},
        ),
        ("pajek.net", "exit=", LINK, {"home": 8 / 3, "news": 7 / 3, "shop": 8 / 3, "about": 7 / 3}),
        ("defaults.graphml", None, {}, {"home": 2.063636364, "news": 1.181818182, "shop": 1}),
        ("networkx_default.edgelist", "exit=", LINK, {"a": 2.1, "b": 1.5, "c": 1}),
        ("undirected_type.csv", "exit=link", LINK, {"a": 2.25, "b": 2.5, "c": 2.25}),
        ("undirected_comment.txt", "exit=link", LINK, {"1": 2.25, "2": 2.5, "3": 2.25}),
    ],
)
def test_files_like_real_exports(name, cause, options, right):
    if cause:
        with pytest.raises(FastwalkError, match=cause):
            read_graph(CASES / name)
    assert value_of(read_graph(CASES / name, **options)) == pytest.approx(right)


BOTH_WAYS, ONE_WAY = [2.25, 2.5, 2.25], [1.75, 1.5, 1]


@pytest.mark.parametrize(
    ("content", "options", "right"),
    [
        ("# Undirected\n1 2\n2 3\n", {"directed": True}, ONE_WAY),
        ("# A non-directed graph\n1 2\n2 3\n", {}, BOTH_WAYS),
        ("# directed: false\n1 2\n2 3\n", {}, BOTH_WAYS),
        ("Undirected network\nsource,target\na,b\nb,c\n", {}, BOTH_WAYS),
        ("% sym unweighted\n1 2\n2 3\n", {}, BOTH_WAYS),
        ("source,target,directed\na,b,false\nb,c,false\n", {}, BOTH_WAYS),
        ("# undirected\nsource,target,count\na,b,1\nb,a,1\nb,c,1\n", {}, BOTH_WAYS),
        ("Source,Target,Type\na,b,Directed\nb,c,Undirected\n", {}, [2, 2, 2]),
        ("# Directed graph (each unordered pair is saved once)\n1 2\n2 3\n", {}, ONE_WAY),
        ('{"from": 1, "to": 2}\n{"from": 2, "to": 3}\n', {}, ONE_WAY),
    ],
)
def test_a_file_says_how_its_links_go(write, content, options, right):
    graph = read_graph(write(content), exit="link", **options)
    assert list(value_of(graph).values()) == pytest.approx(right)


@pytest.mark.parametrize("save", [nx.write_graphml, nx.write_gml, nx.write_pajek])
def test_networks_as_networkx_writes_them(tmp_path, save):
    def read(network, **options):
        save(network, tmp_path / "graph")
        return value_of(read_graph(tmp_path / "graph", **options))

    def weighted(name):
        return nx.DiGraph([("None", "b", {name: 3}), ("None", "*", {name: 1})])

    assert read(nx.path_graph("abc"), exit="link") == pytest.approx(
        {"a": 2.25, "b": 2.5, "c": 2.25}
    )
    assert read(nx.path_graph("*a")) == {"a": 1}
    right = {"None": 1.75, "b": 1}
    assert read(weighted("weight")) == right
    if save is nx.write_pajek:  # It keeps no other numbers.
        return
    assert read(weighted("Weight")) == read(weighted("value"), weights="count") == right
    with pytest.raises(FastwalkError, match="no column named probability or count, only 'value'"):
        read(weighted("value"), exit="link")
    chain = nx.DiGraph(
        [("a", "b", {"probability": 0.5, "length": 3}), ("b", "*", {"probability": 1.0})]
    )
    chain.add_node("alone")
    assert read(chain) == pytest.approx({"a": 2.5, "b": 1, "alone": 1})
    path = tmp_path / "graph"
    with pytest.raises(FastwalkError, match="graph file, not a log"):
        read_log(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(FastwalkError, match="can't read"):
        read_graph(path)


def test_no_label_is_written_as_a_formula(tmp_path):
    labels = ["=1+1", "'=b", "-2", "@x", "+", "'plain"]
    write_graph(Graph.from_matrix(np.eye(6) / 2, labels=labels), path := tmp_path / "graph.csv")
    cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert list(read_graph(path).labels) == labels


@pytest.mark.parametrize("release", ["1.0", "1.1"])
@pytest.mark.filterwarnings("ignore:.*look alike")
def test_the_files_that_earlier_releases_wrote_open_whole(release):
    """Each release wrote these files, and the digests of the graphs that it had in memory."""
    folder = Path(__file__).with_name(f"release-{release}")
    digests = json.loads((folder / "digests.json").read_text())
    assert len(digests) == 3
    assert {name: read_graph(folder / name).digest for name in digests} == digests


_LABELS = st.text("ab1*\\,;\"\t\n #=é'", min_size=1, max_size=4).filter(lambda x: x == x.strip())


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
