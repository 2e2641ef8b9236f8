"""A trace as a DataFrame."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fastwalk.traces import Rerun

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Trace(pd.DataFrame):  # type: ignore[misc]
    """A row for each epoch: `epoch`, the `node` played, the `length` of its walk, the `regret` so
    far, the labels of the `walk`, its steps' `lengths`, and then whatever else was recorded.

    What is selected or computed from it is a plain DataFrame.
    """

    _metadata = ["indices", "probabilities", "state", "recommended"]  # noqa: RUF012 (pandas' way)

    indices: pd.DataFrame | None
    """By epoch and node, the index of a policy that plays the highest. NaN in the warm-up."""
    probabilities: pd.DataFrame | None
    """By epoch and node, the chance of being played, for a policy that draws by weight."""
    state: Any
    """The policy's, after the last row: a NamedTuple with one lane, or an ordinary object."""
    recommended: str | None
    """The node that a rule named as best, if it has stopped by the last row."""

    def draw(self) -> "Figure":
        """The picture of `fastwalk trace --plot`."""
        seed: Rerun = self._seed
        return seed.draw()


def as_frame(seed: Rerun) -> Trace:
    labels, others = np.array(seed.job.labels, object), dict(seed.records)
    spans = list(itertools.starmap(slice, itertools.pairwise(seed.walks.start.tolist())))
    walk, lengths = labels[seed.walks.node].tolist(), seed.walks.length.tolist()
    columns = {"epoch": seed.epochs, "node": labels[seed.played], "length": seed.lengths}
    columns["regret"] = others.pop("regret")
    columns["walk"] = [walk[span] for span in spans]
    columns["lengths"] = [lengths[span] for span in spans]
    frame, scores = Trace(columns | others), None
    if seed.scores is not None:
        epochs = pd.Index(seed.epochs[:: seed.stride], name="epoch")
        nodes = pd.Index(labels[: seed.job.nodes], name="node")
        scores = pd.DataFrame(seed.scores, epochs, nodes, copy=False)
    weighs = seed.job.policy.selection() == "weight"
    frame.indices, frame.probabilities = (None, scores) if weighs else (scores, None)
    frame.state, frame.recommended = seed.state, seed.recommended
    object.__setattr__(frame, "_seed", seed)  # pandas would take a tuple for a new column.
    return frame
