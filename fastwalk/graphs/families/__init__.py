"""Graphs by name, with parameters."""

from fastwalk.graphs.families.base import Family
from fastwalk.graphs.families.irregular import PowerLaw, Random
from fastwalk.graphs.families.paper import AdversarialRing, Ring, Theorem5Graph, Theorem7Graph
from fastwalk.graphs.families.shapes import CompleteGraph, GridGraph, LineGraph, StarGraph
from fastwalk.graphs.families.tunable import Tunable

__all__ = ["FAMILIES", "Family"]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        *(Ring, AdversarialRing),
        *(CompleteGraph, LineGraph, StarGraph, GridGraph),
        *(Random, PowerLaw, Tunable),
        *(Theorem5Graph, Theorem7Graph),
    )
}
