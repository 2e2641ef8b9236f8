"""Graphs by name, with parameters."""

from fastwalk.graphs.families.base import Family
from fastwalk.graphs.families.paper import AdversarialRing, Ring, Theorem5, Theorem7

__all__ = ["FAMILIES", "Family"]

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Ring, AdversarialRing, Theorem5, Theorem7)
}
