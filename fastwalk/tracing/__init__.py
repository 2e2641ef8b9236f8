"""One seed of a run, epoch by epoch: the engine's own parts, with two more that take notes."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from fastwalk import files, specs
from fastwalk.adversaries import Adversary
from fastwalk.errors import FastwalkError
from fastwalk.runner.choosing import GraphSpec, choose
from fastwalk.tracing import rerun

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits
    from fastwalk.tracing.frame import Trace

__all__ = ["trace"]


@files.one_command()
def trace(
    graph: "GraphSpec | Visits",
    policy: Any,
    *,
    index: int = 0,
    first: int = 1,
    last: int | None = None,
    adversary: "str | Adversary[Any] | None" = None,
    epochs: int = 100_000,
    seed: int = 0,
    record: Collection[str] = (),
    playable: Iterable[str] | None = None,
    then: GraphSpec | Iterable[GraphSpec] | None = (),
    period: int | None = None,
    delay: int = 0,
    batch: int = 1,
    checked: bool = False,
) -> "Trace":
    """Rerun the seed numbered `index`, from 0, of the `run` that has these arguments.

    Returns a DataFrame with a row for each epoch from `first` to `last`, which also holds each
    node's index or probability, and the policy's state: see `Trace`.
    """
    from fastwalk.tracing.frame import as_frame

    if policy is None or isinstance(policy, list | tuple):
        raise FastwalkError('a trace follows one policy, such as "ucb".')
    epochs = specs.count(epochs, "epochs")
    [experiment] = choose(graph, [policy], adversary, epochs, playable, then, period, delay, batch)
    return as_frame(rerun.rerun(experiment, seed, index, first, last, record, checked))
