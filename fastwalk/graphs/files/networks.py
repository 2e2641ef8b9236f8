"""The files that networkx reads: GraphML, GML, and its edge lists with attributes.

The edges become a table with a column for each attribute, which is then read like any other.
"""

import dataclasses
import re

import numpy as np
import polars as pl

from fastwalk.errors import FastwalkError
from fastwalk.graphs.files import edge_list
from fastwalk.graphs.files.building import FileEdges, GraphOptions
from fastwalk.tables.table import lazy_table, read_errors
from fastwalk.tables.textfile import TextFile

_FORMS = re.compile(r"(?P<graphml><graphml)|(?P<gml>^graph\s*\[)|(?P<edges>^\S+\s+\S+\s+\{')", re.M)
_UNUSED = ("id", "key", "label")  # attributes that only name an edge


def read(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if not (form := _FORMS.search("\n".join(file.head))):
        return None
    import networkx as nx

    with read_errors(file.name, Exception):  # its parsers have many kinds of error
        if form["edges"]:  # Left to itself, networkx would cut a line at the # in a label.
            lines = edge_list.without_comments(file).data.decode().split("\n")
            network = nx.parse_edgelist(lines, comments=None, create_using=nx.MultiDiGraph)
        else:
            text = file.data.decode().lstrip()
            network = nx.parse_gml(text, label=None) if form["gml"] else nx.parse_graphml(text)
        labels = {node: str(x).strip() for node, x in network.nodes(data="label") if x is not None}
        if len(set(labels.values())) < len(network):
            labels = {node: str(node).strip() for node in network}
        rows = [
            {key: x for key, x in edge.items() if key not in _UNUSED and np.isscalar(x)}
            | {"source": labels[source], "target": labels[target]}
            for source, target, edge in network.edges(data=True)
        ]
        frame = pl.LazyFrame(rows, infer_schema_length=None).fill_null(1)
    if not rows:
        raise FastwalkError(f"{file.name} has no edges.")
    edges = edge_list.read_table(lazy_table(file.name, frame), options, list(labels.values()))
    return dataclasses.replace(edges, undirected=np.full(len(rows), not network.is_directed()))
