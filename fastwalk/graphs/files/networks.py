"""The files that networkx reads: GraphML, GML, and its edge lists with attributes."""

import re

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.graphs.files.building import EXIT, FileEdges, GraphOptions, check_counts, nodes_among
from fastwalk.graphs.files.edge_list import COUNT, PROBABILITY, without_comments
from fastwalk.tables.cells import key
from fastwalk.tables.table import read_errors
from fastwalk.tables.textfile import TextFile

_FORMS = re.compile(r"(?P<graphml><graphml)|(?P<gml>^graph\s*\[)|(?P<edges>^\S+\s+\S+\s+\{')", re.M)
_WEIGHTS = PROBABILITY, COUNT, "value"  # The last is what many GML files call a weight.


def read(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if not (form := _FORMS.search("\n".join(file.head))):
        return None
    import networkx as nx

    file = without_comments(file) if form["edges"] else file
    with read_errors(file.name, Exception):  # its parsers have many kinds of error
        text = file.data.decode().lstrip()
        if form["edges"]:  # Left to itself, networkx would cut a line at the # in a label.
            network = nx.parse_edgelist(
                text.split("\n"), comments=None, create_using=nx.MultiDiGraph
            )
        else:
            network = nx.parse_gml(text, label=None) if form["gml"] else nx.parse_graphml(text)
        data = [{key(k): x for k, x in edge.items()} for *_, edge in network.edges(data=True)]
        given = sorted({name for edge in data for name in edge})
        usual = [name for names in _WEIGHTS for name in given if re.fullmatch(names, name)]
        name = usual[0] if usual and options.weights != "none" else None
        weight, length = (
            np.array([edge.get(each, 1) for edge in data], float) for each in (name, "length")
        )
    if name is None and options.weights not in (None, "none"):
        raise FastwalkError(f"{file.name}: its edges have no attribute named {options.weights}.")
    if not data or not (np.isfinite(weight) & (weight >= 0)).all():
        raise FastwalkError(f"{file.name} must have edges, with no weight negative or not finite.")
    labels = [str(label) for _, label in network.nodes(data="label") if label is not None]
    if len(set(labels)) < len(network):
        labels = list(map(str, network))
    nodes, numbers = nodes_among(labels)
    number = dict(zip(network, numbers.tolist(), strict=True))
    source, target = np.array([(number[one], number[other]) for one, other in network.edges()]).T
    if (source == len(nodes)).any():
        raise FastwalkError(f"{file.name}: {EXIT} is the exit, so no edge leaves it.")
    if options.weights is None and name in ("weight", "value"):
        check_counts(source, weight, file.name)
    named = (
        "none" if name is None else "probability" if re.fullmatch(PROBABILITY, name) else "count"
    )
    both = np.full(len(data), not network.is_directed())
    return FileEdges(
        nodes, source, target, weight, options.weights or named, length, undirected=both
    )
