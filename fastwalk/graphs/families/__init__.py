"""Graphs by name, with parameters."""

from fastwalk.graphs.families.base import Family
from fastwalk.graphs.families.irregular import PowerLaw, Random
from fastwalk.graphs.families.paper import AdversarialRing, Ring, Theorem5, Theorem7
from fastwalk.graphs.families.shapes import Complete, Grid, Line, Star
from fastwalk.graphs.families.tunable import Tunable

__all__ = ["FAMILIES", "Family"]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        *(Ring, AdversarialRing),
        *(Complete, Line, Star, Grid),
        *(Random, PowerLaw, Tunable),
        *(Theorem5, Theorem7),
    )
}
