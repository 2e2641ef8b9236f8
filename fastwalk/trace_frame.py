"""`trace`, and the DataFrame that it returns."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from fastwalk import files
from fastwalk.errors import FastwalkError
from fastwalk.plots import traces as picture
from fastwalk.runner.experiments import GraphSpec
from fastwalk.runner.options import Conditions, takes
from fastwalk.traces import rerun

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fastwalk.logs.visits import Visits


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
        return picture.draw(self._seed)


@files.one_command()
@takes([*Conditions.declared(), "seed", "record", "checked"])
def trace(
    graph: "GraphSpec | Visits",
    policy: Any,
    *,
    index: int = 0,
    first: int = 1,
    last: int | None = None,
    **options: Any,
) -> Trace:
    """Rerun the seed numbered `index`, from 0, of the `run` that has these arguments.

    Returns a DataFrame with a row for each epoch from `first` to `last`, which also holds each
    node's index or probability, and the policy's state: see `Trace`.
    """
    if policy is None or isinstance(policy, list | tuple):
        raise FastwalkError('a trace follows one policy, such as "ucb".')
    seed = rerun(graph, policy, index, first, last, **options)
    frame, scores = Trace(seed.columns(0, len(seed.epochs))), None
    if seed.scores is not None:
        epochs = pd.Index(seed.epochs[:: seed.stride], name="epoch")
        nodes = pd.Index(seed.labels[: seed.nodes], name="node")
        scores = pd.DataFrame(seed.scores, epochs, nodes, copy=False)
    weighs = seed.scores_are_chances
    frame.indices, frame.probabilities = (None, scores) if weighs else (scores, None)
    frame.state, frame.recommended, frame._seed = seed.state, seed.recommended, seed
    return frame
