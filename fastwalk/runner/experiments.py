"""From what a user names to experiments: one for each policy."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from fastwalk.engine.experiment import Experiment, default_policies
from fastwalk.graphs.families import load_graph
from fastwalk.graphs.graph import Graph
from fastwalk.policies import Policy, load_policy
from fastwalk.strategies.adversaries import load_adversary
from fastwalk.strategies.adversary import Adversary

if TYPE_CHECKING:
    from fastwalk.logs.visits import Visits

GraphSpec: TypeAlias = str | os.PathLike[str] | Graph
# One policy or several: each a name, a `Policy`, or any object with `select` and `observe`.
Policies: TypeAlias = object


def choose(
    graph: "GraphSpec | Visits",
    policies: Policies,
    adversary: "str | Adversary[Any] | None",
    epochs: int,
    playable: Iterable[str] | None = None,
    then: GraphSpec | Iterable[GraphSpec] | None = (),
    period: int | None = None,
    delay: int = 0,
    batch: int = 1,
) -> list[Experiment]:
    """The arguments are those of `run`."""
    chosen = [load_policy(policy) for policy in several(policies, Policy)]
    replay = None
    if not isinstance(graph, str | os.PathLike | Graph):
        from fastwalk.logs.replay import Replay
        from fastwalk.logs.visits import Visits

        if isinstance(graph, Visits):
            replay, graph = Replay(graph), graph.graph
    graph = load_graph(graph, epochs=epochs)
    later = named_phases(graph, [load_graph(spec, epochs=epochs) for spec in several(then, Graph)])
    adversary = adversary_for(graph, adversary)
    if playable is not None:
        playable = tuple(map(str, several(playable, str)))
    return [
        Experiment(graph, policy, adversary, epochs, playable, replay, later, period, delay, batch)
        for policy in chosen or map(load_policy, default_policies(adversary))
    ]


def named_phases(first: Graph, later: Sequence[Graph]) -> tuple[Graph, ...]:
    """The later phases. One that has another's name, as unnamed graphs do, gains its number."""
    digests, phases = {first.name: first.digest} if later else {}, []
    for number, graph in enumerate(later, 2):
        if digests.setdefault(graph.name, graph.digest) != graph.digest:
            graph = dataclasses.replace(graph, name=f"phase {number} {graph.name}")
        phases.append(graph)
    return tuple(phases)


def adversary_for(graph: Graph, asked: "str | Adversary[Any] | None") -> "Adversary[Any] | None":
    """The adversary asked for, or else the graph's own. "none" is none."""
    spec = graph.default_adversary if asked is None else asked
    return None if spec is None or is_none(spec) else load_adversary(spec)


def is_none(spec: object) -> bool:
    return isinstance(spec, str) and spec.strip().lower() == "none"


def several(given: Any, kind: type) -> list[Any]:
    """What may be given as one thing, as several or as None, in a list."""
    if isinstance(given, str | kind) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)
