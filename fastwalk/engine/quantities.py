"""The one table of what a run can record. The recorder, the results file and summaries follow it.

It imports no Numba, so that reading results stays quick.
"""

from typing import Literal, NamedTuple


class Quantity(NamedTuple):
    """Each seed has a row of it: a number for each checkpoint or playable node, or just one."""

    name: str
    axis: Literal["checkpoint", "node", "seed"]
    dtype: str

    def columns(self, checkpoints: int, nodes: int) -> int:
        return {"checkpoint": checkpoints, "node": nodes, "seed": 1}[self.axis]


QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        Quantity("regret", "checkpoint", "float64"),  # regret against the best node so far
        Quantity("plays", "node", "int64"),  # walks that began at the node
        Quantity("covers", "node", "int64"),  # walks that visited the node
        Quantity("reward", "checkpoint", "float64"),  # total length of the walks so far
        Quantity("realised", "checkpoint", "float64"),  # regret in sampled lengths
        Quantity("dynamic", "checkpoint", "float64"),  # regret against each epoch's best node
        Quantity("best", "checkpoint", "int64"),  # epochs so far that played a best node
        Quantity("stopped", "seed", "int64"),  # epoch at which the rule stopped, or 0 if it didn't
        Quantity("recommended", "seed", "int64"),  # playable node that the rule named as best
        Quantity("shortfall", "seed", "float64"),  # gap of the node that the rule named
    )
}

STOPPING = ("stopped", "recommended", "shortfall")
"""What is kept of a rule that stops and recommends a node."""

RECORDS = tuple(name for name in QUANTITIES if name not in ("regret", *STOPPING))
"""What a user can ask for. Regret is always kept."""
