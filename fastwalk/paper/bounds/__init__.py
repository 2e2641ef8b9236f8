"""The paper's bounds on regret, as functions of a graph and a horizon, and laid over plots."""

from fastwalk.paper.bounds.formulas import (
    theorem1,
    theorem2,
    theorem4,
    theorem5,
    theorem6,
    theorem7,
)
from fastwalk.paper.bounds.overlays import overlay

__all__ = ["overlay", "theorem1", "theorem2", "theorem4", "theorem5", "theorem6", "theorem7"]
